"""How a run's target relates to a remote."""

from msgspec import Struct


class Route(Struct, frozen=True, kw_only=True):
    """Where work comes from and goes to. Branches are named with their remote, as in origin/main."""

    base: str | None = None
    pushed_to: str | None = None
    proposes: bool = False  # Work leaves as pull requests against the base.

    @property
    def has_remote(self) -> bool:
        return bool(self.base or self.pushed_to)

    @property
    def pushes_first(self) -> bool:
        """Whether the target is the base's own branch, so that only what the remote has taken can land."""
        return self.base is not None and self.pushed_to == self.base

    @property
    def needs_base(self) -> bool:
        """Whether no work can leave unless it is built on the base as it is."""
        return self.pushes_first or self.proposes


LOCAL = Route()

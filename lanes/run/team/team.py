"""The remote and the forge that a run's settings name."""

import os
from collections.abc import Iterator
from functools import cached_property

from lanes.forge.connect import connect
from lanes.forge.protocol import Forge, ForgeError
from lanes.git.command import Git
from lanes.git.remote import (
    Remote,
    RemoteBranch,
    RemoteError,
    default_base,
    find_remote_branch,
    upstream_of,
    usual_remote,
)
from lanes.model.errors import LanesError, UsageError
from lanes.model.layout import Layout
from lanes.model.remotes import Route
from lanes.model.settings import Settings
from lanes.process.cancel import Cancel
from lanes.report.wording import counted


class Team:
    def __init__(self, layout: Layout, settings: Settings, target: str) -> None:
        """Sends nothing. Raises LanesError if the settings do not fit the repository's remotes."""
        self.layout = layout
        self.settings = settings
        self.target = target
        self.trouble: str | None = None  # Why the first fetch failed.
        self.fetched: dict[str, str] | None = None  # The first fetch's result, which the first sync reuses.
        self._cancels: list[Cancel] = []
        self._git = git = Git(layout.checkout)
        proposes = settings.land == "pr"
        _refuse_contradictions(settings)
        self.base: RemoteBranch | None = None
        self.pushed_to: RemoteBranch | None = None
        if settings.base:
            self.base = find_remote_branch(git, settings.base)
        elif proposes:
            self.base = default_base(git, target)
        if settings.push and not proposes:
            self.pushed_to = RemoteBranch(
                self.base.remote if self.base else usual_remote(git, target), target
            )
            if not self.base and upstream_of(git, target) == self.pushed_to:
                self.base = self.pushed_to
        self.branches = list(dict.fromkeys(filter(None, (self.base, self.pushed_to))))
        base, pushed_to = (each and str(each) for each in (self.base, self.pushed_to))
        self.route = Route(base=base or None, pushed_to=pushed_to or None, proposes=proposes)

    def new_remote(self) -> Remote:
        """Each thread needs a Remote of its own."""
        return Remote(self.layout, self.branches[0].remote, self.settings, self._new_cancel())

    @cached_property
    def forge(self) -> Forge:
        return connect(self.settings, self.new_remote().url, os.environ, self._new_cancel())

    def _new_cancel(self) -> Cancel:
        self._cancels.append(Cancel())
        return self._cancels[-1]

    def interrupt(self) -> None:
        for cancel in self._cancels:
            cancel.request()

    def close(self) -> None:
        if "forge" in vars(self):
            self.forge.close()

    @property
    def base_tip(self) -> str | None:
        """The base's commit as of the last fetch."""
        return self._git.resolve(self.base.ref) if self.base else None

    @property
    def start_of_a_new_target(self) -> str:
        there = (each for each in self.branches if self.fetched is None or each.branch in self.fetched)
        seen = [each.ref for each in there if self._git.resolve(each.ref)]
        return seen[-1] if seen else "HEAD"

    def warnings(self, tip: str) -> Iterator[str]:
        if self.route.pushes_first and (base_tip := self.base_tip):
            not_of_tasks = ("--count", "--no-merges", "--invert-grep", "--grep=^Lanes-Task: ")
            if count := int(self._git("rev-list", *not_of_tasks, tip, f"^{base_tip}", "--")):
                yield f"The push to {self.base} will take along {counted(count, 'commit')} of yours."

    def newest(self, tip: str) -> str:
        """The base's commit if the target only lags behind it, since work there is done. Otherwise `tip`."""
        base_tip = self.base_tip if self.route.needs_base else None
        return base_tip if base_tip and self._git.contains(base_tip, tip) else tip

    def require_forge(self) -> None:
        if self.route.proposes:
            _ = self.forge

    def reach(self, cancel: Cancel) -> None:
        """Makes the first fetch, and tries the forge.

        It raises only for a fault that will not pass by itself. After an outage, the base stays as last seen.
        """
        if not self.branches:
            return
        remote = Remote(self.layout, self.branches[0].remote, self.settings, cancel)
        try:
            self.fetched = remote.fetch([each.branch for each in self.branches])
        except RemoteError as error:
            self.trouble = str(error)
            if cancel.requested or (self.base and not self.base_tip):
                raise LanesError(f"{self.base or remote.name} cannot be fetched: {error}.") from None
        is_missing = self.base and self.fetched is not None and self.base.branch not in self.fetched
        # The first push to an empty remote makes the branch. One that was there has been renamed or deleted.
        if self.base and is_missing and (self.base_tip or not self.route.pushes_first):
            raise LanesError(f"{self.base.remote} has no branch {self.base.branch}. Give --base another.")
        if self.route.proposes and not self.trouble:
            try:
                self.forge.open_pull_requests()
            except ForgeError as error:
                if error.is_refusal or error.status == 401:
                    raise


def _refuse_contradictions(settings: Settings) -> None:
    if settings.push and settings.land == "branch":
        raise UsageError("--push sends the target, and --land branch puts no work there. Use --land pr.")
    if settings.auto_merge and settings.land != "pr":
        raise UsageError("--auto-merge merges the tasks' pull requests, so it needs --land pr.")

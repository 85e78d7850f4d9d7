"""Keeps tasks that would collide apart: by their locks, by files that conflicted before, and by scope.

A task holds its claims from the start of an attempt until its work has landed or is sent back. It does not
start while another task holds one that it needs. There are four kinds:

- `lock`: one of the task's own `locks`.
- `path`: a hot file. A file becomes hot when a merge conflicts in it, and stays so for more landings each
  time. The tasks that are known to touch it claim it: those whose work has it, or whose scope names it.
- `turn`: a file that a *resolver* has reserved, which is a task that has to resolve a conflict. Resolvers and
  queued work claim it, so a resolver starts when no other, and nothing in the merge queue, changes that file.
  `Turns` keeps later work behind it.
- `race`: a check at which several tasks keep losing races to each other.

A scope is no claim. It only makes the dispatcher prefer a task that overlaps no work under way.
"""

import re
from collections import Counter
from collections.abc import Iterable

from lanes.schedule.graph import Node
from lanes.schedule.state import Claim

_HOT_LANDINGS = 8  # how long each conflict keeps a file hot
_MOST_HOT = 64


class Claims:
    def __init__(self) -> None:
        self._held: dict[Node, frozenset[Claim]] = {}
        self._holders: Counter[Claim] = Counter()
        self._conflicts: Counter[str] = Counter()
        self._hot_until: dict[str, int] = {}
        self._landings = 0
        self._reserved: dict[Node, set[str]] = {}

    def wanted(self, node: Node, *, in_queue: bool = False) -> frozenset[Claim]:
        """The claims that the task is to hold while its work is under way."""
        claims = [Claim("path", path) for path in self._hot_until if _touches(node, path)]
        if self._reserved and (in_queue or is_resolver(node)):
            own = self._reserved.get(node, ())
            paths = (path for paths in self._reserved.values() for path in paths)
            claims += (Claim("turn", path) for path in paths if path in own or _touches(node, path))
        return locks_of(node).union(claims, _races(node))

    def needed(self, node: Node) -> list[Claim]:
        """The claims that must be free before the task starts, sorted so that runs can be repeated.

        A resolver needs only its turn at a file, even if that file is hot.
        """
        return sorted(claim for claim in self.wanted(node) if claim.kind != "path" or not is_resolver(node))

    def is_held(self, claim: Claim) -> bool:
        return self._holders[claim] > 0

    def holders(self) -> list[Node]:
        """The tasks with work under way, also those that claim nothing."""
        return list(self._held)

    def set_held(self, node: Node, claims: frozenset[Claim] | None) -> None:
        self._holders.subtract(self._held.pop(node, ()))
        if claims is not None:
            self._held[node] = claims
            self._holders.update(claims)

    def holder_of(self, claim: Claim) -> Node | None:
        return next((node for node, claims in self._held.items() if claim in claims), None)

    def note_conflict(self, paths: tuple[str, ...]) -> None:
        for path in paths:
            if path in self._hot_until or len(self._hot_until) < _MOST_HOT:
                self._conflicts[path] += 1
                self._hot_until[path] = self._landings + _HOT_LANDINGS * self._conflicts[path]

    def reserve(self, node: Node, paths: tuple[str, ...]) -> None:
        self._reserved.setdefault(node, set()).update(paths[:_MOST_HOT])

    def resolvers(self, paths: Iterable[str]) -> list[Node]:
        """The resolvers that have reserved any of these files."""
        reserving = (node for node, own in self._reserved.items() if not own.isdisjoint(paths))
        return list(filter(is_resolver, reserving))

    def note_landing(self) -> None:
        self._landings += 1
        self._reserved = {node: paths for node, paths in self._reserved.items() if is_resolver(node)}
        self._hot_until = {path: end for path, end in self._hot_until.items() if end > self._landings}

    def overlaps(self, node: Node) -> bool:
        """Whether its scope may share a file with that of unlanded work."""
        own = [_fixed_start(pattern) for pattern in node.task.scope]
        others = (_fixed_start(pattern) for other in self._held for pattern in other.task.scope)
        return bool(own) and any(a.startswith(b) or b.startswith(a) for b in others for a in own)

    def validate(self, held: dict[Node, frozenset[Claim]]) -> None:
        assert self._held == held
        assert self._holders == Counter(claim for claims in held.values() for claim in claims)


def _touches(node: Node, path: str) -> bool:
    if node.progress.work and node.progress.work.paths:
        return path in node.progress.work.paths
    return any(_without_anchor(pattern) == path for pattern in node.task.scope)


def is_resolver(node: Node) -> bool:
    """Whether its work has, or is about to get, an agent's resolution of a conflict."""
    return node.is_open and node.progress.conflicts > 0


def locks_of(node: Node) -> frozenset[Claim]:
    return frozenset(Claim("lock", name) for name in node.task.locks)


def _races(node: Node) -> list[Claim]:
    """Tasks whose repairs lose races too, as when each takes the next free number, take turns."""
    progress = node.progress
    if progress.failure and progress.failure.lost_race and progress.races + progress.repairs > 1:
        return [Claim("race", progress.failure.check.command if progress.failure.check else "")]
    return []


def _without_anchor(pattern: str) -> str:
    return pattern.removeprefix("./").lstrip("/")


def _fixed_start(pattern: str) -> str:
    """The part of a pattern before its first wildcard, or the whole of it as a folder."""
    start, *wild = re.split(r"[*?\[]", _without_anchor(pattern), maxsplit=1)
    return start if wild else start.rstrip("/") + "/"

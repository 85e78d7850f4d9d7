"""Keeps tasks that would collide apart: by their locks, by files that conflicted before, and by scope.

A file becomes hot when a merge conflicts in it, and stays so for longer each time. While it is hot, it works
as a lock among the tasks that may touch it. That is known from a task's work if it has any, and else from its
scope. A task with neither is taken to touch the file if most tasks without a scope have done so.
"""

import re
from collections import Counter
from collections.abc import Iterable

from lanes.model.globs import matcher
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
        self._unscoped = 0  # tasks without a scope whose changes have been seen
        self._touched: Counter[str] = Counter()  # by those tasks

    def wanted(self, node: Node) -> frozenset[Claim]:
        locks = [Claim("lock", name) for name in node.task.locks]
        paths = [Claim("path", path) for path in self._hot_until if self._may_touch(node, path)]
        return frozenset(locks + paths + _races(node))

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

    def note_first_work(self, node: Node, paths: Iterable[str]) -> None:
        if not node.task.scope:
            self._unscoped += 1
            self._touched.update(paths)

    def note_conflict(self, paths: tuple[str, ...]) -> None:
        for path in paths:
            if path in self._hot_until or len(self._hot_until) < _MOST_HOT:
                self._conflicts[path] += 1
                self._hot_until[path] = self._landings + _HOT_LANDINGS * self._conflicts[path]

    def note_landing(self) -> None:
        self._landings += 1
        self._hot_until = {path: end for path, end in self._hot_until.items() if end > self._landings}

    def overlaps(self, node: Node) -> bool:
        """Whether its scope may share a file with that of unlanded work."""
        own = [_fixed_start(pattern) for pattern in node.task.scope]
        others = (_fixed_start(pattern) for other in self._held for pattern in other.task.scope)
        return bool(own) and any(a.startswith(b) or b.startswith(a) for b in others for a in own)

    def validate(self, held: dict[Node, frozenset[Claim]]) -> None:
        assert self._held == held
        assert self._holders == Counter(claim for claims in held.values() for claim in claims)

    def _may_touch(self, node: Node, path: str) -> bool:
        if node.progress.work and node.progress.work.paths:
            return path in node.progress.work.paths
        if node.task.scope:
            return matcher(node.task.scope)(path)
        return 2 * self._touched[path] >= self._unscoped + 2


def _races(node: Node) -> list[Claim]:
    """Tasks whose repairs lose races too, as when each takes the next free number, take turns."""
    progress = node.progress
    if progress.failure and progress.failure.lost_race and progress.races + progress.repairs > 1:
        return [Claim("race", progress.failure.check.command if progress.failure.check else "")]
    return []


def _fixed_start(pattern: str) -> str:
    start, *wild = re.split(r"[*?\[]", pattern.removeprefix("./").lstrip("/"), maxsplit=1)
    return start if wild else start.rstrip("/") + "/"

"""Keeps tasks that would collide apart: by their locks, by files that conflicted before, and by scope."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from lanes.model.globs import matcher
from lanes.schedule.graph import Node

_HOT_LANDINGS = 8  # how long each conflict keeps a file hot
_MOST_HOT = 64


class Claim(NamedTuple):
    kind: str  # "lock" or "path"
    name: str


class Claims:
    def __init__(self) -> None:
        self._held: dict[Node, set[Claim]] = {}
        self._holders: Counter[Claim] = Counter()
        self._conflicts: Counter[str] = Counter()
        self._hot_until: dict[str, int] = {}
        self._landings = 0
        self._unscoped = 0  # tasks without a scope whose changes have been seen
        self._touched: Counter[str] = Counter()  # by those tasks

    def wanted(self, node: Node) -> list[Claim]:
        locks = [Claim("lock", name) for name in node.task.locks]
        return locks + [Claim("path", path) for path in self._hot_until if self._may_touch(node, path)]

    def is_held(self, claim: Claim) -> bool:
        return self._holders[claim] > 0

    def acquire(self, node: Node) -> None:
        self.release(node)
        self._held[node] = set(self.wanted(node))
        self._holders.update(self._held[node])

    def release(self, node: Node) -> None:
        self._holders.subtract(self._held.pop(node, ()))

    def observe(self, node: Node, paths: Iterable[str]) -> None:
        """Learns from a task's first work."""
        if not node.task.scope:
            self._unscoped += 1
            self._touched.update(paths)

    def conflicted(self, paths: tuple[str, ...]) -> None:
        for path in paths:
            if path in self._hot_until or len(self._hot_until) < _MOST_HOT:
                self._conflicts[path] += 1
                self._hot_until[path] = self._landings + _HOT_LANDINGS * self._conflicts[path]
        for node in list(self._held):
            self.acquire(node)

    def landed(self) -> None:
        self._landings += 1
        self._hot_until = {path: end for path, end in self._hot_until.items() if end > self._landings}

    def overlaps(self, node: Node) -> bool:
        """Whether its scope may share a file with that of unlanded work."""
        own = [_fixed_start(pattern) for pattern in node.task.scope]
        others = (_fixed_start(pattern) for other in self._held for pattern in other.task.scope)
        return bool(own) and any(a.startswith(b) or b.startswith(a) for b in others for a in own)

    def _may_touch(self, node: Node, path: str) -> bool:
        if node.progress.work and node.progress.work.paths:
            return path in node.progress.work.paths
        if node.task.scope:
            return matcher(node.task.scope)(path)
        return 2 * self._touched[path] >= self._unscoped + 2


def _fixed_start(pattern: str) -> str:
    start, *wild = re.split(r"[*?\[]", pattern.removeprefix("./").lstrip("/"), maxsplit=1)
    return start if wild else start.rstrip("/") + "/"

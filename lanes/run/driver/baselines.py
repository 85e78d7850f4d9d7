"""Keeps which tests ran, and which were known to fail, on the trees that passed a check."""

import re
import sys
from collections import OrderedDict, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from lanes.git.command import GitError
from lanes.git.objects import Objects

_MOST_TREES = 64  # for each check
_FARTHEST = 2000  # commits
_TASK = re.compile(rb"^Lanes-Task: (.+)$", re.MULTILINE)


class Baseline(NamedTuple):
    """What one check reported of its tests on one commit."""

    commit: str
    ran: frozenset[str] = frozenset()
    known: frozenset[str] = frozenset()  # The tests whose failure is excused.
    must_pass: frozenset[str] = frozenset()  # These passed here or earlier, so none may become known.
    by_runner: bool = False
    selective: bool = False


class Nearest(NamedTuple):
    baseline: Baseline
    # The task of each commit since, where None stands for a commit of no task, or for an unknown history.
    since: list[str | None]


class Baselines:
    """Baselines are kept by tree, since a commit may be made again on its way to the target."""

    def __init__(self, objects: Objects) -> None:
        self._objects = objects
        self._by_tree: dict[str, OrderedDict[str, Baseline]] = defaultdict(OrderedDict)
        self._of_target: dict[str, Baseline] = {}

    def add(self, command: str, baseline: Baseline, *, of_target: bool) -> None:
        trees, tree = self._by_tree[command], self._objects.tree_of(baseline.commit)
        trees.pop(tree, None)
        trees[tree] = baseline
        if len(trees) > _MOST_TREES:
            trees.popitem(last=False)
        if of_target:
            self._of_target[command] = baseline

    def nearest(self, command: str, commit: str, *, itself: bool) -> Nearest | None:
        """The baseline of the nearest commit along the first parents, or else the target's newest.

        The commit's own baseline counts only with `itself`.
        """
        since: list[str | None] = []
        trees = self._by_tree[command]
        while trees and len(since) < _FARTHEST:
            try:
                head, _, message = self._objects.read(commit).partition(b"\n\n")
            except GitError:  # A shallow clone's history ends here.
                break
            lines = [line.decode(errors="replace").partition(" ") for line in head.split(b"\n")[:2]]
            if (since or itself) and (tree := lines[0][2]) in trees:
                trees.move_to_end(tree)
                return Nearest(trees[tree], since)
            tasks = _TASK.findall(message)
            since.append(tasks[-1].decode(errors="replace") if tasks else None)
            if lines[1][0] != "parent":
                break
            commit = lines[1][2]
        return Nearest(self._of_target[command], [None]) if command in self._of_target else None


def shared(tests: Iterable[str], earlier: frozenset[str]) -> frozenset[str]:
    """The tests as a set that shares its memory with `earlier`, since most trees have the same tests."""
    found = frozenset(map(sys.intern, tests))
    return earlier if found == earlier else found

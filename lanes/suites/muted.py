"""Finds the muted tests that only two commits together show: moved ones, inherited ones and single cases.

A test is muted if it no longer runs although it was not deleted. `still_defined` finds those that are still
where they were. This compares the definitions in the changed files, and finds three more kinds:

- A test moved to a file or class in which it does not run.
- An inherited test still has its definition, and no longer runs for some class.
- One case of a test no longer runs after the runner's settings changed, while its file did not.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Set
from functools import cached_property

from lanes.git.command import Git
from lanes.git.objects import GITLINK_MODE, Change, Entry, Objects
from lanes.suites.definitions import Definition, Tree, definitions, without_case
from lanes.suites.source import language_of


class Comparison:
    def __init__(self, git: Git, objects: Objects, old: str, new: str, changes: list[Change]) -> None:
        self._git = git
        self._objects = objects
        self._new = new
        self._old_tree = Tree(git, objects, old)
        self._changed = {change.path for change in changes}
        self._arrived: list[Definition] = []  # in a file or a class that did not have them
        self._fewer: Counter[str] = Counter()  # how many definitions of each name went, less those that came
        for change in changes:
            before, after = (self._read(change.path, entry) for entry in (change.old, change.new))
            places = {each.names for each in before}
            self._arrived += (each for each in after if each.names not in places)
            self._fewer.update(each.names[-1] for each in before)
            self._fewer.subtract(each.names[-1] for each in after)

    def muted(self, lost: list[str], before: Set[str], now: Set[str], *, reconfigured: bool) -> list[str]:
        """Of the tests that ran `before` and not `now`, those that were neither deleted nor moved and run.

        `reconfigured` says that the runner's settings or a script of the check changed.
        """
        running = set(map(without_case, now))
        running_names = {each.partition("\t")[2] for each in running}
        fresh = set(map(without_case, now - before))
        defined: dict[str, Definition] = {}
        muted = set()
        for test in (each for each in lost if each not in now):
            place, _, name = (function := without_case(test)).partition("\t")
            paths = self._old_tree.paths(place)
            deselected = reconfigured and bool(paths) and paths.isdisjoint(self._changed)
            if function in running:
                # Cases also come and go with the data or the code that they are made from.
                if deselected and function not in fresh:
                    muted.add(test)
            elif found := self._old_tree.find(place, name):
                defined[function] = found
            elif (deselected or name not in running_names) and self._is_inherited(name):
                muted.add(test)
        moved = self._moved_out_of_reach(defined, fresh)
        return [test for test in lost if test in muted or without_case(test) in moved]

    def _moved_out_of_reach(self, lost: dict[str, Definition], fresh: set[str]) -> set[str]:
        """The lost tests that have a new definition of the same name or body, which did not begin to run."""
        names = (_words(re.sub(r"(?<=\w)\(.*\)$", "", test.partition("\t")[2])) for test in fresh)
        began = Counter(words[at:] for words in names for at in range(len(words) + 1))
        went = Counter(each.names[-1] for each in lost.values())
        came = Counter(each.names[-1] for each in self._arrived)
        by_body = defaultdict(set)
        for each in self._arrived:
            by_body[_body(each)].add(each.names[-1])

        def is_out_of_reach(test: Definition) -> bool:
            successors = {test.names[-1]} if came[test.names[-1]] else by_body[_body(test)]
            short = (began[_words(name)] < min(came[name], went[name] or 1) for name in successors)
            return bool(successors) and all(short)

        return {test for test in lost if is_out_of_reach(lost[test])}

    def _is_inherited(self, name: str) -> bool:
        """Whether a test that its own class or module does not define still has its definition."""
        return name.startswith("test") and self._fewer[name] <= 0 and name in self._python_tests

    @cached_property
    def _python_tests(self) -> set[str]:
        search = ("grep", "-hIF", "--no-color", "-e", "def test", self._new, "--", ":(top)*.py")
        lines = self._git.run(*search, env={"GIT_LITERAL_PATHSPECS": "0"}).stdout
        return set(re.findall(r"\bdef (test\w*)", lines.decode(errors="replace")))

    def _read(self, path: str, entry: Entry | None) -> list[Definition]:
        if not (entry and language_of(path)) or entry.mode == GITLINK_MODE:
            return []
        return definitions(path, self._objects.read(entry.oid))


def _words(name: str) -> tuple[str, ...]:
    """Runners join a test's names in different ways, and Go writes a space as an underscore."""
    return tuple(re.findall(r"[^\W_]+", name))


def _body(test: Definition) -> str:
    return " ".join(test.text.replace(test.names[-1], "", 1).split())

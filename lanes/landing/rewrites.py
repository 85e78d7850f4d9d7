"""Tells by content whether the change of a commit that is not on a branch is part of it all the same.

A commit's change to a file is kept if some version of the file since the fork has most of its lines. A squash
joins several commits, and a later one of them may have changed those lines again. So if a later commit's
change is kept, only the lines that it left alone are looked for.

So the commits are visited from the newest back, and each hands its parents the changes that were found to be
kept. A commit has arrived if its change to every file is kept. Its arrival is the branch's commit that
brought the last of them. A file is compared as a count of its lines, in no order and without indentation.
"""

import os
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from functools import cache, lru_cache
from typing import NamedTuple

from lanes.git.command import Git
from lanes.git.objects import Objects

_MOST_FORMER_TIPS = 100
_MOST_VERSIONS = 100  # of one file, at each end of its history, whose lines are compared


class Version(NamedTuple):
    mode: bytes
    oid: bytes

    def content(self, objects: Objects) -> bytes:
        return b"" if self.mode in (b"000000", b"160000") else objects.read(self.oid.decode())


class Commit(NamedTuple):
    id: str
    parents: list[str]
    subject: str
    changes: dict[bytes, tuple[Version, Version]]  # by path: before and after


class _Arrival(NamedTuple):
    position: int  # Newer commits have higher ones.
    commit: str


_NO_TRACE = _Arrival(-(2**63), "")


def former_tips(git: Git, branch: str) -> list[str]:
    return (git.ask("rev-list", "-g", f"-n{_MOST_FORMER_TIPS}", f"refs/heads/{branch}", "--") or "").split()


def arrivals(
    git: Git, objects: Objects, tip: str, gone: dict[str, Commit], commits: Collection[str]
) -> dict[str, str]:
    """The commit of the tip's history that brought each one's change, or "" if later ones undid all of it.

    `gone` has all of their history that the tip lacks, and any later commits.
    """
    wanted = {path for commit in commits if commit in gone for path in gone[commit].changes}
    comparison = _Comparison(git, objects, tip, gone)
    found = {}
    later: dict[str, dict[bytes, tuple[Version, _Arrival]]] = {}  # by commit and path: a kept later change
    for commit in gone.values():
        kept, own = later.pop(commit.id, {}), []
        for path in commit.changes.keys() & wanted:
            if arrival := comparison.find(commit, path):
                kept[path] = commit.changes[path][1], arrival
            elif path in kept:
                arrival = comparison.find_what_is_left(commit, path, *kept[path])
            if arrival:
                own.append(arrival)
        if commit.id in commits and len(own) == len(commit.changes):
            found[commit.id] = max(own, default=_NO_TRACE).commit
        for number, parent in enumerate(commit.parents):
            if number or parent in later:
                later.setdefault(parent, {}).update(kept)
            else:
                later[parent] = kept
    return found


class _Comparison:
    def __init__(self, git: Git, objects: Objects, tip: str, gone: dict[str, Commit]) -> None:
        self._git, self._objects, self._tip, self._gone = git, objects, tip, gone
        self._versions_since = cache(self._read_versions)
        self._lines = lru_cache(2 * _MOST_VERSIONS + 4)(self._read_lines)
        self._whole = cache(self._find_whole)
        self._forks: dict[str, str | None] = {}  # where each commit's history leaves the tip's
        self._at_fork: dict[tuple[str | None, bytes], Version] = {}
        for commit in reversed(gone.values()):
            parent = commit.parents[0] if commit.parents else None
            fork = self._forks[commit.id] = self._forks.get(parent or "", parent)
            for path, (before, _) in commit.changes.items():
                self._at_fork.setdefault((fork, path), before)

    def find(self, commit: Commit, path: bytes) -> _Arrival | None:
        """Where the branch got this commit's change to one file."""
        fork, (before, after) = self._forks[commit.id], commit.changes[path]
        origin, changed = self._at_fork[fork, path], self._changed(before, after)
        if after != origin and (not changed or self._distinctive(changed, origin, after)):
            return self._first_with(fork, path, before, after, changed)
        # It only takes back what an earlier commit did, so a branch that has neither looks the same.
        _, newest = (self._versions_since(fork).get(path) or [(_NO_TRACE, origin)])[-1]
        return self._whole(commit.id) if self._has(newest, before, changed) else None

    def find_what_is_left(self, commit: Commit, path: bytes, later: Version, at: _Arrival) -> _Arrival | None:
        """As `find`, for only the lines that are still in a `later` version, which arrived `at`."""
        fork, (before, after) = self._forks[commit.id], commit.changes[path]
        changed = self._changed(before, after)
        left = {line: changed[line] for line in self._matching(later, before, changed)}
        if self._distinctive(left, self._at_fork[fork, path], later):
            return self._first_with(fork, path, before, later, left)
        return at

    def _first_with(
        self, fork: str | None, path: bytes, before: Version, after: Version, changed: dict[bytes, int]
    ) -> _Arrival | None:
        versions = self._versions_since(fork).get(path, [])
        distinctive = self._distinctive(changed, self._at_fork[fork, path], after)
        for arrival, version in versions[:_MOST_VERSIONS] + versions[_MOST_VERSIONS:][-_MOST_VERSIONS:]:
            # Most of them will do, since a person may have fixed the rest.
            has_most = 2 * len(self._matching(version, before, distinctive)) > len(distinctive)
            if version == after or (has_most and self._has(version, before, changed)):
                return arrival
        return next((arrival for arrival, version in versions if version == after), None)

    def _find_whole(self, commit: str) -> _Arrival | None:
        """Looks for most of what this commit and those before it did."""
        fork, final = self._forks[commit], dict[bytes, Version]()
        while each := self._gone.get(commit):
            for path, (_, after) in each.changes.items():
                final.setdefault(path, after)
            commit = each.parents[0] if each.parents else ""
        looked = [
            self._first_with(fork, path, origin, after, self._changed(origin, after))
            for path, after in final.items()
            if (origin := self._at_fork[fork, path]) != after
        ]
        found = list(filter(None, looked))
        return max(found, default=_NO_TRACE) if 2 * len(found) > len(looked) or not looked else None

    def _has(self, version: Version, before: Version, changed: dict[bytes, int]) -> bool:
        """Whether it has half of the additions and half of the removals, which other work may share."""
        wanted = Counter(count > 0 for count in changed.values())
        found = Counter(changed[line] > 0 for line in self._matching(version, before, changed))
        return all(2 * found[added] >= wanted[added] for added in wanted)

    def _changed(self, before: Version, after: Version) -> dict[bytes, int]:
        """How many of each line were added, or below zero removed."""
        old, new = self._lines(before), self._lines(after)
        changed = {line: new[line] - old[line] for line, _ in old.items() ^ new.items()}
        # Others may have added or removed a common line, so those count only if there is nothing else.
        return {line: count for line, count in changed.items() if not (old[line] and new[line])} or changed

    def _distinctive(self, changed: dict[bytes, int], origin: Version, after: Version) -> dict[bytes, int]:
        """Leaves out the lines that are as they were at the fork, since finding those proves nothing."""
        old, new = self._lines(origin), self._lines(after)
        return {line: count for line, count in changed.items() if old[line] != new[line]}

    def _matching(self, version: Version, before: Version, changed: dict[bytes, int]) -> list[bytes]:
        """The changed lines that this version has also added, or also removed."""
        old, lines = self._lines(before), self._lines(version)
        return [line for line, count in changed.items() if (lines[line] - old[line]) * count > 0]

    def _read_versions(self, fork: str | None) -> dict[bytes, list[tuple[_Arrival, Version]]]:
        """Oldest first."""
        versions = defaultdict(list)
        commits = read_commits(self._git, [self._tip, f"^{fork}"] if fork else [self._tip])
        for position, commit in enumerate(reversed(commits.values()), -len(commits)):
            for path, (_, after) in commit.changes.items():
                versions[path].append((_Arrival(position, commit.id), after))
        return versions

    def _read_lines(self, version: Version) -> Counter[bytes]:
        return Counter(filter(None, map(bytes.strip, version.content(self._objects).splitlines())))


def rev_list(git: Git, revisions: Iterable[str], *options: str) -> list[str]:
    """A revision that is missing is passed over."""
    asked = os.fsencode("".join(f"{revision}\n" for revision in revisions))
    return git("rev-list", "--ignore-missing", *options, "--stdin", stdin=asked).splitlines() if asked else []


def read_commits(git: Git, revisions: Iterable[str], *, walk: bool = True) -> dict[str, Commit]:
    """Children come before their parents."""
    if not (listed := rev_list(git, revisions, "--topo-order" if walk else "--no-walk")):
        return {}
    output = git.raw(
        *("diff-tree", "--stdin", "-r", "-z", "--root", "--always", "--no-renames"),
        *("--diff-merges=first-parent", "--format=%H %P:%s"),
        stdin="".join(f"{commit}\n" for commit in listed).encode(),
    )
    commits: list[Commit] = []
    fields = iter(output.split(b"\0")[:-1])
    for field in map(bytes.strip, fields):
        if field.startswith(b":"):
            old_mode, new_mode, old, new, _ = field[1:].split()
            commits[-1].changes[next(fields)] = Version(old_mode, old), Version(new_mode, new)
        else:
            names, _, subject = field.decode(errors="replace").partition(":")
            commit, *parents = names.split()
            commits.append(Commit(commit, parents, subject, {}))
    return {commit.id: commit for commit in commits}

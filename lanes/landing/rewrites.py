"""Tells by content whether the change of a commit that has left a branch is still part of it.

A squash joins several commits, and a later one of them may have changed the same lines again. So a commit's
change to a file is kept if some version of the file since the fork has that change, or has all that the old
history did to the file up to a later commit. The branch's reflog supplies those later commits.
"""

import os
from collections import Counter, defaultdict
from collections.abc import Collection
from functools import cache, lru_cache
from typing import NamedTuple

from lanes.git.command import Git
from lanes.git.objects import Objects

_MOST_FORMER_TIPS = 100
_MOST_VERSIONS = 200  # of one file, whose lines are compared


class _Version(NamedTuple):
    mode: bytes
    oid: bytes


class _Commit(NamedTuple):
    id: str
    parents: list[str]
    changes: dict[bytes, tuple[_Version, _Version]]  # by path: before and after


def kept_changes(git: Git, objects: Objects, branch: str, tip: str, commits: Collection[str]) -> set[str]:
    """Those of the commits that are on the branch, or whose change is."""
    former_tips = git.ask("rev-list", "-g", f"-n{_MOST_FORMER_TIPS}", f"refs/heads/{branch}", "--") or ""
    gone = {each.id: each for each in _log(git, [*commits, *former_tips.split(), f"^{tip}"])}
    wanted = {path for commit in commits if commit in gone for path in gone[commit].changes}
    comparison = _Comparison(git, objects, tip)
    forks, at_fork = _forks(gone, wanted)
    kept = set(commits)
    settled: dict[str, set[bytes]] = {}  # by commit: the paths for which a later one has answered
    for commit in gone.values():
        paths, fork = settled.pop(commit.id, set()), forks[commit.id]
        for path in (commit.changes.keys() & wanted) - paths:
            before, after = commit.changes[path]
            if comparison.has(fork, path, at_fork[commit.id, path], after):
                paths.add(path)
            elif commit.id in kept and not comparison.has(fork, path, before, after):
                kept.remove(commit.id)
        for number, parent in enumerate(commit.parents):
            if number or parent in settled:
                settled.setdefault(parent, set()).update(paths)
            else:
                settled[parent] = paths
    return kept


def _forks(
    gone: dict[str, _Commit], wanted: set[bytes]
) -> tuple[dict[str, str | None], dict[tuple[str, bytes], _Version]]:
    """Where each commit's history leaves the branch, and what each file that it changes was there."""
    forks: dict[str, str | None] = {}
    first: dict[tuple[str | None, bytes], _Version] = {}
    at_fork = {}
    for commit in reversed(gone.values()):
        fork = forks[commit.id] = forks.get(commit.parents[0], commit.parents[0]) if commit.parents else None
        for path in commit.changes.keys() & wanted:
            at_fork[commit.id, path] = first.setdefault((fork, path), commit.changes[path][0])
    return forks, at_fork


class _Comparison:
    def __init__(self, git: Git, objects: Objects, tip: str) -> None:
        self._git, self._objects, self._tip = git, objects, tip
        self._versions_since = cache(self._read_versions)
        self._lines = lru_cache(_MOST_VERSIONS + 2)(self._read_lines)

    def has(self, fork: str | None, path: bytes, before: _Version, after: _Version) -> bool:
        """Whether any version of the file since the fork has this change."""
        versions = self._versions_since(fork).get(path, [])
        if before == after or after in versions:
            return True
        if not versions:
            return False
        old, new = self._lines(before), self._lines(after)
        changed = {line for line, _ in old.items() ^ new.items()}
        # Others may have added or removed a common line, so those count only if there is nothing else.
        telling = {line for line in changed if not (old[line] and new[line])} or changed
        # Most of them will do, since a person may have mended the rest.
        return any(
            2 * sum((lines[line] - old[line]) * (new[line] - old[line]) > 0 for line in telling)
            > len(telling)
            for lines in map(self._lines, versions[:_MOST_VERSIONS])
        )

    def _read_versions(self, fork: str | None) -> dict[bytes, list[_Version]]:
        versions = defaultdict(list)
        for commit in _log(self._git, [self._tip, f"^{fork}"] if fork else [self._tip]):
            for path, (_, after) in commit.changes.items():
                versions[path].append(after)
        return versions

    def _read_lines(self, version: _Version) -> Counter[bytes]:
        is_file = version.mode not in (b"000000", b"160000")
        lines = self._objects.read(version.oid.decode()).splitlines() if is_file else ()
        return Counter(filter(None, map(bytes.strip, lines)))


def _log(git: Git, revisions: list[str]) -> list[_Commit]:
    """Children come before their parents."""
    asked = os.fsencode("".join(f"{revision}\n" for revision in revisions))
    listed = git.raw("rev-list", "--ignore-missing", "--topo-order", "--stdin", stdin=asked)
    output = git.raw(
        *("diff-tree", "--stdin", "-r", "-z", "--root", "--always", "--no-renames"),
        *("--diff-merges=first-parent", "--format=%H %P"),
        stdin=listed,
    )
    commits: list[_Commit] = []
    fields = iter(output.split(b"\0")[:-1])
    for field in map(bytes.strip, fields):
        if field.startswith(b":"):
            old_mode, new_mode, old, new, _ = field[1:].split()
            commits[-1].changes[next(fields)] = _Version(old_mode, old), _Version(new_mode, new)
        else:
            commit, *parents = field.decode().split()
            commits.append(_Commit(commit, parents, {}))
    return commits

"""Saves the commits that were made in a lane's private repository, before that is renewed."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from lanes.git.command import Git
from lanes.model.attempts import HEAD_REFS

STASH_REFS = f"{HEAD_REFS}stash/"
_BRANCH_REFS = f"{HEAD_REFS}branches/"
_MOST_REFS = 20
_CHUNK = 1 << 20
_TIMEOUT = 60.0  # git would wait for ever on a named pipe among the objects.


def own_commits(private: Git, head: str, known: Mapping[bytes, bytes], attempt_id: str) -> dict[str, str]:
    """By the ref that is to keep each: a HEAD that moved, the stash's entries, and other branches."""

    def lines(*args: str) -> list[str]:
        done = private.run(*args, timeout=_TIMEOUT)
        return [] if done.returncode else os.fsdecode(done.stdout).splitlines()

    def candidates() -> Iterator[tuple[str, str]]:
        for commit in lines("rev-parse", "-q", "--verify", "HEAD^{commit}"):
            yield HEAD_REFS, commit
        for number, commit in enumerate(lines("rev-list", "--walk-reflogs", "refs/stash", "--")):
            yield f"{STASH_REFS}{number}/", commit
        for line in lines("for-each-ref", "--format=%(refname) %(objectname)", "refs/heads"):
            name, commit = line.split(" ")
            if known.get(os.fsencode(name)) != commit.encode() and name.isprintable():
                yield f"{_BRANCH_REFS}{name.removeprefix('refs/heads/')}/", commit

    found: dict[str, str] = {}
    for prefix, commit in candidates():
        if commit != head and commit not in found.values() and len(found) < _MOST_REFS:
            found[prefix + attempt_id] = commit
    return found


def copy_commit(private: Git, git_dir: Path, commit: str, head: str) -> bool:
    """Copies a commit into the user's repository. True if it is whole there, and on none of their refs."""
    wanted = [f"{commit}\n^{head}\n".encode()]
    pack = private.stream(
        "pack-objects", "-q", "--revs", "--local", "--stdout", stdin=wanted, chunk_size=_CHUNK
    )
    git = Git(git_dir)
    list(git.stream("--git-dir=.", "unpack-objects", "-q", stdin=pack, chunk_size=_CHUNK))
    known = (head, "--branches", "--tags", "--remotes")
    walk = ("rev-list", "--objects", "--missing=allow-promisor", commit, "--not", *known, "--")
    return bool(git.ask("--git-dir=.", *walk))

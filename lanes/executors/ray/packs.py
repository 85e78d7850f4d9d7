"""Moves commits between two repositories as packs that hold only what the other lacks."""

import struct
from collections.abc import Iterable, Iterator
from typing import BinaryIO

from lanes.git.command import Git

_CHUNK = 8 << 20
_MOST_LOOSE = 100  # objects; as in git's own fetch, a small pack is not kept as one


def make(git: Git, wanted: Iterable[str], had: Iterable[str]) -> Iterator[bytes]:
    """Yields the pack in chunks, so that a repository of any size fits through Ray's object store."""
    # Without --shallow, git omits only what ancestors hold. Landed work does not descend from its attempt.
    args = ("pack-objects", "--revs", "--thin", "--shallow", "--delta-base-offset", "--stdout", "-q")
    revisions = "".join(f"{line}\n" for line in (*wanted, "--not", *had)).encode()
    return git.stream(*args, stdin=[revisions], chunk_size=_CHUNK)


def take(git: Git, pack: BinaryIO, refs: dict[str, str]) -> None:
    """Stores the pack, and only then sets the refs, so that each ref has its whole history."""
    (objects,) = struct.unpack("!8xI", pack.read(12))
    pack.seek(0)
    args = ("unpack-objects", "-q") if objects < _MOST_LOOSE else ("index-pack", "--stdin", "--fix-thin")
    for _ in git.stream(*args, stdin=iter(lambda: pack.read(_CHUNK), b""), chunk_size=_CHUNK):
        pass
    updates = "".join(f"update {name} {commit}\n" for name, commit in refs.items())
    git("-c", "core.filesRefLockTimeout=5000", "update-ref", "--stdin", stdin=updates.encode())


def present(git: Git, commits: Iterable[str]) -> list[str]:
    asked = "".join(f"{commit}\n" for commit in commits).encode()
    answers = git("cat-file", "--batch-check", stdin=asked, env={"GIT_NO_LAZY_FETCH": "1"})
    return [line.split()[0] for line in answers.splitlines() if not line.endswith(" missing")]

"""Moves commits between two repositories as packs that hold only what the other lacks."""

import shutil
import struct
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import BinaryIO

from lanes.git.command import Git, GitError

_CHUNK = 8 << 20
_MOST_LOOSE = 100  # objects; as in git's own fetch, a small pack is not kept as one


def make(git: Git, wanted: Iterable[str], had: Iterable[str]) -> Iterator[bytes]:
    """In chunks, so that a repository of any size passes through a small object store."""
    # Without --shallow, git spares only ancestors' files, and landed work is no child of its attempt.
    args = ("pack-objects", "--revs", "--thin", "--shallow", "--delta-base-offset", "--stdout", "-q")
    with git.spawn(*args) as process:
        assert process.stdin and process.stdout and process.stderr
        with suppress(BrokenPipeError), process.stdin:
            process.stdin.write("".join(f"{line}\n" for line in (*wanted, "--not", *had)).encode())
        while chunk := process.stdout.read(_CHUNK):
            yield chunk
        said = process.stderr.read()
    if process.returncode:
        raise GitError(args, said.decode(errors="replace"))


def take(git: Git, pack: BinaryIO, refs: dict[str, str]) -> None:
    """The refs are set last, so each stands for a history that is whole."""
    (objects,) = struct.unpack("!8xI", pack.read(12))
    pack.seek(0)
    args = ("unpack-objects", "-q") if objects < _MOST_LOOSE else ("index-pack", "--stdin", "--fix-thin")
    with git.spawn(*args) as process:
        assert process.stdin and process.stderr
        with suppress(BrokenPipeError), process.stdin:
            shutil.copyfileobj(pack, process.stdin)
        said = process.stderr.read()
    if process.returncode:
        raise GitError(args, said.decode(errors="replace"))
    updates = "".join(f"update {name} {commit}\n" for name, commit in refs.items())
    git("-c", "core.filesRefLockTimeout=5000", "update-ref", "--stdin", stdin=updates.encode())


def present(git: Git, commits: Iterable[str]) -> list[str]:
    asked = "".join(f"{commit}\n" for commit in commits).encode()
    answers = git("cat-file", "--batch-check", stdin=asked, env={"GIT_NO_LAZY_FETCH": "1"})
    return [line.split()[0] for line in answers.splitlines() if not line.endswith(" missing")]

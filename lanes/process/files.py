"""Files that processes share: written whole, private to their owner, and locked by the kernel."""

import fcntl
import os
import threading
from contextlib import suppress
from pathlib import Path
from typing import Self


def private_dir(path: Path) -> Path:
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    return path


def write_whole(path: Path, data: bytes) -> None:
    """A reader sees the old content or the new, even if this process is killed."""
    draft = path.with_name(f".{os.getpid()}-{threading.get_ident()}.tmp")
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
            file.write(data)
        os.replace(draft, path)
    except BaseException:
        with suppress(OSError):
            draft.unlink()
        raise


class FileLock:
    """An flock: the kernel frees it when its holder dies, wakes waiters, and no child inherits it."""

    def __init__(self, path: Path) -> None:
        private_dir(path.parent)
        self.fd = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)

    def acquire(self, *, wait: bool = True, shared: bool = False) -> bool:
        mode = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
        try:
            fcntl.flock(self.fd, mode if wait else mode | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def close(self) -> None:
        os.close(self.fd)

    def __enter__(self) -> Self:
        self.acquire()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def is_locked(path: Path) -> bool:
    if not path.exists():
        return False
    lock = FileLock(path)
    try:
        return not lock.acquire(wait=False, shared=True)
    finally:
        lock.close()

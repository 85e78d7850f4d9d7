"""Files that processes share: written whole, private to their owner, and locked by the kernel."""

import errno
import fcntl
import os
import stat
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, Self


def private_dir(path: Path) -> Path:
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    return path


def write_whole(path: Path, data: bytes) -> None:
    with writing_whole(path) as file:
        file.write(data)


@contextmanager
def writing_whole(path: Path) -> Iterator[BinaryIO]:
    """A reader sees the old content or the new, even if this process is killed. Write one file at a time."""
    draft = path.with_name(f".{os.getpid()}-{threading.get_ident()}.tmp")
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
            yield file
        os.replace(draft, path)
    except BaseException:
        with suppress(OSError):
            draft.unlink()
        raise


def write_anew(path: Path, data: bytes) -> None:
    """For a folder that a confined program has had. A link that it left there is not followed."""
    try:
        path.unlink(missing_ok=True)
    except (IsADirectoryError, PermissionError):
        import shutil

        shutil.rmtree(path)
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        file.write(data)


def is_plain_file(path: Path, top: Path) -> bool:
    """Whether it is a regular file, and no link on the way from `top` leads elsewhere."""
    with suppress(OSError):
        return stat.S_ISREG(path.lstat().st_mode) and lies_inside(path, top)
    return False


def lies_inside(path: Path, top: Path) -> bool:
    """Whether only real folders lead to it from `top`, as far as they exist."""
    if not path.is_relative_to(top) or ".." in (inner := path.relative_to(top)).parts:
        return False
    return not any(os.path.islink(top / folder) for folder in inner.parents[:-1])


class LockFile:
    """A kernel lock (flock) on a file. The kernel frees it when its holder dies, and no child inherits it.

    `with LockFile(path):` holds it exclusively. filelock takes that lock on a descriptor which this class
    owns, because several lock files also hold data, and one descriptor is handed to git. With a descriptor,
    filelock never truncates, unlinks or replaces the file.
    """

    def __init__(self, path: Path) -> None:
        private_dir(path.parent)
        try:
            self.fd = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
        except OSError as error:
            if error.errno != errno.EROFS or not path.exists():
                raise
            self.fd = os.open(path, os.O_RDONLY)  # In a sandbox, this still tells whether it is held.

    def acquire(self, *, wait: bool = True, poll_interval: float = 0.01) -> bool:
        import filelock  # It takes 15 ms to load, and a command that only reads needs no exclusive lock.

        return filelock.lock_descriptor(self.fd, blocking=wait, poll_interval=poll_interval)

    def acquire_shared(self, *, wait: bool = True) -> bool:
        """filelock has no shared flock. Its read-write locks use other means, which an flock does not see."""
        try:
            fcntl.flock(self.fd, fcntl.LOCK_SH if wait else fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def release(self) -> None:
        """Unlike `close`, this frees the lock even if a child was given the descriptor and still has it."""
        import filelock

        filelock.unlock_descriptor(self.fd)

    def close(self) -> None:
        os.close(self.fd)

    def __enter__(self) -> Self:
        self.acquire()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


@contextmanager
def shared_lock(path: Path) -> Iterator[None]:
    with closing(LockFile(path)) as lock:
        lock.acquire_shared()
        yield


def is_locked(path: Path) -> bool:
    """Whether somebody holds it exclusively."""
    if not path.exists():
        return False
    with closing(LockFile(path)) as lock:
        return not lock.acquire_shared(wait=False)

"""Looks at, makes and removes a lane's files, whatever permissions an agent has left on them."""

import os
import shutil
import stat
from contextlib import suppress
from pathlib import Path

from lanes.process.files import private_dir

Stamp = tuple[int, int]


def folders_above(path: str) -> list[str]:
    """For a/b/c they are a/ and a/b/."""
    return [path[: at + 1] for at, letter in enumerate(path) if letter == "/"]


def stamp(path: Path) -> Stamp | None:
    """The size and the time, which a copy keeps."""
    with suppress(OSError):
        found = path.stat() if path.is_file() else path.lstat()
        return found.st_size, found.st_mtime_ns
    return None


def remove(path: Path) -> None:
    """Removes a file, a link or a whole folder, whatever its permissions."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    shutil.rmtree(path, ignore_errors=True)
    if path.exists():
        open_up(path)
        shutil.rmtree(path)


def open_up(top: Path) -> None:
    """Lets the owner read every file under this folder, and change every folder."""
    _permit(top)
    for folder, inner, names in os.walk(top):
        for name in (*inner, *names):
            _permit(Path(folder, name))


def _permit(path: Path) -> None:
    with suppress(OSError):
        mode = path.lstat().st_mode
        wanted = stat.S_IRWXU if stat.S_ISDIR(mode) else stat.S_IRUSR
        if mode & wanted != wanted:
            path.chmod(mode | wanted)


def own_folder(path: Path) -> Path:
    """Makes a private folder, in the place of anything else of that name."""
    if not path.is_dir():
        with suppress(OSError):  # Another worker may have made the folder just now, and then it stays.
            path.unlink()
    _permit(path)
    return private_dir(path)


def remove_with_empty_parents(top: Path, path: str) -> None:
    remove(top / path)
    with suppress(OSError):
        for parent in Path(path).parents[:-1]:
            (top / parent).rmdir()

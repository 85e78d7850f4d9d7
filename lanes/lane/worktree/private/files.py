"""Brings a small folder to a wanted state. Another program has had it, so no link in it is followed."""

import os
import stat
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from lanes.lane.worktree.disk import folders_above, open_up, own_folder, remove

Stamp = tuple[int, int, int]


class File(Struct, frozen=True):
    content: bytes
    executable: bool = False
    is_link: bool = False


def stamp(path: Path) -> Stamp | None:
    """None unless it is a regular file."""
    with suppress(OSError):
        found = path.lstat()
        if stat.S_ISREG(found.st_mode):
            return found.st_ino, found.st_size, found.st_ctime_ns
    return None


def read_file(path: str | Path) -> File | None:
    with suppress(OSError):
        mode = os.lstat(path).st_mode
        if stat.S_ISLNK(mode):
            return File(os.fsencode(os.readlink(path)), is_link=True)
        if stat.S_ISREG(mode):
            with open(path, "rb", buffering=0) as file:
                return File(file.read(), executable=bool(mode & stat.S_IXUSR))
    return None


def list_files(
    folder: Path, skip: Callable[[str], object] = lambda _: False, under: str = ""
) -> Iterator[str]:
    with suppress(OSError), os.scandir(f"{folder}/{under}") as entries:
        for entry in entries:
            if skip(name := under + entry.name):
                continue
            if entry.is_dir(follow_symlinks=False):
                yield from list_files(folder, skip, f"{name}/")
            else:
                yield name


def make_equal(folder: Path, wanted: Mapping[str, File | None], spare: Callable[[str], object]) -> None:
    """None stands for a folder. Anything else is removed, unless `spare` is true of its name."""
    if folder.is_symlink():
        folder.unlink()
    try:
        _make_equal(str(own_folder(folder)), wanted, spare)
    except PermissionError:
        open_up(folder)
        _make_equal(str(folder), wanted, spare)


def _make_equal(top: str, wanted: Mapping[str, File | None], spare: Callable[[str], object]) -> None:
    parents = (folder[:-1] for name in wanted for folder in folders_above(name))
    missing = dict.fromkeys(parents) | dict(wanted)
    folders = [""]
    for under in folders:
        for entry in list(os.scandir(f"{top}/{under}")):
            name, is_folder = under + entry.name, entry.is_dir(follow_symlinks=False)
            if is_folder and name in missing and not missing[name]:
                folders.append(f"{name}/")
            elif not (_matches(entry, missing.get(name)) or (spare(name) and not _is_special(entry))):
                remove(Path(entry.path))
                continue
            missing.pop(name, None)
    for name, file in sorted(missing.items()):
        # Its folder may have been spared as it was.
        if "/" not in name or f"{name.rpartition('/')[0]}/" in folders:
            _create(f"{top}/{name}", file)
            if not file:
                folders.append(f"{name}/")


def _is_special(entry: os.DirEntry[str]) -> bool:
    return not (entry.is_dir(follow_symlinks=False) or entry.is_file(follow_symlinks=False))


def _matches(entry: os.DirEntry[str], file: File | None) -> bool:
    if not file or entry.stat(follow_symlinks=False).st_size != len(file.content):
        return False
    return read_file(entry.path) == file


def _create(path: str, file: File | None) -> None:
    if not file:
        os.mkdir(path)
    elif file.is_link:
        os.symlink(file.content, path)
    else:
        mode = 0o700 if file.executable else 0o600
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as opened:
            opened.write(file.content)

"""Makes a folder one of the repository's worktrees, and removes registrations that are broken."""

import os
from contextlib import suppress
from pathlib import Path

from lanes.git.command import Git
from lanes.lane.worktree.disk import remove
from lanes.model.layout import Layout
from lanes.process.files import LockFile

LOCK_REASON = "in use by lanes"
NO_REFLOG = ("-c", "core.logAllRefUpdates=false")
_OPTIONS = ("--force", "--force", "--detach", "--no-checkout", "--lock", "--reason", LOCK_REASON)


def register(layout: Layout, top: Path, head: str, scratch: Path) -> bytes:
    """Gives `top` a new git dir with no index, and leaves it alone. Returns a link to that."""
    draft = scratch / top.name  # git only adds a folder that is empty.
    with LockFile(layout.worktrees_lock):
        _remove_git_dirs(layout, (top, draft))
        remove(draft)
        settings = (*NO_REFLOG, "-c", "worktree.useRelativePaths=false")
        Git(layout.git_dir)(*settings, "--git-dir=.", "worktree", "add", *_OPTIONS, str(draft), head)
        link = (draft / ".git").read_bytes()
        top.mkdir(parents=True, exist_ok=True)
        (linked_folder(top, link) / "gitdir").write_bytes(bytes(top / ".git") + b"\n")
        remove(draft)
    return link


def write_link(top: Path, link: bytes) -> None:
    top.mkdir(parents=True, exist_ok=True)
    remove(top / ".git")
    (top / ".git").write_bytes(link)


def linked_folder(top: Path, link: bytes) -> Path:
    return top / os.fsdecode(link.removeprefix(b"gitdir: ").rstrip(b"\n"))


def owner_of(admin: Path) -> Path | None:
    """The worktree to which this git dir belongs."""
    link = _read(admin / "gitdir")
    return Path(os.path.normpath(admin / link)).parent if link.endswith("/.git") else None


def remove_broken_worktrees(layout: Layout, *also: Path) -> None:
    """A broken one, such as a killed `git worktree add` leaves, fails the user's `git fsck` and `git gc`."""
    with LockFile(layout.worktrees_lock):
        _remove_git_dirs(layout, also)


def _remove_git_dirs(layout: Layout, owners: tuple[Path, ...]) -> None:
    for admin in layout.git_dir.glob("worktrees/*"):
        if _is_broken(admin) or owner_of(admin) in owners:
            remove(admin)


def _is_broken(admin: Path) -> bool:
    """git writes the lock first, then gitdir, a HEAD of zeros and commondir, and last the real HEAD."""
    if _read(admin / "locked") != LOCK_REASON:
        return False
    head = _read(admin / "HEAD")  # One that an agent removed is for its lane to restore.
    return not (owner_of(admin) and _read(admin / "commondir") == "../..") or set(head) == {"0"}


def _read(path: Path) -> str:
    with suppress(OSError):
        return os.fsdecode(path.read_bytes()).strip()
    return ""

"""Moves the target forward, and with it the user's checkout if the target is checked out there.

A target that is not checked out moves with one `update-ref`. One that is checked out moves with a
fast-forward merge, which writes files and can be cut short. So the start of each move is noted in
landing.lock, and cleared at its end. Whoever finds a note there rolls the checkout back.
"""

import os
import time
from contextlib import closing, suppress
from pathlib import Path

from lanes.git.command import Git, GitError, GitTimeout
from lanes.git.objects import Objects
from lanes.landing.rollback import clear_locks, roll_back
from lanes.model.errors import LanesError
from lanes.model.layout import Layout
from lanes.model.text import listed, one_line
from lanes.process.deadline import Deadline
from lanes.process.files import LockFile, shared_lock
from lanes.schedule.messages import Land, Landed, LandingBlocked, TargetMoved

_FAST_FORWARD = ("--ff-only", "--no-overwrite-ignore", "--no-autostash", "--no-verify-signatures", "--quiet")
# An editor holds git's locks for moments, and git offers no way to wait for one.
_PAUSES = (0.02, 0.05, 0.1, 0.25, 0.5, 1.0, 2.0, 4.0)
_NOTE_SIZE = 40
_ORPHAN_TIMEOUT = 60.0  # How long to wait for a git that outlived its run.


class Advancer:
    def __init__(self, layout: Layout, objects: Objects, target: str) -> None:
        self._layout = layout
        self._objects = objects
        self._target = target
        self._ref = f"refs/heads/{target}"
        self._git = Git(layout.git_dir)
        # git inherits this lock, so that the next run waits for a git that outlived this one.
        self._lock_path = layout.state / "landing.lock"

    def land(self, land: Land) -> Landed | TargetMoved | LandingBlocked:
        started = time.monotonic()
        for pause in (*_PAUSES, None):
            tip, checkout = self._locate()
            if tip == land.new:
                break
            if tip != land.old:
                return TargetMoved(tip)
            if not checkout and self._is_being_rebased():
                return LandingBlocked(f"{self._target} is being rebased. Finish that, and run again")
            if (said := self._move(land, checkout)) is None:
                if self._objects.resolve(self._ref) != land.old:
                    break
                # The user switched branch at that very moment, and so the merge moved the other one.
                said = ""
            if "No space left" in said:
                raise GitError(["merge"], said)
            if paths := self._in_the_way(land, said):
                fix = "Commit or move that, and run again: no agent will be paid for it"
                return LandingBlocked(
                    f"your uncommitted {listed(paths)} in {checkout} is in the way. {fix}", paths
                )
            if "not concluded" in said or "unmerged files" in said:
                return LandingBlocked(f"a merge is half done in {checkout}. Finish that, and run again")
            if pause is None or (said and ".lock" not in said and self._locate()[0] == tip):
                hint = ". Is the disk full?" if "unable to write" in said.lower() else ""
                return LandingBlocked(f"git cannot advance {self._target}: {one_line(said, 300)}{hint}")
            time.sleep(pause)
        return Landed(time.monotonic() - started)

    def recover(self, old: str, new: str) -> None:
        """Rolls back the last move, if it was cut short."""
        deadline = Deadline(_ORPHAN_TIMEOUT)
        with closing(LockFile(self._lock_path)) as lock:
            while not lock.acquire(wait=False):
                if not deadline.left():
                    raise LanesError(
                        f"A git that the last run started is still moving {self._target}, and holds "
                        f"{self._lock_path}. Let it finish, or end it, and run again."
                    )
                time.sleep(0.02)
            self._undo_unfinished_move(lock, old, new)

    def _locate(self) -> tuple[str, Path | None]:
        """Returns the target's commit, and the worktree in which it is checked out, if any."""
        with shared_lock(self._layout.worktrees_lock):
            listing = self._git(
                "--git-dir=.", "for-each-ref", "--format=%(objectname) %(worktreepath)", self._ref
            )
        tip, _, checkout = listing.partition(" ")
        if not tip:
            raise LanesError(
                f"The branch {self._target} is gone. Restore it, or choose another with --target."
            )
        # Seen from its git dir, the main worktree may have that dir's name.
        if checkout and Path(checkout) == self._layout.git_dir:
            checkout = self._git.ask("--git-dir=.", "config", "core.worktree") or ""
            return tip, self._layout.git_dir / checkout if checkout else self._own_checkout()
        return tip, Path(checkout) if checkout and os.path.isdir(checkout) else None

    def _own_checkout(self) -> Path | None:
        on_target = Git(self._layout.checkout).ask("symbolic-ref", "-q", "HEAD") == self._ref
        return self._layout.checkout if on_target else None

    def _is_being_rebased(self) -> bool:
        git_dir = self._layout.git_dir
        for folder in (git_dir, *git_dir.glob("worktrees/*")):
            for name in ("rebase-merge", "rebase-apply"):
                with suppress(OSError):
                    if (folder / name / "head-name").read_text(errors="replace").strip() == self._ref:
                        return True
        return False

    def _move(self, land: Land, checkout: Path | None) -> str | None:
        """Returns git's message if it failed, and otherwise None."""
        if checkout:
            git, no_options = Git(checkout), ("-c", f"branch.{self._target}.mergeOptions=")
            args = (*(no_options if "=" not in self._target else ()), "merge", *_FAST_FORWARD, land.new)
        else:
            git, args = self._git, ("--git-dir=.", "update-ref", "-m", "lanes", self._ref, land.new, land.old)
        with LockFile(self._lock_path) as lock:
            _note(lock, time.time())
            try:
                done = git.run(*args, env={"GIT_REFLOG_ACTION": "lanes"}, keep_fd=lock.fd)
            except GitTimeout:
                self._undo_unfinished_move(lock, land.old, land.new)
                raise
            said = done.stderr.decode(errors="replace")
            if done.returncode < 0 or (done.returncode and not _is_refusal(said)):
                self._undo_unfinished_move(lock, land.old, land.new, killed=done.returncode < 0)
            _note(lock)
            lock.release()  # A daemon that a filter started would otherwise hold it for ever.
        return said if done.returncode else None

    def _undo_unfinished_move(self, lock: LockFile, old: str, new: str, *, killed: bool = True) -> None:
        if not (starts := list(map(float, os.pread(lock.fd, _NOTE_SIZE, 0).split()))):
            return
        tip, checkout = self._locate()
        if killed:
            clear_locks(self._layout.git_dir, self._ref, checkout, starts[-1])
        if checkout and not Git(checkout).contains(tip, new):
            _note(lock, starts[0], time.time())
            roll_back(Git(checkout), self._objects, old, new, tip, began=starts[0], keep_fd=lock.fd)
        _note(lock)

    def _in_the_way(self, land: Land, said: str) -> tuple[str, ...]:
        """The paths of this landing that git's message names as uncommitted."""
        if "would be" not in said and "would lose" not in said:
            return ()
        named = [
            line.strip().strip('"').rstrip("/") + "/" for line in said.splitlines() if line.startswith("\t")
        ]
        changes = self._objects.changes(self._objects.tree_of(land.old), self._objects.tree_of(land.new))
        paths = (f"{change.path}/" for change in changes)
        return tuple(
            path[:-1] for path in paths if any(path.startswith(x) or x.startswith(path) for x in named)
        )


def _note(lock: LockFile, *starts: float) -> None:
    """Stores when the move began, and when its rollback did, which may be cut short too."""
    os.pwrite(lock.fd, " ".join(f"{start:f}" for start in starts).encode().ljust(_NOTE_SIZE), 0)


def _is_refusal(said: str) -> bool:
    """Whether git gave up before it touched a file."""
    signs = ("would be", "would lose", "index.lock", "fast-forward", "unmerged", "not concluded")
    return any(words in said for words in signs)

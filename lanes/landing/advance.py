"""Moves the target forward, and with it the user's checkout if the target is checked out there.

A target that is not checked out moves with one `update-ref`. One that is checked out moves with a
fast-forward merge, which writes files and can be cut short. So the start of each move is noted in
landing.lock, and cleared at its end. Whoever finds a note there rolls the checkout back.
"""

import os
import time
from contextlib import closing
from functools import cache
from pathlib import Path

from lanes.git.command import Git, GitError, GitTimeout
from lanes.git.damage import is_intact
from lanes.git.objects import DamagedObject, Objects
from lanes.landing.obstacles import (
    is_being_committed,
    is_being_rebased,
    overlapping,
    uncommitted,
)
from lanes.landing.rollback import clear_locks, roll_back
from lanes.model.errors import LanesError
from lanes.model.layout import Layout
from lanes.model.text import listed, one_line
from lanes.process.deadline import Deadline
from lanes.process.files import LockFile, shared_lock
from lanes.schedule.messages import Land, Landed, LandingBlocked, TargetMoved

_FAST_FORWARD = ("--ff-only", "--no-overwrite-ignore", "--no-autostash", "--no-verify-signatures", "--quiet")
# An editor holds git's locks for moments. For anything longer, the scheduler tries again.
_PAUSES = (0.02, 0.05, 0.1)
_NOTE_SIZE = 40
_ORPHAN_TIMEOUT = 60.0  # How long to wait for a git that outlived its run.


class Advancer:
    def __init__(self, layout: Layout, objects: Objects, target: str) -> None:
        self._layout = layout
        self._objects = objects
        self._target = target
        self._ref = f"refs/heads/{target}"
        self._git = Git(layout.git_dir)
        self._git_dir_of = cache(lambda checkout: Path(Git(checkout)("rev-parse", "--absolute-git-dir")))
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
            if obstacle := self._obstacle(checkout):
                return LandingBlocked(obstacle)
            # git would move the target to a commit whose files or parents it has lost.
            if not is_intact(self._git, land.new, land.old):
                raise DamagedObject(land.new)
            stderr = self._move(land, checkout)
            if stderr is None and self._objects.resolve(self._ref) != land.old:
                break
            stderr = stderr or ""
            if "No space left" in stderr:
                raise GitError(["merge"], stderr)
            if paths := self._named_paths(land, stderr):
                return _in_the_way(paths, checkout)
            if "not concluded" in stderr or "unmerged files" in stderr:
                return LandingBlocked(f"a merge is half done in {checkout}")
            if pause is None or (stderr and ".lock" not in stderr and self._locate() == (tip, checkout)):
                hint = " (is the disk full?)" if "unable to write" in stderr.lower() else ""
                cause = one_line(stderr.partition("\n\n")[0], 300).rstrip(".")
                return LandingBlocked(f"git cannot advance {self._target}: {cause}{hint}")
            time.sleep(pause)
        return Landed(time.monotonic() - started)

    def precheck(self, land: Land) -> TargetMoved | LandingBlocked | None:
        """Finds what would keep this from landing just now, and moves nothing."""
        tip, checkout = self._locate()
        if tip not in (land.old, land.new):
            return TargetMoved(tip)
        if obstacle := self._obstacle(checkout):
            return LandingBlocked(obstacle)
        if checkout and (paths := tuple(sorted(uncommitted(checkout, self._paths(land))))):
            return _in_the_way(paths, checkout)
        return None

    def in_the_way(self, paths: tuple[str, ...]) -> set[str]:
        checkout = self._locate()[1]
        return uncommitted(checkout, paths) if checkout else set()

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

    def _obstacle(self, checkout: Path | None) -> str | None:
        if checkout and is_being_committed(checkout, self._git_dir_of(checkout)):
            return f"a commit is being made in {checkout}"
        if is_being_rebased(self._layout.git_dir, self._ref):
            return f"{self._target} is being rebased"
        return None

    def _move(self, land: Land, checkout: Path | None) -> str | None:
        """Returns git's message if it failed, and otherwise None."""
        if checkout:
            # The user's merge options must not apply. `-c` cannot name a branch that has "=" in it.
            no_options = () if "=" in self._target else ("-c", f"branch.{self._target}.mergeOptions=")
            git, args = Git(checkout), (*no_options, "merge", *_FAST_FORWARD, land.new)
        else:
            git, args = self._git, ("--git-dir=.", "update-ref", "-m", "lanes", self._ref, land.new, land.old)
        with LockFile(self._lock_path) as lock:
            _write_note(lock, began := time.time())
            try:
                done = git.run(*args, env={"GIT_REFLOG_ACTION": "lanes"}, keep_fd=lock.fd)
            except GitTimeout:
                self._undo_unfinished_move(lock, land.old, land.new)
                raise
            stderr = done.stderr.decode(errors="replace")
            if done.returncode < 0 or (done.returncode and not _is_refusal(stderr)):
                self._undo_unfinished_move(lock, land.old, land.new, killed=done.returncode < 0)
            if checkout and not _is_refusal(stderr):
                self._undo_on_another_branch(Git(checkout), land, began, lock)
            elif not (checkout or done.returncode) and (checkout := self._locate()[1]):
                # The user switched to the target at that very moment, and may have got its old files.
                Git(checkout).run("read-tree", "-m", "-u", land.old, land.new)
            _write_note(lock)
            lock.release()  # A daemon that a filter started would otherwise hold it for ever.
        return stderr if done.returncode else None

    def _undo_on_another_branch(self, git: Git, land: Land, began: float, lock: LockFile) -> None:
        """A merge works on whatever is checked out, and the user may have switched at that very moment."""
        if (self._git_dir_of(git.directory) / "HEAD").read_bytes() == os.fsencode(f"ref: {self._ref}\n"):
            return
        if git.ask("symbolic-ref", "-q", "HEAD") == self._ref:  # With reftable, that file says nothing.
            return
        start, head = land.old, git.ask("rev-parse", "HEAD")
        if head == land.new and self._objects.resolve(self._ref) != land.new:
            start = head = git("rev-parse", "ORIG_HEAD")
            git("update-ref", "-m", "lanes: taken back", "HEAD", start, land.new)
        if head and git.ask("diff-index", "--cached", "--quiet", head) is None:
            roll_back(git, self._objects, start, land.new, head, began=began, keep_fd=lock.fd)

    def _undo_unfinished_move(self, lock: LockFile, old: str, new: str, *, killed: bool = True) -> None:
        if not (starts := list(map(float, os.pread(lock.fd, _NOTE_SIZE, 0).split()))):
            return
        tip, checkout = self._locate()
        if killed:
            clear_locks(self._layout.git_dir, self._ref, checkout, starts[-1])
        if checkout and not Git(checkout).contains(tip, new):
            _write_note(lock, starts[0], time.time())
            roll_back(Git(checkout), self._objects, old, new, tip, began=starts[0], keep_fd=lock.fd)
        _write_note(lock)

    def _named_paths(self, land: Land, stderr: str) -> tuple[str, ...]:
        """The paths of this landing that git's message names as uncommitted."""
        if "would be" not in stderr and "would lose" not in stderr:
            return ()
        named = [line.strip().strip('"') for line in stderr.splitlines() if line.startswith("\t")]
        return overlapping(self._paths(land), named)

    def _paths(self, land: Land) -> tuple[str, ...]:
        changes = self._objects.changes(self._objects.tree_of(land.old), self._objects.tree_of(land.new))
        return tuple(change.path for change in changes)


def _in_the_way(paths: tuple[str, ...], checkout: Path | None) -> LandingBlocked:
    return LandingBlocked(f"your uncommitted {listed(paths)} in {checkout} is in the way", paths)


def _write_note(lock: LockFile, *starts: float) -> None:
    """Stores when the move began, and when its rollback did, which may be cut short too."""
    os.pwrite(lock.fd, " ".join(f"{start:f}" for start in starts).encode().ljust(_NOTE_SIZE), 0)


def _is_refusal(stderr: str) -> bool:
    """Whether git gave up before it touched a file."""
    signs = ("would be", "would lose", "index.lock", "fast-forward", "unmerged", "not concluded")
    return any(words in stderr for words in signs)

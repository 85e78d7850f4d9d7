"""Opens a task's saved work in a worktree of its own, and keeps what a person makes of it."""

import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from lanes.actions.accept import start_of
from lanes.actions.saved_work import by_hand, saved_work
from lanes.actions.single_task import require_idle
from lanes.board import edits
from lanes.board.access import board_to_change
from lanes.git.command import Git, join_paths, split_paths, without_git_variables
from lanes.lane.site import worktrees_folder
from lanes.lane.worktree.leftovers import is_never_work
from lanes.model.attempts import Stage
from lanes.model.errors import LanesError
from lanes.model.layout import Layout
from lanes.model.tasks import Status
from lanes.model.text import one_line, safe_name
from lanes.process.child import AS_THE_USER, Child, start
from lanes.process.files import LockFile, private_dir
from lanes.process.signals import cancel_on_signals
from lanes.run.startup.saved_flags import inherited_settings

# These belong to that one worktree, so they also tell a later command where a killed one had got to.
_BASE = "refs/worktree/lanes-base"
_OPENED = "refs/worktree/lanes-opened"


class FixWorktree(NamedTuple):
    task_id: str
    folder: Path
    conflicts: list[str]
    commands: list[str]  # The task's set-up and checks, which have not run there.
    older: list[Path]  # What killed commands left, of work that has been replaced since.


def open_worktree(layout: Layout, task_id: str) -> FixWorktree:
    """The work is put on the newest target, and is not committed."""
    with board_to_change(layout) as board:
        task, settings = board.task(task_id), inherited_settings(board, task_id, {})
        require_idle(board, task)
        work = saved_work(board, Git(layout.checkout), task)
        # On a branch of its own, work lies on that of its blockers, which the target lacks.
        base = work.base if work and settings.land != "target" else start_of(board, settings)
    # One that a killed command left is opened again only if the work is still the same.
    place = private_dir(worktrees_folder(layout) / "by-hand" / safe_name(task_id))
    folder = place / (work.commit[:12] if work and work.paths else "new")
    if not (folder.exists() and Git(folder).resolve(_OPENED)):
        _add_worktree(layout, folder, base, work.commit if work and work.paths else None)
    conflicts = split_paths(Git(folder).raw("diff", "-z", "--name-only", "--diff-filter=U"))
    commands = [*settings.setup, *(check.command for check in settings.check), *task.checks]
    return FixWorktree(
        task_id, folder, conflicts, commands, [each for each in place.iterdir() if each != folder]
    )


def open_shell(worktree: FixWorktree) -> None:
    env = without_git_variables(os.environ) | {"PWD": str(worktree.folder)}
    argv = [os.getenv("SHELL") or "/bin/sh"]
    shell = Child(
        argv=argv, env=env, directory=worktree.folder, timeout=None, access=AS_THE_USER, foreground=True
    )
    with cancel_on_signals():  # Ctrl-C there is meant for the person's own commands.
        start(shell, stdin=0, stdout=1, stderr=2).wait()


def save_changes(layout: Layout, worktree: FixWorktree) -> bool:
    """The files become the task's saved work, and it stays parked. False if none was changed."""
    git = Git(worktree.folder)
    git("add", "--update")
    new = split_paths(git.raw("ls-files", "-z", "--others", "--exclude-standard"))
    if work := [path for path in new if not is_never_work(path)]:
        git("add", "--pathspec-from-file=-", "--pathspec-file-nul", stdin=join_paths(work))
    tree = git("write-tree")
    if has_changed := tree != git("rev-parse", _OPENED):
        _save(layout, worktree, git("rev-parse", _BASE), tree)
    with LockFile(layout.worktrees_lock):
        Git(layout.checkout)("worktree", "remove", "--force", "--force", str(worktree.folder))
    with suppress(OSError):  # Other fixes may be under way.
        worktree.folder.parent.rmdir()
        worktree.folder.parents[1].rmdir()
    return has_changed


def _add_worktree(layout: Layout, folder: Path, base: str, commit: str | None) -> None:
    with LockFile(layout.worktrees_lock):
        if folder.exists():  # Nobody has worked in one that was never opened.
            Git(layout.checkout)("worktree", "remove", "--force", "--force", str(folder))
        Git(layout.checkout)("worktree", "add", "--force", "--detach", str(folder), base)
    git = Git(folder, settings=["rerere.enabled=false"])
    if commit:
        picked = git.run("cherry-pick", "--no-commit", commit)
        if picked.returncode and not git("ls-files", "--unmerged"):
            raise LanesError(f"Cannot open the saved work: {picked.stderr.decode(errors='replace').strip()}")
    # A copy of the index takes the files, so that git still shows the person which of them conflict.
    copy = {"GIT_INDEX_FILE": git("rev-parse", "--path-format=absolute", "--git-path", "index-opened")}
    shutil.copy(git("rev-parse", "--path-format=absolute", "--git-path", "index"), copy["GIT_INDEX_FILE"])
    git("add", "--all", env=copy)
    git("update-ref", _BASE, base)
    git("update-ref", _OPENED, git("write-tree", env=copy))


def _save(layout: Layout, worktree: FixWorktree, base: str, tree: str) -> None:
    with board_to_change(layout) as board, board.transaction():
        task, progress = board.task(worktree.task_id), board.progress(worktree.task_id)
        if task.status is Status.DONE or progress.assignment:
            raise LanesError(
                f"A run has taken {one_line(task.id)} up meanwhile. Your files are still in {worktree.folder}"
            )
        work = by_hand(Git(layout.checkout), task, base, tree, "", progress.work)
        edits.edit(board, task.id, status=Status.PARKED, reason="fixed by hand, and not yet accepted")
        board.set_progress(
            task.id,
            replace(progress, stage=Stage.GATES, work=work, failure=None, rejected=False, left_target=False),
        )

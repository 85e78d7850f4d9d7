"""Files the inverse of a landed task as a task that needs no agent, and then cancels the original."""

import os
from contextlib import closing

from lanes.board import edits, naming
from lanes.board.store import Board
from lanes.git.command import Git
from lanes.git.identity import find_identity
from lanes.git.objects import Objects
from lanes.landing.trailers import landed_attempts
from lanes.model.attempts import ATTEMPT_REFS, ManualRequest, Progress, Stage, Work
from lanes.model.errors import LanesError
from lanes.model.tasks import OPEN, Status, Task
from lanes.model.text import one_line, safe_name
from lanes.report.diffs import task_commit
from lanes.run.listeners.reverts import pending_reverts, set_pending_reverts
from lanes.run.startup.repository import find_tip


def file_revert(board: Board, task_id: str, target: str) -> Task:
    """Asked again before it has landed, it queues the same revert again."""
    git, original = Git(board.layout.checkout), board.task(task_id)
    commit = _commit_on(target, git, board, original)
    work = _inverse(git, board, original, commit)
    with board.transaction():
        pending = pending_reverts(board)
        wanted = _revert_task(board, original, commit)
        same = (task for task in pending if task.reverts == original.id)
        earlier = next((task for task in same if task.reverted_commit == original.commit), None)
        if earlier and earlier.status in OPEN:
            if board.progress(earlier.id).stage is Stage.AGENT:
                name = one_line(earlier.id)
                raise LanesError(
                    f"{name} was given to an agent, which `lanes run` starts. "
                    f"To try without one: lanes task cancel {name}, then repeat this."
                )
            return edits.edit(board, earlier.id, reason=None)
        if earlier:
            task = edits.edit(board, earlier.id, status=Status.TODO)
        else:
            task = edits.create(board, wanted)
            set_pending_reverts(board, [*pending, task])
        git("update-ref", ATTEMPT_REFS + work.attempt_id, work.commit)
        board.set_progress(task.id, Progress(stage=Stage.GATES, work=work, manual_request=ManualRequest()))
    return task


def _commit_on(target: str, git: Git, board: Board, task: Task) -> str:
    name, attempts = one_line(task.id), board.attempts(task.id)
    if task.status is not Status.DONE:
        state = task.reason if task.status is Status.CANCELLED and task.reason else task.status
        advice = "" if task.status is Status.CANCELLED else f" To drop it: lanes task cancel {name}"
        raise LanesError(f"{name} is not done ({one_line(state)}), so there is nothing to revert.{advice}")
    if not task.commit:
        raise LanesError(f"{name} has no commit, so there is nothing to revert.")
    tip = find_tip(git, target, create=False)
    stated = task_commit(task, ())
    commit = stated and git.ask("rev-parse", "-q", "--verify", f"{stated}^{{commit}}")
    if commit and git.contains(tip, commit):
        return commit
    if attempts and (rebased := landed_attempts(git, tip).get(attempts[-1].id)):
        return rebased
    where = f" It was made on {one_line(task.branch)}." if task.branch not in (None, target) else ""
    raise LanesError(
        f"{target} does not have {name}'s commit {one_line(task.commit, 13)}.{where} "
        "Give --target a branch that has it."
    )


def _inverse(git: Git, board: Board, original: Task, commit: str) -> Work:
    """A child of the commit with its parent's files. A lane carries that to the tip, like any saved work."""
    name = one_line(original.id)
    if not (parent := git.ask("rev-parse", "-q", "--verify", f"{commit}^")):
        raise LanesError(f"{name}'s commit is the first of its branch, so it cannot be reverted.")
    with closing(Objects(board.layout.git_dir)) as objects:
        tree = objects.tree_of(parent)
        paths = tuple(change.path for change in objects.changes(objects.tree_of(commit), tree))
        if not paths:
            raise LanesError(f"{name}'s commit changed no file, so there is nothing to revert.")
        return Work(
            attempt_id=f"revert-{safe_name(original.id)[:50].rstrip('.')}-{os.urandom(4).hex()}",
            base=commit,
            commit=objects.commit(tree, (commit,), f"Revert {commit}\n", find_identity(git).author),
            paths=paths,
            agent="lanes",
            response=f"Reverted commit {commit} of task {original.id}.",
        )


def _revert_task(board: Board, original: Task, commit: str) -> Task:
    return Task(
        id=naming.free_name(f"revert-{original.id[:60].rstrip()}", commit, board.get),
        title=f'Revert "{one_line(original.label or original.id, 150)}"',
        body=f"Undo the change of commit {commit} (`git show` prints it). Keep all later work working.",
        priority=0,
        locks=original.locks,
        allow_test_changes=True,
        extra={"reverts": original.id, "reverted_commit": original.commit},
    )

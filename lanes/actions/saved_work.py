"""Finds the work that a person means: a task's own, an attempt's, or a commit of theirs."""

import os
from contextlib import closing

from msgspec.structs import replace

from lanes.board.store import Board
from lanes.git.command import Git, split_paths
from lanes.git.discover import find_layout
from lanes.git.identity import find_identity
from lanes.git.objects import Objects
from lanes.lane.account import add_account
from lanes.model.attempts import ATTEMPT_REFS, BY_HAND, Attempt, Work
from lanes.model.errors import LanesError
from lanes.model.hints import id_argument, id_value
from lanes.model.tasks import Task
from lanes.model.text import one_line, safe_name
from lanes.process.log import Mask
from lanes.report.diffs import exists


def work_of_attempt(git: Git, attempt: Attempt) -> Work | None:
    if not attempt.commit:
        return None
    _require_commit(git, attempt.commit, attempt.task_id)
    return Work(
        # Work that once landed needs a new ID, or recovery would find the old one and call the task done.
        attempt_id=f"{attempt.id}-again" if attempt.landed_commit else attempt.id,
        base=attempt.base,
        commit=attempt.commit,
        paths=_changed(git, attempt.base, attempt.commit),
        agent=attempt.agent,
        response=attempt.report.response if attempt.report else "",
        session_id=attempt.session_id,
    )


def saved_work(board: Board, git: Git, task: Task) -> Work | None:
    """A task that was queued again has forgotten its work, but its attempts still have it."""
    if work := board.progress(task.id).work:
        _require_commit(git, work.commit, task.id)
        return work
    attempts = (each for each in reversed(board.attempts(task.id)) if each.commit)
    return next((work_of_attempt(git, each) for each in attempts), None)


def work_at(git: Git, ref: str, tip: str, task: Task, saved: Work | None) -> Work:
    """All that the ref has and `tip` lacks, as one change."""
    commit = git.ask("rev-parse", "-q", "--verify", "--end-of-options", f"{ref}^{{commit}}")
    if not commit:
        raise LanesError(f"--from {one_line(ref)} names no commit. Give a branch, a tag or a commit's hash.")
    if not (base := git.ask("merge-base", tip, commit)):
        raise LanesError(f"{one_line(ref)} shares no history with the target.")
    # The agent may have begun on blockers' work that has since landed as other commits.
    if saved and git.contains(commit, saved.base) and git.contains(saved.base, base):
        base = saved.base
    if not _changed(git, base, commit):
        raise LanesError(
            f"{one_line(ref)} has no change that the target lacks, and only what is committed counts. If the "
            f"task is done already: lanes task mark done --response WHY --id {id_value(task.id)}"
        )
    not_of_tasks = ("--invert-grep", "--grep=^Lanes-Task: ", f"{base}..{commit}")
    own = git.raw("rev-list", "--reverse", "--no-commit-header", "--format=%B", *not_of_tasks)
    return by_hand(git, task, base, f"{commit}^{{tree}}", own.decode(errors="replace").strip(), saved)


def by_hand(git: Git, task: Task, base: str, tree: str, account: str, saved: Work | None) -> Work:
    """Keeps a person's files under a ref, as an agent's are."""
    attempt_id = f"{safe_name(task.id)[:50].rstrip('.')}-by-hand-{os.urandom(4).hex()}"
    with closing(Objects(find_layout(git.directory).git_dir)) as objects:
        commit = objects.commit(git("rev-parse", tree), (base,), "By hand\n", find_identity(git).author)
    git("update-ref", ATTEMPT_REFS + attempt_id, commit)
    work = Work(
        attempt_id=attempt_id,
        base=base,
        commit=commit,
        paths=_changed(git, base, commit),
        agent=BY_HAND,
        response=account or "A person did this by hand.",
        accounts=add_account((), account, Mask(), str(git.directory)),
    )
    if not saved:
        return work
    return replace(work, merges=saved.merges, merges_from=saved.merges_from, accepted=saved.accepted)


def _require_commit(git: Git, commit: str, task_id: str) -> None:
    if not exists(git, commit):
        raise LanesError(
            f"The saved files of {one_line(task_id)} are no longer in this repository. "
            f"To start afresh: lanes task retry {id_argument(task_id)}"
        )


def _changed(git: Git, base: str, commit: str) -> tuple[str, ...]:
    paths = split_paths(git.raw("diff-tree", "-r", "-z", "--name-only", base, commit))
    return tuple(path.encode(errors="replace").decode() for path in paths)

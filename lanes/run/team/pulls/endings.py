"""Ends a task whose pull request was merged or closed, and closes that of a cancelled task."""

from contextlib import suppress

from msgspec.structs import replace

from lanes.board.graph import with_blockers
from lanes.forge.protocol import PullRequest
from lanes.git.remote import RemoteError
from lanes.landing.contribution import pull_range
from lanes.landing.proposals import Proposal, blockers_of, change_proposal, store_proposal
from lanes.model.attempts import PULL_REFS, Failure, Gate, Progress, Stage
from lanes.model.hints import id_argument
from lanes.model.tasks import OPEN, DoneHow, Status, Task
from lanes.model.text import one_line
from lanes.run.team.conversation import comment_once, last_word
from lanes.run.team.pulls.context import Context
from lanes.run.team.pulls.heads import base_of


def note_merged(context: Context, task: Task, proposal: Proposal, pull: PullRequest) -> None:
    """Finishes the task once the base has its work. A stacked one may be merged into its blocker first."""
    commit = pull.merge_commit or pull.head
    if context.git.contains(context.base_tip, commit):
        finish(context, task, proposal, pull, commit)
    elif pull.base_branch != context.base.branch:
        _follow_blocker(context, task, proposal, pull, commit)


def finish(context: Context, task: Task, proposal: Proposal, pull: PullRequest, commit: str) -> None:
    board, head = context.board, proposal.head
    # The branch may be gone, or have moved on since the merge. The forge keeps this ref as it was merged.
    with suppress(RemoteError):
        head = context.remote.fetch_ref(f"refs/pull/{pull.number}/head", PULL_REFS + proposal.branch)
    if head != proposal.head and context.git.contains(proposal.head, head):
        context.tell(
            f"{pull.url} was merged without the last work on {one_line(task.id)}. "
            f"To see that: git diff {head[:12]} {proposal.head[:12]}"
        )
    was_forwarded = context.git.contains(head, commit)  # Then no commit tells where the base was before.
    base = base_of(context, task, head, proposal.base, tip=proposal.base if was_forwarded else f"{commit}^")
    with board.transaction():
        result = {"done_how": DoneHow.MERGED, "commit": commit, "branch": str(context.base), "reason": None}
        context.put(task.id, status=Status.DONE, **result)
        board.set_progress(task.id, Progress(assignment=board.progress(task.id).assignment))
        board.set_note(f"merged:{task.id}", [base, head])
        store_proposal(board, task.id, None)


def _follow_blocker(context: Context, task: Task, proposal: Proposal, pull: PullRequest, commit: str) -> None:
    """For a pull request that was merged into a blocker's branch.

    The task is done if the blocker's own merge brought its work along, and waits while the blocker is
    unmerged. Otherwise its work missed the base, and it gets a new pull request.
    """
    board = context.board
    for blocker in filter(None, map(board.get, with_blockers([task.id], board.get))):
        if (merged := pull_range(board, blocker)) and context.git.contains(merged.after, commit):
            finish(context, task, proposal, pull, blocker.commit or commit)
            return
    with board.transaction():
        if not context.is_in_review(task.id):
            return
        if blockers_of(task, board.get)[0]:
            context.put(task.id, reason=f"it was merged into {pull.base_branch}, and waits for that branch")
            return
        store_proposal(board, task.id, None)
        board.set_progress(task.id, replace(board.progress(task.id), stage=Stage.GATES))
        context.put(task.id, status=Status.TODO, reason=None)
    context.tell(
        f"{pull.url} was merged into {pull.base_branch}, and {context.base} did not get it from there. "
        f"So {one_line(task.id)} gets a new pull request."
    )


def note_closed(context: Context, task: Task, proposal: Proposal, pull: PullRequest) -> None:
    """Parks the task. A retry starts afresh, and is told why the pull request was closed.

    If its base branch is gone, the forge itself may have closed it, and then the work is kept.
    """
    board, retry = context.board, f"`lanes task retry {id_argument(task.id)}`"
    why = last_word(context.forge, pull.number)
    failure = Failure(
        gate=Gate.TASK, summary=f"Its pull request {pull.url} was closed without a merge. {why}"
    )
    reason = f"{one_line(failure.summary, 700)}. Reopen it, or have it redone: {retry}."
    lost_its_base = pull.base_branch != context.base.branch and not context.remote.fetch([pull.base_branch])
    with board.transaction():
        progress = board.progress(task.id)
        if progress.feedback:  # That repair is given up, and is due again if the pull request is reopened.
            handled = tuple(key for key in proposal.handled if key not in proposal.unanswered)
            change_proposal(board, task.id, handled=handled, repairs=max(0, proposal.repairs - 1))
        change_proposal(board, task.id, is_closed=True, unanswered=())
        parked = Progress(failure=failure, assignment=progress.assignment)
        if lost_its_base and context.is_in_review(task.id):
            parked = Progress(stage=Stage.GATES, work=progress.work)
            reason = (
                f"{one_line(failure.summary, 700)}. Its base {pull.base_branch} is gone, which may be why. "
                f"For a new one with the same work, and no agent: {retry}."
            )
        if board.task(task.id).status in (*OPEN, Status.PARKED):
            context.put(task.id, status=Status.PARKED, reason=reason)
            board.set_progress(task.id, parked)


def withdraw(context: Context, task: Task, proposal: Proposal) -> None:
    """Closes the pull request of a task that a person has cancelled."""
    assert proposal.number
    marker = f"<!-- lanes:cancelled {proposal.head} -->"
    comment_once(context.forge, proposal.number, marker, "Its task was cancelled.")
    context.forge.close_pull_request(proposal.number)
    with context.board.transaction():
        if context.board.task(task.id).status is Status.CANCELLED:  # A retry now starts afresh.
            context.board.set_progress(task.id, context.board.progress(task.id).without_work())
    context.tell(f"Closed {task.pull_request}, since {one_line(task.id)} is cancelled.")

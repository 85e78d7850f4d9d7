"""Pushes the branches of tasks in review, opens their pull requests, and replies to feedback.

Each step first looks whether it has been done, so a sync that is cut off anywhere can simply be repeated.
"""

from lanes.forge.protocol import PullRequest
from lanes.forge.text import as_text
from lanes.git.remote import RemoteMoved
from lanes.landing.proposals import Proposal, change_proposal, read_proposals
from lanes.landing.pull_request import free_branch, keep_head
from lanes.model.tasks import Task
from lanes.run.team.conversation import comment_once
from lanes.run.team.description import describe, title_of
from lanes.run.team.feedback import answered_marker
from lanes.run.team.pulls.context import Context
from lanes.run.team.pulls.markers import marker_for, marker_of

_LONGEST_REPLY = 20_000


class Sender:
    def __init__(self, context: Context) -> None:
        self.is_overtaken = False  # Somebody has pushed to a branch, which the next poll takes in.
        self._context = context
        self._board = context.board

    def has_unsent(self, proposals: dict[str, Proposal]) -> bool:
        room = self._has_room()
        return any(
            (each.sent != each.head or each.unanswered if each.number else room)
            and self._context.is_in_review(name)
            for name, each in proposals.items()
        )

    def send(self) -> None:
        for task, proposal in self._context.in_order():
            if self._context.is_in_review(task.id) and not proposal.is_closed:
                with self._context.collecting_refusals():
                    if proposal.number:
                        self._update(task, proposal)
                    else:
                        self._open(task, proposal)

    def _has_room(self) -> bool:
        opened = [each for each in read_proposals(self._board).values() if each.number and not each.is_closed]
        return len(opened) < self._context.team.settings.max_open_prs

    def _open(self, task: Task, proposal: Proposal) -> None:
        context, blockers = self._context, self._context.stacked_on(task)
        if proposal.sent and (pull := self._opened_earlier(proposal)):
            self._record(task, proposal, pull)
        elif not self._has_room():
            limit = context.team.settings.max_open_prs
            context.put(
                task.id, pull_request=None, reason=f"its pull request waits, as max_open_prs is {limit}"
            )
        elif blockers is None or not all(each.number and each.sent == each.head for each in blockers):
            context.put(task.id, pull_request=None, reason="its pull request waits for those of its blockers")
        else:
            self._create(task, self._push_first(task, proposal), blockers)

    def _create(self, task: Task, proposal: Proposal, blockers: list[Proposal]) -> None:
        context = self._context
        if not (work := self._board.progress(task.id).work):
            return
        against, redact = branch_to_merge_into(context, proposal, blockers), context.redact
        remarks = _stack_remarks(blockers, is_stacked=against != context.base.branch)
        attempts = self._board.attempts(task.id)
        text = describe(task, task.response or "", attempts, remarks=remarks, redact=redact)
        pull = context.forge.open_pull_request(
            head=proposal.branch,
            base=against,
            title=title_of(task, work, redact),
            body=f"{text}\n\n{marker_for(task, proposal.first)}",
        )
        self._record(task, proposal, pull)

    def _record(self, task: Task, proposal: Proposal, pull: PullRequest) -> None:
        context = self._context
        with self._board.transaction():
            change_proposal(self._board, task.id, number=pull.number, against=pull.base_branch)
            reason = None if context.is_in_review(task.id) else self._board.task(task.id).reason
            context.put(task.id, pull_request=pull.url, branch=proposal.branch, reason=reason)

    def _opened_earlier(self, proposal: Proposal) -> PullRequest | None:
        pulls = self._context.forge.pull_requests_from(proposal.branch)
        return next(
            (each for each in pulls if (own := marker_of(each)) and own.first == proposal.first), None
        )

    def _push_first(self, task: Task, proposal: Proposal) -> Proposal:
        """Pushes a new branch. If a teammate's board has used its name already, it takes another."""
        context = self._context
        while (there := context.remote.fetch([proposal.branch]).get(proposal.branch)) and not (
            context.git.contains(there, proposal.first)
        ):
            branch = free_branch(context.git, context.remote.name, task.id)
            keep_head(context.team.layout, branch, proposal.head)
            change_proposal(self._board, task.id, branch=branch)
            proposal = context.proposal(task.id) or proposal
        if not (there and context.git.contains(there, proposal.head)):
            context.remote.push(proposal.head, proposal.branch)
        change_proposal(self._board, task.id, sent=proposal.head)
        return proposal

    def _update(self, task: Task, proposal: Proposal) -> None:
        context = self._context
        assert proposal.number
        if proposal.sent != proposal.head:
            try:
                context.remote.push(proposal.head, proposal.branch)
            except RemoteMoved:
                self.is_overtaken = True
                return
            change_proposal(self._board, task.id, sent=proposal.head)
        if proposal.unanswered and (work := self._board.progress(task.id).work):
            reply = as_text(context.redact(work.response), _LONGEST_REPLY)
            text = f"The agent has answered, and the branch is at {proposal.head[:10]}.\n\n{reply}"
            comment_once(context.forge, proposal.number, answered_marker(proposal.unanswered), text)
            change_proposal(self._board, task.id, unanswered=())


def branch_to_merge_into(context: Context, proposal: Proposal, blockers: list[Proposal]) -> str:
    """The branch of the blocker that holds all that the task builds on, or else the base."""
    holders = (each.branch for each in blockers if context.git.contains(each.head, proposal.base))
    return next(holders, context.base.branch)


def _stack_remarks(blockers: list[Proposal], *, is_stacked: bool) -> list[str]:
    if not blockers:
        return []
    shown = "" if is_stacked else " Until then, the changes shown here include theirs."
    return [f"This builds on {', '.join(f'#{each.number}' for each in blockers)}, to be merged first.{shown}"]

"""Looks at each task's pull request, and sends the task back to the scheduler if it needs more work.

Tasks are taken with their blockers first. A pull request that was merged or closed goes to `endings`. For an
open one, the commits that people have pushed are taken in. Then it gets the first of these that it needs:
another base branch, a merge of its base or its blockers, a repair for feedback, or an auto-merge.
"""

from typing import Any

from msgspec.structs import replace

from lanes.forge.protocol import PullRequest, PullState
from lanes.landing.proposals import Proposal, blockers_of, change_proposal, read_proposals, store_proposal
from lanes.landing.pull_request import keep_head
from lanes.landing.trailers import read_marks
from lanes.lane.message import request_digest
from lanes.model.attempts import Progress, Purpose, Stage, Work
from lanes.model.hints import id_argument
from lanes.model.tasks import FINISHED, Status, Task
from lanes.model.text import one_line
from lanes.report.wording import counted
from lanes.run.team import feedback
from lanes.run.team.conversation import comment_once, is_insider
from lanes.run.team.pulls import endings
from lanes.run.team.pulls.context import Context
from lanes.run.team.pulls.heads import base_of, is_on_base, with_unsent_commits, work_between
from lanes.run.team.pulls.markers import marker_of
from lanes.run.team.pulls.merging import merge_if_ready
from lanes.run.team.pulls.send import branch_to_merge_into


class Follower:
    def __init__(self, context: Context, *, is_first: bool) -> None:
        self.has_merged = False
        self._context = context
        self._board = context.board
        self._settings = context.team.settings
        self._is_first = is_first

    def follow(self) -> None:
        """The forge is read before the fetch, so that git has every commit that the forge has named."""
        context, forge, proposals = self._context, self._context.forge, read_proposals(self._board)
        listed = {each.number: each for each in forge.open_pull_requests()}
        unknown = self._unknown(listed, proposals)
        pulls: dict[str, PullRequest] = {}
        for task_id, each in proposals.items():
            if each.number and (not each.is_closed or each.number in listed or self._is_first):
                with context.collecting_refusals():
                    pulls[task_id] = forge.pull_request(each.number)
        branches = (each.head_branch for each in (*pulls.values(), *unknown.values()))
        tips = context.remote.fetch([context.base.branch, *branches])
        for task_id, pull in unknown.items():
            if pull.head_branch in tips and self._adopt(task_id, pull, tips[pull.head_branch]):
                pulls[task_id] = pull
        for task, proposal in context.in_order():
            with context.collecting_refusals():
                if task.id in pulls or not proposal.number:
                    self._follow(task, proposal, pulls.get(task.id), tips.get(proposal.branch))
                elif task.status in FINISHED and proposal.is_closed:
                    store_proposal(self._board, task.id, None)

    def _unknown(
        self, listed: dict[int, PullRequest], proposals: dict[str, Proposal]
    ) -> dict[str, PullRequest]:
        """By task ID: the open pull requests that another board, or a lost one, has made for these tasks."""
        known = {each.first for each in proposals.values()}
        markers = ((marker_of(each), each) for each in listed.values())
        others = {own.request: pull for own, pull in markers if own and own.first not in known}
        tasks = self._board.tasks(status=Status.TODO, long_answers=False) if others else ()
        found = {task.id: others.get(request_digest(task)) for task in tasks if task.id not in proposals}
        return {
            name: pull
            for name, pull in found.items()
            if pull and is_insider(self._context.forge, pull.author)
        }

    def _adopt(self, task_id: str, pull: PullRequest, head: str) -> bool:
        """Takes over a pull request that another board opened for this task. Returns whether it did."""
        context, marker = self._context, marker_of(pull)
        if not (marker and context.git.contains(head, marker.first)):
            return False
        task, start = self._board.task(task_id), context.git("rev-parse", f"{marker.first}^")
        proposal = Proposal(
            branch=pull.head_branch,
            first=marker.first,
            base=base_of(context, task, head, start),
            head=head,
            attempt_id="",
            sent=head,
            number=pull.number,
            against=pull.base_branch,
        )
        keep_head(context.team.layout, proposal.branch, head)
        return self._enter_review(task_id, proposal, pull, Status.TODO)

    def _enter_review(self, task_id: str, proposal: Proposal, pull: PullRequest, status: Status) -> bool:
        context, board = self._context, self._board
        marks = read_marks(context.git, [proposal.first], walk=False)
        attempt_id = proposal.attempt_id or (marks[0].attempt_id if marks else proposal.first[:12])
        template = Work(
            attempt_id=attempt_id, base="", commit="", paths=(), agent=marks[0].agent if marks else "lanes"
        )
        work = work_between(context, template, proposal.base, proposal.head, proposal.head)
        with board.transaction():
            if board.task(task_id).status is not status or board.progress(task_id).assignment:
                return False
            store_proposal(board, task_id, replace(proposal, attempt_id=attempt_id, is_closed=False))
            board.set_progress(task_id, Progress(stage=Stage.REVIEW, work=work))
            context.put(
                task_id, status=Status.IN_PROGRESS, reason=None, pull_request=pull.url, branch=proposal.branch
            )
        return True

    def _follow(self, task: Task, proposal: Proposal, pull: PullRequest | None, theirs: str | None) -> None:
        context = self._context
        if pull and pull.number != proposal.number:
            return  # The task has just been given a new one.
        if pull and pull.state is PullState.MERGED and task.status is not Status.DONE:
            endings.note_merged(context, task, proposal, pull)
        elif task.status in FINISHED:
            if task.status is Status.CANCELLED and pull and pull.state is PullState.OPEN:
                endings.withdraw(context, task, proposal)
            elif pull and pull.state is PullState.OPEN:
                context.tell(f"{one_line(task.id)} is marked done, so {pull.url} is left to you.")
            store_proposal(self._board, task.id, None)
        elif pull and pull.head == proposal.head and is_on_base(context, proposal):
            endings.finish(context, task, proposal, pull, pull.head)  # Somebody merged it with git.
        elif pull and pull.state is PullState.CLOSED:
            if not proposal.is_closed:
                endings.note_closed(context, task, proposal, pull)
        elif pull and proposal.is_closed:
            waits = task.status in (Status.PARKED, Status.TODO)  # It was reopened, and no retry has begun.
            if waits and self._enter_review(task.id, proposal, pull, task.status):
                self._follow(self._board.task(task.id), replace(proposal, is_closed=False), pull, theirs)
        elif context.is_in_review(task.id):
            if pull and theirs and theirs != proposal.sent and not self._take_commits(task, proposal, theirs):
                return
            self._take_next_step(task, context.proposal(task.id) or proposal, pull)

    def _take_commits(self, task: Task, proposal: Proposal, theirs: str) -> bool:
        """Takes in what others pushed to the branch. Returns whether the task is still in review."""
        context, board, git = self._context, self._board, self._context.git
        if git.contains(proposal.head, theirs) and git.contains(theirs, proposal.sent or theirs):
            change_proposal(board, task.id, sent=theirs)  # A push of ours was cut off after it had arrived.
            return True
        has_unsent = proposal.head != proposal.sent and not git.contains(theirs, proposal.head)
        commit = with_unsent_commits(context, proposal, theirs) if has_unsent else theirs
        base = base_of(context, task, commit, proposal.base)
        with board.transaction():
            progress = board.progress(task.id)
            if not (
                context.is_in_review(task.id) and progress.work and context.proposal(task.id) == proposal
            ):
                return False
            keep_head(context.team.layout, proposal.branch, commit)
            change_proposal(board, task.id, base=base, head=theirs, sent=theirs)
            board.set_progress(
                task.id, replace(progress, work=work_between(context, progress.work, base, commit, theirs))
            )
            if has_unsent:
                self._send_back(task, {"stage": Stage.GATES})
        return not has_unsent

    def _take_next_step(self, task: Task, proposal: Proposal, pull: PullRequest | None) -> None:
        context, blockers = self._context, self._context.stacked_on(task)
        if blockers is None:
            return
        # While a blocker's CI is red, its dependents would only be blamed for that.
        if any(feedback.is_red(context.forge, each.sent) for each in blockers if each.sent):
            return
        if pull and not blockers and proposal.against != context.base.branch:
            self._retarget(task, pull, context.base.branch)  # The blocker's branch may be deleted any time.
        elif needed := self._commits_to_merge(task, proposal, pull, blockers):
            self._send_back(task, {"stage": Stage.GATES}, needs_new_base=True, updated_for=needed)
        elif pull and pull.head == proposal.head and not proposal.unanswered:
            if (against := branch_to_merge_into(context, proposal, blockers)) != proposal.against:
                self._retarget(task, pull, against)
            elif found := feedback.gather(
                context.forge, pull, proposal.handled, context.base_tip, context.tell
            ):
                self._repair(task, proposal, pull, found)
            elif self._settings.auto_merge and not (blockers or self.has_merged):
                # After one merge, the others are first compared with the new base.
                self.has_merged = merge_if_ready(context, proposal, pull)

    def _retarget(self, task: Task, pull: PullRequest, branch: str) -> None:
        if pull.base_branch != branch:
            self._context.forge.edit_pull_request(pull.number, base=branch)
        change_proposal(self._board, task.id, against=branch)
        if proposal := self._context.proposal(task.id):
            self._take_next_step(task, proposal, replace(pull, base_branch=branch))

    def _commits_to_merge(
        self, task: Task, proposal: Proposal, pull: PullRequest | None, blockers: list[Proposal]
    ) -> tuple[str, ...]:
        """The commits that the branch has to take in, if any. Merely being behind the base is no reason."""
        git, tip, head = self._context.git, self._context.base_tip, proposal.head
        if blockers:
            needed = (*(each.head for each in blockers), *blockers_of(task, self._board.get)[1])
            is_stale = not all(git.contains(head, commit) for commit in needed)
        else:
            needed = (tip,)
            # The base lacks what it was built on if a blocker was squashed, or is no longer its blocker.
            is_stale = not git.contains(tip, proposal.base)
            if not (is_stale or git.contains(head, tip)):
                conflicts = git.ask("merge-tree", "--write-tree", "--no-messages", tip, head) is None
                is_stale = conflicts or bool(pull and pull.must_update)
            needed += (proposal.base,)
        return needed if is_stale and needed != proposal.updated_for else ()

    def _repair(self, task: Task, proposal: Proposal, pull: PullRequest, found: feedback.Feedback) -> None:
        context, board = self._context, self._board
        progress = {"stage": Stage.AGENT, "purpose": Purpose.REPAIR, "feedback": context.redact(found.text)}
        keys = {"handled": (*proposal.handled, *found.keys), "unanswered": found.keys}
        if proposal.repairs < self._settings.review_repairs:
            if self._send_back(task, progress, repairs=proposal.repairs + 1, **keys):
                context.tell(f"{one_line(task.id)} goes back to an agent, for {found.summary}.")
            return
        spent = counted(proposal.repairs, "repair")
        marker = f"<!-- lanes:parked {found.keys[0]} -->"
        comment_once(
            context.forge,
            pull.number,
            marker,
            f"This has had {spent}, which is the limit. It now needs a person.",
        )
        with board.transaction():
            if self._send_back(task, progress, repairs=1, **keys):
                reason = (
                    f"{pull.url} has had {spent} (review_repairs), and now has {found.summary}. "
                    f"Fix it there, or allow more: `lanes task retry {id_argument(task.id)}`."
                )
                context.put(task.id, status=Status.PARKED, reason=reason)

    def _send_back(self, task: Task, progress: dict[str, Any], **of_proposal: Any) -> bool:
        """Queues the task again, unless it has left review. A live run sees the change of status."""
        board = self._board
        with board.transaction():
            if not self._context.is_in_review(task.id):
                return False
            change_proposal(board, task.id, **of_proposal)
            board.set_progress(task.id, replace(board.progress(task.id), **progress))
            self._context.put(task.id, status=Status.TODO, reason=None)
        return True

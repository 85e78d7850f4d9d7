"""Commits each task's work for its pull request. Nothing here needs the network: the next sync sends it."""

from collections.abc import Iterator, Sequence
from typing import ClassVar

from msgspec.structs import replace

from lanes.board.store import Board
from lanes.git.command import Git
from lanes.git.locks import clear_ref_lock
from lanes.git.remote import RemoteBranch
from lanes.landing.builder import Builder
from lanes.landing.missing_blockers import missing_blocker_warnings
from lanes.landing.proposals import Proposal, blockers_of, read_proposals, store_proposal
from lanes.landing.protocol import FindTask
from lanes.landing.review_branches import branch_names
from lanes.landing.stack import combine
from lanes.model.attempts import PULL_REFS, Work
from lanes.model.layout import Layout
from lanes.model.tasks import OPEN, Task
from lanes.schedule.messages import Land, Published


class PullRequestLander:
    merges: ClassVar[bool] = False

    def __init__(self, layout: Layout, builder: Builder, base: RemoteBranch) -> None:
        self._layout = layout
        self._git = Git(layout.checkout)
        self._builder = builder
        self._base = base

    def require_usable(self) -> None:
        """The start-up has tried the remote and the forge."""

    def warnings(self, tip: str, tasks: Sequence[Task]) -> Iterator[str]:
        base = self._base
        return missing_blocker_warnings(self._layout, self._builder.objects, tasks, str(base), base.ref)

    def base_for(self, task: Task, tip: str, find: FindTask) -> str:
        """A repair stays on its base, so that its commit shows reviewers only the repair."""
        with Board(self._layout) as board:
            proposals = read_proposals(board)
        if (own := proposals.get(task.id)) and not own.is_closed:
            if not own.needs_new_base:
                return own.base
            tip = self._builder.objects.resolve(self._base.ref) or tip  # The scheduler may not know it yet.
        unmerged, merged = blockers_of(task, find)
        heads = [proposals[blocker.id].head for blocker in unmerged if blocker.id in proposals]
        # A stacked task leaves the tip out, or its pull request would show all that its blocker lacks.
        known = filter(self._builder.objects.resolve, merged)
        return combine(self._git, self._builder, [*(heads or [tip]), *known])

    def in_the_way(self, paths: tuple[str, ...]) -> set[str]:
        return set()

    def land(self, land: Land) -> Published:
        ((task_id, work),) = land.works.items()
        with Board(self._layout) as board:
            earlier = read_proposals(board).get(task_id)
            if earlier and board.task(task_id).status not in OPEN:  # It was closed or merged just now.
                return Published(task_id=task_id, how=None, branch=earlier.branch, commit=earlier.head)
            if earlier and not earlier.is_closed:
                branch, head = earlier.branch, self._on_top_of(earlier, work)
            else:
                branch = free_branch(self._git, self._base.remote, task_id)
                head, earlier = self._commit(work, (work.base,), work.message), None
            keep_head(self._layout, branch, head)
            with board.transaction():
                current = read_proposals(board).get(task_id) if earlier else None
                current = current or Proposal(branch=branch, first=head, base="", head="", attempt_id="")
                current = replace(
                    current, base=work.base, head=head, attempt_id=work.attempt_id, needs_new_base=False
                )
                store_proposal(board, task_id, current)
        return Published(task_id=task_id, how=None, branch=branch, commit=head)

    def _on_top_of(self, proposal: Proposal, work: Work) -> str:
        """What the remote may have is never rewritten, so a new base comes in by a merge."""
        tree_of, head = self._builder.objects.tree_of, proposal.head
        if self._git.contains(head, work.base):
            is_same = tree_of(head) == tree_of(work.commit)
            return head if is_same else self._commit(work, (head,), work.message)
        is_new = work.attempt_id != proposal.attempt_id
        return self._commit(
            work, (head, work.base), work.message if is_new else f"Merge the base of {proposal.branch}\n"
        )

    def _commit(self, work: Work, parents: tuple[str, ...], message: str) -> str:
        objects = self._builder.objects
        commit = self._builder.commit(objects.tree_of(work.commit), parents, message, to_land=True)
        self._builder.keep(commit, parents[-1])
        return commit


def free_branch(git: Git, remote: str, task_id: str) -> str:
    """A name that no earlier pull request of this clone, and no branch that it knows of, has had."""
    names = branch_names(task_id)
    places = (PULL_REFS, "refs/heads/", f"refs/remotes/{remote}/")
    return next(name for name in names if not git("for-each-ref", *(place + name for place in places)))


def keep_head(layout: Layout, branch: str, head: str) -> None:
    clear_ref_lock(layout.git_dir, PULL_REFS + branch)
    Git(layout.checkout)("update-ref", PULL_REFS + branch, head)

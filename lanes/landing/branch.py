"""Puts each task on a branch of its own, stacked on its blockers' work, and leaves the target alone."""

from collections.abc import Iterator, Sequence
from typing import ClassVar

from lanes.board.graph import nearest_blockers
from lanes.board.store import Board
from lanes.git.command import Git, GitError
from lanes.git.locks import clear_ref_lock
from lanes.git.pruning import secure
from lanes.landing.advance import Advancer
from lanes.landing.builder import Builder
from lanes.landing.protocol import FindTask
from lanes.landing.review_branches import ReviewBranches, branch_names, is_branched
from lanes.landing.trailers import landed_attempts
from lanes.model.attempts import Failure, Stage, Work
from lanes.model.errors import LanesError
from lanes.model.hints import id_value
from lanes.model.layout import Layout
from lanes.model.tasks import DoneHow, Task
from lanes.model.text import one_line
from lanes.schedule.messages import Land, Landed, LandingBlocked, Published


class BranchLander:
    merges: ClassVar[bool] = False

    def __init__(self, layout: Layout, builder: Builder, target: str) -> None:
        self._git = Git(layout.checkout)
        self._layout = layout
        self._builder = builder
        self._target = target
        self._branches = ReviewBranches(layout, builder, target)

    def require_usable(self) -> None:
        if self._target == "lanes" or self._git.resolve("refs/heads/lanes"):
            raise LanesError(
                "--land branch makes branches named lanes/ID, which git cannot have beside one named lanes. "
                "Use another name. To rename that branch: git branch -m lanes NAME"
            )

    def warnings(self, tip: str, tasks: Sequence[Task]) -> Iterator[str]:
        return iter(())

    def base_for(self, task: Task, tip: str, find: FindTask) -> str:
        """The target with what it lacks of the blockers' branches, or the branch that the task adds to."""
        if not (branch := self._continued_branch(task, tip, find)):
            return self._branches.stack(task, tip, find)
        with Board(self._layout) as board:
            progress = board.progress(task.id)
        if (work := progress.work) and progress.stage is not Stage.AGENT and self._added(work, branch):
            return work.base  # The run died just afterwards. On top of itself, the work would be empty.
        return str(self._branches.head(branch))

    def in_the_way(self, paths: tuple[str, ...]) -> set[str]:
        return set()

    def land(self, land: Land) -> Published:
        """Moves a branch that exists only for `lanes continue`: somebody may be reviewing it."""
        ((task_id, work),) = land.works.items()
        tip = self._git("rev-parse", f"refs/heads/{self._target}")
        with Board(self._layout) as board:
            name = self._continued_branch(board.task(task_id), tip, board.get)
        name, commit = (name, self._add(task_id, work, name)) if name else self._create(task_id, work)
        return Published(task_id=task_id, how=DoneHow.BRANCHED, branch=name, commit=commit)

    def _continued_branch(self, task: Task, tip: str, find: FindTask) -> str | None:
        """The unmerged branch of the conversation that the task takes up."""
        blockers = nearest_blockers(task, find, is_branched) if task.continues else ()
        earlier = [each for each in blockers if task.continues in (each.id, each.continues)][-1:]
        if (
            earlier
            and not self._branches.merged(earlier, tip)
            and self._branches.head(str(earlier[0].branch))
        ):
            return earlier[0].branch
        return None

    def _added(self, work: Work, branch: str) -> str | None:
        return landed_attempts(self._git, f"refs/heads/{branch}", f"^{work.base}").get(work.attempt_id)

    def _add(self, task_id: str, work: Work, branch: str) -> str:
        advancer = Advancer(self._layout, self._builder.objects, branch)
        while not (commit := self._added(work, branch)):
            head = self._git("rev-parse", f"refs/heads/{branch}")  # A reviewer may have moved it meanwhile.
            merged = self._builder.base_with(work, head)
            if isinstance(merged, Failure):
                raise _not_added(task_id, branch, f"the branch has moved. {merged.summary}")
            tree = self._builder.objects.tree_of(merged)
            new = self._builder.commit(tree, (head,), work.message, to_land=True)
            advancer.recover(head, new)
            moved = advancer.land(Land(head, new, {task_id: work}))
            if isinstance(moved, LandingBlocked):
                raise _not_added(task_id, branch, moved.reason)
            if isinstance(moved, Landed):
                secure(self._layout.git_dir, self._builder.objects, new, head)
                return new
        advancer.recover(self._git("rev-parse", f"{commit}^"), commit)  # The run died just after the move.
        return commit

    def _create(self, task_id: str, work: Work) -> tuple[str, str]:
        for name in branch_names(task_id):
            ref = f"refs/heads/{name}"
            clear_ref_lock(self._layout.git_dir, ref)
            if not self._git.resolve(ref):
                break
            if commit := landed_attempts(self._git, "-n1", ref).get(work.attempt_id):
                return name, commit
        tree = self._git("rev-parse", f"{work.commit}^{{tree}}")
        commit = self._builder.commit(tree, (work.base,), work.message, to_land=True)
        self._git("update-ref", "-m", "lanes", ref, commit, "")
        try:
            secure(self._layout.git_dir, self._builder.objects, commit, work.base)
        except GitError:
            self._git.run("update-ref", "-d", ref, commit)  # `git gc` took it. The next try makes it again.
            raise
        return name, commit


def _not_added(task_id: str, branch: str, cause: str) -> LanesError:
    return LanesError(
        f"{one_line(task_id)} cannot be added to {branch}: {cause}. Its work is saved. "
        f"To go on: lanes run --land branch --id {id_value(task_id)}"
    )

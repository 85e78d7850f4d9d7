"""Puts each task on a branch of its own, stacked on its blockers' work, and leaves the target alone."""

from collections.abc import Iterator, Sequence
from itertools import count
from typing import ClassVar

from lanes.board.graph import nearest_blockers
from lanes.git.command import Git, GitError
from lanes.git.locks import ref_lock, remove_if_still
from lanes.git.pruning import secure
from lanes.landing.builder import Builder
from lanes.landing.protocol import FindTask
from lanes.landing.stack import combine
from lanes.landing.trailers import landed_attempts
from lanes.model.errors import LanesError
from lanes.model.layout import Layout
from lanes.model.tasks import DoneHow, Task
from lanes.model.text import safe_name
from lanes.schedule.messages import Land, Published


class BranchLander:
    merges: ClassVar[bool] = False

    def __init__(self, layout: Layout, builder: Builder, target: str) -> None:
        self._git = Git(layout.checkout)
        self._git_dir = layout.git_dir
        self._builder = builder
        self._target = target

    def require_usable(self) -> None:
        if self._target == "lanes" or self._git.ask("rev-parse", "-q", "--verify", "refs/heads/lanes"):
            raise LanesError(
                "--land branch makes branches named lanes/ID, which git cannot have beside one named lanes. "
                "Use another name. To rename that branch: git branch -m lanes NAME"
            )

    def warnings(self, tip: str, tasks: Sequence[Task]) -> Iterator[str]:
        return iter(())

    def base_for(self, task: Task, tip: str, find: FindTask) -> str:
        """A commit that holds the target, and what the target still lacks of the blockers' branches."""
        blockers = nearest_blockers(task, find, lambda blocker: blocker.done_how is DoneHow.BRANCHED)
        heads = [head for blocker in blockers if (head := self._unmerged_head(blocker, tip))]
        return combine(self._git, self._builder, [tip, *heads])

    def in_the_way(self, paths: tuple[str, ...]) -> set[str]:
        return set()

    def _unmerged_head(self, task: Task, tip: str) -> str | None:
        """The branch's head, with any commits of a reviewer. None once it is deleted or squash-merged."""
        head = self._git.ask("rev-parse", "-q", "--verify", f"refs/heads/{task.branch}")
        for attempt_id in landed_attempts(self._git, "-n1", str(task.commit)) if head else ():
            if self._git(
                "rev-list", "-n1", "-F", f"--grep=Lanes-Attempt: {attempt_id}", tip, f"^{head}", "--"
            ):
                return None
        return head

    def land(self, land: Land) -> Published:
        """Never moves a branch that exists: somebody may be reviewing it."""
        ((task_id, work),) = land.works.items()
        stem = f"lanes/{safe_name(task_id)}"
        for number in count(1):
            name = stem if number == 1 else f"{stem}-{number}"
            ref = f"refs/heads/{name}"
            remove_if_still(ref_lock(self._git_dir, ref))  # A git that was killed leaves this.
            if not self._git.ask("rev-parse", "-q", "--verify", ref):
                tree = self._git("rev-parse", f"{work.commit}^{{tree}}")
                commit = self._builder.commit(tree, (work.base,), work.message, to_land=True)
                self._create(ref, commit, work.base)
                break
            if commit := landed_attempts(self._git, "-n1", ref).get(work.attempt_id, ""):
                break
        return Published(task_id=task_id, how=DoneHow.BRANCHED, branch=name, commit=commit)

    def _create(self, ref: str, commit: str, parent: str) -> None:
        self._git("update-ref", "-m", "lanes", ref, commit, "")
        try:
            secure(self._git_dir, self._builder.objects, commit, parent)
        except GitError:
            self._git.run("update-ref", "-d", ref, commit)  # `git gc` took it. The next try makes it again.
            raise

"""Puts each task on a branch of its own, stacked on its blockers' work, and leaves the target alone."""

from collections.abc import Sequence
from itertools import count

from lanes.git.command import Git
from lanes.landing.builder import Builder
from lanes.landing.rollback import remove_if_still
from lanes.landing.trailers import landed_attempts
from lanes.model.errors import LanesError
from lanes.model.layout import Layout
from lanes.model.tasks import Task
from lanes.model.text import listed, safe_name
from lanes.schedule.messages import Branch, Branched


class Branches:
    def __init__(self, layout: Layout, builder: Builder) -> None:
        self._git = Git(layout.checkout)
        self._git_dir = layout.git_dir
        self._builder = builder

    def require_room(self) -> None:
        if self._git.ask("rev-parse", "-q", "--verify", "refs/heads/lanes"):
            raise LanesError(
                "--land branch makes branches named lanes/ID, which git cannot have beside one named lanes. "
                "Rename it: git branch -m lanes NAME"
            )

    def stack(self, tip: str, blockers: Sequence[Task]) -> str:
        """A commit that holds the target, and what it still lacks of these tasks' branches."""
        heads = [head for blocker in blockers if (head := self._unmerged_head(blocker, tip))]
        if not heads:
            return tip
        base, *others = self._git("merge-base", "--independent", tip, *heads).split()
        for other in others:
            merge = self._git.run("merge-tree", "--write-tree", "--name-only", "--no-messages", base, other)
            tree, *conflicts = merge.stdout.decode(errors="replace").split("\n")
            if merge.returncode:
                raise LanesError(
                    f"its blockers' branches conflict in {listed(list(filter(None, conflicts)))}"
                )
            base = self._builder.commit(
                tree, (base, other), "Merge the work that a task builds on\n", to_land=True
            )
        return base

    def _unmerged_head(self, task: Task, tip: str) -> str | None:
        """With a reviewer's commits. None once the branch is deleted, or is squashed onto the target."""
        head = self._git.ask("rev-parse", "-q", "--verify", f"refs/heads/{task.branch}")
        for attempt_id in landed_attempts(self._git, "-n1", str(task.commit)) if head else ():
            if self._git(
                "rev-list", "-n1", "-F", f"--grep=Lanes-Attempt: {attempt_id}", tip, f"^{head}", "--"
            ):
                return None
        return head

    def publish(self, branch: Branch) -> Branched:
        """Never moves a branch that exists: somebody may be reviewing it."""
        work, stem = branch.work, f"lanes/{safe_name(branch.task_id)}"
        for number in count(1):
            name = stem if number == 1 else f"{stem}-{number}"
            ref = f"refs/heads/{name}"
            remove_if_still(self._git_dir / f"{ref}.lock")  # of a git that was killed
            if not self._git.ask("rev-parse", "-q", "--verify", ref):
                tree = self._git("rev-parse", f"{work.commit}^{{tree}}")
                commit = self._builder.commit(tree, (work.base,), work.message, to_land=True)
                self._git("update-ref", "-m", "lanes", ref, commit, "")
                break
            if commit := landed_attempts(self._git, "-n1", ref).get(work.attempt_id, ""):
                break
        return Branched(task_id=branch.task_id, branch=name, commit=commit)

"""What has become of done tasks' review branches, and so what a dependent must start from."""

from collections.abc import Iterator, Sequence
from itertools import count

from lanes.board.graph import nearest_blockers
from lanes.board.store import Board
from lanes.git.command import Git, GitError
from lanes.git.remote import upstream_of
from lanes.landing.builder import Builder
from lanes.landing.protocol import FindTask
from lanes.landing.recognition import Found, recognise, traces_of
from lanes.landing.stack import combine
from lanes.model.errors import LanesError
from lanes.model.hints import id_argument, id_value
from lanes.model.layout import Layout
from lanes.model.tasks import DoneHow, Task
from lanes.model.text import listed, one_line, safe_name


def is_branched(task: Task) -> bool:
    return task.done_how is DoneHow.BRANCHED


def branch_names(task_id: str) -> Iterator[str]:
    """The names to try for a task's branch, without end: lanes/ID, lanes/ID-2 and so on."""
    yield (stem := f"lanes/{safe_name(task_id)}")
    yield from (f"{stem}-{number}" for number in count(2))


class ReviewBranches:
    def __init__(self, layout: Layout, builder: Builder, target: str) -> None:
        self._layout = layout
        self._git = Git(layout.checkout)
        self._builder = builder
        self._target = target

    def head(self, branch: str) -> str | None:
        return self._git.resolve(f"refs/heads/{branch}")

    def merged(self, tasks: Sequence[Task], tip: str) -> dict[str, Found]:
        with Board(self._layout) as board:
            return recognise(self._git, self._builder.objects, tip, traces_of(board, self._git, tasks))

    def stack(self, task: Task, tip: str, find: FindTask) -> str:
        """A commit that holds the tip, and what it still lacks of the blockers' branches."""
        blockers = list(nearest_blockers(task, find, is_branched))
        if not blockers:
            return tip
        merged = self.merged(blockers, tip)
        waiting = [each for each in blockers if each.id not in merged]
        heads = [self._work_of(each, tip) for each in waiting]
        try:
            return combine(self._git, self._builder, [self._with_squashed(tip, heads, waiting, find), *heads])
        except GitError:
            raise
        except LanesError as error:
            names = listed([self._target, *dict.fromkeys(str(each.branch) for each in waiting)])
            raise LanesError(
                f"{error}. Merge {names} by hand, or reject a blocker: `lanes task cancel ID`. "
                f"{_if_merged('ID')}"
            ) from error

    def _work_of(self, blocker: Task, tip: str) -> str:
        """Its branch's head with any commits of a reviewer, or else its merge on the target's upstream."""
        if (head := self.head(str(blocker.branch))) and not self._git.contains(tip, head):
            return head
        upstream = upstream_of(self._git, self._target)
        theirs = upstream and self._git.resolve(upstream.ref)
        if theirs and (found := self.merged([blocker], theirs)):
            return found[blocker.id].commit
        with Board(self._layout) as board:
            trace = traces_of(board, self._git, [blocker]).get(blocker.id)
        name, saved = id_argument(blocker.id), trace and trace.commit
        restore = f"To bring it back: `git branch -f {blocker.branch} {saved[:12]}`. " if saved else ""
        raise LanesError(
            f"the branch {blocker.branch} of its blocker {one_line(blocker.id)} was "
            f"{'reset' if head else 'deleted'}, and {self._target} lacks that work. {restore}"
            f"To have it redone: `lanes task cancel {name}`, then `lanes task retry {name}`. "
            f"{_if_merged(id_value(blocker.id))}"
        )

    def _with_squashed(self, tip: str, heads: list[str], blockers: list[Task], find: FindTask) -> str:
        """The tip, with parents that tell git which commits under the heads were squashed into it.

        Otherwise those would conflict with a reviewer's edit of them.
        """
        if not (behind := [head for head in heads if not self._git.contains(head, tip)]):
            return tip
        under = {each.id: each for each in blockers}
        pending = list(blockers)
        while pending:
            new = [
                each for each in nearest_blockers(pending.pop(), find, is_branched) if each.id not in under
            ]
            under |= {each.id: each for each in new}
            pending += new
        squashed = [
            under[key] for key, found in self.merged([*under.values()], tip).items() if found.by != "commit"
        ]
        # A branch that is left has a reviewer's commits too. One that was continued may have unmerged work.
        unmerged = {each.branch for each in under.values() if each not in squashed}
        ends = {
            (each.branch not in unmerged and self.head(str(each.branch))) or str(each.commit)
            for each in squashed
        }
        shared = {self._git.ask("merge-base", head, end) for head in behind for end in ends}
        parents = sorted(each for each in shared if each and not self._git.contains(tip, each))
        if not parents:
            return tip
        tree, message = self._builder.objects.tree_of(tip), "Join the work that was squashed\n"
        return self._builder.commit(tree, (tip, *parents), message, to_land=True)


def _if_merged(name: str) -> str:
    command = f"lanes task mark done --id {name} --commit SHA --response WHY"
    return f"If it was merged, pull, or name the commit: `{command}`"

"""Takes in what others have pushed.

A new commit of the remote's is merged with the target, and the queue builds on that merge at once. The branch
itself moves only when the merge, or work on top of it, has passed. If the merge conflicts or fails, the
remote's commit is checked by itself. One that is green gets a task that merges it, with the usual repairs.
One that is red is left out, since nobody here is at fault.
"""

from typing import NamedTuple

from msgspec.structs import replace

from lanes.model.attempts import Progress, Stage, Work
from lanes.model.events import Notice, StopReason
from lanes.model.hints import id_argument
from lanes.model.jobs import CheckResult
from lanes.model.remotes import Route
from lanes.model.settings import Settings
from lanes.model.tasks import Status, Task
from lanes.model.text import safe_name
from lanes.schedule.dispatch.checkers import Checkers
from lanes.schedule.graph import Node
from lanes.schedule.messages import MergeUpstream, Outbox, StartCheck, Stop, UpstreamMerged
from lanes.schedule.remote.syncs import MOST_LOST_RACES, Syncs
from lanes.schedule.state import IN_QUEUE, Attempting, Held
from lanes.schedule.stops import Stops
from lanes.schedule.tasks import Tasks
from lanes.schedule.transitions import StateMachine
from lanes.schedule.verify.queue import MergeQueue
from lanes.schedule.verify.target import Health, Target


class _Update(NamedTuple):
    name: str
    head: str
    work: Work | None  # None if the target had nothing of its own to merge


class Upstream:
    def __init__(
        self,
        out: Outbox,
        settings: Settings,
        states: StateMachine,
        tasks: Tasks,
        checkers: Checkers,
        stops: Stops,
        target: Target,
        queue: MergeQueue,
        syncs: Syncs,
        route: Route,
    ) -> None:
        self.is_starting = route.has_remote  # Nothing begins before the remote has been heard.
        self._has_caught_up = not route.has_remote
        self.merging: MergeUpstream | None = None  # Nothing lands meanwhile.
        self._out = out
        self._settings = settings
        self._states = states
        self._tasks = tasks
        self._checkers = checkers
        self._stops = stops
        self._target = target
        self._queue = queue
        self._route = route
        self._syncs = syncs
        self._seen: dict[str, str] = {}  # the heads that have been merged, or given up
        self._taken: _Update | None = None  # the last that work was built on
        self._suspect: _Update | None = None  # Its merge conflicts or fails, so it is checked by itself.
        self._job_id: str | None = None  # of its check
        self._merge_tasks: list[Node] = []
        self._taken_since_landing = 0
        self._left_out: str | None = None  # why the last head was not taken

    def load(self, nodes: list[Node]) -> None:
        self._merge_tasks = [node for node in nodes if node.task.merges_commit]

    @property
    def is_active(self) -> bool:
        """Whether the run has to go on for this."""
        return bool(self.merging or self._suspect)

    @property
    def why_behind(self) -> str | None:
        if self._taken_since_landing >= MOST_LOST_RACES:
            return (
                f"others push to {self._route.base} more often than the checks take (--land pr avoids that)"
            )
        return self._left_out

    @property
    def _has_open_task(self) -> bool:
        open_tasks = (node for node in self._merge_tasks if node.is_open and self._settings.land == "target")
        return any(not isinstance(node.state, Held) for node in open_tasks)

    def note_landing(self) -> None:
        self._taken_since_landing = 0

    def target_moved(self, tip: str) -> None:
        """Somebody else has moved the branch, so the heads must be merged with it again."""
        if self._route.proposes:
            self._target.branch_moved(tip)
        else:
            self._target.moved(tip)
        self._seen.clear()
        self._taken_since_landing = 0

    def step(self) -> None:
        if self._suspect and not self._job_id:
            self._check_alone(self._suspect)
        heads, target = self._syncs.heads, self._target
        new = next((name for name, head in heads.items() if self._seen.get(name) != head), None)
        if new and not (self.is_active or self._queue.is_moving) and self._may_take():
            self.merging = MergeUpstream(new, heads[new], target.tip, target.branch_tip)
            self._out.send(self.merging)
        self.is_starting &= bool(self.merging) or not self._syncs.has_polled

    def is_catching_up(self) -> bool:
        """No new task starts on code that was stale from the start of the run."""
        self._has_caught_up = self._has_caught_up or not (self.is_active or self._has_open_task)
        return not self._has_caught_up

    def _may_take(self) -> bool:
        """Each merge voids the checks that are under way, so work gets to land between two of them."""
        states = self._states
        if self._route.proposes:
            return True
        if self._has_open_task:
            return False
        if self._route.pushes_first:
            return self._taken_since_landing < MOST_LOST_RACES or states.any_in(Attempting)
        is_futile = self._target.health is Health.DOWN or not states.any_in(*IN_QUEUE)
        has_turn = is_futile or not (self._taken_since_landing or self._queue.has_landable_work)
        return has_turn and not self._target.is_ahead

    def merged(self, merged: UpstreamMerged) -> None:
        asked, self.merging, target = self.merging, None, self._target
        assert asked
        if (asked.onto, asked.branch_tip) != (target.tip, target.branch_tip):
            return
        self._seen[asked.name], self._left_out = asked.head, None
        update = _Update(asked.name, asked.head, merged.work)
        if merged.commit:
            self._drop_parked_tasks(asked.name)
            if merged.commit != target.tip:
                self._taken = update
                self._taken_since_landing += self._states.any_in(*IN_QUEUE)
                self._queue.target_moved()
            target.build_on(merged.commit, asked.name, may_land=merged.may_land)
        elif merged.work:
            self._suspect = update
        elif self._route.pushed_to:
            self._stops.request(Stop(StopReason.ERROR, f"Nothing is pushed. {merged.refusal}", halts=True))
        else:
            self._warn(f"{merged.refusal}")

    def checked(self, start: StartCheck, result: CheckResult, *, has_tasks: bool) -> bool:
        """Takes the check of a remote's commit by itself, or a failed check of a tip that has one.

        Returns whether it took the result. If so, that says nothing of the target's health.
        """
        target, failure, is_void = self._target, result.failure, result.cancelled or result.broken
        if start.job_id == self._job_id:
            assert self._suspect
            update, self._job_id = self._suspect, None
            if not is_void:
                self._suspect = None
                if failure:
                    self._leave_out(update, failure.summary)
                else:
                    self._file_task(update)
            return True
        if is_void or not (failure and self._taken and target.is_ahead and start.commit == target.tip):
            return False
        if self._taken.work or not self._route.needs_base:
            target.fall_back()
            self._queue.forget_base()
        elif has_tasks:
            return False
        else:
            target.stay_behind()
        if self._taken.work:
            self._suspect = self._taken
        else:
            self._leave_out(self._taken, failure.summary)
        target.checked(start, replace(result, cancelled=True))
        return True

    def _check_alone(self, update: _Update) -> None:
        if not self._settings.check:
            self._suspect = None
            self._file_task(update)
        elif self._checkers.free > 0:
            self._job_id = self._target.start_check(update.head, has_passed=False)

    def _leave_out(self, update: _Update, why: str) -> None:
        self._left_out = f"{update.name} fails the checks at {update.head[:8]}"
        self._warn(
            f"{self._left_out}, so {self._target.name} stays behind it until it has a newer commit: {why}"
        )

    def _file_task(self, update: _Update) -> None:
        name, target, nodes = update.name, self._target.name, self._states.graph.nodes
        task_id = f"merge-{safe_name(name.replace('/', '-'))[:50]}-{update.head[:7]}"
        self._left_out = f"{target} clashes with {name}"
        earlier = next((node for node in self._parked_tasks(name)), nodes.get(task_id))
        if earlier or self._settings.land != "target":
            fix = f"lanes task retry {id_argument(earlier.id)}, or " if earlier else ""
            fix += f"git switch {target} && git merge {name}"
            self._warn(f"{self._left_out}, and stays behind it. To merge it: {fix}")
            return
        task = Task(
            id=task_id,
            title=_title(name, target),
            body=f"The team has pushed to {name}, up to commit {update.head}. Its changes are merged into "
            "your files. Make them fit the work that has landed here, and keep the intent of both.",
            status=Status.IN_PROGRESS,
            priority=0,
            allow_test_changes=True,
            extra={"merges_commit": update.head},
            merges_commit=update.head,
        )
        self._merge_tasks.append(self._tasks.file(task, Progress(stage=Stage.GATES, work=update.work)))

    def _parked_tasks(self, name: str) -> list[Node]:
        title = _title(name, self._target.name)
        parked = (node for node in self._merge_tasks if node.task.status is Status.PARKED)
        return [node for node in parked if node.task.title == title]

    def _drop_parked_tasks(self, name: str) -> None:
        for node in self._parked_tasks(name):
            self._tasks.store(node, status=Status.CANCELLED, reason=f"{name} no longer clashes")

    def _warn(self, text: str) -> None:
        self._out.send(Notice(at=self._out.now, level="warning", text=text))


def _title(name: str, target: str) -> str:
    return f"Merge {name} into {target}"

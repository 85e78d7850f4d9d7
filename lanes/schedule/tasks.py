"""Writes what becomes of each task to the board: its progress, and how it is done, parked or held."""

from collections import Counter
from typing import Any

from msgspec.structs import replace

from lanes.model.agents import WORKER_DIED
from lanes.model.attempts import AGENT_OUTCOMES, Failure, Gate, Outcome, Progress, Stage
from lanes.model.events import Notice, TaskChanged
from lanes.model.settings import Settings
from lanes.model.tasks import DoneHow, Kind, Status, Task
from lanes.model.text import one_line
from lanes.schedule import retries
from lanes.schedule.dispatch.pools import Pools
from lanes.schedule.graph import Node
from lanes.schedule.messages import Conclude, Outbox, Store
from lanes.schedule.state import Held, Idle
from lanes.schedule.stops import Stops
from lanes.schedule.transitions import StateMachine

_MOST_LOST_WORKERS = 5
# If one of these fails after a merge kept both sides' lines, that counts as a conflict.
_SEE_MERGED_FILES = (Gate.CHECK, Gate.TASK_CHECK, Gate.HELD_OUT, Gate.PRE_COMMIT)
_OUTCOMES = {
    DoneHow.LANDED: Outcome.LANDED,
    DoneHow.BRANCHED: Outcome.BRANCHED,
    DoneHow.ANSWERED: Outcome.ANSWERED,
}


class Tasks:
    def __init__(
        self, out: Outbox, settings: Settings, states: StateMachine, pools: Pools, stops: Stops
    ) -> None:
        self._out = out
        self._settings = settings
        self._states = states
        self._pools = pools
        self._stops = stops
        self._open_attempts: dict[Node, str] = {}  # those that still need an outcome
        self._lost_workers: Counter[Node] = Counter()
        self._set_aside: dict[Node, None] = {}

    @property
    def set_aside(self) -> list[Node]:
        """The tasks that this run has parked or held, even if a person has since queued them again."""
        return list(self._set_aside)

    def add(self, task: Task, progress: Progress) -> None:
        """Takes in a task that joins the run. The graph needs relinking afterwards."""
        self._states.graph.add(task, progress)
        self._announce(None, task)

    def file(self, task: Task, progress: Progress) -> Node:
        """Puts a task of the run's own on the board."""
        self._out.send(Store(task, progress))
        self.add(task, progress)
        self._relink()
        return self._states.graph.nodes[task.id]

    def update(self, node: Node, task: Task, progress: Progress) -> None:
        """Takes in a change that is on the board already."""
        old, node.task, node.progress = node.task, task, progress
        self._announce(old, task)
        if task.pull_request and task.status is Status.PARKED and old.status is not Status.PARKED:
            self._set_aside[node] = None  # The sync, which is a part of this run, has parked it.

    def store(self, node: Node, progress: Progress | None = None, **changes: Any) -> None:
        task, progress = replace(node.task, **changes), progress or node.progress
        self._out.send(Store(task, progress))
        self.update(node, task, progress)

    def _announce(self, old: Task | None, new: Task) -> None:
        opened = new.pull_request if old and old.pull_request != new.pull_request else None
        if old is None or opened or (old.status, old.reason) != (new.status, new.reason):
            self._out.send(
                TaskChanged(
                    at=self._out.now,
                    task_id=new.id,
                    title=new.label,
                    status=new.status,
                    previous=old.status if old else None,
                    reason=new.reason,
                    commit=new.commit,
                    done_how=new.done_how,
                    pull_request=opened,
                )
            )

    def open_attempt(self, node: Node, attempt_id: str) -> None:
        self._open_attempts[node] = attempt_id

    def conclude(
        self, node: Node, outcome: Outcome, failure: Failure | None = None, commit: str | None = None
    ) -> None:
        """Gives the task's open attempt, if it has one, its outcome."""
        if attempt_id := self._open_attempts.pop(node, None):
            self._out.send(Conclude(attempt_id, outcome, failure, commit))

    def finish(
        self,
        node: Node,
        how: DoneHow,
        *,
        commit: str | None = None,
        branch: str | None = None,
        checked: bool = False,
    ) -> None:
        result: dict[str, Any] = {"done_how": how, "commit": commit, "branch": branch, "reason": None}
        if work := node.progress.work:
            result |= {"response": work.response, "session_id": work.session_id, "checked": checked}
        self.store(node, Progress(), status=Status.DONE, **result)
        # An answer may be long, and a finished task is stored again only after an edit has brought it afresh.
        node.task = replace(node.task, response=None)
        if how in _OUTCOMES:
            self._stops.note_passed()
        self.conclude(node, _OUTCOMES.get(how, Outcome.ANSWERED), commit=commit)
        self._states.transition(node, Idle())
        self._states.graph.note_done(node)
        for dependent in self._states.graph.dependents(node):
            self._states.ready.offer(dependent)

    def propose(self, node: Node, branch: str, commit: str, *, checked: bool) -> None:
        """Puts the task in review, with its work on the branch of its pull request, and fresh repairs."""
        earlier, work = node.progress, node.progress.work
        assert work
        progress = Progress(
            stage=Stage.REVIEW,
            work=work,
            conflicts=earlier.conflicts,
            escalated_to=earlier.escalated_to,
            lane=earlier.lane,
            session=earlier.session,
            exchanges=earlier.exchanges,
        )
        result = {"response": node.task.response or work.response, "session_id": work.session_id}
        self.store(node, progress, branch=branch, checked=checked, **result)
        self._stops.note_passed()
        self.conclude(node, Outcome.PROPOSED, commit=commit)
        self._states.transition(node, Idle())
        if self._states.graph.dependents(node):
            self._relink()

    def _relink(self) -> None:
        self._states.graph.relink()
        self._states.ready.offer_all()

    def note_passed(self, node: Node) -> None:
        """Notes that work has passed. If a repair changed nothing, it had met a flake, and is refunded."""
        self._stops.note_passed()
        if (progress := node.progress).repair_changed_nothing:
            self.store(
                node, replace(progress, repair_changed_nothing=False, repairs=max(0, progress.repairs - 1))
            )

    def fail(self, node: Node, failure: Failure) -> None:
        """The fault is the task's own, so it is repaired, resampled, escalated or parked."""
        work = node.progress.work
        if work and work.kept_both and failure.gate in _SEE_MERGED_FILES:
            failure = failure.as_conflict(work.kept_both)
        self.conclude(node, _outcome_of(failure), failure)
        progress, check = node.progress, failure.check
        if check and check.task_id not in (None, node.id) and check not in progress.broke:
            progress = replace(progress, broke=(*progress.broke, check))
        if retry := retries.next_retry(progress, failure, self._settings, self._pools.successor(node)):
            self.store(node, retry)
        else:
            reason = retries.diagnosis(progress, failure, node.task.attempts)
            progress = replace(progress, stage=Stage.AGENT, failure=failure)
            self.store(node, progress, status=Status.PARKED, reason=reason)
            self._set_aside[node] = None
            if failure.gate is not Gate.QUESTION:  # A question shows that the agents and the gates work.
                self._stops.note_parked()
        self._states.transition(node, Idle())
        self._states.reserve_conflicted_files(node)

    def await_parts(self, node: Node, split: Failure) -> None:
        """For a task that was split. Its parts block it by now. After them it needs only its own checks."""
        self.conclude(node, Outcome.SPLIT, split)
        progress = replace(node.progress.without_work(), session=None)
        if (work := node.progress.work) and node.task.kind is Kind.CHANGE:
            nothing = work.emptied(f"{work.attempt_id}-parts")
            progress = replace(progress, stage=Stage.GATES, work=nothing, done_unchanged=DoneHow.CHILDREN)
        self.store(node, progress, status=Status.TODO)
        self._states.transition(node, Idle())
        self._relink()

    def deliver_note(self, node: Node, failure: Failure | None) -> None:
        """Sends the task back to its agent, for a note that came too late. That costs no repair."""
        self.conclude(node, _outcome_of(failure) if failure else Outcome.SAVED, failure)
        shown = failure if failure and failure.gate not in AGENT_OUTCOMES else None
        self.store(node, node.progress.for_note(shown))
        self._states.transition(node, Idle())

    def hold(self, node: Node, reason: str, *, behind: tuple[str, ...] | None = None) -> None:
        """Sets the task aside, with its work kept for later."""
        self.store(node, status=Status.IN_PROGRESS, reason=reason)
        self.conclude(node, Outcome.HELD)
        self._set_aside[node] = None
        self._states.transition(node, Held(behind))

    def hold_escalated(self, node: Node, dropped: dict[str, str]) -> None:
        """Holds a task whose next agent was dropped. Like a parked one, it may make the run stale."""
        why = one_line("; ".join(f"{name}: {cause}" for name, cause in dropped.items()), 300)
        self.hold(node, f"it was escalated to an agent that was dropped ({why}). The next run tries again")
        self._stops.note_parked()

    def start_afresh(self, node: Node) -> None:
        """For work that git has lost. That costs none of its allowances."""
        text = f"git has lost or damaged the saved work of {one_line(node.id)}, so that task starts afresh."
        self._out.send(Notice(at=self._out.now, level="warning", text=text))
        self.conclude(node, Outcome.BROKEN)
        self.store(node, node.progress.without_work(), reason=None)

    def lose_worker(self, node: Node, cause: str = WORKER_DIED) -> None:
        """A lost worker costs no attempt. The task may be what kills them, so it is held after a few."""
        self._lost_workers[node] += 1
        if (count := self._lost_workers[node]) >= _MOST_LOST_WORKERS:
            died = f"{WORKER_DIED} {count} times, perhaps for lack of memory"
            self.hold(node, died if cause == WORKER_DIED else f"it was cut short {count} times: {cause}")
        else:
            self._states.transition(node, Idle())

    def end_run(self) -> None:
        """Afterwards, a task is in progress only if it is held or in review, or its lane has its work."""
        for node in self._states.graph.having(Status.IN_PROGRESS):
            if not (node.task.reason or node.progress.assignment or node.is_in_review):
                self.conclude(node, Outcome.SAVED)
                self.store(node, status=Status.TODO)


def _outcome_of(failure: Failure) -> Outcome:
    return Outcome(failure.gate) if failure.gate in (Gate.CONFLICT, *AGENT_OUTCOMES) else Outcome.FAILED

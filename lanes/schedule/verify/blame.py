"""Decides whose fault a failed check is: the task's, the target's, or nobody's.

A failure of one of the run's own checks may not be the task's doing. If the target is known to be red, the
task is deferred, in case another task mends it. If the target was green, but the check could not even start,
or two different tasks have now failed in a row, then a program may be gone or a database down. The task is
deferred while the target is checked again, and it is blamed only if the target still passes.

A failure in the merge queue only makes a task a suspect. Its next presubmit runs the check that failed: if
that passes, the check was flaky.
"""

from msgspec.structs import replace

from lanes.model.attempts import Check, Failure, Purpose
from lanes.model.events import CheckFlaked
from lanes.schedule.graph import Node
from lanes.schedule.messages import Outbox
from lanes.schedule.state import Deferred, Idle
from lanes.schedule.tasks import Tasks
from lanes.schedule.transitions import StateMachine
from lanes.schedule.verify.target import Health, Target


class Blame:
    def __init__(self, out: Outbox, states: StateMachine, tasks: Tasks, target: Target) -> None:
        self.any_flaked = False
        self._out = out
        self._states = states
        self._tasks = tasks
        self._target = target
        self._queue_failures: dict[Node, Failure] = {}
        self._last_red: Node | None = None  # It failed a check of the run's, and no task has passed since.

    def note_flake(self, command: str, task_id: str | None) -> None:
        self.any_flaked = True
        self._out.send(CheckFlaked(at=self._out.now, command=command, task_id=task_id))

    def suspect(self, node: Node, queue_failure: Failure) -> None:
        self._queue_failures[node] = queue_failure

    def others_checks(self, node: Node) -> list[Check]:
        """The checks of other tasks that this one broke, or is suspected of breaking."""
        checks = list(node.progress.broke)
        check = failure.check if (failure := self._queue_failures.get(node)) else None
        # A task may rightly outdate the check of one that it builds on.
        if check and check.task_id not in (None, node.id, *self._states.graph.ancestors(node)):
            checks.append(check)
        return checks

    def note_green(self, node: Node, checks: tuple[Check, ...]) -> None:
        self._last_red = None
        failure = self._queue_failures.pop(node, None)
        if failure and failure.check and failure.check in checks:
            self.note_flake(failure.check.command, node.id)

    def note_failure(
        self, node: Node, failure: Failure, merged_with: tuple[str, ...], *, started: bool
    ) -> None:
        """`merged_with` has the tasks whose work was checked with it, and that its agent did not see."""
        failure = replace(failure, clashed_with=self._clashes(node, failure, merged_with))
        health = self._target.health
        if failure.check is None or failure.check.task_id is not None:
            self._tasks.fail(node, failure)
        elif health is Health.RED and node.progress.purpose is not Purpose.REPAIR:
            self._states.transition(node, Deferred(failure=failure, counts_if_green=False))
        elif health is Health.GREEN and (not started or self._last_red not in (None, node)):
            self._last_red = None
            self._target.request_recheck()
            self._states.transition(node, Deferred(failure=failure, counts_if_green=True))
        else:
            self._last_red = node
            self._tasks.fail(node, failure)

    def _clashes(self, node: Node, failure: Failure, merged_with: tuple[str, ...]) -> tuple[str, ...]:
        """The tasks that it may have failed because of."""
        queue_failure = self._queue_failures.pop(node, None)
        if failure.check and failure.check.task_id not in (None, node.id):
            return (str(failure.check.task_id),)
        for earlier in filter(None, (queue_failure, node.progress.failure)):
            if earlier.clashed_with and (earlier.gate, earlier.check) == (failure.gate, failure.check):
                return earlier.clashed_with
        return merged_with

    def settle_deferred(self) -> None:
        if self._target.needs_recheck:
            return
        for node, state in self._states.having(Deferred):
            if self._target.health is not Health.GREEN:
                self._states.transition(node, replace(state, counts_if_green=False))
            elif state.counts_if_green:
                self._tasks.fail(node, state.failure)
            else:
                self._states.transition(node, Idle())

    def fail_one_deferred(self) -> bool:
        """Call when the target is red and no task mended it. The most urgent task then gets a repair."""
        if not (deferred := self._states.having(Deferred)):
            return False
        node, state = min(deferred, key=lambda pair: pair[0].rank)
        self._tasks.fail(node, state.failure)
        return True

"""Gives work that passed its checks to a judge, as a job in a lane, and takes in the verdict.

A judge draws on the same pool as any other pass of its agent, so its cap, its calls an hour and its
provider's limits all hold. Judges are asked in the order in which the user listed them. One that is paused
or at its cap is passed over for the next, and one that gives no readable verdict is not asked again about
the same work. If none is left, the task is held for the next run.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from msgspec.structs import replace

from lanes.model.agents import Ending
from lanes.model.attempts import Gate
from lanes.model.jobs import CancelJob, JudgeResult
from lanes.model.text import one_line
from lanes.schedule.budget import Budget
from lanes.schedule.dispatch.pools import Pools
from lanes.schedule.dispatch.unexplained import provokes_errors
from lanes.schedule.dispatch.workers import Workers
from lanes.schedule.graph import Node
from lanes.schedule.messages import Outbox, StartJudge
from lanes.schedule.state import AwaitingJudge, Cancelling, Idle, Judging, PassKind, Review
from lanes.schedule.stops import Stops
from lanes.schedule.tasks import Tasks
from lanes.schedule.transitions import StateMachine
from lanes.schedule.verify.delivery import Delivery

# Given the author and the task's own choice of model, the judges of another family, in order.
JudgesFor = Callable[[str, str | None], tuple[str, ...]]


@dataclass(eq=False)
class Judges:
    _out: Outbox
    _states: StateMachine
    _tasks: Tasks
    _workers: Workers
    _pools: Pools
    _budget: Budget
    _stops: Stops
    _delivery: Delivery
    _judges_for: JudgesFor

    @property
    def worth_waiting_for(self) -> bool:
        """A run that was told to stop uses a judge that is free, but does not wait for one to come back."""
        return self._states.any_in(AwaitingJudge) and not (self._budget.is_spent or self._stops.requested)

    @property
    def backlogged(self) -> bool:
        """Whether a judge is at work, and already has a task waiting for each lane.

        More new work would land no sooner. It would only grow stale, and be paid for before any verdict could
        stop the run. While every judge is paused there is no such bound, so that the lanes use the time.
        """
        return self._states.any_in(Judging) and self._states.count(AwaitingJudge) >= self._pools.lanes

    def next_opening(self) -> float | None:
        waiting = self._states.having(AwaitingJudge)
        names = {name for node, state in waiting for name in self._judges_left(node, state.review)}
        return self._pools.next_opening(names)

    def dispatch(self) -> None:
        """Call before attempts are dispatched, so that finished work gets the free lanes first."""
        if not self._states.any_in(AwaitingJudge):
            return
        judging = Counter(state.agent for state in self._running())
        for node, waiting in sorted(self._states.having(AwaitingJudge), key=lambda pair: self._rank(pair[0])):
            if not (left := self._judges_left(node, waiting.review)):
                self._hold(node, waiting.review)
            elif self._may_start() and (agent := self._pools.choose_judge(left, judging)):
                judging[agent] += 1
                self._start(node, waiting, agent)

    def _rank(self, node: Node) -> tuple[object, ...]:
        """Work that may provoke an unexplained error goes last, as it does among attempts."""
        return self._pools.suspects(node), node.rank

    def _may_start(self) -> bool:
        return bool(self._workers.free_lanes) and self._stops.allows_reviews and self._budget.has_room

    def _eligible(self, node: Node, review: Review) -> tuple[str, ...]:
        return self._judges_for(review.presubmit.work.agent, node.task.model)

    def _judges_left(self, node: Node, review: Review) -> list[str]:
        """The judges that may yet give a verdict on this work."""
        names = self._eligible(node, review)
        dropped = self._pools.dropped(names)
        return [name for name in names if name not in review.unanswered and name not in dropped]

    def _hold(self, node: Node, review: Review) -> None:
        causes = review.unanswered | self._pools.dropped(self._eligible(node, review))
        why = "; ".join(f"{name}: {cause}" for name, cause in causes.items())
        why = one_line(why or "none is of another model family than its author", 300)
        self._tasks.hold(
            node, f"it passed its checks, but no judge gave a verdict ({why}). The next run asks again"
        )

    def _start(self, node: Node, waiting: AwaitingJudge, agent: str) -> None:
        # On a cluster, only a node that can start every judge has lanes.
        lane, review = self._workers.free_lane(None, node.progress.lane), waiting.review
        assert lane is not None
        job_id, now = self._out.new_id(), self._out.now
        self._pools.note_start(agent)
        self._states.transition(
            node,
            Judging(
                lane=lane, claims=waiting.claims, review=review, job_id=job_id, agent=agent, started_at=now
            ),
        )
        work = review.presubmit.work
        self._out.send(
            StartJudge(job_id=job_id, lane=lane, agent=agent, task=node.task, work=work, commit=review.commit)
        )

    def _running(self) -> list[Judging]:
        cancelling = (state.previous for _, state in self._states.having(Cancelling))
        judging = [state for _, state in self._states.having(Judging)]
        return judging + [state for state in cancelling if isinstance(state, Judging)]

    def cancel_all(self, *, at_once: bool) -> None:
        for state in self._running():
            self._out.send(CancelJob(state.lane, state.job_id, at_once))

    def finish(self, result: JudgeResult) -> None:
        if not (node := self._states.owner_of(result.job_id)):
            return
        state = node.state.previous if isinstance(node.state, Cancelling) else node.state
        assert isinstance(state, Judging)
        report, failure, review = result.report, result.failure, state.review
        if report:
            self._budget.spend(report)
            self._budget.learn(PassKind(state.agent, is_review=True), report)
            if self._pools.note_report(state.agent, node, report, state.started_at):
                self._states.ready.offer_all()
            if self._pools.avoids(state.agent, node):
                result = replace(result, unanswered=provokes_errors(report))
        interrupted = report is not None and report.ending is Ending.INTERRUPTED
        if interrupted and isinstance(node.state, Judging) and not self._stops.failed:
            self._tasks.lose_worker(node)
        elif isinstance(node.state, Cancelling) or interrupted or result.cancelled or result.broken:
            self._states.transition(node, Idle())
        elif failure and failure.gate is not Gate.JUDGE and not review.presubmit.base_is_green:
            # The lane could not be set up, and the fault may lie in the work that this was built on.
            self._states.transition(node, Idle(may_speculate=False))
        elif failure and failure.gate is Gate.SETUP and not review.setup_failed:
            review = replace(review, setup_failed=True)
            self._states.transition(node, AwaitingJudge(claims=state.claims, review=review))
        elif failure and failure.gate is Gate.SETUP and review.checked:
            # Set-up has passed on these very files, for their checks, so the fault is not theirs.
            self._tasks.hold(node, f"it passed its checks, but its judge's set-up failed: {failure.summary}")
        elif failure:
            self._tasks.fail(node, failure)
        elif result.passed:
            self._delivery.accept(node, presubmit=review.presubmit, checked=review.checked)
        else:
            if result.unanswered:
                review = replace(review, unanswered=review.unanswered | {state.agent: result.unanswered})
            self._states.transition(node, AwaitingJudge(claims=state.claims, review=review))

"""The merge queue: finished work goes in, and leaves when it has landed or is shown to be at fault.

Its parts have one job each. `Evidence` keeps what verdicts proved, `Strategy` chooses the next candidates,
`CandidateJobs` builds and checks them, `Retests` and `Culprits` convict, and `Landings` moves the target.
This module passes messages to them, and keeps each task's state in step.

The queue works in rounds. A round draws conclusions from the verdicts so far, cancels the checks that those
make futile, fills the free checkers with new candidates, and sends convicted changes back.
"""

from collections.abc import Iterable
from math import inf

from msgspec.structs import replace

from lanes.model.attempts import Failure, Gate, Phase, Span, Stage, Work
from lanes.model.events import Notice, QueueChanged
from lanes.model.jobs import CheckResult
from lanes.model.settings import Settings
from lanes.schedule.dispatch.checkers import Checkers
from lanes.schedule.graph import Node
from lanes.schedule.messages import Built, Landed, LandingBlocked, Outbox
from lanes.schedule.state import IN_QUEUE, AwaitingJudge, Behind, Cleared, Idle, Landing, Queued, Suspected
from lanes.schedule.tasks import Tasks
from lanes.schedule.transitions import StateMachine
from lanes.schedule.verify.blame import Blame
from lanes.schedule.verify.candidates import Aim, Candidate, Change, Conviction, Green, Red, head
from lanes.schedule.verify.culprits import Culprits
from lanes.schedule.verify.evidence import Evidence, Search
from lanes.schedule.verify.jobs import CandidateJobs, Conflict
from lanes.schedule.verify.landing import Landings
from lanes.schedule.verify.obstacles import Obstacles
from lanes.schedule.verify.plan import Plan
from lanes.schedule.verify.retests import Retests
from lanes.schedule.verify.risk import EVEN_ODDS
from lanes.schedule.verify.strategy import Conditions, Strategy, is_futile
from lanes.schedule.verify.target import Health, Target

_MOST_STARTS = 4  # of screens in the time that a check takes, unless their batches are full
_LONG_WAIT = 2.0  # The queue is backlogged when a change has waited this many times the length of a check.
_KILLED_WORKER = Failure(gate=Gate.INTERNAL, summary="its checks keep killing their worker")


class MergeQueue:
    def __init__(
        self,
        out: Outbox,
        settings: Settings,
        states: StateMachine,
        tasks: Tasks,
        checkers: Checkers,
        target: Target,
        blame: Blame,
        obstacles: Obstacles,
    ) -> None:
        self.wake_at: float | None = None
        self._paced_until: float | None = None  # until when a check is put off, so that its batch can grow
        self._out = out
        self._settings = settings
        self._states = states
        self._tasks = tasks
        self._checkers = checkers
        self._target = target
        self._blame = blame
        self._obstacles = obstacles
        self._batch = 1 if settings.check_every_commit else settings.max_batch
        evidence = self._evidence = Evidence(states.graph)
        self._retests = Retests(evidence, target, blame)
        self._culprits = Culprits(evidence, target, blame)
        self._jobs = CandidateJobs(out, settings, checkers, target)
        self._landings = Landings(out, states, tasks, target, evidence, self._batch)
        self._last_screen_at = -inf
        self._health = target.health
        # A round takes time in proportion to the queue, so it is skipped while nothing has changed.
        # This is the situation that the last round left. Setting it to None asks for a new round.
        self._planned_for: tuple[object, ...] | None = None
        self._shown = (0, 0, 0)

    @property
    def free_checkers(self) -> int:
        return self._jobs.free_checkers

    @property
    def is_moving(self) -> bool:
        return self._landings.is_moving

    @property
    def has_landable_work(self) -> bool:
        return bool(self._evidence.landable)

    @property
    def is_backlogged(self) -> bool:
        oldest = self._states.first(Queued)
        waited = self._out.now - self._evidence.changes[oldest.id].joined_at if oldest else 0.0
        return self.free_checkers <= 0 and waited > _LONG_WAIT * self._checkers.check_seconds > 0

    def base_for(self, node: Node) -> tuple[str, tuple[Work, ...]]:
        """The newest green commit, and the work of the task's blockers that has to go on top of it."""
        evidence = self._evidence
        blockers = map(evidence.changes.__getitem__, node.unmet)
        lacking = evidence.with_blockers(blockers, set(evidence.landable)) if node.unmet else []
        return self._landings.newest_green, tuple(change.work for change in lacking)

    def changed_since(self, base: str, paths: tuple[str, ...]) -> tuple[str, ...]:
        """The tasks that change any of these files, and have landed after `base` or are about to."""
        return (*_touching(self._evidence.landable, paths), *self._target.landed_since(base, paths))

    def add(self, node: Node, work: Work, *, presubmitted: bool, passed: bool) -> None:
        """Queues the work, unless a blocker has left. `passed` says that all checks passed on it."""
        evidence, settings = self._evidence, self._settings
        if not node.unmet <= evidence.changes.keys():
            self._states.transition(node, Idle())
            return
        checks = (*node.own_checks, *node.progress.broke)
        change = Change(node, work, checks, frozenset(node.unmet), presubmitted, self._out.now)
        needs_check = bool(checks or settings.check or settings.held_out_check)
        evidence.add(change, self._out.now, passed=passed, needs_check=needs_check)
        self._states.transition(node, Queued(claims=self._states.claims.wanted(node, in_queue=True)))
        awaited = evidence.has_dependents(change) or node.task.locks
        if awaited or change in evidence.line or (self._paced_until is None and self.free_checkers > 0):
            self._planned_for = None

    def remove(self, node: Node) -> None:
        self._drop(self._evidence.changes[node.id])
        self._states.transition(node, Idle())

    def drop_orphans(self) -> None:
        """Sends back each task that has a new blocker since it joined, or one that has left the queue."""
        changes = self._evidence.changes
        for change in list(changes.values()):
            unmet = change.node.unmet
            is_orphan = not (unmet <= change.blockers and unmet <= changes.keys())
            if is_orphan and change.is_queued and change not in self._landings.moving:
                self.remove(change.node)

    def _drop(self, change: Change) -> None:
        """Takes the change out, with all that builds on it. The caller gives its task the next state."""
        self._planned_for, moving = None, self._landings.moving
        for each in reversed(self._evidence.with_dependents([change])):
            if each not in moving:
                self._evidence.remove(each)
                self._retests.remove(each)
                if each is not change:
                    self._states.transition(each.node, Idle())
        if moving and not self._evidence.landable:
            self._evidence.set_landable(moving)

    def step(self, *, more_coming: bool, presubmits_wait: bool) -> None:
        """Starts the chosen candidates, and plans rounds until one changes nothing."""
        target = self._target
        if target.health is not self._health:
            if {self._health, target.health} & {Health.RED, Health.DOWN}:
                self._evidence.forget_reds()
                self._retests.forget()
            self._health = target.health
        if self.wake_at is not None and self.wake_at <= self._out.now:
            self._planned_for = None
        while True:
            for candidate in self._jobs.start():
                self._take_verdict(candidate, CheckResult(job_id=""), self._out.now)
            situation = (more_coming, presubmits_wait, self.free_checkers, target.situation)
            if situation == self._planned_for:
                break
            self._planned_for = situation
            self._plan(more_coming=more_coming, presubmits_wait=presubmits_wait)
            if self._planned_for:
                self._planned_for = (more_coming, presubmits_wait, self.free_checkers, target.situation)
        moments = (self._paced_until, *self._jobs.overdue_at().values())
        self.wake_at = min((each for each in moments if each and each > self._out.now), default=None)

    def _plan(self, *, more_coming: bool, presubmits_wait: bool) -> None:
        evidence, now, seconds = self._evidence, self._out.now, self._checkers.check_seconds
        overdue_at = self._jobs.overdue_at()
        hanging = [candidate for candidate, moment in overdue_at.items() if moment <= now]
        searches, is_red = self._draw_conclusions(hanging), self._target.health is Health.RED
        conditions = Conditions(
            now=now,
            check_seconds=seconds,
            hanging=hanging,
            batch=1 if is_red else self._batch,
            target_is_red=is_red,
            more_coming=more_coming,
            presubmits_wait=presubmits_wait,
            gap=seconds / min(self._checkers.capacity, _MOST_STARTS),
            last_screen_at=self._last_screen_at,
        )
        strategy = Strategy(evidence, self._retests, self._blame, searches, self._landings.greens, conditions)
        checkers, depth = self.free_checkers, self._settings.queue_depth
        plan = Plan(evidence, self._target.tip, self._jobs.under_way, checkers=checkers, depth=depth)
        if self._target.allows_checks:
            strategy.fill(plan, self._culprits)
        self._paced_until = plan.wake_at
        for candidate in plan.chosen:
            if candidate.aim is Aim.SCREEN:
                self._last_screen_at = now
            self._jobs.add(candidate)
        if blocks := [block for candidate in plan.chosen for block in candidate.blocks]:
            evidence.begin_overlaps(change for block in blocks for change in block)
        self._update_states(strategy.suspected)
        for conviction in plan.convictions:
            self._convict(conviction)

    def _draw_conclusions(self, hanging: list[Candidate]) -> list[Search]:
        """Returns the open searches. It repeats, since cancelling a check may let a green candidate land."""
        evidence, jobs = self._evidence, self._jobs
        self._retests.conclude(self._out.now)
        while True:
            self._landings.choose(jobs.under_way)
            if not any(candidate.aim is Aim.OVERLAP for candidate in jobs.under_way):
                evidence.end_overlaps()
            searches = evidence.searches(self._retests.accused)
            doubtful = [set(search.suspects) for search in searches]
            doubtful += (set(each.unlanded).difference(evidence.line) for each in hanging)
            futile = [
                each
                for each in jobs.under_way
                if (not self._retests.is_needed(each) if each.tests else is_futile(each, evidence, doubtful))
            ]
            if not futile:
                return searches
            for candidate in futile:
                self._cancel(candidate)

    def _cancel(self, candidate: Candidate) -> None:
        self._jobs.cancel(candidate)
        if candidate.aim is Aim.RETEST:
            self._retests.answered(candidate, None, self._out.now)

    def _update_states(self, suspected: set[Change]) -> None:
        line = self._evidence.line
        for change in self._evidence.changes.values():
            node = change.node
            kind = Cleared if change in line else Suspected if change in suspected else Queued
            if type(node.state) is not kind and change not in self._landings.moving:
                self._states.transition(node, kind(claims=self._states.held_claims(node)))
                if kind is Cleared and change.has_passed:
                    self._tasks.note_passed(node)

    def _convict(self, conviction: Conviction) -> None:
        """Takes the change out, and charges its task with a conflict, a lost race or a failure of its own."""
        change, red, failure, parent = conviction
        if not change.is_queued:
            return
        node, base = change.node, change.work.base
        if self._target.health is not Health.RED:
            self._evidence.risks.note_outcome(change, failed=True, traced=bool(change.broke))
        self._drop(change)
        self._landings.record(change, red.result)
        self._tasks.store(node, replace(node.progress, stage=Stage.GATES))
        paths = change.kept_both.get(parent or "")
        if not paths and change.has_passed and change in red.candidate.changes:
            # Its rival was merged on top of it, and has since landed first.
            paths = red.candidate.kept_on_top_of(change)
        if red.killed_worker:
            self._tasks.hold(node, f"{failure.summary}, perhaps for lack of memory")
        elif paths:
            rivals = self._target.landed_since(base, paths)
            self._blame.charge(node, replace(failure.as_conflict(paths), clashed_with=rivals))
        elif change.has_passed and base != self._target.tip:
            rivals = self._target.landed_since(base)
            self._blame.charge(node, replace(failure, clashed_with=rivals, lost_race=True))
        else:
            self._blame.charge(node, failure)

    def built(self, built: Built) -> None:
        for conflict in self._jobs.built(built):
            self._planned_for = None
            self._take_conflict(conflict)

    def _take_conflict(self, conflict: Conflict) -> None:
        """Deals with a change that git could not put on top of those ahead of it.

        If the other side is unchecked and may yet fail, the change stays, and is screened without it.
        Otherwise its task waits until the other side has left the queue. A lane then puts its work on the
        newest base, and no agent is paid unless it conflicts there too.
        """
        change, paths, evidence = conflict.change, conflict.failure.paths, self._evidence
        prefix = (*conflict.ahead, change)
        for candidate in self._jobs.under_way:
            if candidate.changes[: len(prefix)] == prefix and not head(candidate.base, prefix):
                if candidate.aim is Aim.RETEST:
                    self._retests.conflicted(candidate)
                self._cancel(candidate)
        if not change.is_queued or change in evidence.landable:
            return
        node, ahead = change.node, [each for each in conflict.ahead if each.is_queued]
        rivals = _touching(ahead, paths)
        unchecked = rivals and not any(evidence.changes[name] in evidence.line for name in rivals)
        if unchecked and not (change.apart or change in evidence.line or self.is_backlogged):
            evidence.set_apart(change)
            return
        self._drop(change)
        # A conflict over a folder names no file of the other side's.
        if not rivals and change.work.base == self._target.tip:
            rivals = [each.node.id for each in ahead]
        rivals = [name for name in rivals if name in evidence.changes]
        self._tasks.store(node, replace(node.progress, stage=Stage.GATES))
        self._states.transition(node, Behind(ahead=frozenset(rivals)) if rivals else Idle())
        self._states.note_conflict(paths)

    def checked(self, result: CheckResult, started_at: float, *, killed_worker: bool) -> None:
        self._planned_for = None
        if not (candidate := self._jobs.finish(result.job_id)):
            return
        if killed_worker:
            result = CheckResult(job_id=result.job_id, failure=_KILLED_WORKER)
        if candidate.aim is Aim.RETEST:
            self._retests.answered(
                candidate, None if result.cancelled or result.broken else result, self._out.now
            )
        elif not (result.cancelled or result.broken):
            self._take_verdict(candidate, result, started_at)

    def _take_verdict(self, candidate: Candidate, result: CheckResult, started_at: float) -> None:
        self._planned_for = None
        evidence, failure, now = self._evidence, result.failure, self._out.now
        if failure is None:
            self._take_green(candidate, result)
        elif failure.gate is Gate.TESTS and not self._target.is_known(candidate.base):
            self._target.request_recheck()  # Whoever moved the target may have muted that test.
        elif self._target.health is not Health.DOWN:
            red = Red(
                candidate,
                failure,
                result,
                Span(Phase.CHECK, started_at, now),
                killed_worker=failure is _KILLED_WORKER,
            )
            if candidate.aim in (Aim.OVERLAP, Aim.OWN_BASE) or not self._retests.begin(red):
                evidence.note_red(red)

    def _take_green(self, candidate: Candidate, result: CheckResult) -> None:
        commit, evidence = head(candidate.base, candidate.changes), self._evidence
        assert commit
        for red in evidence.note_green(candidate, self._out.now):
            if self._target.was_green(red.candidate.base):
                self._blame.note_contradiction(red.failure, result)
        if candidate.aim is not Aim.OWN_BASE:
            for change in candidate.changes:
                if change in evidence.line:
                    self._retests.acquit(change)
            self._landings.add(Green(candidate, commit, result))

    def note_retests(self) -> None:
        self._evidence.risks.note_retests()

    def land(self, *, lanes_are_busy: bool) -> float | None:
        if self._evidence.landable and self._out.now < self._obstacles.retry_at:
            return self._obstacles.retry_at
        return self._landings.land(lanes_are_busy=lanes_are_busy)

    def landed(self, landed: Landed) -> None:
        self._planned_for = None
        self._landings.landed(landed)
        self._obstacles.note_target_moved()
        self.drop_orphans()

    def target_moved(self) -> None:
        self._end_move()
        self._evidence.note_target_moved()
        self._obstacles.note_target_moved()

    def forget_base(self) -> None:
        """The tip was red, and is given up, so no failure on top of it proves anything."""
        self.target_moved()
        self._evidence.forget_reds()
        self._retests.forget()
        for candidate in self._jobs.under_way:
            self._cancel(candidate)

    def blocked(self, blocked: LandingBlocked) -> None:
        only_catches_up, changes = not self._landings.moving, self._end_move()
        if only_catches_up:
            self._target.stay_behind()
            text = f"{self._target.name} stays behind the remote for now, since {blocked.reason}."
            self._out.send(Notice(at=self._out.now, level="warning", text=text))
            return
        if blocked.may_be_its_work:
            self._split_refused(changes, blocked.reason)
            return
        names = _touching(changes, blocked.paths)
        if not names and self._obstacles.block_all(blocked.reason):
            return
        for change in [change for change in reversed(changes) if not names or change.node.id in names]:
            self._drop(change)
            paths = tuple(path for path in blocked.paths if path in change.work.paths)
            self._obstacles.hold(change.node, blocked.reason, paths)

    def _split_refused(self, changes: tuple[Change, ...], reason: str) -> None:
        """Halves a landing that the remote refused, to find the task whose commit it objects to.

        The second half waits until the first has landed. A task that is refused by itself is held.
        """
        for change in reversed(changes[len(changes) // 2 :]):
            self._drop(change)
            if len(changes) > 1:
                self._obstacles.hold(change.node, reason, ())
            else:
                self._tasks.hold(change.node, f"{reason}. The next run tries it again, with no agent paid")
        if len(changes) <= 1:
            self._obstacles.note_target_moved()

    def forget_commits(self) -> None:
        """All work joins the queue anew. Passes are remembered by tree, so few checks run again."""
        for candidate in self._jobs.under_way:
            self._cancel(candidate)
        self._retests.forget()
        for change in list(self._evidence.changes.values()):
            if change.is_queued and change not in self._landings.moving:
                self.remove(change.node)

    def _end_move(self) -> tuple[Change, ...]:
        self._planned_for, changes = None, self._landings.end_move()
        for change in changes:
            self._states.transition(change.node, Cleared(claims=self._states.held_claims(change.node)))
        self.drop_orphans()
        return tuple(change for change in changes if change.is_queued)

    @property
    def _usual_batch(self) -> int:
        return max(1, min(self._batch, int(EVEN_ODDS / self._evidence.risks.of_a_search(0)[False])))

    def announce(self) -> None:
        shown = (len(self._evidence.changes), self._jobs.running, self._states.count(AwaitingJudge))
        if shown != self._shown:
            self._shown = tasks, checking, unjudged = shown
            self._out.send(
                QueueChanged(
                    at=self._out.now,
                    tasks=tasks,
                    checking=checking,
                    batch=self._usual_batch,
                    awaiting_judge=unjudged,
                )
            )

    def validate(self) -> None:
        changes = self._evidence.changes
        assert changes.keys() == {node.id for kind in IN_QUEUE for node, _ in self._states.having(kind)}
        assert {each.node for each in self._landings.moving} == {
            node for node, _ in self._states.having(Landing)
        }
        assert self._evidence.landable[: len(self._landings.moving)] == self._landings.moving
        self._evidence.validate()
        self._jobs.validate()


def _touching(changes: Iterable[Change], paths: tuple[str, ...]) -> list[str]:
    return [change.node.id for change in changes if not set(paths).isdisjoint(change.work.paths)]

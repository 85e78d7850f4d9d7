"""Picks the longest green candidate that is on top of the target, and lands it."""

from msgspec.structs import replace

from lanes.model.attempts import Gate, kept_both_verdict
from lanes.model.events import TargetAdvanced
from lanes.model.jobs import CheckResult
from lanes.model.tasks import DoneHow
from lanes.schedule.messages import Land, Landed, Outbox, RecordCheck
from lanes.schedule.state import Landing
from lanes.schedule.tasks import Tasks
from lanes.schedule.transitions import StateMachine
from lanes.schedule.verify.candidates import Aim, Candidate, Change, Green, head
from lanes.schedule.verify.evidence import Evidence
from lanes.schedule.verify.target import Health, Target

# Landing rewrites the index of the user's checkout. While all lanes are busy it gets a tenth of the time.
_REST_FACTOR = 9
_LONGEST_REST = 1.0


class Landings:
    def __init__(
        self, out: Outbox, states: StateMachine, tasks: Tasks, target: Target, evidence: Evidence, batch: int
    ) -> None:
        self.greens: list[Green] = []  # those that may yet land
        self.moving: tuple[Change, ...] = ()
        self.is_moving = False  # `moving` is empty if the target only catches up with the remote.
        self._out = out
        self._states = states
        self._tasks = tasks
        self._target = target
        self._evidence = evidence
        self._batch = batch
        self._proof: Green | None = None  # the green candidate of the landable changes
        self._moving_proof: Green | None = None
        self._rested_at = 0.0

    @property
    def newest_green(self) -> str:
        commit = head(self._target.tip, self._evidence.landable)
        assert commit
        return commit

    def add(self, green: Green) -> None:
        self.greens.append(green)

    def choose(self, under_way: list[Candidate]) -> None:
        """Extends the landable changes by the longest green candidate that begins with them, while one does.

        A candidate waits if a check of the line is under way with the changes in another order, since that
        check would then have to start again.
        """
        evidence = self._evidence
        self.greens = list(filter(self._may_land, self.greens))
        lines = [
            each.unlanded
            for each in under_way
            if each.aim in (Aim.CONFIRM, Aim.OVERLAP) and evidence.is_current(each)
        ]
        while eligible := [
            green
            for green in self.greens
            if len(changes := green.candidate.unlanded) - len(evidence.landable) <= self._batch
            and all(changes[: len(line)] == line[: len(changes)] for line in lines)
        ]:
            best = max(eligible, key=lambda green: len(green.candidate.unlanded))
            evidence.set_landable(best.candidate.unlanded)
            self._proof = best
            self._target.note_green(best.commit)
            self.greens = list(filter(self._may_land, self.greens))

    def _may_land(self, green: Green) -> bool:
        changes, landable = green.candidate.unlanded, self._evidence.landable
        return (
            len(changes) > len(landable)
            and changes[: len(landable)] == landable
            and head(self._target.tip, changes) == green.commit
            and all(change in self._evidence.line for change in changes)
        )

    def land(self, *, lanes_are_busy: bool) -> float | None:
        """Moves the target past the landable changes. If it is too soon, returns when to call again."""
        target = self._target
        catches_up = target.may_catch_up and target.health is Health.GREEN
        if self.is_moving or not (self._evidence.landable or catches_up):
            return None
        if self._out.now < self._rested_at and lanes_are_busy:
            return self._rested_at
        self.is_moving, self.moving, self._moving_proof = True, self._evidence.landable, self._proof
        for change in self.moving:
            self._states.transition(change.node, Landing(claims=self._states.held_claims(change.node)))
        works = {change.node.id: change.work for change in self.moving}
        self._out.send(Land(target.branch_tip, self.newest_green, works))
        return None

    def landed(self, landed: Landed) -> None:
        changes, target, proof = self.end_move(), self._target, self._moving_proof
        self._rested_at = self._out.now + max(landed.rest, min(_LONGEST_REST, landed.seconds * _REST_FACTOR))
        new, task_ids = head(target.tip, changes), tuple(change.node.id for change in changes)
        assert new
        self._out.send(TargetAdvanced(at=self._out.now, old=target.branch_tip, new=new, task_ids=task_ids))
        if not changes:
            target.branch_moved(new)
            return
        assert proof
        own_checks = (check for change in proof.candidate.changes for check in change.checks)
        target.note_task_checks((*own_checks, *proof.candidate.checks))
        self._evidence.note_landed(changes)
        for change in changes:
            node, commit = change.node, change.commits[target.tip]
            paths = change.kept_both.get(target.tip)
            merge = (kept_both_verdict(commit, paths),) if paths else ()
            target.advance(node.id, change.work, commit)
            self._states.claims.note_landing()
            self._tasks.update(node, node.task, replace(node.progress, work=change.work))
            self.record(change, replace(proof.result, verdicts=(*merge, *proof.result.verdicts)))
            self._tasks.finish(
                node, DoneHow.LANDED, commit=commit, branch=target.name, checked=bool(proof.result.verdicts)
            )

    def end_move(self) -> tuple[Change, ...]:
        changes, self.moving, self.is_moving = self.moving, (), False
        return changes

    def record(self, change: Change, result: CheckResult) -> None:
        """A change may be in many checks. Its attempt keeps the one that decided."""
        own = {check.command for check in change.checks}
        verdicts = tuple(
            verdict
            for verdict in result.verdicts
            if verdict.gate is not Gate.TASK_CHECK or verdict.command in own or not verdict.passed
        )
        if verdicts:
            self._out.send(RecordCheck(change.work.attempt_id, replace(result, verdicts=verdicts)))

"""Builds the candidates that the strategy chose, and has checkers check them.

One build runs at a time, and makes only the commits that no earlier candidate needed.
"""

from collections import deque
from typing import NamedTuple

from lanes.model.attempts import Check, Failure
from lanes.model.settings import Settings
from lanes.schedule.dispatch.checkers import Checkers
from lanes.schedule.messages import Build, Built, CheckKind, Outbox, StartCheck
from lanes.schedule.verify.candidates import Aim, Candidate, Change, head
from lanes.schedule.verify.target import Health, Target


class Conflict(NamedTuple):
    change: Change
    ahead: tuple[Change, ...]
    failure: Failure


class _Building(NamedTuple):
    id: str
    candidate: Candidate
    onto: str
    built: int  # how many of its changes had a commit already


class CandidateJobs:
    def __init__(self, out: Outbox, settings: Settings, checkers: Checkers, target: Target) -> None:
        self._out = out
        self._settings = settings
        self._checkers = checkers
        self._target = target
        self._waiting: deque[Candidate] = deque()  # for their commits, or for a checker
        self._building: _Building | None = None
        self._running: dict[str, Candidate] = {}  # by job ID

    @property
    def under_way(self) -> list[Candidate]:
        return [*self._running.values(), *self._waiting]

    @property
    def running(self) -> int:
        return len(self._running)

    @property
    def free_checkers(self) -> int:
        return self._checkers.free - len(self._waiting)

    def overdue_at(self) -> dict[Candidate, float]:
        """For each running screen, the time from which it is taken to hang."""
        running = self._running.items()
        return {each: self._checkers.overdue_at(job_id) for job_id, each in running if each.aim is Aim.SCREEN}

    def add(self, candidate: Candidate) -> None:
        self._waiting.append(candidate)

    def cancel(self, candidate: Candidate) -> None:
        if candidate in self._waiting:
            self._waiting.remove(candidate)
        for job_id in [job_id for job_id, each in self._running.items() if each is candidate]:
            del self._running[job_id]
            self._checkers.cancel(job_id)

    def start(self) -> list[Candidate]:
        """Builds and checks the waiting candidates in order, as far as the checkers allow.

        Returns those that are green at once, since no check applies to them.
        """
        unchecked = []
        while self._waiting:
            candidate = self._waiting[0]
            if not (commit := head(candidate.base, candidate.changes)):
                self._build(candidate)
                break
            checks, held_out = self._checks(candidate), bool(self._settings.held_out_check)
            if not (checks or held_out):
                unchecked.append(candidate)
            elif self._checkers.free > 0:
                self._check(candidate, commit, checks, held_out=held_out and not candidate.tests)
            else:
                break
            self._waiting.popleft()
        return unchecked

    def _build(self, candidate: Candidate) -> None:
        if self._building:
            return
        onto, built = candidate.base, 0
        while commit := candidate.changes[built].commits.get(onto):
            onto, built = commit, built + 1
        self._building = _Building(self._out.new_id(), candidate, onto, built)
        changes = candidate.changes[built:]
        checked = frozenset(change.work.attempt_id for change in changes if change.node.own_checks)
        self._out.send(Build(self._building.id, onto, tuple(change.work for change in changes), checked))

    def built(self, built: Built) -> list[Conflict]:
        """Keeps the new commits, which later candidates share, and returns the changes that conflicted."""
        assert self._building and self._building.id == built.id
        (_, candidate, onto, start), self._building = self._building, None
        conflicts = []
        for at, result in enumerate(built.results, start):
            change = candidate.changes[at]
            if isinstance(result, Failure):
                conflicts.append(Conflict(change, candidate.changes[:at], result))
                continue
            if result in built.kept_both:
                change.kept_both[onto] = built.kept_both[result]
            onto = change.commits.setdefault(onto, result)
        return conflicts

    def _checks(self, candidate: Candidate) -> tuple[Check, ...]:
        """The run's checks come first, as on the target, where no task's check has run before them."""
        run = self._settings.check
        if candidate.aim is Aim.RETEST:
            (failed,) = candidate.checks
            return (*(run[: run.index(failed)] if failed in run else run), failed)
        own = (check for change in candidate.changes for check in change.checks)
        return tuple(dict.fromkeys((*run, *own, *candidate.checks)))

    def _check(self, candidate: Candidate, commit: str, checks: tuple[Check, ...], *, held_out: bool) -> None:
        changes, job_id = candidate.changes, self._out.new_id()
        alone = changes[0] if len(changes) == 1 and not changes[0].presubmitted else None
        self._running[job_id] = candidate
        self._checkers.start(
            StartCheck(
                job_id=job_id,
                kind=CheckKind.PROBE,
                worker=self._checkers.free_checker(),
                base=candidate.base,
                commit=commit,
                checks=checks,
                retries=0,  # A smaller candidate is a better second try than the same one.
                works={change.node.id: change.work for change in changes},
                held_out=held_out,
                task=alone.node.task if alone else None,
                # Unless the base is known to pass a check, whatever lands on it has to.
                every_check=bool(candidate.tests) or self._target.health is not Health.GREEN,
                tests=candidate.tests,
            )
        )

    def finish(self, job_id: str) -> Candidate | None:
        """Returns the job's candidate, or None if that was cancelled."""
        return self._running.pop(job_id, None)

    def validate(self) -> None:
        assert all(map(self._checkers.is_checking, self._running))

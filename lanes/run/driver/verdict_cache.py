"""Remembers which gates passed on which tree, so that none runs twice.

A passing verdict is stored on the board under a digest of all that it depends on: the tree, the command, the
set-up and the copied files. Before a job starts, `trim` takes out the steps whose key is stored. When its
result arrives, `complete` stores the new passes, and adds verdicts for the steps taken out.
"""

import hashlib
import os
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec

from lanes.board.store import Board
from lanes.git.objects import Objects
from lanes.model.attempts import Check, Gate, Verdict, Work
from lanes.model.jobs import CheckJob, CheckResult, JudgeJob, JudgeResult, LaneConfig
from lanes.model.tasks import Task

R = TypeVar("R", CheckResult, JudgeResult)


class _Step(NamedTuple):
    gate: Gate
    command: str | None
    check: Check | None = None


class VerdictCache:
    def __init__(self, board: Board, objects: Objects, config: LaneConfig) -> None:
        self._board = board
        self._objects = objects
        self._run_id = config.run_id
        self._held_out = config.settings.held_out_check
        settings, checkout = config.settings, board.layout.checkout
        files = [checkout / name for name in config.copied]
        self._folder = checkout / settings.held_out_dir if settings.held_out_dir else None
        if self._folder:
            files += sorted(self._folder.rglob("*"))
        # Without a sandbox nothing is added, so that the keys of earlier releases stay valid.
        confinement = (settings.sandbox_allow, settings.sandbox_command, settings.check_network)
        self._environment = _digest(
            settings.setup,
            settings.env,
            [_stamp(path) for path in files],
            *(confinement if settings.sandbox else ()),
        )
        # By job ID: the keys of the steps that run, and the verdicts of those that were taken out.
        self._pending: dict[str, tuple[list[str], list[Verdict]]] = {}

    def trim(self, job: CheckJob, *, needs_judge: bool) -> CheckJob | None:
        """The job without what has passed already, or None if nothing is left of it."""
        if job.tests:
            return job  # Only whole checks are remembered.
        if not job.paths and not job.task:
            # The target's own check also proves that this machine can run it today.
            return job
        tree, environment = self._objects.tree_of(job.commit), self._environment
        steps: dict[str, _Step] = {}
        for check in job.checks:
            key = _digest(environment, tree, *_inputs(job, check), *self._excused(job, check))
            steps.setdefault(key, _Step(check.gate, check.command, check))
        if job.held_out_for:
            steps[_digest(environment, tree, *self._held_out_inputs(job))] = _Step(
                Gate.HELD_OUT, self._held_out
            )
        keys = list(steps)
        # A check may need what an earlier one built, so only the last ones can be left out.
        while keys and self._board.has_passing_verdict(keys[-1]):
            keys.pop()
        needed = {key: steps.pop(key) for key in keys}
        remembered = [
            Verdict(gate=step.gate, sha=job.commit, passed=True, command=step.command, remembered=True)
            for step in steps.values()
        ]
        if (
            needs_judge
            and job.task
            and job.work
            and self._board.has_passing_verdict(self._judge_key(job.task, job.work))
        ):
            remembered.append(Verdict(gate=Gate.JUDGE, sha=job.commit, passed=True, remembered=True))
        self._pending[job.id] = keys, remembered
        gates = {step.gate for step in needed.values()}
        trimmed = msgspec.structs.replace(
            job,
            checks=tuple(step.check for step in needed.values() if step.check),
            held_out_for=job.held_out_for if Gate.HELD_OUT in gates else (),
        )
        return trimmed if needed else None

    def complete(self, result: R) -> R:
        """Stores the result's passing verdicts, and adds to it those that were remembered."""
        keys, remembered = self._pending.pop(result.job_id, ([], []))
        for key, verdict in zip(keys, result.verdicts, strict=False):  # in order, up to the first failure
            if verdict.passed:
                self._board.store_passing_verdict(key)
        return msgspec.structs.replace(
            result, verdicts=result.verdicts + (() if result.failure else tuple(remembered))
        )

    def expect_judge(self, job: JudgeJob) -> None:
        self._pending[job.id] = [self._judge_key(job.task, job.work)], []

    def _excused(self, job: CheckJob, check: Check) -> tuple[object, ...]:
        """More for the key. A pass that excused known failures holds only for those, and in this run."""
        known = None if check.task_id else job.known.get(check.command)
        return (self._run_id, known) if known else ()

    def _judge_key(self, task: Task, work: Work) -> str:
        """A judge reads the change and not the tree, so its verdict holds on any base."""
        return _digest(self._environment, work.attempt_id, (task.title, task.body))

    def _held_out_inputs(self, job: CheckJob) -> tuple[object, ...]:
        per_task = self._folder is not None and (self._folder / "tasks").is_dir()
        own = _inputs(job, Check(command=self._held_out or ""))
        return "held-out", *own, sorted(job.held_out_for) if per_task else None


def _inputs(job: CheckJob, check: Check) -> tuple[object, ...]:
    """What a check's result depends on, beside the tree and the set-up."""
    of_the_change = check.paths or check.reads_the_change
    # A task's own check may read the task's ID inside a script. The run's checks get no ID in the queue,
    # so they are taken to depend on it only if their command names it.
    own = check.task_id and all(other.task_id or other.command != check.command for other in job.checks)
    of_the_task = own or check.reads_the_task
    about_an_answer = job.work and job.commit == job.base
    owner = job.owners.get(check.task_id or "") if of_the_change or check.reads_the_task else None
    return (
        check.command,
        job.base if of_the_change else None,
        check.task_id or (job.task and job.task.id) if of_the_task else None,
        job.work.attempt_id if job.work and about_an_answer else None,
        *((owner.commit,) if owner else ()),
    )


def _stamp(path: Path) -> tuple[bytes, int, int] | None:
    try:
        found = path.stat()
    except OSError:
        return None
    return os.fsencode(path), found.st_size, found.st_mtime_ns


def _digest(*parts: object) -> str:
    return hashlib.sha256(msgspec.json.encode(parts)).hexdigest()[:32]

"""Remembers which gates passed on which tree, so that none runs twice."""

import hashlib
import os
from pathlib import Path

import msgspec

from lanes.board.store import Board
from lanes.git.objects import Objects
from lanes.model.attempts import Check, Verdict
from lanes.model.jobs import CheckJob, CheckResult, LaneConfig

_READS_THE_CHANGE = ("LANES_BASE_SHA", "LANES_CHANGED_FILES")
_READS_THE_TASK = ("TASK_ID", "LANES_ATTEMPT", "LANES_RESPONSE_FILE")


class Passes:
    def __init__(self, board: Board, objects: Objects, config: LaneConfig) -> None:
        self._board = board
        self._objects = objects
        self._held_out = config.settings.held_out_check
        settings, checkout = config.settings, board.layout.checkout
        files = [checkout / name for name in config.copied]
        self._folder = checkout / settings.held_out_dir if settings.held_out_dir else None
        if self._folder:
            files += sorted(self._folder.rglob("*"))
        self._setting = _digest(settings.setup, settings.env, [_stamp(path) for path in files])
        self._pending: dict[str, tuple[dict[tuple[str, str | None], list[str]], list[Verdict]]] = {}

    def trim(self, job: CheckJob) -> CheckJob | None:
        """The job without what has passed already, or None if nothing is left of it."""
        if not job.paths and not job.task:
            return job  # the target's own check also proves that this machine can run it today
        tree = self._objects.tree_of(job.commit)
        keys: dict[tuple[str, str | None], list[str]] = {}
        remembered: list[Verdict] = []
        seen: set[str] = set()

        def is_needed(gate: str, command: str | None, *parts: object) -> bool:
            key = _digest(self._setting, *parts)
            if key in seen:
                return False
            seen.add(key)
            if self._board.has_passed(key):
                remembered.append(
                    Verdict(gate=gate, sha=job.commit, passed=True, command=command, remembered=True)
                )
                return False
            keys.setdefault((gate, command), []).append(key)
            return True

        checks = [
            each for each in job.checks if is_needed(each.gate, each.command, tree, *_inputs(job, each))
        ]
        held_out = job.held_out_for and is_needed(
            "held-out", self._held_out, tree, *self._held_out_inputs(job)
        )
        judged = job.judges and job.work and is_needed("judge", None, job.work.attempt_id, _asked(job))
        self._pending[job.id] = keys, remembered
        if not (checks or held_out or judged):
            return None
        return msgspec.structs.replace(
            job,
            checks=tuple(checks),
            held_out_for=job.held_out_for if held_out else (),
            judges=job.judges if judged else (),
        )

    def complete(self, result: CheckResult) -> CheckResult:
        """Stores the result's passes, and adds to it those that were remembered."""
        keys, remembered = self._pending.pop(result.job_id, ({}, []))
        for verdict in result.verdicts:
            if verdict.passed and (own := keys.get((verdict.gate, verdict.command))):
                self._board.remember_pass(own.pop(0))
        return msgspec.structs.replace(result, verdicts=(*remembered, *result.verdicts))

    def _held_out_inputs(self, job: CheckJob) -> tuple[object, ...]:
        per_task = self._folder is not None and (self._folder / "tasks").is_dir()
        own = _inputs(job, Check(command=self._held_out or ""))
        return "held-out", *own, sorted(job.held_out_for) if per_task else None


def _inputs(job: CheckJob, check: Check) -> tuple[object, ...]:
    """What a check's result depends on, beside the tree and the set-up."""
    of_the_change = check.paths or any(word in check.command for word in _READS_THE_CHANGE)
    of_the_task = any(word in check.command for word in _READS_THE_TASK)
    about_an_answer = job.work and job.commit == job.base
    return (
        check.command,
        job.base if of_the_change else None,
        check.task_id or (job.task and job.task.id) if of_the_task else None,
        job.work.attempt_id if job.work and about_an_answer else None,
    )


def _asked(job: CheckJob) -> tuple[str, str] | None:
    return (job.task.title, job.task.body) if job.task else None


def _stamp(path: Path) -> tuple[bytes, int, int] | None:
    try:
        found = path.stat()
    except OSError:
        return None
    return os.fsencode(path), found.st_size, found.st_mtime_ns


def _digest(*parts: object) -> str:
    return hashlib.sha256(msgspec.json.encode(parts)).hexdigest()[:32]

"""Runs the checks and the held-out tests on one commit."""

import os
import shutil
import time
from pathlib import Path

from msgspec.structs import replace

from lanes.lane.environment.setup import Setup
from lanes.lane.environment.variables import task_variables
from lanes.lane.workspace import JobContext, Workspace
from lanes.model.attempts import Check, Failure, Gate, Phase, Verdict
from lanes.model.globs import matcher
from lanes.model.jobs import CheckJob, CheckResult
from lanes.model.text import safe_name
from lanes.process.child import shell


class CheckRunner:
    def __init__(self, workspace: Workspace, setup: Setup, context: JobContext, job: CheckJob) -> None:
        self._workspace = workspace
        self._setup = setup
        self._context = context
        self._job = job
        self._verdicts: list[Verdict] = []

    def run(self) -> CheckResult:
        job = self._job
        failure = self._setup.prepare(self._context, job.commit)
        if failure:
            self._verdicts.append(failure.verdict_on(job.commit))
        else:
            self._workspace.worktree.protect_index()
            with self._context.phase(Phase.CHECK):
                failure = next(filter(None, map(self._check, job.checks)), None) or self._held_out()
            if job.base == job.commit and not job.task:
                self._workspace.worktree.note_check_output()
        return CheckResult(job_id=job.id, failure=failure, verdicts=tuple(self._verdicts))

    def _check(self, check: Check) -> Failure | None:
        failure = self._command(check.gate, check, {})
        return replace(failure, check=check) if failure else None

    def _held_out(self) -> Failure | None:
        workspace, task_ids = self._workspace, self._job.held_out_for
        if not (task_ids and workspace.settings.held_out_check):
            return None
        folder = workspace.temp / "held-out"
        if workspace.site.held_out:
            _copy_held_out(Path(workspace.site.held_out), folder, task_ids)
        check = Check(command=workspace.settings.held_out_check)
        failure = self._command(Gate.HELD_OUT, check, {"LANES_HELD_OUT_DIR": str(folder)})
        workspace.empty_temp()
        return (
            Failure(gate=Gate.HELD_OUT, summary="The held-out tests failed", log=failure.log)
            if failure
            else None
        )

    def _command(self, gate: Gate, check: Check, extra: dict[str, str]) -> Failure | None:
        workspace, job, started = self._workspace, self._job, time.monotonic()
        log_name = f"{gate}-{job.id}-{len(self._verdicts) + 1}.log"
        env = self._variables(check) | extra
        for tries in range(job.retries + 1):  # noqa: B007
            exit = workspace.run(
                self._context, shell(check.command), log_name, workspace.settings.check_timeout, env
            )
            if exit.ok or exit.code in (126, 127):
                break
        failure = None if exit.ok else workspace.failure(gate, check.command, exit, log_name)
        self._verdicts.append(
            Verdict(
                gate=gate,
                sha=job.commit,
                passed=exit.ok,
                detail=failure.summary if failure and gate is not Gate.HELD_OUT else "",
                command=check.command,
                exit_code=exit.code,
                seconds=round(time.monotonic() - started, 3),
                log=workspace.shown(log_name),
                flaky=exit.ok and tries > 0,
            )
        )
        return failure

    def _variables(self, check: Check) -> dict[str, str]:
        job, temp = self._job, self._workspace.temp
        paths = filter(matcher(check.paths), job.paths) if check.paths else job.paths
        (temp / "changed-files").write_text("".join(f"{path}\n" for path in paths), encoding="utf-8")
        env = {"CI": "1", "LANES_BASE_SHA": job.base, "LANES_CHANGED_FILES": str(temp / "changed-files")}
        if task_id := check.task_id or (job.task and job.task.id):
            env |= task_variables(task_id, job.number if job.task and job.task.id == task_id else None)
        if job.work:
            (temp / "response").write_text(job.work.response, encoding="utf-8", errors="replace")
            env["LANES_RESPONSE_FILE"] = str(temp / "response")
        return env


def _copy_held_out(source: Path, copy: Path, task_ids: tuple[str, ...]) -> None:
    """Tests under tasks/ID/ only apply to that task."""
    wanted = {name for task_id in task_ids for name in (task_id, safe_name(task_id))}

    def others(folder: str, names: list[str]) -> list[str]:
        if Path(folder) != source / "tasks":
            return []
        return [name for name in names if name not in wanted and os.path.isdir(f"{folder}/{name}")]

    shutil.copytree(source, copy, ignore=others)

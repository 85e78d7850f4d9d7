"""Runs the checks and the held-out tests on one commit."""

import os
import resource
import shutil
import time
from pathlib import Path

from msgspec.structs import replace

from lanes.lane.environment.setup import Setup
from lanes.lane.environment.variables import task_variables
from lanes.lane.gates.reruns import Settled, retest, run_whole
from lanes.lane.gates.suite import Suite
from lanes.lane.workspace import JobContext, Workspace
from lanes.model.attempts import Check, Failure, Gate, Phase, Verdict
from lanes.model.globs import matcher
from lanes.model.jobs import CheckJob, CheckResult
from lanes.model.reports import Report
from lanes.model.text import safe_name


class CheckRunner:
    def __init__(self, workspace: Workspace, setup: Setup, context: JobContext, job: CheckJob) -> None:
        self._workspace = workspace
        self._setup = setup
        self._context = context
        self._job = job
        self._verdicts: list[Verdict] = []
        self._reports: dict[str, Report] = {}
        self._reproducible: tuple[str, ...] = ()
        self._can_retest = False

    def run(self) -> CheckResult:
        job, cpu_seconds = self._job, 0.0
        failure = self._setup.prepare(self._context, job.commit)
        if failure:
            self._verdicts.append(failure.verdict_on(job.commit))
        else:
            self._workspace.worktree.protect_index()
            before = _cpu_of_children()
            with self._context.phase(Phase.CHECK):
                failure = next(filter(None, map(self._check, job.checks)), None) or self._held_out()
            cpu_seconds = round(_cpu_of_children() - before, 3)
            if job.base == job.commit and not job.task:
                self._workspace.worktree.note_check_output()
        return CheckResult(
            job_id=job.id,
            failure=failure,
            verdicts=tuple(self._verdicts),
            reproducible=self._reproducible,
            can_retest=self._can_retest,
            cpu_seconds=cpu_seconds,
            reports=self._reports,
        )

    def _check(self, check: Check) -> Failure | None:
        job, started = self._job, time.monotonic()
        suite = self._suite(check.gate, check, {})
        detail = ""
        if job.tests and check == job.checks[-1]:
            settled = retest(suite, job.tests, 1, job.flaky)
            detail = f"Reran {len(job.tests)} test{'s' * (len(job.tests) > 1)}"
        else:
            check_retries = self._workspace.settings.check_retries
            settled = run_whole(suite, retries=job.retries, check_retries=check_retries, flaky=job.flaky)
            if job.tests:
                settled = settled._replace(reproducible=())  # They are not the tests that were asked for.
            elif settled.run.report:
                self._reports[check.command] = settled.run.report
        self._reproducible = settled.reproducible
        self._can_retest |= suite.can_retest(settled.run)
        failure = None if settled.passed else suite.failure(check.gate, settled.run, settled.failed)
        detail = ": ".join(filter(None, (detail, failure.summary if failure else "")))
        self._add_verdict(check.gate, suite, settled, started, detail)
        return replace(failure, check=check) if failure else None

    def _held_out(self) -> Failure | None:
        """Their names are secret, so only the exit code is read."""
        workspace, task_ids, started = self._workspace, self._job.held_out_for, time.monotonic()
        if not (task_ids and workspace.settings.held_out_check):
            return None
        folder = workspace.temp / "held-out"
        if workspace.site.held_out:
            _copy_held_out(Path(workspace.site.held_out), folder, task_ids)
        check = Check(command=workspace.settings.held_out_check)
        suite = self._suite(Gate.HELD_OUT, check, {"LANES_HELD_OUT_DIR": str(folder)})
        settled = run_whole(suite, retries=self._job.retries, check_retries=0, flaky=())
        self._add_verdict(Gate.HELD_OUT, suite, settled, started, "")
        workspace.empty_temp()
        if settled.passed:
            return None
        log = workspace.shown(suite.log_name)
        return Failure(gate=Gate.HELD_OUT, summary="The held-out tests failed", log=log)

    def _suite(self, gate: Gate, check: Check, extra: dict[str, str]) -> Suite:
        log_name = f"{gate}-{self._job.id}-{len(self._verdicts) + 1}.log"
        env = self._variables(check) | extra
        return Suite(self._workspace, self._context, check, env, log_name, secret=gate is Gate.HELD_OUT)

    def _add_verdict(self, gate: Gate, suite: Suite, settled: Settled, started: float, detail: str) -> None:
        self._verdicts.append(
            Verdict(
                gate=gate,
                sha=self._job.commit,
                passed=settled.passed,
                detail=detail,
                command=settled.run.command,
                exit_code=settled.run.exit.code,
                seconds=round(time.monotonic() - started, 3),
                log=self._workspace.shown(suite.log_name),
                flaky=settled.flaky,
                flaky_tests=settled.flaky_tests,
            )
        )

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


def _cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _copy_held_out(source: Path, copy: Path, task_ids: tuple[str, ...]) -> None:
    """Tests under tasks/ID/ only apply to that task."""
    wanted = {name for task_id in task_ids for name in (task_id, safe_name(task_id))}

    def others(folder: str, names: list[str]) -> list[str]:
        if Path(folder) != source / "tasks":
            return []
        return [name for name in names if name not in wanted and os.path.isdir(f"{folder}/{name}")]

    shutil.copytree(source, copy, ignore=others)

"""Runs the checks and the held-out tests on one commit."""

import os
import resource
import shutil
import time
from pathlib import Path

from msgspec.structs import replace

from lanes.lane.environment.setup import Setup
from lanes.lane.environment.variables import task_variables
from lanes.lane.gates.own_change import View, own_view
from lanes.lane.gates.reruns import SuiteResult, find_known_failures, retest, run_whole, with_lucky_passes
from lanes.lane.gates.suite import Suite, SuiteRun
from lanes.lane.workspace import JobContext, Workspace
from lanes.lane.worktree.disk import remove
from lanes.model.attempts import Check, Failure, Gate, Phase, Verdict
from lanes.model.globs import matcher
from lanes.model.jobs import CheckJob, CheckResult
from lanes.model.reports import Report, names_of, not_excused
from lanes.model.text import safe_name
from lanes.process.files import write_anew

_KNOWN_NAMED = 10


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
            self._workspace.worktree.hand_over()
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
        view, git_state = self._view(check), self._workspace.worktree.git_state
        suite = self._suite(check.gate, check, self._variables(check, view))
        is_retest = bool(job.tests) and check == job.checks[-1]
        if view.head != job.commit:
            self._workspace.keep_commit("HEAD", view.base, job.base)
            self._workspace.keep_commit("HEAD", view.head, view.base)
            git_state.lend()
        result = retest(suite, job.tests, 1, job.flaky) if is_retest else self._run_whole(suite)
        if view.head != job.commit:
            git_state.set_ref("HEAD", job.commit)
            git_state.lend()
        # In a retest job, a build step's failed tests are not those that were asked about.
        self._reproducible = result.reproducible if is_retest or not job.tests else ()
        self._can_retest |= suite.can_retest(result.run)
        failure = None if result.passed else suite.failure(check.gate, result.run, result.failed)
        if failure and result.no_excuse:
            failure = not_excused(failure, result.no_excuse)
        details = [f"Reran {len(job.tests)} test{'s' * (len(job.tests) > 1)}"] if is_retest else []
        details += [failure.summary] if failure else []
        verdict = self._verdict(check.gate, suite, result, started, ": ".join(details))
        if is_retest:
            verdict = replace(verdict, retest=True)
        elif result.passed:
            verdict = _with_failures_noted(verdict, result.run)
        self._verdicts.append(verdict)
        return replace(failure, check=check) if failure else None

    def _run_whole(self, suite: Suite) -> SuiteResult:
        job, check = self._job, suite.check
        known = frozenset(() if check.task_id else job.known.get(check.command, ()))
        if job.sets_known and not check.task_id and check.command not in job.known:
            result = find_known_failures(suite, retries=job.retries, flaky=job.flaky)
        else:
            times = self._workspace.settings.check_retries
            result = run_whole(suite, retries=job.retries, check_retries=times, flaky=job.flaky, known=known)
        if report := suite.report_of(result.run):
            self._reports.setdefault(check.command, report)
        return with_lucky_passes(suite, result, known, job.flaky) if result.passed else result

    def _held_out(self) -> Failure | None:
        """Their names are secret, so only the exit code is read."""
        workspace, task_ids, started = self._workspace, self._job.held_out_for, time.monotonic()
        if not (task_ids and workspace.settings.held_out_check):
            return None
        folder = workspace.temp / "held-out"
        remove(folder)  # An earlier check may have left a link there.
        if workspace.site.held_out:
            _copy_held_out(Path(workspace.site.held_out), folder, task_ids)
        check = Check(command=workspace.settings.held_out_check)
        env = self._variables(check, self._view(check)) | {"LANES_HELD_OUT_DIR": str(folder)}
        suite = self._suite(Gate.HELD_OUT, check, env)
        result = run_whole(suite, retries=self._job.retries, check_retries=0)
        self._verdicts.append(self._verdict(Gate.HELD_OUT, suite, result, started, ""))
        workspace.empty_temp()
        if result.passed:
            return None
        log = workspace.shown(suite.log_name)
        return Failure(gate=Gate.HELD_OUT, summary="The held-out tests failed", log=log)

    def _suite(self, gate: Gate, check: Check, env: dict[str, str]) -> Suite:
        log_name = f"{gate}-{self._job.id}-{len(self._verdicts) + 1}.log"
        return Suite(self._workspace, self._context, check, env, log_name, secret=gate is Gate.HELD_OUT)

    def _verdict(self, gate: Gate, suite: Suite, result: SuiteResult, started: float, detail: str) -> Verdict:
        report = result.run.report
        return Verdict(
            gate=gate,
            sha=self._job.commit,
            passed=result.passed,
            detail=detail,
            command=result.run.command,
            exit_code=result.run.exit.code,
            seconds=round(time.monotonic() - started, 3),
            log=self._workspace.shown(suite.log_name),
            flaky=result.flaky,
            flaky_tests=result.flaky_tests,
            test_count=len(report.passed) + len(report.failed) if report else 0,
        )

    def _view(self, check: Check) -> View:
        job = self._job
        if owner := job.owners.get(check.task_id or ""):
            return own_view(self._workspace, job, owner)
        return View(job.base, job.commit, job.paths)

    def _variables(self, check: Check, view: View) -> dict[str, str]:
        job, temp = self._job, self._workspace.temp
        paths = filter(matcher(check.paths), view.paths) if check.paths else view.paths
        write_anew(temp / "changed-files", "".join(f"{path}\n" for path in paths).encode())
        env = {"CI": "1", "LANES_BASE_SHA": view.base, "LANES_CHANGED_FILES": str(temp / "changed-files")}
        owner = job.owners.get(check.task_id or "")
        if task_id := check.task_id or (job.task and job.task.id):
            env |= task_variables(task_id, owner.number if owner else job.number)
        if author := owner or job.work:
            write_anew(temp / "response", author.response.encode(errors="replace"))
            env["LANES_RESPONSE_FILE"] = str(temp / "response")
        return env


def _with_failures_noted(passed: Verdict, run: SuiteRun) -> Verdict:
    if run.exit.ok and run.report and run.report.failed:
        return replace(passed, remarks=(f"The check exited 0, though {names_of(run.report.failed)} failed",))
    return replace(passed, known_failures=len(run.failed), known_tests=tuple(run.failed)[:_KNOWN_NAMED])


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

"""Compares each check's report with that of the nearest green tree, before anything else sees the result.

A worker excuses the failures that were known when its job began. Other results may have come since, so the
ledger has the last word. It can turn a pass into a failure, and never the other way.
"""

from msgspec.structs import replace

from lanes.board.store import Board
from lanes.git.command import Git
from lanes.git.objects import Objects
from lanes.model.attempts import Check, Failure, Gate, Verdict
from lanes.model.jobs import CheckJob, CheckResult
from lanes.model.reports import Report, names_of, with_tests
from lanes.model.settings import Settings
from lanes.model.tasks import Status
from lanes.run.driver.baselines import Baseline, Baselines, Nearest, shared
from lanes.run.driver.flakes import remember_flakes, remembered_flakes
from lanes.schedule.messages import CheckKind, StartCheck
from lanes.suites.definitions import still_defined

_MOST_MENDED = 200


class Ledger:
    def __init__(self, board: Board, git: Git, objects: Objects, settings: Settings) -> None:
        self._board = board
        self._git = git
        self._objects = objects
        self._excuses = settings.known_failures
        self._baselines = Baselines(objects)
        self._pending: dict[str, StartCheck] = {}
        self._suites: set[str] = set()  # the commands that have given a report
        self._mended: dict[str, None] = {}  # known failures that began to pass, perhaps by luck

    def inform(self, start: StartCheck, job: CheckJob) -> CheckJob:
        """Adds to the job what is known of its tests."""
        if job.tests:
            builds = (check for check in job.checks[:-1] if check.command not in self._suites)
            job = replace(job, checks=(*builds, job.checks[-1]))
        known = {
            check.command: tuple(sorted(nearest.baseline.known))
            for check in job.checks
            if self._excuses and not check.task_id and (nearest := self._nearest(start, check))
        }
        if not job.tests:
            self._pending[job.id] = start
        sets_known = self._excuses and start.kind is CheckKind.TARGET
        flaky = (*self._flaky(), *self._mended)
        return replace(job, flaky=flaky, known=known, sets_known=sets_known)

    def judge(self, result: CheckResult) -> CheckResult:
        """What it returns has no reports, since those are long."""
        reports, result = result.reports, replace(result, reports={})
        self._suites.update(command for command, report in reports.items() if not report.missing)
        for verdict in result.verdicts:
            if verdict.flaky_tests and verdict.command:
                remember_flakes(self._board, verdict.command, verdict.flaky_tests)
        if not (start := self._pending.pop(result.job_id, None)):
            return result
        checks = {check.command: check for check in start.checks if not check.task_id}
        for number, verdict in enumerate(result.verdicts):
            check = checks.get(verdict.command or "") if verdict.gate is Gate.CHECK else None
            if not (check and (report := reports.get(check.command))):
                continue
            nearest = self._nearest(start, check)
            if not verdict.passed:
                if start.kind is CheckKind.TARGET and not nearest:
                    self._record(start, check, verdict, report, None)
            elif nearest and (failure := self._fault(start, verdict, report, nearest)):
                refusal = replace(
                    verdict, gate=failure.gate, passed=False, detail=failure.summary, known_failures=0
                )
                return replace(
                    result,
                    failure=replace(failure, check=check, log=verdict.log),
                    verdicts=(*result.verdicts[:number], refusal),
                    reproducible=(),
                )
            elif not _is_silent(report, nearest and nearest.baseline):
                self._record(start, check, verdict, report, nearest and nearest.baseline)
        return result

    def _nearest(self, start: StartCheck, check: Check) -> Nearest | None:
        """A new target starts afresh. One that has passed is held to that, so an outage is not excused."""
        nearest = self._baselines.nearest(check.command, start.commit, itself=start.commit == start.base)
        return None if nearest and nearest.since and start.kind is CheckKind.TARGET else nearest

    def _flaky(self) -> list[str]:
        return [flake.test for flake in remembered_flakes(self._board) if flake.test]

    def _record(
        self, start: StartCheck, check: Check, verdict: Verdict, report: Report, earlier: Baseline | None
    ) -> None:
        earlier = earlier or Baseline(start.commit)
        mended = earlier.known.intersection(report.passed).difference(self._flaky()) if earlier.known else ()
        self._mended = dict.fromkeys([*self._mended, *mended][-_MOST_MENDED:])
        baseline = Baseline(
            commit=start.commit,
            ran=shared((*report.passed, *report.failed), earlier.ran),
            known=earlier.known.difference(mended).union(report.failed if verdict.known_failures else ()),
            by_runner=report.by_runner,
            selective=report.selective,
        )
        self._baselines.add(check.command, baseline, of_target=start.kind is CheckKind.TARGET)

    def _fault(self, start: StartCheck, verdict: Verdict, report: Report, nearest: Nearest) -> Failure | None:
        baseline, ran = nearest.baseline, {*report.passed, *report.failed}
        lost = sorted(baseline.ran - ran)
        if verdict.known_failures:
            if new := {test: said for test, said in report.failed.items() if test not in baseline.known}:
                return with_tests(Failure(gate=Gate.CHECK, summary=""), new)
            if not report.by_runner and (absent := self._unaccounted(start, baseline, report, lost)):
                summary = f"The check exited {verdict.exit_code}, and its report lacks {names_of(absent)}"
                return Failure(gate=Gate.CHECK, summary=summary)
        if not (lost and start.works) or baseline.selective or _is_silent(report, baseline):
            return None
        if self._may_change_tests(start, nearest):
            return None
        skipped = set(report.skipped).intersection(lost)
        absent = [test for test in lost if test not in skipped]
        if muted := [*sorted(skipped), *still_defined(self._git, self._objects, start.commit, absent, ran)]:
            summary = (
                f"It keeps {names_of(muted)} from running. If that is meant, give the task allow_test_changes"
            )
            return Failure(gate=Gate.TESTS, summary=summary)
        return None

    def _unaccounted(
        self, start: StartCheck, baseline: Baseline, report: Report, lost: list[str]
    ) -> list[str]:
        """JUnit XML does not say whether the suite came to its end, so only a deleted test may be absent."""
        absent = set(lost).difference(report.skipped)
        before, now = (
            set(still_defined(self._git, self._objects, commit, absent))
            for commit in (baseline.commit, start.commit)
        )
        return sorted(absent - (before - now))

    def _may_change_tests(self, start: StartCheck, nearest: Nearest) -> bool:
        """No task answers for what has landed with leave to change tests.

        A person's commit may be what muted them. The merge queue then has the target checked, which gives a
        nearer baseline, and tries again.
        """
        if nearest.since[:1] == [None] or (None in nearest.since and start.kind is not CheckKind.PROBE):
            return True
        ids = {*start.works, *filter(None, nearest.since)}
        tasks = list(filter(None, map(self._board.get, ids)))
        allowed = [task for task in tasks if task.allow_test_changes]
        return len(allowed) == len(tasks) or any(task.status is Status.DONE for task in allowed)


def _is_silent(report: Report, baseline: Baseline | None) -> bool:
    """A script that fails to write its report may have run every test, while a known runner always tells."""
    return not (report.passed or report.failed or report.skipped or (baseline and baseline.by_runner))

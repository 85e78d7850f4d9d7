"""Compares each check's report with that of the nearest green tree, before anything else sees the result.

That earlier report is the baseline. A check that passed is refused after all if a test fails that the
baseline does not list as a known failure, or if the work keeps a test of the baseline from running. A report
that is accepted becomes a baseline itself. Only a new tree of the target may add known failures.

A worker excuses the failures that were known when its job began. Other results may have come since, so the
report checker has the last word. It can turn a pass into a failure, and never the other way.
"""

from functools import partial

from msgspec.structs import replace

from lanes.board.store import Board
from lanes.git.command import Git
from lanes.git.objects import Change, Objects
from lanes.lane.gates.check_edits import check_edits
from lanes.model.attempts import Check, Failure, Gate, Verdict
from lanes.model.jobs import CheckJob, CheckResult
from lanes.model.reports import Report, names_of, not_excused, with_tests
from lanes.model.settings import Settings
from lanes.model.tasks import Status
from lanes.model.text import one_line
from lanes.run.driver.baselines import Baseline, Baselines, Nearest, shared
from lanes.run.driver.flakes import remembered_flakes
from lanes.schedule.messages import CheckKind, StartCheck
from lanes.suites.definitions import still_defined
from lanes.suites.muted import Comparison

_MOST_FIXED = 200


class ReportChecker:
    def __init__(self, board: Board, git: Git, objects: Objects, settings: Settings) -> None:
        self._board = board
        self._git = git
        self._objects = objects
        self._excuses = settings.known_failures
        self._baselines = Baselines(objects)
        self._pending: dict[str, StartCheck] = {}
        self._suites: set[str] = set()  # the commands that have given a report
        self._fixed: dict[str, None] = {}  # known failures that began to pass, perhaps by luck
        self._task_ids: dict[str, str] = {}  # by the way in which a commit's trailer writes them
        self._waived: set[str] = set()  # the tasks whose latest work a person let change tests

    def inform(self, start: StartCheck, job: CheckJob) -> CheckJob:
        """Adds to the job what is known of its tests."""
        if job.tests:
            builds = (check for check in job.checks[:-1] if check.command not in self._suites)
            job = replace(job, checks=(*builds, job.checks[-1]))
        known = {
            check.command: tuple(sorted(nearest.baseline.known))
            for check in job.checks
            if self._excuses and not check.task_id and (nearest := self._nearest(start, check))
            if not _is_new_target(start, nearest)
        }
        if not job.tests:
            self._pending[job.id] = start
        sets_known = self._excuses and start.kind is CheckKind.TARGET
        flaky = (*self._flaky(), *self._fixed)
        return replace(job, flaky=flaky, known=known, sets_known=sets_known)

    def judge(self, result: CheckResult) -> CheckResult:
        """Returns the result to go on with. Its reports are left out, since they are long."""
        reports, result = result.reports, replace(result, reports={})
        self._suites.update(command for command, report in reports.items() if not report.missing)
        if not (start := self._pending.pop(result.job_id, None)):
            return result
        self._task_ids |= {one_line(task_id, 1000): task_id for task_id in start.works}
        self._waived -= start.works.keys()
        self._waived |= {task_id for task_id, work in start.works.items() if Gate.TESTS in work.waived}
        checks = {check.command: check for check in start.checks if not check.task_id}
        verdicts = list(result.verdicts)
        for number, verdict in enumerate(result.verdicts):
            if not (check := checks.get(verdict.command or "") if verdict.gate is Gate.CHECK else None):
                continue
            report, nearest = reports.get(check.command), self._nearest(start, check)
            earlier = nearest.baseline if nearest else None
            if verdict.passed and (not report or _is_silent(report, earlier)):
                remarks = self._silence_remarks(start, check, earlier)
                verdicts[number] = replace(verdict, remarks=(*verdict.remarks, *remarks))
            elif not report:
                continue
            elif not verdict.passed:
                if _is_new_target(start, nearest):
                    self._record(start, check, verdict, report, earlier)
            elif nearest and (failure := self._fault(start, check, verdict, reports, nearest)):
                refusal = replace(verdict, gate=failure.gate, passed=False, detail=failure.summary)
                return replace(
                    result,
                    failure=replace(failure, check=check, log=verdict.log),
                    verdicts=(*verdicts[:number], replace(refusal, known_failures=0, known_tests=())),
                    reproducible=(),
                )
            else:
                self._record(start, check, verdict, report, earlier)
        return replace(result, verdicts=tuple(verdicts))

    def _nearest(self, start: StartCheck, check: Check) -> Nearest | None:
        return self._baselines.nearest(check.command, start.commit, itself=start.commit == start.base)

    def _flaky(self) -> list[str]:
        return [flake.test for flake in remembered_flakes(self._board) if flake.test]

    def _record(
        self, start: StartCheck, check: Check, verdict: Verdict, report: Report, earlier: Baseline | None
    ) -> None:
        earlier = earlier or Baseline(start.commit)
        flaky = (*self._flaky(), *verdict.flaky_tests) if earlier.known else ()
        fixed = earlier.known.intersection(report.passed).difference(flaky)
        self._fixed = dict.fromkeys([*self._fixed, *fixed][-_MOST_FIXED:])
        known = earlier.known.difference(fixed).union(report.failed if verdict.known_failures else ())
        baseline = Baseline(
            commit=start.commit,
            ran=shared((*report.passed, *report.failed), earlier.ran),
            known=known,
            must_pass=shared(earlier.must_pass.union(report.passed) - known, earlier.must_pass),
            by_runner=report.by_runner,
            selective=report.selective,
        )
        self._baselines.add(check.command, baseline, of_target=start.kind is CheckKind.TARGET)

    def _fault(
        self, start: StartCheck, check: Check, verdict: Verdict, reports: dict[str, Report], nearest: Nearest
    ) -> Failure | None:
        """Why a check that passed must be refused all the same, if it must."""
        baseline, report = nearest.baseline, reports[check.command]
        if _is_new_target(start, nearest):
            return _newly_broken(report, baseline) if verdict.known_failures else None
        if verdict.known_failures and (failure := self._wrongly_excused(start, verdict, report, baseline)):
            return failure
        if not (start.works and _not_run(report, baseline)) or baseline.selective:
            return None
        if self._may_change_tests(start, nearest):
            return None
        if muted := self._muted(start, check, reports, baseline):
            summary = (
                f"It keeps {names_of(muted)} from running. If that is meant, give the task allow_test_changes"
            )
            return Failure(gate=Gate.TESTS, summary=summary)
        return None

    def _wrongly_excused(
        self, start: StartCheck, verdict: Verdict, report: Report, baseline: Baseline
    ) -> Failure | None:
        if new := {test: message for test, message in report.failed.items() if test not in baseline.known}:
            return with_tests(Failure(gate=Gate.CHECK, summary=""), new)
        if not report.by_runner and (absent := self._unaccounted(start, baseline, report)):
            summary = f"The check exited {verdict.exit_code}, and its report lacks {names_of(absent)}"
            return Failure(gate=Gate.CHECK, summary=summary)
        return None

    def _muted(
        self, start: StartCheck, check: Check, reports: dict[str, Report], baseline: Baseline
    ) -> list[str]:
        """The baseline's tests that the work skips or keeps from running, without having deleted them."""
        report = reports[check.command]
        ran, lost = {*report.passed, *report.failed}, _not_run(report, baseline)
        skipped = set(report.skipped).intersection(lost)
        absent = [test for test in lost if test not in skipped]
        muted = [*sorted(skipped), *still_defined(self._git, self._objects, start.commit, absent, ran)]
        if absent and not muted:
            changes = self._changes(baseline, start)
            reconfigured = any(each.path.rpartition("/")[2] == "conftest.py" for each in changes)
            reconfigured |= bool(self._check_edits(check, baseline, changes))
            anywhere = {test for each in reports.values() for test in (*each.passed, *each.failed)}
            comparison = Comparison(self._git, self._objects, baseline.commit, start.commit, changes)
            muted = comparison.muted(absent, baseline.ran, anywhere, reconfigured=reconfigured)
        return muted

    def _changes(self, baseline: Baseline, start: StartCheck) -> list[Change]:
        objects = self._objects
        return list(objects.changes(objects.tree_of(baseline.commit), objects.tree_of(start.commit)))

    def _check_edits(self, check: Check, baseline: Baseline, changes: list[Change]) -> list[str]:
        on_base = partial(self._objects.find, self._objects.tree_of(baseline.commit))
        return list(check_edits([check.command], changes, on_base, self._objects.content_of, with_ci=False))

    def _silence_remarks(self, start: StartCheck, check: Check, baseline: Baseline | None) -> list[str]:
        """Warns if the work edited a check which has now stopped reporting its tests."""
        if not (baseline and baseline.ran and start.works) or baseline.selective:
            return []
        paths = {path for work in start.works.values() for path in work.paths}
        changes = [each for each in self._changes(baseline, start) if each.path in paths]
        return [
            f"{one_line(edit, 300)}, and the check no longer reports its tests, so muted ones go unseen."
            for edit in self._check_edits(check, baseline, changes)[:1]
        ]

    def _unaccounted(self, start: StartCheck, baseline: Baseline, report: Report) -> list[str]:
        """The baseline's tests that the report lacks, although they were not deleted.

        JUnit XML does not say whether the suite came to its end, so such a test may mean that it did not.
        """
        absent = set(_not_run(report, baseline)).difference(report.skipped)
        before, now = (
            set(still_defined(self._git, self._objects, commit, absent))
            for commit in (baseline.commit, start.commit)
        )
        return sorted(absent - (before - now))

    def _may_change_tests(self, start: StartCheck, nearest: Nearest) -> bool:
        """Whether the commits since the baseline excuse a test that no longer runs.

        They do if all of their tasks may change tests, or if one that may has already landed. They also do if
        a person's commit may be what muted it. The merge queue then has the target checked, which gives a
        nearer baseline, and tries again.
        """
        if nearest.since[:1] == [None] or (None in nearest.since and start.kind is not CheckKind.PROBE):
            return True
        # Work that is already in the baseline excuses nothing, even if the job still lists it.
        tasks = [self._board.get(self._task_ids.get(name, name)) for name in set(filter(None, nearest.since))]
        allowed = [task for task in tasks if task and (task.allow_test_changes or task.id in self._waived)]
        return len(allowed) == len(tasks) or any(task.status is Status.DONE for task in allowed)


def _not_run(report: Report, baseline: Baseline) -> list[str]:
    return sorted(baseline.ran.difference(report.passed, report.failed))


def _newly_broken(report: Report, baseline: Baseline) -> Failure | None:
    """A test that passed in this run never becomes known, or an outage would let a task break it unseen."""
    broken = {test: message for test, message in report.failed.items() if test in baseline.must_pass}
    if not broken:
        return None
    failure = with_tests(Failure(gate=Gate.CHECK, summary=""), broken)
    return not_excused(failure, f"{'they' if len(broken) > 1 else 'it'} passed earlier in this run")


def _is_new_target(start: StartCheck, nearest: Nearest | None) -> bool:
    """Whether this checks a tree of the target that has no baseline of its own yet."""
    return start.kind is CheckKind.TARGET and (not nearest or bool(nearest.since))


def _is_silent(report: Report, baseline: Baseline | None) -> bool:
    """Whether an empty report says nothing of which tests ran.

    A script that fails to write its report may have run every test. A known runner always names its tests.
    """
    return not (report.passed or report.failed or report.skipped or (baseline and baseline.by_runner))

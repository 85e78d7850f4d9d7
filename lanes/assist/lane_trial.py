"""Tries the set-up, the hooks and the checks in a real lane, and sees whether the checks test that lane."""

import re
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from msgspec.structs import replace

from lanes.assist.findings import Finding, refusal
from lanes.git.command import split_paths
from lanes.lane.environment.setup import Setup
from lanes.lane.gates.commit_hooks import CommitHooks
from lanes.lane.gates.suite import Suite, SuiteRun
from lanes.lane.lock import WorkerLock
from lanes.lane.site import local_site
from lanes.lane.workspace import JobContext, Workspace
from lanes.lane.worktree.disk import remove
from lanes.model.attempts import Check, Failure, Gate, Phase
from lanes.model.errors import LanesError
from lanes.model.jobs import LaneConfig
from lanes.model.layout import Layout
from lanes.model.reports import names_of
from lanes.model.workers import Worker
from lanes.process.cancel import Cancel
from lanes.process.files import is_plain_file, private_dir, write_anew
from lanes.report.wording import counted, duration

_SOURCE = re.compile(r"\.(py|[cm]?[jt]sx?|vue|svelte|rs|go|c|cc|cpp|rb|java|kt|cs|php|swift|exs?)$")
# A check reads these from where it starts, even if it then imports the code under test from elsewhere.
_HARNESS = re.compile(
    r"(^|/)(\.|(tests?|__tests__|specs?|e2e)/|test_|(conftest|setup|noxfile|manage|tests?)\.py$)"
    r"|[._-](test|spec|config|setup|workspace)s?\.\w+$"
)
_RECOMMITTED = 3
_SYNTAX_ERROR = b")]} lanes doctor broke this file, to see a check fail\n"


def try_a_lane(layout: Layout, config: LaneConfig, tip: str) -> Iterator[Finding]:
    """It uses the first checker's worktree, so the next run finds that already set up."""
    remove(Path(config.logs))
    private_dir(Path(config.logs))
    try:
        site = local_site(layout, config, tip)
        lock = WorkerLock(layout, Worker.checker(1).number)
        lock.acquire()
        try:
            with closing(Workspace(config, site, Worker.checker(1).number)) as workspace:
                yield from _LaneTrial(workspace, tip).perform()
        finally:
            lock.release()
    except (LanesError, OSError) as error:
        yield refusal("lane", error)


class _LaneTrial:
    def __init__(self, workspace: Workspace, tip: str) -> None:
        self._workspace = workspace
        self._tip = tip
        self._setup = Setup(workspace)
        self._context = JobContext("doctor", Cancel(), lambda _: None)
        self._checks = workspace.settings.check
        # The tests that each check fails before any file is broken, or None if it passes.
        self._failed_before: dict[Check, set[str] | None] = {}

    def perform(self) -> Iterator[Finding]:
        workspace = self._workspace
        if failure := self._setup.prepare(self._context, self._tip):
            yield _failed("setup", failure, "Fix `setup`: it starts at the top of a fresh worktree")
            return
        yield Finding("lane", "ok", str(workspace.worktree.path))
        if workspace.settings.setup:
            spent = sum(span.end - span.start for span in self._context.spans if span.phase is Phase.SETUP)
            yield Finding("setup", "ok", f"It took {duration(spent)}" if spent else "It is up to date")
        yield from self._hooks()
        findings = [
            each for number, check in enumerate(self._checks, 1) for each in self._check(number, check)
        ]
        yield from findings
        if findings and all(finding.status == "ok" for finding in findings):
            workspace.worktree.note_check_output()
            yield from self._isolation()
        self._setup.prepare(self._context, self._tip)

    def _hooks(self) -> Iterator[Finding]:
        hooks = CommitHooks(self._workspace)
        if found := list(filter(hooks.has, (Gate.PRE_COMMIT, Gate.COMMIT_MSG))):
            try:
                hooks.preflight(self._context, None, "task-1-doctor", "agent")
                if Gate.PRE_COMMIT in found and (failure := self._recommit(hooks)):
                    fix = "If that is for lack of something that your checkout has, make it in `setup`"
                    detail = f"Given your newest commits again, {failure.summary}"
                    yield Finding("hooks", "warning", detail, f"{fix}. Log: {failure.log}")
                else:
                    yield Finding("hooks", "ok", f"Tried in a lane: {', '.join(found)}")
            except LanesError as error:
                yield refusal("hooks", error)
        self._setup.prepare(self._context, self._tip)
        self._workspace.worktree.hand_over()

    def _recommit(self, hooks: CommitHooks) -> Failure | None:
        """Runs pre-commit with the newest commits' changes staged, since most hooks only look at those."""
        worktree = self._workspace.worktree
        earlier = worktree.git("rev-list", "--first-parent", f"-n{_RECOMMITTED + 1}", self._tip).split()[-1]
        worktree.check_out(earlier, self._workspace.objects.tree_of(self._tip))
        worktree.hand_over()
        return hooks.run(self._context, Gate.PRE_COMMIT)

    def _check(self, number: int, check: Check) -> Iterator[Finding]:
        settings, started = self._workspace.settings, time.monotonic()
        suite = self._suite(check, f"check-{number}.log")
        run = suite.run()
        shown = f"`{self._workspace.mask.text(check.command)}`"
        if run.exit.ok:
            yield Finding("check", "ok", f"{shown} passed in {duration(time.monotonic() - started)}")
        elif run.failed and settings.known_failures and not suite.why_no_excuse(run):
            known = f"{counted(len(run.failed), 'known failure')}: {names_of(run.failed)}"
            yield Finding("check", "ok", f"{shown} passed, but for {known}")
        else:
            fix = "Fix the target as committed, or give the lanes what it lacks with `setup` or `copy`"
            if (run.failed or settings.known_failures) and (why := suite.why_no_excuse(run)):
                fix += f". known_failures would not help, since {why}"
            elif run.failed:
                fix += ". To start with these tests failing, set known_failures = true"
            finding = _failed("check", suite.failure(Gate.CHECK, run, run.failed), fix)
            yield replace(finding, status="warning") if settings.allow_red else finding
        self._failed_before[check] = None if run.exit.ok else set(run.failed)
        if run.report or run.exit.ok:
            yield _reported_tests(suite, run)

    def _isolation(self) -> Iterator[Finding]:
        """Breaks every source file in the lane. Checks that still pass must be testing some other copy."""
        worktree = self._workspace.worktree
        names = filter(_SOURCE.search, split_paths(worktree.git.raw("ls-files", "-z")))
        commands = " ".join(check.command for check in self._checks)
        files = (worktree.path / name for name in names if not _is_harness(name, commands))
        if not (sources := [file for file in files if is_plain_file(file, worktree.path)]):
            return
        for file in sources:
            file.write_bytes(_SYNTAX_ERROR)
        broken = f"with the lane's {counted(len(sources), 'source file')} broken"
        if any(map(self._fails_anew, self._checks)):
            yield Finding("isolation", "ok", f"The checks fail {broken}, as they should")
        else:
            yield Finding(
                "isolation",
                "failed",
                f"The checks still pass {broken}, so they would not catch a bad task",
                "They test your checkout, an installed copy, or nothing. Use relative paths, install the "
                "project as editable in `setup`, and build it in the check.",
            )

    def _fails_anew(self, check: Check) -> bool:
        run = self._suite(check, "isolation.log").run()
        return not run.exit.ok and set(run.failed) != self._failed_before[check]

    def _suite(self, check: Check, log_name: str) -> Suite:
        write_anew(changed := self._workspace.temp / "changed-files", b"")
        env = {"CI": "1", "LANES_BASE_SHA": self._tip, "LANES_CHANGED_FILES": str(changed)}
        return Suite(self._workspace, self._context, check, env, log_name)


def _is_harness(path: str, commands: str) -> bool:
    """Whether the file runs the tests. Breaking it fails a check that tests any copy of the code."""
    as_a_word = rf"(?<![\w./-])(\./|\$[\w{{}}\"]+/)?{re.escape(path)}(?![\w.-])"  # also after ./ or $PWD/
    is_named = path in commands and re.search(as_a_word, commands)
    return bool(is_named or _HARNESS.search(path))


def _reported_tests(suite: Suite, run: SuiteRun) -> Finding:
    """Says whether the check names its tests, and whether single ones can be rerun."""
    if not (report := run.report):
        return Finding(
            "tests",
            "ok",
            "exit codes only: for test names, call pytest, vitest, jest, go test or cargo test in the check, "
            "or write JUnit XML to $LANES_JUNIT",
        )
    runners = sorted(suite.command.runners - {"npm"}) if report.by_runner else ["JUnit XML"]
    tests = counted(len(report.passed) + len(report.failed), "test")
    reruns = "can rerun single ones" if suite.can_retest(run) else "give it a `retest` to rerun single ones"
    return Finding("tests", "ok", f"{', '.join(runners) or 'npm'}: {tests}, {reruns}")


def _failed(topic: str, failure: Failure, fix: str) -> Finding:
    return Finding(topic, "failed", failure.summary, f"{fix}. Log: {failure.log}")

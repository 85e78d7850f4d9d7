"""Runs one check's command, whole or for single tests, and reads the report that it leaves."""

import tempfile
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from lanes.lane.workspace import JobContext, Workspace
from lanes.lane.worktree.leftovers import remove
from lanes.model.attempts import Check, FailedTest, Failure, Gate
from lanes.model.reports import Report, name_of
from lanes.model.text import listed, one_line
from lanes.process.child import shell
from lanes.process.files import private_dir
from lanes.process.supervisor import Exit
from lanes.suites.reports import read_junit

_MOST_NAMED = 50
_LONGEST_ID = 500


class SuiteRun(NamedTuple):
    command: str
    exit: Exit
    report: Report | None

    @property
    def failed(self) -> dict[str, str]:
        """The exit code decides, so a check that passed has no failed tests."""
        return self.report.failed if self.report and not self.exit.ok else {}


class Suite:
    def __init__(
        self,
        workspace: Workspace,
        context: JobContext,
        check: Check,
        env: dict[str, str],
        log_name: str,
        *,
        secret: bool = False,
    ) -> None:
        """A `secret` suite's report is not read."""
        self.check = check
        self.log_name = log_name
        self._workspace = workspace
        self._context = context
        self._env = env
        self._secret = secret

    def can_retest(self, run: SuiteRun) -> bool:
        return bool(run.report and self.check.retest)

    def run(self, tests: tuple[str, ...] = ()) -> SuiteRun:
        """Runs those tests, or the whole check."""
        workspace = self._workspace
        command = (tests and self.check.retest) or self.check.command
        folder = Path(tempfile.mkdtemp(prefix="check-", dir=private_dir(workspace.temp)))
        junit = folder / "junit.xml"
        env = self._env | {"LANES_JUNIT": str(junit)}
        if tests:
            (folder / "tests").write_text("".join(f"{test}\n" for test in tests), encoding="utf-8")
            env["LANES_TESTS"] = str(folder / "tests")
            self.note(f"running only {listed([name_of(test) for test in tests])}")
        before = self._own_reports()
        exit = workspace.run(
            self._context, shell(command), self.log_name, workspace.settings.check_timeout, env
        )
        report = None
        if exit.stopped is None and exit.code >= 0 and not self._secret:
            written = [file for file, stamp in self._own_reports().items() if before.get(file) != stamp]
            report = read_junit([junit] if junit.exists() else written, workspace.mask.text)
        remove(folder)
        return SuiteRun(command, exit, report)

    def note(self, text: str) -> None:
        with self._workspace.log(self.log_name) as log:
            log.write(f"\n[lanes: {text}]\n".encode())

    def failure(self, gate: Gate, run: SuiteRun, failed: dict[str, str]) -> Failure:
        failure = self._workspace.failure(gate, run.command, run.exit, self.log_name)
        command = one_line(self._workspace.mask.text(run.command), 120)
        return with_tests(failure, failed, command)

    def _own_reports(self) -> dict[Path, tuple[int, int, int]]:
        stamps = {}
        for file in sorted(self._workspace.worktree.path.glob(self.check.junit)) if self.check.junit else ():
            with suppress(OSError):
                found = file.stat()
                stamps[file] = found.st_ino, found.st_size, found.st_mtime_ns
        return stamps


def with_tests(failure: Failure, failed: dict[str, str], shown_command: str) -> Failure:
    """The failure, led by these tests and the first one's message."""
    if not failed:
        return failure
    tests = tuple(FailedTest(test[:_LONGEST_ID], failed[test]) for test in list(failed)[:_MOST_NAMED])
    names = listed([name_of(test) for test in failed], 3)
    message = f": {one_line(tests[0].message, 160)}" if tests[0].message else ""
    return replace(failure, summary=f"{names} failed{message} (`{shown_command}`)", tests=tests)

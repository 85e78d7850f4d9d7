"""Runs one check's command, whole or for single tests, and reads the report that it leaves."""

import re
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from lanes.lane.workspace import JobContext, Workspace
from lanes.lane.worktree.disk import remove
from lanes.model.attempts import Check, Failure, Gate
from lanes.model.reports import Report, names_of, with_tests
from lanes.model.text import one_line
from lanes.process.child import shell
from lanes.process.files import is_plain_file, private_dir
from lanes.process.supervisor import Exit
from lanes.suites.commands import read_command
from lanes.suites.reports import read_adapters, read_junit
from lanes.suites.runners import adapt, adapter_failed_to_load, may_hide_adapter

_Stamp = tuple[int, int, int]
# What pytest and cargo-nextest print when they leave tests out.
_STOPPED = re.compile(r"stopping after \d+ failures|!! Interrupted: |tests? (was|were) not run due to")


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
        self.command = read_command(check.command, workspace.worktree.path)
        self.log_name = log_name
        self._workspace = workspace
        self._context = context
        self._env = env
        self._secret = secret
        self._adapts = not (secret or check.retest)

    def can_retest(self, run: SuiteRun) -> bool:
        return bool(run.report and (self.check.retest or run.report.by_runner))

    def why_no_excuse(self, run: SuiteRun) -> str | None:
        """Why its failed tests may not be all that is wrong, so that `known_failures` cannot pass it."""
        if not (run.report and run.failed):
            return "the check named no failed test, as when a file does not import or build"
        if not run.report.by_runner and (self.command.may_stop_early or _STOPPED.search(run.exit.output)):
            return "the suite stops early when tests fail. Take out -x, --bail or the like"
        if not self.command.ends_with_tests:
            return "a failed test may hide the rest of this command. Make the tests a check of their own"
        if run.report.stopped_early or run.exit.code >= 126:
            return "the suite stopped early, or more than its tests failed"
        return None

    def run(self, tests: tuple[str, ...] = ()) -> SuiteRun:
        """Runs those tests, or the whole check."""
        workspace = self._workspace
        line = (self.check.retest or self.command.up_to_tests) if tests else self.check.command
        folder = Path(tempfile.mkdtemp(prefix="check-", dir=private_dir(workspace.temp)))
        env = self._env | {"LANES_JUNIT": str(folder / "junit.xml")}
        if tests:
            (folder / "tests").write_text("".join(f"{test}\n" for test in tests), encoding="utf-8")
            env["LANES_TESTS"] = str(folder / "tests")
            self.note(f"running only {names_of(tests)}")
        here = workspace.task_paths.command(line) if self.check.task_id else line
        adapted, added = adapt(here, self.command, workspace.env, folder) if self._adapts else (here, {})
        before, timeout = self._own_reports(), workspace.settings.check_timeout
        exit = workspace.run(
            self._context, shell(adapted), self.log_name, timeout, env | added, is_check=True
        )
        readable = exit.stopped is None and exit.code >= 0 and not self._secret
        report = self._read(folder, before) if readable else None
        remove(folder)
        if self._adapts and not report and adapter_failed_to_load(exit.output):
            self._adapts = False
            self.note("the check sets its own PYTHONPATH, so it runs again without test names")
            return self.run(tests)
        return SuiteRun(line, exit, report)

    def report_of(self, run: SuiteRun) -> Report | None:
        """The report of a whole run, for the driver. It is `missing` if the runner should have left one."""
        if run.report is None:
            would_tell = run.exit.ok and self._adapts and not may_hide_adapter(self.command)
            return Report(missing=True) if would_tell else None
        return replace(run.report, selective=self.command.selective or bool(self.check.paths))

    def _read(self, folder: Path, before: dict[Path, _Stamp]) -> Report | None:
        mask = self._workspace.mask.text
        if adapters := [file for file in sorted(folder.glob("*.json")) if is_plain_file(file, folder.parent)]:
            return read_adapters(adapters, mask)
        if is_plain_file(folder / "junit.xml", folder.parent):
            return read_junit([folder / "junit.xml"], mask)
        return read_junit(
            [file for file, stamp in self._own_reports().items() if before.get(file) != stamp], mask
        )

    def note(self, text: str) -> None:
        with self._workspace.log(self.log_name) as log:
            log.write(f"\n[lanes: {text}]\n".encode())

    def failure(self, gate: Gate, run: SuiteRun, failed: dict[str, str]) -> Failure:
        failure = self._workspace.failure(gate, run.command, run.exit, self.log_name)
        if failed:
            failure = with_tests(failure, failed)
            command = one_line(self._workspace.mask.text(run.command), 120)
            failure = replace(failure, summary=f"{failure.summary} (`{command}`)")
        return self._workspace.with_refusal(failure, run.exit)

    def _own_reports(self) -> dict[Path, _Stamp]:
        stamps, top = {}, self._workspace.worktree.path
        for file in sorted(top.glob(self.check.junit)) if self.check.junit else ():
            with suppress(OSError):
                found = file.stat()
                if self._may_read(file):
                    stamps[file] = found.st_ino, found.st_size, found.st_mtime_ns
        return stamps

    def _may_read(self, file: Path) -> bool:
        """A link may lead to a build folder elsewhere, but not from a sandbox to what that hides."""
        workspace = self._workspace
        if not workspace.sandbox:
            return True
        places = (workspace.worktree.path, workspace.temp, *workspace.sandbox.writes)
        return file.is_file() and any(map(file.resolve().is_relative_to, places))

"""The adapter for pytest. It runs in the project's own Python and pytest, which may be old."""

from __future__ import annotations

import json
import os
import re
import tempfile
from collections.abc import Iterator
from typing import Any

import pytest


def _leave_out(variable: str, separator: str, own: str) -> None:
    if rest := [each for each in os.environ.pop(variable, "").split(separator) if each and each != own]:
        os.environ[variable] = separator.join(rest)


_folder = os.environ.pop("LANES_ADAPTER", None)
_leave_out("PYTEST_PLUGINS", ",", __name__)
_leave_out("PYTHONPATH", os.pathsep, os.path.dirname(__file__))


def _id(nodeid: str) -> tuple[str, str]:
    """As in pytest's own JUnit XML."""
    path, bracket, parameters = (
        nodeid.partition("[") if "::" in nodeid.partition("[")[0] else (nodeid, "", "")
    )
    file, *names = path.split("::")
    *groups, name = re.sub(r"\.py$", "", file).replace("/", "."), *names
    return ".".join(groups), name + bracket + parameters


@pytest.hookimpl(hookwrapper=True)
def pytest_cmdline_main(config: Any) -> Iterator[None]:
    if _folder:
        config.pluginmanager.register(_Reporter(_folder))
        if os.path.exists(f"{_folder}/tests"):
            config.pluginmanager.register(_Selector(f"{_folder}/tests"))
            # xdist's workers have no adapter, and would run every test. The user's report is of a whole run.
            vars(config.option).update(maxfail=0, numprocesses=0, dist="no", tx=[], no_cov=True, xmlpath=None)
    yield


class _Reporter:
    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._tests: list[tuple[str, str, str, str]] = []
        self._failures = 0
        self._built = True

    def pytest_sessionstart(self) -> None:
        descriptor, self._path = tempfile.mkstemp(".json", dir=self._folder)
        os.close(descriptor)

    def pytest_collectreport(self, report: Any) -> None:
        self._built &= not report.failed

    def pytest_runtest_logreport(self, report: Any) -> None:
        if hasattr(report, "wasxfail") or report.skipped:
            self._tests.append((*_id(report.nodeid), "skipped", ""))
        elif report.failed:
            self._failures += 1
            crash = getattr(report.longrepr, "reprcrash", None)
            message = str(crash.message if crash else report.longrepr)
            self._tests.append((*_id(report.nodeid), "failed", message[:10_000]))
        elif report.passed and report.when == "call":
            self._tests.append((*_id(report.nodeid), "passed", ""))

    def pytest_sessionfinish(self, session: Any, exitstatus: int) -> None:
        if not self._built or exitstatus in (3, 4):  # These are an internal error and a usage error.
            return
        # A plugin that fails the session, as for too little coverage, adds to `testsfailed`.
        stopped_early = (
            exitstatus not in (0, 1, 5)
            or session.testsfailed != self._failures
            or len({test[:2] for test in self._tests}) < session.testscollected
        )
        text = json.dumps({"tests": self._tests, "stopped_early": stopped_early}, ensure_ascii=False)
        with open(self._path, "w", encoding="utf-8", errors="replace") as file:
            file.write(text)
        if os.path.exists(f"{self._folder}/tests") and exitstatus in (1, 5) and not self._failures:
            session.exitstatus = 0  # Tests that do not exist do not fail.


class _Selector:
    def __init__(self, path: str) -> None:
        with open(path, encoding="utf-8") as file:
            self._wanted = set(file.read().split("\n"))

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(self, collector: Any) -> Any:
        """Files that hold none of the tests are not even imported."""
        if isinstance(collector, pytest.File) and not collector.nodeid.endswith("__init__.py"):
            from _pytest.reports import CollectReport

            module = _id(collector.nodeid)[1]
            if not any(test.lstrip("\t").startswith(module) for test in self._wanted):
                return CollectReport(collector.nodeid, "passed", None, [])
        return None

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        items[:] = [item for item in items if "\t".join(_id(item.nodeid)) in self._wanted]

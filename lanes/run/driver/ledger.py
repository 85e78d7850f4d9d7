"""Keeps what the checks' reports said, and keeps those long lists from going any further."""

from msgspec.structs import replace

from lanes.board.store import Board
from lanes.model.jobs import CheckJob, CheckResult
from lanes.run.driver.flakes import remember_flakes, remembered_flakes


class Ledger:
    def __init__(self, board: Board) -> None:
        self._board = board
        self._suites: set[str] = set()  # the commands that have given a report

    def inform(self, job: CheckJob) -> CheckJob:
        """Adds to the job what is known of its tests."""
        flaky = tuple(flake.test for flake in remembered_flakes(self._board) if flake.test)
        if job.tests:
            builds = (check for check in job.checks[:-1] if check.command not in self._suites)
            job = replace(job, checks=(*builds, job.checks[-1]))
        return replace(job, flaky=flaky)

    def judge(self, result: CheckResult) -> CheckResult:
        self._suites.update(result.reports)
        remember_flakes(self._board, result.verdicts)
        return replace(result, reports={})

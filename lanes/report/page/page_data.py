"""What the page's script is given. Each field is chosen here, so that no path of this machine slips in."""

from typing import Any

import msgspec
from msgspec.structs import asdict, replace

from lanes.model.attempts import AGENT_OUTCOMES, Failure, Gate, Verdict
from lanes.model.hints import id_argument
from lanes.model.text import printable
from lanes.model.workers import Worker
from lanes.report.failures import LOST_RACE, failed_test_line, name_of_test
from lanes.report.limits import NAMES
from lanes.report.page import findings
from lanes.report.page.check_output import check_output
from lanes.report.page.digest import Digest, RunDigest
from lanes.report.page.local_paths import LocalPaths
from lanes.report.page.needs import need_rows
from lanes.report.page.task_digest import AttemptDigest, TaskDigest
from lanes.report.page.timeline import Job

Data = dict[str, Any]

_OF_DIGEST = "project board seconds lane_seconds phase_seconds critical_path critical_steps since"
_OF_STATUS = """run_id state exit_code started_at target base tip parallelism done attempts
    total_cost_usd estimated_cost_usd unknown_cost_passes"""
_OF_TASK = """id title status done_how commit blocked_by depth seconds cost_usd estimated_cost_usd
    diff diff_cut diff_withheld without_agent"""
_OF_ATTEMPT = """id run_id number purpose charged outcome lane agent model session_id start_time ending
    wall_time_seconds total_cost_usd estimated_cost_usd commit landed_commit diff diff_cut diff_withheld"""
_OF_VERDICT = "gate sha passed seconds flaky remembered"
# Their output is a command's. That of another gate is a list of files, or an agent's or a judge's words.
_COMMAND_GATES = (Gate.CHECK, Gate.TASK_CHECK, Gate.SETUP, Gate.REGENERATE, Gate.PRE_COMMIT, Gate.COMMIT_MSG)


def page_data(digest: Digest, paths: LocalPaths, notice: str) -> Any:
    status = digest.status
    data = _fields(digest, _OF_DIGEST) | {
        "status": _fields(status, _OF_STATUS),
        "headline": findings.title(digest),
        "notice": paths.reason(notice),
        "detail": paths.reason(status.detail),
        "checks": list(map(paths.text, status.checks)),
        "whole_board": findings.whole_board(digest),
        "needs": need_rows(digest, paths),
        "commands": [
            {"lead": lead, "command": paths.command(hint.command), "remark": hint.remark}
            for lead, hint in digest.commands()
        ],
        "cautions": list(map(paths.reason, findings.cautions(digest))),
        "why_that_long": findings.why_that_long(digest),
        "runs": list(map(_run, digest.runs)),
        "other_runs": list(map(_run, digest.other_runs)),
        "covering_command": findings.covering_command(digest),
        "timeline": [_job(job, paths) for job in digest.timeline],
        "waits": [replace(each, waits_for=paths.text(each.waits_for)) for each in digest.waits],
        "pauses": [replace(each, reason=paths.reason(each.reason)) for each in digest.pauses],
        # These are pairs, because users choose their keys.
        "worth_a_look": [(name, list(map(paths.text, texts))) for name, texts in digest.worth_a_look.items()],
        "flaky_tests": [
            (paths.text(name_of_test(test)), times) for test, times in digest.flaky_tests.items()
        ],
        "agents": list(digest.agents_with_lost_passes().items()),
        "per_landed_task": list(digest.per_landed_task.items()),
        "checked_commits": list(digest.checked_commits.items()),
        "tasks": [_task(task, paths) for task in digest.tasks],
        "limit_names": NAMES,
        "lost_race": LOST_RACE,
        "first_checker": Worker.checker(1).number,
    }
    return _printable(msgspec.to_builtins(data | {"logs": list(paths.links.items())}))


def _fields(value: object, names: str) -> Data:
    return {name: getattr(value, name) for name in names.split()}


def _printable(value: Any) -> Any:
    if isinstance(value, str):
        return printable(value)
    if isinstance(value, dict):
        return {key: _printable(item) for key, item in value.items()}
    return [_printable(item) for item in value] if isinstance(value, list | tuple) else value


def _run(run: RunDigest) -> Data:
    return asdict(run) | {"ending": findings.ending(run)}


def _job(job: Job, paths: LocalPaths) -> Job:
    if job.checked and job.checked.command:
        return replace(job, checked=replace(job.checked, command=paths.text(job.checked.command)))
    return job


def _task(task: TaskDigest, paths: LocalPaths) -> Data:
    is_repeat = any(attempt.response == task.response for attempt in task.attempts)
    return _fields(task, _OF_TASK) | {
        "unknown_cost_passes": task.unknown_cost_passes + task.lost_passes,
        "typed": id_argument(task.id),
        "reason": paths.reason(task.reason or ""),
        "response": "" if is_repeat else paths.text(task.response),
        "gates": [_verdict(verdict, paths) for verdict in task.gates],
        "attempts": [_attempt(attempt, paths) for attempt in task.attempts],
    }


def _attempt(attempt: AttemptDigest, paths: LocalPaths) -> Data:
    return _fields(attempt, _OF_ATTEMPT) | {
        "response": paths.text(attempt.response),
        "detail": paths.reason(attempt.detail),
        "log": paths.text(attempt.log),
        "gates": [_verdict(verdict, paths) for verdict in attempt.gates],
        "failure": attempt.failure and _failure(attempt.failure, paths),
    }


def _verdict(verdict: Verdict, paths: LocalPaths) -> Data:
    texts = {"command": verdict.command, "detail": verdict.detail, "log": verdict.log}
    return _fields(verdict, _OF_VERDICT) | {name: paths.reason(text) for name, text in texts.items() if text}


def _failure(failure: Failure, paths: LocalPaths) -> Data:
    data: Data = {
        "summary": paths.reason(failure.summary),
        "tests": [paths.reason(failed_test_line(test)) for test in failure.tests],
        "lost_race": failure.lost_race,
        "is_fault": failure.gate not in (Gate.QUESTION, Gate.ALREADY_DONE, Gate.SPLIT),
    }
    if not failure.output.strip() or failure.gate in AGENT_OUTCOMES:  # The response has those words.
        return data
    if failure.gate in _COMMAND_GATES or failure.check:
        return data | {"output": check_output(failure.output, paths.log_file(failure.log or ""), paths.text)}
    return data | {"output": {"before": [], "failure": [(paths.text(failure.output), "")]}}

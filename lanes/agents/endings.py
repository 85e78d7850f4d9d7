"""How a built-in program's pass ended, from its events, its session log and its exit."""

import re

from lanes.agents.exits import cut_short, describe_exit
from lanes.agents.program import Program, Reader, SessionLog
from lanes.agents.request import AgentPass
from lanes.agents.trouble import CREDENTIALS, known_cause
from lanes.model.agents import Ending
from lanes.model.text import one_line
from lanes.process.supervisor import Exit, Stopped

_COMPLAINT = re.compile(r"^(\w*error\b|no api key|unknown argument).*", re.IGNORECASE | re.MULTILINE)
_MISCONFIGURED = re.compile(
    r"unknown (option|argument)|unexpected argument|invalid value|error loading|configuration|^bwrap:",
    re.IGNORECASE | re.MULTILINE,
)
_SESSION_GONE = re.compile(
    r"no conversation found|no rollout found|no saved session|error resuming session", re.IGNORECASE
)


def explain_failure(program: Program, exit: Exit, reader: Reader, session_log: SessionLog | None) -> None:
    """Tells the reader what only the session log, the exit code or stderr says of a failure."""
    if session_log and reader.detail in session_log.causes:
        reader.fail(reader.detail, session_log.causes[reader.detail])
    elif reader.detail and program.exits_with_status and exit.code >= 400 % 256:
        reader.fail(reader.detail, status=exit.code + 256)
    elif exit.code and not (exit.stopped or reader.detail or reader.has_worked or reader.complete):
        cannot_start = exit.code in (126, 127) or (
            not reader.session_id and _MISCONFIGURED.search(exit.stderr)
        )
        complaint = _COMPLAINT.search(exit.stderr)  # usage text or a stack trace follows it
        reader.fail(
            complaint.group() if complaint else describe_exit(exit),
            Ending.UNUSABLE if cannot_start else known_cause(exit.stderr[-2000:]),
        )


def ending_of(request: AgentPass, exit: Exit, reader: Reader, capped: str | None) -> tuple[Ending, str]:
    """Returns the ending and its detail. `capped` names a cap that lanes applied."""
    reported = reader.ending, one_line(reader.detail, 400)
    # A finished pass stands, whatever ends its process. A failure may be the program's answer to the signal.
    finished = exit.stopped is Stopped.CANCELLED and reader.complete and reader.ending is Ending.FINISHED
    if not finished and (stop := cut_short(exit, request)):
        # It spent its time retrying a provider, which is not the task's fault.
        return reported if stop[0] is Ending.TIMEOUT and not reader.ending.charged else stop
    if request.terminal:
        return (Ending.FINISHED, "") if exit.ok else (Ending.FAILED, describe_exit(exit))
    if capped and not (reader.complete and reader.ending is Ending.FINISHED):
        return Ending.CAPPED, capped
    if request.resume and not reader.session_id and _SESSION_GONE.search(exit.stderr):
        return Ending.FAILED, f"{request.spec.name} no longer has the conversation {request.resume.id}"
    if reader.ending is not Ending.FINISHED or (reader.complete and (exit.code == 0 or exit.stopped)):
        return reported
    return Ending.FAILED, describe_exit(exit) if exit.code else "it exited without a result"


def suggested_fix(program: Program, detail: str) -> str:
    """What to add to the detail of a pass whose agent is unusable."""
    if detail.startswith("cannot start"):
        return f". Install it: npm install -g {program.package}"
    if re.search(CREDENTIALS, detail, re.IGNORECASE):
        return f" ({program.log_in})"
    return " (choose another model with -m)" if "model" in detail.lower() else ""

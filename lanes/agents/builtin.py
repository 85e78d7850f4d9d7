"""Runs one pass of a built-in program, and makes a report of its events and its exit."""

import re
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from lanes.agents.advice import refused_by_program, refused_write
from lanes.agents.exits import cut_short, describe_exit
from lanes.agents.jsonlines import ObjectLines
from lanes.agents.permissions import NO_NETWORK, Denial, as_child
from lanes.agents.program import Program, Reader, SessionLog, StepKind, load
from lanes.agents.request import AgentPass
from lanes.agents.resets import reset_time
from lanes.agents.response import Response
from lanes.agents.result_file import RESULT_FILE, new_result_file, take_result
from lanes.agents.trouble import CREDENTIALS, known_cause
from lanes.agents.usage import Usage
from lanes.model.agents import AgentReport, Ending, Session, Tokens
from lanes.model.errors import LanesError
from lanes.model.text import one_line
from lanes.process.cancel import Cancel
from lanes.process.child import Access
from lanes.process.files import write_anew
from lanes.process.log import CappedLog
from lanes.process.refusals import refused_path
from lanes.process.supervisor import Exit, Reading, Stopped, supervise

_COMPLAINT = re.compile(r"^(\w*error\b|no api key|unknown argument).*", re.IGNORECASE | re.MULTILINE)
_MISCONFIGURED = re.compile(
    r"unknown (option|argument)|unexpected argument|invalid value|error loading|configuration|^bwrap:",
    re.IGNORECASE | re.MULTILINE,
)
_SESSION_GONE = re.compile(
    r"no conversation found|no rollout found|no saved session|error resuming session", re.IGNORECASE
)


def command_line(request: AgentPass) -> list[str]:
    return load(str(request.spec.program)).launch(request).argv


def run(
    request: AgentPass, log: CappedLog, cancel: Cancel | None, on_action: Callable[[str], None] | None
) -> AgentReport:
    program = load(str(request.spec.program))
    try:
        launch = program.launch(request)
    except LanesError as error:
        return AgentReport(ending=Ending.UNUSABLE, detail=str(error))
    for path, text in launch.files.items():
        write_anew(path, text.encode())

    def act(text: str) -> None:
        if on_action:
            on_action(one_line(log.mask.text(text).replace(f"{request.directory}/", "")))

    earlier = _spent_earlier(program, request)
    monitor = _Monitor(program, request, act)
    result_file = new_result_file(request.scratch)
    env = launch.env | {RESULT_FILE: str(result_file)}
    child = as_child(request, launch.argv, env, program.state(launch.env), program.credentials(request))
    started_at = time.time()
    try:
        exit = supervise(
            child,
            log,
            idle_timeout=None if request.terminal else request.idle_timeout,
            stdin=request.prompt.encode(errors="replace"),
            on_stdout=lambda data: monitor.read(monitor.lines.feed(data)),
            cancel=cancel,
            terminal=request.terminal,
        )
    finally:
        program.clean_up(request)
    monitor.read(monitor.lines.finish())

    reader = monitor.reader
    session_id = reader.session_id
    if request.terminal:
        session_id = launch.session_id or program.find_session(request, started_at)
    session_log = program.session_log(request, session_id) if session_id else None
    if request.terminal and not (request.resume or session_log or exit.code == 0):
        session_id = None  # it was left before any conversation began
    spent = _spent(program, reader, session_log, earlier)
    total = earlier + (spent or Usage())
    _explain_failure(program, exit, reader, session_log)
    reader.detail = log.mask.text(reader.detail)  # before it is cut, perhaps in the middle of a secret
    ending, detail = _ending(request, exit, monitor)
    retry_at = reader.retry_at or reset_time(reader.detail, env=launch.env)
    if ending is Ending.UNUSABLE:
        detail += _fix(program, detail)
    denial = reader.denial or (session_log.denial if session_log else None)
    denied = _denied(program, request, child.access, denial, reader.unwritten)
    return AgentReport(
        ending=ending,
        detail=detail,
        response=Response(
            session_log.response if session_log and request.terminal else reader.response
        ).text(),
        session=Session(
            id=session_id,
            agent=request.spec.name,
            directory=str(request.directory),
            cost_usd=total.cost,
            tokens=total.tokens,
        )
        if session_id
        else None,
        model=_model(reader, session_log) or request.model,
        tokens=spent.tokens if spent else None,
        cost_usd=round(spent.cost, 10) if spent and spent.cost is not None else None,
        turns=reader.turns or None,
        exit_code=exit.code,
        retry_at=retry_at if ending is Ending.LIMITED else None,
        unexplained=reader.unexplained and ending is Ending.OVERLOADED,
        denied=denied and log.mask.text(denied),
        outcome=take_result(result_file).outcome,
    )


def _denied(
    program: Program, request: AgentPass, access: Access, denial: Denial | None, unwritten: list[str]
) -> str | None:
    spec, path = request.spec, denial.path if denial else None
    if request.read_only:
        return None
    if path and any(map(Path(path).is_relative_to, request.also_writes)):
        denial = path = None  # It has no need of the lane's git dir.
    unwritable = next((each for each in unwritten if not Path(each).is_relative_to(request.directory)), None)
    if request.sandbox and (unwritable or path):
        keeps_its_own = program.has_sandbox and not spec.bypass
        if keeps_its_own and not program.gives_way(spec, request.environment, request.sandbox):
            unwritable = None
        if unwritable:
            return refused_write(request, access, unwritable)
        if path and not spec.bypass:
            return refused_by_program(request, access, path)
    if not denial or spec.bypass or (denial is NO_NETWORK and spec.network):
        return None
    return denial.explain(spec)


class _Monitor:
    """Feeds a reader, and applies the caps that the program does not have."""

    def __init__(self, program: Program, request: AgentPass, act: Callable[[str], None]) -> None:
        self.reader = program.reader()
        self.lines = ObjectLines()
        self.capped: str | None = None
        self._applies_caps = not program.caps_itself
        self._request = request
        self._act = act

    def read(self, lines: Iterable[bytes]) -> Reading:
        for line in lines:
            for step in self.reader.read(line):
                if step.kind is StepKind.TOOL:
                    self._act(step.text)
                    # A cap only stops a further tool call. A final answer has been paid for, and counts.
                    self.capped = self.capped or self._cap_reached()
                elif step.kind is StepKind.OUTPUT and self._request.sandbox:
                    self.reader.unwritten += filter(None, (refused_path(step.text),))
        if self.reader.complete:
            return Reading.COMPLETE
        return Reading.ABORT if self.capped or self.reader.retrying_in_vain else Reading.MORE

    def _cap_reached(self) -> str | None:
        request, cost = self._request, self.reader.usage and self.reader.usage.cost
        if self._applies_caps and self.reader.turns > request.max_turns:
            return f"it reached its cap of {request.max_turns} turns (--max-turns)"
        if self._applies_caps and cost and request.max_cost and cost >= request.max_cost:
            return f"it reached its cap of ${request.max_cost:g} (--max-attempt-cost)"
        return None


def _explain_failure(program: Program, exit: Exit, reader: Reader, session_log: SessionLog | None) -> None:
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


def _ending(request: AgentPass, exit: Exit, monitor: _Monitor) -> tuple[Ending, str]:
    reader = monitor.reader
    reported = reader.ending, one_line(reader.detail, 400)
    # A finished pass stands, whatever ends its process. A failure may be the program's answer to the signal.
    finished = exit.stopped is Stopped.CANCELLED and reader.complete and reader.ending is Ending.FINISHED
    if not finished and (stop := cut_short(exit, request)):
        # It spent its time retrying a provider, which is not the task's fault.
        return reported if stop[0] is Ending.TIMEOUT and not reader.ending.charged else stop
    if request.terminal:
        return (Ending.FINISHED, "") if exit.ok else (Ending.FAILED, describe_exit(exit))
    if monitor.capped and not (reader.complete and reader.ending is Ending.FINISHED):
        return Ending.CAPPED, monitor.capped
    if request.resume and not reader.session_id and _SESSION_GONE.search(exit.stderr):
        return Ending.FAILED, f"{request.spec.name} no longer has the conversation {request.resume.id}"
    if reader.ending is not Ending.FINISHED or (reader.complete and (exit.code == 0 or exit.stopped)):
        return reported
    return Ending.FAILED, describe_exit(exit) if exit.code else "it exited without a result"


def _fix(program: Program, detail: str) -> str:
    if detail.startswith("cannot start"):
        return f". Install it: npm install -g {program.package}"
    if re.search(CREDENTIALS, detail, re.IGNORECASE):
        return f" ({program.log_in})"
    return " (choose another model with -m)" if "model" in detail.lower() else ""


def _model(reader: Reader, session_log: SessionLog | None) -> str | None:
    """Until its events have counted tokens, they may name only an alias."""
    logged = session_log.model if session_log else None
    return (reader.model or logged) if reader.usage else (logged or reader.model)


def _spent_earlier(program: Program, request: AgentPass) -> Usage:
    if not request.resume:
        return Usage()
    # The session log knows of passes that the caller's session does not, such as a user's own.
    session_log = program.session_log(request, request.resume.id)
    return (
        session_log.usage
        if session_log
        else Usage(request.resume.tokens or Tokens(), request.resume.cost_usd)
    )


def _spent(program: Program, reader: Reader, session_log: SessionLog | None, earlier: Usage) -> Usage | None:
    if reader.usage and program.carries_usage:
        return (reader.usage + (session_log.unreported if session_log else Usage())).since(earlier)
    if reader.usage:
        return reader.usage
    if session_log and session_log.usage.tokens != earlier.tokens:
        return session_log.usage.since(earlier)
    return None

"""Runs one pass of a built-in program, and makes a report of its events and its exit."""

import time
from collections.abc import Callable, Iterable
from pathlib import Path

from lanes.agents.advice import refused_by_program, refused_write
from lanes.agents.child import as_child
from lanes.agents.denials import NO_NETWORK, Denial
from lanes.agents.endings import ending_of, explain_failure, suggested_fix
from lanes.agents.jsonlines import ObjectLines
from lanes.agents.program import Program, Reader, SessionLog, StepKind, load
from lanes.agents.request import AgentPass
from lanes.agents.resets import reset_time
from lanes.agents.response import Response
from lanes.agents.result_file import RESULT_FILE, new_result_file, take_result
from lanes.agents.usage import Usage
from lanes.model.agents import AgentReport, Ending, Session, Tokens
from lanes.model.errors import LanesError
from lanes.process.cancel import Cancel
from lanes.process.child import Access
from lanes.process.files import write_anew
from lanes.process.log import CappedLog
from lanes.process.refusals import refused_path
from lanes.process.supervisor import Reading, supervise


def command_line(request: AgentPass) -> list[str]:
    return load(str(request.spec.program)).launch(request).argv


def run(
    request: AgentPass, log: CappedLog, cancel: Cancel | None, on_action: Callable[[str], None]
) -> AgentReport:
    program = load(str(request.spec.program))
    try:
        launch = program.launch(request)
    except LanesError as error:
        return AgentReport(ending=Ending.UNUSABLE, detail=str(error))
    for path, text in launch.files.items():
        write_anew(path, text.encode())

    earlier = _spent_earlier(program, request)
    monitor = _Monitor(program, request, on_action)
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
    explain_failure(program, exit, reader, session_log)
    reader.detail = log.mask.text(reader.detail)  # before it is cut, perhaps in the middle of a secret
    ending, detail = ending_of(request, exit, reader, monitor.capped)
    retry_at = reader.retry_at or reset_time(reader.detail, env=launch.env)
    if ending is Ending.UNUSABLE:
        detail += suggested_fix(program, detail)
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
    """What the agent was refused, with the setting that would allow it."""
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

    def __init__(self, program: Program, request: AgentPass, on_action: Callable[[str], None]) -> None:
        self.reader = program.reader()
        self.lines = ObjectLines()
        self.capped: str | None = None
        self._applies_caps = not program.caps_itself
        self._request = request
        self._on_action = on_action

    def read(self, lines: Iterable[bytes]) -> Reading:
        for line in lines:
            for step in self.reader.read(line):
                if step.kind is StepKind.TOOL:
                    self._on_action(step.text)
                    # A cap only stops a further tool call. A final answer has been paid for, and counts.
                    if self._applies_caps and not self.capped:
                        cost = self.reader.usage.cost if self.reader.usage else None
                        self.capped = self._request.cap_reached(self.reader.turns, cost)
                elif step.kind is StepKind.OUTPUT and self._request.sandbox:
                    self.reader.unwritten += filter(None, (refused_path(step.text),))
        if self.reader.complete:
            return Reading.COMPLETE
        return Reading.ABORT if self.capped or self.reader.retrying_in_vain else Reading.MORE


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

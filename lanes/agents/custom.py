"""Any command as an agent: the prompt on stdin, the response on stdout, and an optional result file."""

import os
import time
from pathlib import Path

from lanes.agents.advice import refused_write
from lanes.agents.child import as_child
from lanes.agents.exits import cut_short, describe_exit
from lanes.agents.request import AgentPass
from lanes.agents.response import Response
from lanes.agents.result_file import RESULT_FILE, new_result_file, take_result
from lanes.model.agents import AgentReport, Ending, Session
from lanes.process.cancel import Cancel
from lanes.process.log import CappedLog
from lanes.process.refusals import refused_path
from lanes.process.supervisor import Reading, supervise

_ENDINGS = {0: Ending.FINISHED, os.EX_TEMPFAIL: Ending.LIMITED, os.EX_NOPERM: Ending.UNUSABLE}
_MEANINGS = {os.EX_TEMPFAIL: "a usage limit, since ", os.EX_NOPERM: "bad credentials, since "}
_LONGEST_WAIT = 31 * 86400


def command_line(request: AgentPass) -> list[str]:
    return [*request.spec.command, *request.spec.args]


def run(request: AgentPass, log: CappedLog, cancel: Cancel | None) -> AgentReport:
    result_file = new_result_file(request.scratch)
    response = Response()

    def collect(data: bytes) -> Reading:
        response.add(data)
        return Reading.MORE

    child = as_child(request, command_line(request), _environment(request, result_file))
    exit = supervise(
        child,
        log,
        idle_timeout=request.idle_timeout,
        stdin=request.prompt.encode(errors="replace"),
        on_stdout=collect,
        cancel=cancel,
        terminal=request.terminal,
    )
    result = take_result(result_file)
    ending, detail = cut_short(exit, request) or (
        _ENDINGS.get(exit.code, Ending.FAILED),
        _MEANINGS.get(exit.code, "") + describe_exit(exit) if exit.code else "",
    )
    session_id = result.session_id or (request.resume and request.resume.id)
    waits = ending is Ending.LIMITED and result.retry_after is not None
    unwritable = None
    if request.sandbox and not request.read_only:
        unwritable = refused_path(exit.stderr) or refused_path(exit.output)
    return AgentReport(
        ending=ending,
        detail=detail,
        response=response.text(),
        session=Session(id=session_id, agent=request.spec.name, directory=str(request.directory))
        if session_id
        else None,
        model=request.model,
        tokens=result.tokens,
        cost_usd=result.cost_usd,
        exit_code=exit.code,
        retry_at=time.time() + min(result.retry_after or 0, _LONGEST_WAIT) if waits else None,
        denied=refused_write(request, child.access, unwritable) if unwritable else None,
        outcome=result.outcome,
    )


def _environment(request: AgentPass, result_file: Path) -> dict[str, str]:
    told = {
        RESULT_FILE: result_file,
        "LANES_MODEL": request.model,
        "LANES_MAX_TURNS": request.max_turns,
        "LANES_MAX_ATTEMPT_COST": request.max_cost,
        "LANES_READ_ONLY": 1 if request.read_only else None,
        "LANES_RESUME_SESSION": request.resume and request.resume.id,
        # On a terminal, stdin is the user's.
        "LANES_FIRST_MESSAGE": request.terminal and request.prompt,
    }
    inherited = {name: value for name, value in request.environment.items() if name not in told}
    return inherited | {name: str(value) for name, value in told.items() if value}

"""Runs one pass of an ACP agent, and makes a report of it."""

import os
from collections.abc import Callable, Mapping
from contextlib import closing
from pathlib import Path

from lanes.agents.acp import launch
from lanes.agents.acp.client import Client
from lanes.agents.acp.endings import end_of
from lanes.agents.acp.models import plain_name
from lanes.agents.advice import refused_by_program, refused_write
from lanes.agents.request import AgentPass, CannotResume
from lanes.agents.resets import reset_time
from lanes.agents.result_file import new_result_file, take_result
from lanes.model.agents import AgentReport, AgentSpec, Ending, Session
from lanes.model.text import one_line
from lanes.process.cancel import Cancel
from lanes.process.child import AS_THE_USER, Access, Child
from lanes.process.log import CappedLog
from lanes.process.supervisor import supervise


def run(
    request: AgentPass, log: CappedLog, cancel: Cancel | None, on_action: Callable[[str], None]
) -> AgentReport:
    result_file = new_result_file(request.scratch)
    child = launch.child_for(request, result_file)
    with closing(Client(request, on_action)) as client:
        exit = supervise(
            child, log, stdin=client, on_stdout=client.read, idle_timeout=request.idle_timeout, cancel=cancel
        )
    try:
        end = end_of(client, exit, request, log.mask)
    except CannotResume:
        log.write(b"\n[lanes: it cannot resume that conversation, so it begins a new one]\n")
        raise
    spending, denied = client.spending, _denied(request, child.access, client)
    session = request.resume
    if client.is_prompted and client.session_id:
        session = Session(
            id=one_line(client.session_id, 200),
            agent=request.spec.name,
            directory=str(request.directory),
            cost_usd=spending.total_cost,
            tokens=spending.total_tokens,
        )
    return AgentReport(
        ending=end.ending,
        detail=end.detail,
        response=client.turn.response.text(),
        session=session,
        model=plain_name(client.model) if client.model else request.model,
        tokens=spending.tokens if client.is_prompted else None,
        cost_usd=spending.cost if client.is_prompted else None,
        turns=client.turn.count or None,
        exit_code=exit.code,
        retry_at=reset_time(end.detail, env=child.env) if end.ending is Ending.LIMITED else None,
        unexplained=end.unexplained,
        denied=denied and log.mask.text(denied),
        outcome=take_result(result_file).outcome,
    )


def _denied(request: AgentPass, access: Access, client: Client) -> str | None:
    denial = client.denial
    if request.read_only:
        return None
    if denial and denial.path and request.sandbox:
        return refused_by_program(request, access, denial.path)
    if denial:
        return denial.explain(request.spec)
    outside = (path for path in client.unwritten if not Path(path).is_relative_to(request.directory))
    return next((refused_write(request, access, path) for path in outside), None)


def version(spec: AgentSpec, env: Mapping[str, str]) -> str | None:
    """What the agent says when it is greeted, which costs nothing. None if it does not speak the protocol."""
    here = Path.cwd()
    request = AgentPass(
        spec=spec, model=None, prompt="", directory=here, scratch=here, env=dict(env), timeout=30, max_turns=1
    )
    argv = [*spec.command, *spec.args]
    child = Child(argv=argv, env=request.environment, directory=here, timeout=30, access=AS_THE_USER)
    with closing(Client(request, print, only_greets=True)) as client, CappedLog(Path(os.devnull)) as log:
        supervise(child, log, stdin=client, on_stdout=client.read)
    if client.error or not client.agent:
        return None
    return one_line(f"{client.agent.agent_info.version if client.agent.agent_info else ''} (ACP)")

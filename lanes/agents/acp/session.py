"""The requests that come before the prompt: the greeting, a new or resumed session, and its mode."""

from contextlib import suppress
from typing import Any

from acp import PROTOCOL_VERSION, RequestError, schema
from acp.utils import validate_model

from lanes.agents.acp.link import Link, Message
from lanes.agents.permissions import allowance
from lanes.agents.request import AgentPass, CannotResume
from lanes.model.errors import LanesError

LOGIN_REQUIRED = -32000
# grok has to be told to use the login that it has. Other methods may open a browser, or replace a login.
_STORED_LOGIN = "cached_token"
# Modes have no standard names. These are the names that agents give to each kind of mode, the best first.
_ASKING = ("default", "workspace-write")
_READING = ("read-only", "ask", "default")  # In a mode for planning, the answer would be a plan.
_UNCONFINED = ("agent-full-access", *_ASKING)


async def greet(link: Link) -> schema.InitializeResponse:
    """The agent is offered no files and no terminal of ours, so all that it does stays in its sandbox."""
    usage = schema.ClientSessionCapabilities(token_usage=schema.TokenUsageCapabilities())
    greeting = schema.InitializeRequest(
        protocol_version=PROTOCOL_VERSION, client_capabilities=schema.ClientCapabilities(session=usage)
    )
    agent = validate_model(await link.ask("initialize", greeting), schema.InitializeResponse)
    if agent.protocol_version != PROTOCOL_VERSION:
        raise LanesError(f"it speaks version {agent.protocol_version} of ACP, and lanes {PROTOCOL_VERSION}")
    return agent


async def open_session(
    link: Link, request: AgentPass, agent: schema.InitializeResponse
) -> tuple[str, Message]:
    """Returns its ID, and what the agent says of it."""
    try:
        return await _open(link, request, agent)
    except RequestError as error:
        if error.code != LOGIN_REQUIRED or all(each.id != _STORED_LOGIN for each in agent.auth_methods or ()):
            raise
    await link.ask("authenticate", schema.AuthenticateRequest(method_id=_STORED_LOGIN))
    return await _open(link, request, agent)


async def _open(link: Link, request: AgentPass, agent: schema.InitializeResponse) -> tuple[str, Message]:
    capabilities = agent.agent_capabilities or schema.AgentCapabilities()
    able = capabilities.session_capabilities or schema.SessionCapabilities()
    where: dict[str, Any] = {"cwd": str(request.directory), "mcp_servers": []}
    if able.additional_directories:
        where["additional_directories"] = allowance(request).folders
    if not request.resume:
        session = await link.ask("session/new", schema.NewSessionRequest(**where))
        return validate_model(session, schema.NewSessionResponse).session_id, session
    where["session_id"] = request.resume.id
    if able.resume:
        return request.resume.id, await link.ask("session/resume", schema.ResumeSessionRequest(**where))
    if capabilities.load_session:
        return request.resume.id, await link.ask("session/load", schema.LoadSessionRequest(**where))
    raise CannotResume


async def choose_mode(link: Link, request: AgentPass, session_id: str, session: Message) -> None:
    """Several agents begin in a mode in which a model, and not the user's settings, says what is allowed."""
    if not (modes := validate_model(session, schema.LoadSessionResponse).modes):
        return
    offered = {mode.id for mode in modes.available_modes}
    wanted = _READING if request.read_only else _UNCONFINED if request.spec.bypass else _ASKING
    mode = next((each for each in wanted if each in offered), modes.current_mode_id)
    if mode != modes.current_mode_id:
        with suppress(RequestError):  # Whatever it does ask is still answered from the settings.
            await link.ask(
                "session/set_mode", schema.SetSessionModeRequest(session_id=session_id, mode_id=mode)
            )

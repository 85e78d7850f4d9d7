"""The client's side of one pass: it opens a session, sends the prompt, and answers what the agent asks."""

import difflib
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from acp import PROTOCOL_VERSION, RequestError, schema
from acp.utils import ensure_dict, serialize_params, validate_model
from pydantic import BaseModel, ValidationError

from lanes.agents.acp.link import Link, Message
from lanes.agents.acp.offers import models_of, read_only_mode
from lanes.agents.acp.policy import Policy
from lanes.agents.acp.spending import Spending
from lanes.agents.acp.turn import Turn
from lanes.agents.permissions import Denial, allowance
from lanes.agents.program import StepKind
from lanes.agents.request import AgentPass, CannotResume
from lanes.model.errors import LanesError
from lanes.model.settings import SETTINGS_FILE
from lanes.model.text import listed, one_line
from lanes.process.refusals import refused_path
from lanes.process.supervisor import Reading


class Client:
    """A `Dialogue` for the supervisor. With `only_greets`, it opens no session."""

    def __init__(self, request: AgentPass, act: Callable[[str], None], *, only_greets: bool = False) -> None:
        self.agent: schema.InitializeResponse | None = None
        self.session_id: str | None = None
        self.model: str | None = None
        self.turn = Turn()
        self.spending = Spending(request.resume)
        self.denial: Denial | None = None
        self.unwritten: list[str] = []  # The paths that its tools failed to write.
        self.capped: str | None = None
        self.stop_reason: str | None = None
        self.error: RequestError | LanesError | CannotResume | None = None
        self.is_prompted = False
        self.was_asked_to_stop = False
        self._request = request
        self._act = act
        self._policy = Policy(request)
        self._link = Link(self._handle)
        self.unsent = self._link.unsent
        self._task = self._link.start(self._converse(only_greets))

    @property
    def is_answered(self) -> bool:
        return self.session_id is not None

    def read(self, data: bytes) -> Reading:
        self._link.feed(data)
        if self._task.done():
            return Reading.COMPLETE
        return Reading.ABORT if self.capped and not self.was_asked_to_stop else Reading.MORE

    def ask_to_stop(self) -> bool:
        if self.is_prompted and self.session_id and not self._task.done():
            self.was_asked_to_stop = True
            cancel = serialize_params(schema.CancelNotification(session_id=self.session_id))
            self._link.start(self._link.connection.send_notification("session/cancel", cancel))
        return self.was_asked_to_stop

    def close(self) -> None:
        self._link.disconnect()
        self._task.result()

    async def _converse(self, only_greets: bool) -> None:
        try:
            capabilities = await self._greet()
            if not only_greets:
                await self._prompt(*await self._open_session(capabilities))
        except (RequestError, LanesError, CannotResume) as error:
            self.error = error
        except ValidationError as error:
            problem = error.errors()[0]
            where = ".".join(map(str, (error.title, *problem["loc"])))
            self.error = LanesError(f"its answer does not follow the protocol ({where}: {problem['msg']})")
        except ConnectionError:
            pass  # Its exit says why.

    async def _ask(self, method: str, params: BaseModel) -> Message:
        return ensure_dict(await self._link.connection.send_request(method, serialize_params(params)))

    async def _greet(self) -> schema.AgentCapabilities:
        """It is offered no files and no terminal of ours, so all that it does stays in its own sandbox."""
        usage = schema.ClientSessionCapabilities(token_usage=schema.TokenUsageCapabilities())
        greeting = schema.InitializeRequest(
            protocol_version=PROTOCOL_VERSION,
            client_capabilities=schema.ClientCapabilities(session=usage),
        )
        self.agent = validate_model(await self._ask("initialize", greeting), schema.InitializeResponse)
        if (version := self.agent.protocol_version) != PROTOCOL_VERSION:
            raise LanesError(f"it speaks version {version} of ACP, and lanes speaks {PROTOCOL_VERSION}")
        return self.agent.agent_capabilities or schema.AgentCapabilities()

    async def _open_session(self, capabilities: schema.AgentCapabilities) -> tuple[str, Message]:
        request, able = self._request, capabilities.session_capabilities or schema.SessionCapabilities()
        where: dict[str, Any] = {"cwd": str(request.directory), "mcp_servers": []}
        if able.additional_directories:
            where["additional_directories"] = allowance(request).folders
        if not request.resume:
            session = await self._ask("session/new", schema.NewSessionRequest(**where))
            return validate_model(session, schema.NewSessionResponse).session_id, session
        where["session_id"] = request.resume.id
        if able.resume:
            return request.resume.id, await self._ask("session/resume", schema.ResumeSessionRequest(**where))
        if capabilities.load_session:
            return request.resume.id, await self._ask("session/load", schema.LoadSessionRequest(**where))
        raise CannotResume

    async def _prompt(self, session_id: str, session: Message) -> None:
        self.session_id = session_id
        await self._choose_model(session_id, session)
        if self._request.read_only and (mode := read_only_mode(session)):
            with suppress(RequestError):  # It is still refused whatever it asks to change.
                choice = schema.SetSessionModeRequest(session_id=session_id, mode_id=mode)
                await self._ask("session/set_mode", choice)
        self.spending.begin_turn()
        self.is_prompted = True
        text = schema.TextContentBlock(
            type="text", text=self._request.prompt.encode(errors="replace").decode()
        )
        result = await self._ask("session/prompt", schema.PromptRequest(session_id=session_id, prompt=[text]))
        self.stop_reason = str(result.get("stopReason"))
        if not (self._is_opencode and self.turn.calls):  # It counts only its last reply.
            self.spending.end_turn(result.get("usage"))

    async def _choose_model(self, session_id: str, session: Message) -> None:
        wanted, models, spec = self._request.model, models_of(session), self._request.spec
        self.model = wanted or (models.current if models else None)
        if not wanted:
            return
        if not models:
            if any(wanted in word for word in (*spec.args, *spec.command[1:], *spec.env.values())):
                return
            raise LanesError(
                f"it offers no choice of model. Name {one_line(wanted)} to it in `args` or `env`, under "
                f"[agents.{spec.name}] in {SETTINGS_FILE}, or give it no model"
            )
        self.model = model = models.find(wanted) or wanted
        nearest = listed(difflib.get_close_matches(wanted, models.names, 5, cutoff=0))
        unknown = f"it has no model {one_line(wanted)}. Choose another with -m, such as {nearest}"
        if model == models.current:
            return
        if models.option and model not in models.names:
            raise LanesError(unknown)
        if models.option:
            choice = schema.SetSessionConfigOptionSelectRequest(
                session_id=session_id, config_id=models.option, value=model
            )
            await self._ask("session/set_config_option", choice)
            return
        try:  # gemini, for one, has more models than it lists.
            await self._link.connection.send_request(
                "session/set_model", {"sessionId": session_id, "modelId": model}
            )
        except RequestError as error:
            raise (error if model in models.names else LanesError(unknown)) from None

    @property
    def _is_opencode(self) -> bool:
        return bool(
            self.agent and self.agent.agent_info and self.agent.agent_info.name in ("OpenCode", "Kilo")
        )

    @property
    def _is_at_work(self) -> bool:
        """Before the prompt, what the agent tells of is the history of a resumed conversation."""
        return self.is_prompted and not self._task.done()

    async def _handle(self, method: str, params: object, is_notification: bool) -> object:
        if is_notification:
            with suppress(ValidationError):  # The protocol gains new kinds of update.
                if method == "session/update":
                    self._notice(validate_model(params, schema.SessionNotification))
            return None
        if method == "session/request_permission":
            return self._decide(validate_model(params, schema.RequestPermissionRequest))
        if method == "fs/write_text_file" and self._is_opencode:
            return {}  # It makes the edit itself, and would print a stack trace at a refusal of this copy.
        raise RequestError.method_not_found(method)

    def _notice(self, notification: schema.SessionNotification) -> None:
        update = notification.update
        if self.session_id not in (None, notification.session_id):
            return  # A subagent's words are not the response.
        if isinstance(update, schema.UsageUpdate | schema.SessionUpdateTokenUsage):
            self.spending.update(update)
            if any(not call.is_over for call in self.turn.calls.values()):
                self._apply_caps()
        elif self._is_at_work:
            self._follow(update)

    def _follow(self, update: object) -> None:
        count = len(self.turn.calls)
        for step in self.turn.read(update):
            if step.kind is StepKind.TOOL:
                self._act(step.text)
            elif step.kind is StepKind.OUTPUT and self._request.sandbox:
                self.unwritten += filter(None, (refused_path(step.text),))
        if len(self.turn.calls) > count:
            self._apply_caps()

    def _apply_caps(self) -> None:
        """A cap only stops further work with tools. A final answer has been paid for, and counts."""
        request, cost = self._request, self.spending.cost
        if len(self.turn.calls) > request.max_turns:
            self.capped = f"it reached its cap of {request.max_turns} turns (--max-turns)"
        elif cost and request.max_cost and cost >= request.max_cost:
            self.capped = f"it reached its cap of ${request.max_cost:g} (--max-attempt-cost)"

    def _decide(self, asked: schema.RequestPermissionRequest) -> schema.RequestPermissionResponse:
        kinds: tuple[str, ...] = ()
        if self._is_at_work:
            self._follow(asked.tool_call)
        if self._is_at_work and not (self.capped or self.was_asked_to_stop):
            refusal = self._policy.refusal(self.turn.calls[asked.tool_call.tool_call_id])
            self.denial = self.denial or refusal
            # An agent may save an answer of "always" in the user's own settings.
            kinds = ("reject_once", "reject_always") if refusal else ("allow_once", "allow_always")
        chosen = next((each.option_id for kind in kinds for each in asked.options if each.kind == kind), None)
        if chosen is None:
            return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))
        return schema.RequestPermissionResponse(
            outcome=schema.AllowedOutcome(outcome="selected", option_id=chosen)
        )

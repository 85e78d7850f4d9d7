"""The client's side of one pass: it sends the prompt, applies the caps, and answers what the agent asks."""

import re
from collections.abc import Callable
from contextlib import suppress

from acp import RequestError, schema
from acp.utils import serialize_params, validate_model
from pydantic import ValidationError

from lanes.agents.acp import opencode
from lanes.agents.acp.known import SPOKEN_ERRORS
from lanes.agents.acp.link import Link
from lanes.agents.acp.models import choose_model, most_used
from lanes.agents.acp.policy import Policy
from lanes.agents.acp.session import choose_mode, greet, open_session
from lanes.agents.acp.spending import Spending
from lanes.agents.acp.turn import Turn
from lanes.agents.denials import Denial
from lanes.agents.program import StepKind
from lanes.agents.request import AgentPass, CannotResume
from lanes.model.errors import LanesError
from lanes.process.refusals import refused_path
from lanes.process.supervisor import Reading

_GO_ON = (
    "You are not allowed to {}. A setting refused it, and nobody is here to ask. "
    "Carry on without it, and then give your final message."
)
_NO_ANSWER = re.compile(r"|.{0,40}cancell?ed by (the )?user\W*")  # The words are the program's own.


class Client:
    """A `Dialogue` for the supervisor. With `only_greets`, it opens no session."""

    def __init__(
        self, request: AgentPass, on_action: Callable[[str], None], *, only_greets: bool = False
    ) -> None:
        self.agent: schema.InitializeResponse | None = None
        self.session_id: str | None = None
        self.model: str | None = None
        self.turn = Turn(SPOKEN_ERRORS.get(str(request.spec.program)))
        self.spending = Spending(request.resume)
        self.denial: Denial | None = None
        self.unwritten: list[str] = []  # The paths that its tools failed to write.
        self.capped: str | None = None
        self.stop_reason: str | None = None
        self.error: RequestError | LanesError | CannotResume | None = None
        self.is_prompted = False
        self.was_asked_to_stop = False
        self._request = request
        self._on_action = on_action
        self._policy = Policy(request)
        self._last_refusal: Denial | None = None  # Only if it has begun no other call since.
        self._explained: set[Denial] = set()
        self._link = Link(self._handle)
        self.unsent = self._link.unsent
        self._task = self._link.start(self._converse(only_greets))

    @property
    def is_answered(self) -> bool:
        return self.is_prompted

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
        self._look_up_spending()

    async def _converse(self, only_greets: bool) -> None:
        link, request = self._link, self._request
        try:
            self.agent = await greet(link)
            if only_greets:
                return
            self.session_id, session = await open_session(link, request, self.agent)
            self.model = await choose_model(link, request, self.session_id, session)
            await choose_mode(link, request, self.session_id, session)
            await self._prompt(self.session_id)
        except (RequestError, LanesError, CannotResume) as error:
            self.error = error
        except ValidationError as error:
            problem = error.errors()[0]
            where = ".".join(map(str, (error.title, *problem["loc"])))
            self.error = LanesError(f"its answer does not follow the protocol ({where}: {problem['msg']})")
        except ConnectionError:
            pass  # Its exit says why.

    async def _prompt(self, session_id: str) -> None:
        self._look_up_spending()
        self.spending.begin_pass()
        self.is_prompted = True
        prompt: str | None = self._request.prompt.encode(errors="replace").decode()
        while prompt is not None:
            text = schema.TextContentBlock(type="text", text=prompt)
            result = await self._link.ask(
                "session/prompt", schema.PromptRequest(session_id=session_id, prompt=[text])
            )
            if not (self._name in opencode.NAMES and self.turn.count):  # It counts only its last reply.
                self.spending.add_turn(result.get("usage"), includes_earlier=self._name == "copilot")
            self.model = most_used(result) or self.model
            reason = str(result.get("stopReason"))
            prompt = self._after_refusal() if reason in ("end_turn", "cancelled") else None
        self.stop_reason = reason

    def _after_refusal(self) -> str | None:
        """Many agents end their turn at a refusal, with the work half done, to hear what a person wants."""
        refusal, self._last_refusal = self._last_refusal, None
        if not refusal or refusal in self._explained or self.capped or self.was_asked_to_stop:
            return None
        if not _NO_ANSWER.fullmatch(self.turn.words_since_tool):
            return None
        self._explained.add(refusal)
        self.turn.end_message()
        return _GO_ON.format(refusal.action)

    @property
    def _name(self) -> str:
        """What the program calls itself, whatever started it."""
        return self.agent.agent_info.name.lower() if self.agent and self.agent.agent_info else ""

    def _look_up_spending(self) -> None:
        if self._name in opencode.NAMES and self.session_id:
            self.spending.take_totals(
                opencode.spent_in(self._name, self.session_id, self._request.environment)
            )

    @property
    def _is_at_work(self) -> bool:
        """Updates that come before the prompt only replay the history of a resumed conversation."""
        return self.is_prompted and not self._task.done()

    async def _handle(self, method: str, params: object, is_notification: bool) -> object:
        if is_notification:
            with suppress(ValidationError):  # The protocol gains new kinds of update.
                if method == "session/update":
                    self._notice(validate_model(params, schema.SessionNotification))
            return None
        if method == "session/request_permission":
            return self._decide(validate_model(params, schema.RequestPermissionRequest))
        if method == "fs/write_text_file" and self._name in opencode.NAMES:
            return {}  # It makes the edit itself, and would print a stack trace at a refusal of this copy.
        raise RequestError.method_not_found(method)

    def _notice(self, notification: schema.SessionNotification) -> None:
        update = notification.update
        if self.session_id not in (None, notification.session_id):
            return  # A subagent's words are not the response.
        self.spending.read(update)
        if self._is_at_work:
            self._follow(update)
        if isinstance(update, schema.UsageUpdate) and self.turn.is_using_a_tool:
            self._apply_caps()

    def _follow(self, update: object) -> None:
        count = self.turn.count
        for step in self.turn.read(update):
            if step.kind is StepKind.TOOL:
                self._on_action(step.text)
            elif step.kind is StepKind.OUTPUT and self._request.sandbox:
                self.unwritten += filter(None, (refused_path(step.text),))
        if self.turn.count > count:
            self._last_refusal = None
            self._apply_caps()

    def _apply_caps(self) -> None:
        """A cap only stops further work with tools. A final answer has been paid for, and counts."""
        self._look_up_spending()
        self.capped = self._request.cap_reached(self.turn.count, self.spending.cost) or self.capped

    def _decide(self, asked: schema.RequestPermissionRequest) -> schema.RequestPermissionResponse:
        kinds: tuple[str, ...] = ()
        if self._is_at_work:
            self._follow(asked.tool_call)
        if self._is_at_work and not (self.capped or self.was_asked_to_stop):
            refusal = self._policy.refusal(self.turn.calls[asked.tool_call.tool_call_id])
            self.denial, self._last_refusal = self.denial or refusal, refusal or self._last_refusal
            # An agent may save an answer of "always" in the user's own settings.
            kinds = ("reject_once", "reject_always") if refusal else ("allow_once", "allow_always")
        chosen = next((each.option_id for kind in kinds for each in asked.options if each.kind == kind), None)
        if chosen is None:
            return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))
        return schema.RequestPermissionResponse(
            outcome=schema.AllowedOutcome(outcome="selected", option_id=chosen)
        )

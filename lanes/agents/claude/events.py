"""Reads what Claude Code prints during a pass, and what it saves of a conversation."""

from collections.abc import Iterator
from pathlib import Path

from msgspec import Raw, Struct, field

from lanes.agents import denials
from lanes.agents.jsonlines import decode, read_file
from lanes.agents.program import (
    Reader,
    SessionLog,
    Step,
    StepKind,
    subject,
    text_of,
    tool_step,
)
from lanes.agents.usage import Usage
from lanes.model.agents import Ending, Tokens

# Its other codes, invalid_request and unknown, leave it to the message.
_ERRORS = {
    "authentication_failed": Ending.UNUSABLE,
    "oauth_org_not_allowed": Ending.UNUSABLE,
    "cloud_credential_error": Ending.UNUSABLE,
    "account_on_hold": Ending.UNUSABLE,
    "verification_required": Ending.UNUSABLE,
    "billing_error": Ending.UNUSABLE,
    "model_not_found": Ending.UNUSABLE,
    "rate_limit": Ending.LIMITED,
    "overloaded": Ending.OVERLOADED,
    "server_error": Ending.OVERLOADED,
    "max_output_tokens": Ending.FAILED,
}
_TERMINAL_REASONS = {
    "prompt_too_long": Ending.FAILED,
    "blocking_limit": Ending.FAILED,
    "rapid_refill_breaker": Ending.FAILED,
    "image_error": Ending.FAILED,
    "malformed_tool_use_exhausted": Ending.FAILED,
    "five_hour_line_reached": Ending.LIMITED,
}
# After any other failure to start, it would refuse every task.
_STARTUP_FAILURES = {
    "org_verify_failed": Ending.OVERLOADED,
    "org_config_required_unavailable": Ending.OVERLOADED,
    "remote_settings_required_unavailable": Ending.OVERLOADED,
    "worktree_unverified": Ending.OVERLOADED,
    "worktree_resume_refused": Ending.FAILED,
    "resume_target_not_found": Ending.FAILED,
    "session_held_by_background": Ending.FAILED,
}
_CAPS = {"error_max_turns": "--max-turns", "error_max_budget_usd": "--max-attempt-cost"}
FILE_TOOLS = ("Edit", "Write", "NotebookEdit")

WEB_TOOLS = ("WebFetch", "WebSearch")


class _Block(Struct):
    type: str
    text: str = ""
    name: str = ""
    input: Raw = Raw(b"{}")
    content: Raw = Raw(b'""')


class _Message(Struct):
    id: str = ""
    content: str | list[_Block] = ""

    @property
    def blocks(self) -> list[_Block]:
        return [_Block("text", self.content)] if isinstance(self.content, str) else self.content


class _ModelUsage(Struct, rename="camel"):
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_input_tokens: int = 0
    cache_creation_input_tokens: int = 0


class _Limit(Struct, rename="camel"):
    status: str = ""
    resets_at: float | None = None


class _Denied(Struct):
    tool_name: str = ""
    tool_input: Raw = Raw(b"{}")


class _Event(Struct):
    type: str
    subtype: str = ""
    session_id: str = ""
    model: str | None = None
    message: _Message | str = ""
    parent_tool_use_id: str | None = None
    error: str | None = None
    error_status: int | None = None
    attempt: int = 0
    rate_limit_info: _Limit | None = None
    is_error: bool = False
    result: str | None = None
    errors: list[str] = []
    api_error_status: int | None = None
    stop_reason: str | None = None
    terminal_reason: str | None = None
    startup_failure_reason: str | None = None
    total_cost_usd: float | None = None
    models: dict[str, _ModelUsage] = field(default={}, name="modelUsage")
    permission_denials: list[_Denied] = []
    saved_cost: float | None = field(default=None, name="totalCostUSD")  # in the session log

    def usage(self, cost: float | None) -> Usage:
        each = (
            Tokens(m.input_tokens, m.output_tokens, m.cache_read_input_tokens, m.cache_creation_input_tokens)
            for m in self.models.values()
        )
        return sum(map(Usage, each), Usage(cost=cost))


class EventReader(Reader):
    _message_id = ""  # a reply comes as one event for each of its blocks

    def read(self, line: bytes) -> Iterator[Step]:
        match event := decode(line, _Event):
            case _Event(type="system", subtype="init"):
                yield self.begin(event.session_id, event.model)
            case _Event(type="system", subtype="api_retry"):
                cause = _ERRORS.get(event.error or "", Ending.OVERLOADED)
                yield self.fail(f"the API answered {event.error_status or 'nothing'} ({event.error})", cause)
                # It would go on for minutes. The first retries may refresh a login.
                self.retrying_in_vain = cause is Ending.UNUSABLE and event.attempt >= 3
            case _Event(rate_limit_info=_Limit(status="rejected") as limit):
                self.retry_at = limit.resets_at
            case _Event(type="assistant", message=_Message() as message):
                yield from self._reply(event, message)
            case _Event(type="user", message=_Message() as message):
                for block in message.blocks:
                    if block.type == "tool_result":
                        output = text_of(block.content)
                        self.denial = self.denial or denials.denied_by_sandbox(output)
                        yield Step(StepKind.OUTPUT, output)
            case _Event(type="result"):
                yield from self._result(event)
            case _:
                pass

    def _reply(self, event: _Event, message: _Message) -> Iterator[Step]:
        if event.error:
            text = " ".join(block.text for block in message.blocks)
            yield self.fail(text, _ERRORS.get(event.error), event.api_error_status)
            return
        self.recover()
        if not event.parent_tool_use_id and message.id != self._message_id:
            self._message_id = message.id
            self.turns += 1
        for block in message.blocks:
            if block.type == "tool_use":
                yield tool_step(block.name, subject(block.input))
            elif block.text:
                self.response = self.response if event.parent_tool_use_id else block.text
                yield Step(StepKind.SAID, block.text)

    def _result(self, event: _Event) -> Iterator[Step]:
        self.complete = True
        self.usage = event.usage(event.total_cost_usd)
        if event.permission_denials:
            self.denial = _denial(event.permission_denials[-1])
        message = event.result or "; ".join(event.errors) or event.subtype
        if event.subtype in _CAPS:
            yield self.fail(f"{message} ({_CAPS[event.subtype]})", Ending.CAPPED)
        elif not event.is_error:
            self.recover()
            self.response = event.result or self.response
        elif message != self.detail:
            yield self.fail(message, _cause(event), event.api_error_status)
        elif cause := _cause(event):
            self.fail(message, cause)


def _cause(result: _Event) -> Ending | None:
    if reason := result.startup_failure_reason:
        return _STARTUP_FAILURES.get(reason, Ending.UNUSABLE)
    if result.stop_reason == "refusal":
        return Ending.FAILED
    return _TERMINAL_REASONS.get(result.terminal_reason or "")


def _denial(denied: _Denied) -> denials.Denial:
    if denied.tool_name == "Bash":
        return denials.denied_command(subject(denied.tool_input))
    if denied.tool_name in (*FILE_TOOLS, "Read"):
        return denials.denied_path(subject(denied.tool_input))
    return denials.NO_NETWORK if denied.tool_name in WEB_TOOLS else denials.denied_tool(denied.tool_name)


def read_session(path: Path) -> SessionLog:
    session_log = SessionLog()
    for entry in read_file(path, _Event):
        if entry.type == "cost-state":
            session_log.usage = entry.usage(entry.saved_cost)
        elif entry.type == "assistant" and isinstance(entry.message, _Message):
            session_log.response = "".join(block.text for block in entry.message.blocks)
    return session_log

"""Reads what Gemini CLI prints during a pass, and what it saves of a conversation."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec import Raw, Struct

from lanes.agents import denials
from lanes.agents.jsonlines import decode, read_file
from lanes.agents.program import Reader, SessionLog, Step, StepKind, subject, text_of, tool_step
from lanes.agents.response import RESPONSE_LIMIT
from lanes.agents.usage import Usage
from lanes.model.agents import Ending, Tokens

SHELL = "run_shell_command"
WEB_TOOLS = ("web_fetch", "google_web_search")


class _Error(Struct):
    type: str = ""
    message: str = ""


class _Stats(Struct):
    input_tokens: int = 0  # with the cached ones
    output_tokens: int = 0
    cached: int = 0
    total_tokens: int = 0
    models: dict[str, "_Stats"] = {}

    def usage(self) -> Usage:
        # Thinking is billed as output, and only the total has it.
        output = max(self.output_tokens, self.total_tokens - self.input_tokens)
        return Usage(Tokens(max(0, self.input_tokens - self.cached), output, self.cached))


class _Event(Struct):
    type: str
    session_id: str = ""
    model: str | None = None
    role: str = ""
    content: str = ""
    tool_name: str = ""
    tool_id: str = ""
    parameters: Raw = Raw(b"{}")
    output: str = ""
    status: str = ""
    message: str = ""
    error: _Error | None = None
    stats: _Stats | None = None


class EventReader(Reader):
    def __init__(self) -> None:
        super().__init__()
        self._calls: dict[str, tuple[str, str]] = {}
        self._replying = False
        self._unsaid = ""  # text comes in fragments, and is passed on in whole lines
        self._warning = ""

    def read(self, line: bytes) -> Iterator[Step]:
        event = decode(line, _Event)
        if event and event.type != "message" and self._unsaid:
            yield Step(StepKind.SAID, self._unsaid)
            self._unsaid = ""
        match event:
            case _Event(type="init"):
                yield self.begin(event.session_id, event.model)
            case _Event(type="message", role="assistant"):
                self._reply()
                self.response = (self.response + event.content)[-RESPONSE_LIMIT:]
                lines, _, self._unsaid = (self._unsaid + event.content)[-RESPONSE_LIMIT:].rpartition("\n")
                yield Step(StepKind.SAID, lines)
            case _Event(type="tool_use"):
                self._reply()
                call = self._calls[event.tool_id] = event.tool_name, subject(event.parameters)[:2000]
                yield tool_step(*call)
            case _Event(type="tool_result"):
                self._replying = False
                self.denial = self.denial or _denial(event, *self._calls.pop(event.tool_id, ("", "")))
                yield Step(StepKind.OUTPUT, event.output)
            case _Event(type="error"):
                self._warning = event.message
                yield Step(StepKind.NOTE, event.message)
            case _Event(type="result"):
                yield from self._result(event)
            case _:
                pass

    def _reply(self) -> None:
        self.recover()
        if not self._replying:
            self._replying, self.response = True, ""
            self.turns += 1

    def _result(self, event: _Event) -> Iterator[Step]:
        self.complete = True
        if stats := event.stats:
            self.usage = stats.usage()
            # Small models choose the model and summarise for it.
            self.model = max(
                stats.models, key=lambda name: stats.models[name].total_tokens, default=self.model
            )
        if event.error:
            capped = event.error.type == "FatalTurnLimitedError"
            yield self.fail(event.error.message, Ending.CAPPED if capped else None)
        elif event.status != "success" or "Loop detected" in self._warning:  # it exits 0 after these
            self.fail(self._warning or "it gave up without a reason")


def _denial(result: _Event, tool: str, target: str) -> denials.Denial | None:
    if not result.error:
        return None
    if result.error.type in ("policy_violation", "tool_not_registered"):
        if tool == SHELL:
            return denials.denied_command(target)
        if tool in WEB_TOOLS:
            return denials.NO_NETWORK
    outside = "not in workspace" in result.error.message or "outside" in result.error.message
    return denials.denied_path(target) if outside and target.startswith("/") else None


class _Counts(Struct):
    input: int = 0  # with the cached ones
    output: int = 0
    cached: int = 0
    thoughts: int = 0
    tool: int = 0  # what the provider's own tools added to the prompt

    def usage(self) -> Usage:
        uncached = max(0, self.input - self.cached)
        return Usage(Tokens(uncached + self.tool, self.output + self.thoughts, self.cached))


class _Saved(Struct):
    id: str
    type: str
    model: str | None = None
    content: Raw = Raw(b'""')
    tokens: _Counts | None = None


def read_session(own: Iterable[Path], of_subagents: Iterable[Path]) -> SessionLog | None:
    if not (replies := _replies(own)):
        return None
    counted = (reply.tokens.usage() for reply in (*replies, *_replies(of_subagents)) if reply.tokens)
    last = replies[-1]
    return SessionLog(usage=sum(counted, Usage()), model=last.model, response=text_of(last.content))


def _replies(paths: Iterable[Path]) -> list[_Saved]:
    """A reply is saved again each time it changes."""
    saved = (entry for path in paths for entry in read_file(path, _Saved) if entry.type == "gemini")
    return list({reply.id: reply for reply in saved}.values())

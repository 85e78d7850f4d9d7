"""Reads what Codex prints during a pass."""

from collections.abc import Iterator

from msgspec import Struct

from lanes.agents import denials
from lanes.agents.jsonlines import decode
from lanes.agents.program import Reader, Step, StepKind, tool_step
from lanes.agents.usage import Usage
from lanes.model.agents import Tokens

_TOOLS = {"command_execution": "run", "file_change": "edit", "mcp_tool_call": "call", "web_search": "search"}


class TokenUsage(Struct):
    input_tokens: int = 0  # with the cached ones
    cached_input_tokens: int = 0
    cache_write_input_tokens: int = 0
    output_tokens: int = 0  # with the reasoning ones

    def usage(self) -> Usage:
        read, written = self.cached_input_tokens, self.cache_write_input_tokens
        return Usage(Tokens(max(0, self.input_tokens - read - written), self.output_tokens, read, written))


class _Change(Struct):
    path: str


class _Item(Struct):
    type: str
    id: str = ""
    text: str = ""
    message: str = ""
    command: str = ""
    query: str = ""
    tool: str = ""
    changes: list[_Change] = []
    aggregated_output: str = ""
    status: str = ""


class _Error(Struct):
    message: str = ""


class _Event(Struct):
    type: str
    thread_id: str = ""
    message: str = ""
    item: _Item | None = None
    error: _Error | None = None
    usage: TokenUsage | None = None


class EventReader(Reader):
    def __init__(self) -> None:
        super().__init__()
        self._running: set[str] = set()

    def read(self, line: bytes) -> Iterator[Step]:
        match event := decode(line, _Event):
            case _Event(type="thread.started"):
                yield self.begin(event.thread_id)
            case _Event(item=_Item(type="error") as item):
                yield Step(StepKind.NOTE, item.message)
            case _Event(type="item.completed", item=_Item(type="agent_message") as item):
                self.recover()
                self.response = item.text
                yield Step(StepKind.SAID, item.text)
            case _Event(type="item.started" | "item.completed", item=_Item() as item) if item.type in _TOOLS:
                yield from self._tool(item, finished=event.type == "item.completed")
            case _Event(item=_Item()):  # such as reasoning, or a plan
                self.recover()
            case _Event(type="error"):
                self.retried = self.retried or event.message.startswith("Reconnecting")
                yield self.fail(event.message)
            case _Event(type="turn.failed", error=_Error(message=message)):
                self.complete = True
                if message != self.detail:
                    yield self.fail(message)
            case _Event(type="turn.completed"):
                self.complete = True
                self.usage = event.usage.usage() if event.usage else None
                self.recover()
            case _:
                pass

    def _tool(self, item: _Item, *, finished: bool) -> Iterator[Step]:
        if item.id not in self._running:
            self.recover()
            self._running.add(item.id)
            self.turns += 1  # its events do not show the model's turns, so each tool call counts as one
            paths = " ".join(change.path for change in item.changes)
            yield tool_step(_TOOLS[item.type], item.command or paths or item.query or item.tool)
        if finished:
            self._running.discard(item.id)
            if item.status == "failed":  # It does not say why.
                self.unwritten += (change.path for change in item.changes)
            self.denial = self.denial or denials.denied_by_sandbox(item.aggregated_output)
            yield Step(StepKind.OUTPUT, item.aggregated_output)

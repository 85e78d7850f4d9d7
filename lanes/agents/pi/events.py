"""Reads what pi prints during a pass, and what it saves of a conversation."""

from collections.abc import Iterator
from pathlib import Path

from msgspec import Raw, Struct

from lanes.agents.jsonlines import decode, read_file
from lanes.agents.program import Reader, SessionLog, Step, StepKind, subject, tool_step
from lanes.agents.usage import Usage
from lanes.model.agents import Ending, Tokens

# A provider's own word for why it stopped. The message beside it can be anything.
_REFUSALS = ("refusal", "sensitive", "content_filter", "incomplete.content_filter")


class _Cost(Struct):
    total: float = 0


class _Usage(Struct, rename="camel"):
    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cost: _Cost | None = None

    def usage(self) -> Usage:
        # It says 0 for a model whose price it does not know.
        cost = self.cost.total if self.cost and self.cost.total else None
        return Usage(Tokens(self.input, self.output, self.cache_read, self.cache_write), cost)


class _Block(Struct):
    type: str
    text: str = ""
    name: str = ""
    arguments: Raw = Raw(b"{}")


class _Message(Struct, rename="camel"):
    role: str
    content: list[_Block] = []
    provider: str = ""
    model: str = ""
    usage: _Usage | None = None
    stop_reason: str = ""
    raw_stop_reason: str | None = None
    error_message: str = ""

    @property
    def text(self) -> str:
        return "".join(block.text for block in self.content)


class _Compaction(Struct):
    usage: _Usage | None = None


class _Event(Struct, rename="camel"):
    type: str
    id: str = ""
    message: _Message | None = None
    result: _Compaction | None = None
    usage: _Usage | None = None  # in the session log
    error_message: str = ""
    aborted: bool = False


class EventReader(Reader):
    def read(self, line: bytes) -> Iterator[Step]:
        match event := decode(line, _Event):
            case _Event(type="session"):
                yield self.begin(event.id)
            case _Event(type="message_end", message=_Message(role="assistant") as message):
                yield from self._reply(message)
            case _Event(type="message_end", message=_Message(role="toolResult") as message):
                yield Step(StepKind.OUTPUT, message.text)
            case _Event(type="auto_retry_start"):
                self.retried = True
                self.fail(event.error_message or self.detail)
            case _Event(type="compaction_end"):
                self._count(event.result.usage if event.result else None)
                yield Step(StepKind.NOTE, event.error_message or "compacted the conversation")
            case _Event(type="agent_settled"):
                self.complete = True
                if event.aborted and self.ending is Ending.FINISHED:
                    yield self.fail("it was aborted", Ending.FAILED)
            case _:
                pass

    def _count(self, usage: _Usage | None) -> None:
        if usage:
            self.usage = (self.usage or Usage()) + usage.usage()

    def _reply(self, message: _Message) -> Iterator[Step]:
        self._count(message.usage)
        self.model = f"{message.provider}/{message.model}"
        if message.stop_reason == "error":
            cause = Ending.FAILED if message.raw_stop_reason in _REFUSALS else None
            yield self.fail(message.error_message or "the model's reply failed", cause)
            return
        self.recover()
        self.turns += 1
        if message.text:
            self.response = message.text
            yield Step(StepKind.SAID, message.text)
        for block in message.content:
            if block.type == "toolCall":
                yield tool_step(block.name, subject(block.arguments))
        if message.stop_reason in ("aborted", "length"):
            yield self.fail(f"the model's reply was cut off ({message.stop_reason})", Ending.FAILED)


def read_session(path: Path) -> SessionLog:
    session_log = SessionLog()
    for entry in read_file(path, _Event):
        if usage := entry.usage or (entry.message and entry.message.usage):
            session_log.usage += usage.usage()
        if entry.message and entry.message.role == "assistant":
            session_log.response = entry.message.text
    return session_log

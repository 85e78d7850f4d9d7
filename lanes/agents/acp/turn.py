"""Follows what an ACP agent says and does in answer to one prompt."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping

from acp import schema
from msgspec import Struct

from lanes.agents.program import Step, StepKind
from lanes.agents.response import Response

_PATH_KEYS = ("path", "file_path", "filePath", "filepath", "source", "destination")
_DIRECTORY_KEYS = ("cwd", "workdir", "directory", "dir_path")


class Call(Struct):
    """One use of a tool. Each message about it says only what has changed."""

    kind: str = "other"
    name: str = ""
    title: str = ""
    command: str = ""
    directory: str = ""  # Where the command runs, if it says.
    paths: tuple[str, ...] = ()
    status: str = "pending"
    is_shown: bool = False

    @property
    def is_over(self) -> bool:
        return self.status in ("completed", "failed")

    def update(self, news: schema.ToolCallUpdate | schema.ToolCall) -> None:
        # opencode asks about a path outside the lane as "other", whichever tool wants it.
        self.kind = news.kind if news.kind and news.kind != "other" else self.kind
        self.name = news.name or next(_texts(news.field_meta or {}, "toolName"), self.name)  # as qwen has it
        self.title, self.status = news.title or self.title, news.status or self.status
        given = news.raw_input if isinstance(news.raw_input, dict) else {}
        self.command = _command(given.get("command") or given.get("cmd")) or self.command
        self.directory = next(_texts(given, *_DIRECTORY_KEYS), self.directory)
        paths = (
            *(location.path for location in news.locations or ()),
            *(part.path for part in news.content or () if isinstance(part, schema.FileEditToolCallContent)),
            *_texts(given, *_PATH_KEYS),
        )
        self.paths = paths or self.paths

    def describe(self) -> str:
        if self.command:
            return f"run {self.command}"
        if self.paths and os.path.basename(self.paths[0]) not in self.title:
            return f"{self.title or self.kind} {self.paths[0]}"
        if self.kind == "execute":
            return f"run {self.title}"
        return self.title if " " in self.title or self.kind == "other" else f"{self.kind} {self.title}"


def _texts(given: Mapping[str, object], *keys: str) -> Iterator[str]:
    return (value for value in map(given.get, keys) if isinstance(value, str))


def _command(given: object) -> str:
    match given:
        case str():
            return given
        case [str(shell), "-c" | "-lc", str(script)] if os.path.basename(shell) in ("sh", "bash", "zsh"):
            return script
        case list():
            return shlex.join(map(str, given))
        case _:
            return ""


class Turn:
    def __init__(self, spoken_errors: str | None = None) -> None:
        self.calls: dict[str, Call] = {}
        self.count = 0  # of calls. Some models give each the same ID.
        self.response = Response()  # Its last words, with no tool call in between.
        self.has_acted = False
        self.spoken_error = ""  # Only if the model has done nothing since.
        self._spoken_errors = spoken_errors
        self._is_speaking = False
        self._message_id: str | None = None

    def read(self, update: object) -> Iterator[Step]:
        """What it says comes in fragments."""
        match update:
            case schema.AgentMessageChunk(content=schema.TextContentBlock(text=text)) if text:
                yield self._say(text, update.message_id)
            case schema.AgentThoughtChunk():
                self.has_acted, self.spoken_error = True, ""
            case schema.ToolCall() | schema.ToolCallUpdate():
                yield from self._use_tool(update)
            case _:
                pass

    @property
    def is_using_a_tool(self) -> bool:
        return not all(call.is_over for call in self.calls.values())

    @property
    def words_since_tool(self) -> str:
        return self.response.text() if self._is_speaking else ""

    def end_message(self) -> None:
        """Its next words begin a new response."""
        self._is_speaking = False

    def _say(self, text: str, message_id: str | None) -> Step:
        if self._spoken_errors and re.match(self._spoken_errors, text):
            self.spoken_error = text.strip()
        elif not text.isspace():
            self.has_acted, self.spoken_error = True, ""
        if not self._is_speaking:
            if text.isspace():
                return Step(StepKind.SAID, "")
            self.response = Response()
        elif message_id and self._message_id and message_id != self._message_id:
            text = f"\n\n{text}"
        self._is_speaking, self._message_id = True, message_id
        self.response.add(text.encode(errors="replace"))
        return Step(StepKind.SAID, text)

    def _use_tool(self, news: schema.ToolCallUpdate | schema.ToolCall) -> Iterator[Step]:
        call = self.calls.get(news.tool_call_id)
        if not call or (call.is_over and (isinstance(news, schema.ToolCall) or news.status == "pending")):
            call = self.calls[news.tool_call_id] = Call()
            self.has_acted, self.spoken_error, self._is_speaking = True, "", False
            self.count += 1
        call.update(news)
        # Some agents name the tool before the model has written its input.
        is_bare = news.raw_input == {} or not (call.command or " " in call.title)
        if not (call.is_shown or (is_bare and call.status == "pending")):
            call.is_shown = True
            yield Step(StepKind.TOOL, call.describe())
        if news.status in ("completed", "failed"):
            parts = (
                each.content for each in news.content or () if isinstance(each, schema.ContentToolCallContent)
            )
            texts = (part.text for part in parts if isinstance(part, schema.TextContentBlock))
            yield Step(StepKind.OUTPUT, "\n".join(texts))

"""The SDK's connection, fed by the supervisor instead of by pipes of its own.

The SDK is written for asyncio, and the supervisor is not. Nothing on our side ever waits for anything but the
agent, so after each message the event loop runs until it has nothing left to do. That needs no thread, and
each message is dealt with before the next one is read.
"""

import asyncio
import json
import selectors
from collections.abc import Coroutine
from typing import Any

from acp.connection import Connection, MethodHandler
from acp.utils import ensure_dict, serialize_params
from msgspec import Struct
from pydantic import BaseModel

from lanes.agents.jsonlines import ObjectLines, decode

Message = dict[str, Any]
_MOST_UNSENT = 64 << 20


class _Envelope(Struct):
    jsonrpc: str
    method: str | None = None


def message_in(line: bytes) -> Message | None:
    """None for any other line that a program prints."""
    message = decode(line, dict[str, Any]) if decode(line, _Envelope) else None
    if message and message.get("error") is not None:
        message.pop("result", None)
        if not isinstance(message["error"], dict):
            message["error"] = {"message": message["error"]}
    return message


class _StopWhenIdle(selectors.SelectSelector):
    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        if timeout != 0:
            asyncio.get_running_loop().stop()
        return []


class Link:
    """It is the connection's transport, too."""

    def __init__(self, handler: MethodHandler) -> None:
        self.unsent = bytearray()
        self.connection = Connection(handler, self, listening=False)
        self._lines = ObjectLines()
        self._received: asyncio.Queue[Message] = asyncio.Queue()
        self._loop = asyncio.SelectorEventLoop(_StopWhenIdle())
        self._loop.call_soon(self.connection.start_listening)

    def start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = self._loop.create_task(work)
        self._loop.run_forever()
        return task

    async def ask(self, method: str, params: BaseModel | Message) -> Message:
        given = serialize_params(params) if isinstance(params, BaseModel) else params
        return ensure_dict(await self.connection.send_request(method, given))

    def feed(self, data: bytes) -> None:
        for message in filter(None, map(message_in, self._lines.feed(data))):
            self._received.put_nowait(message)
            self._loop.run_forever()

    def disconnect(self) -> None:
        """A request that has no answer yet raises ConnectionError."""
        self.feed(b"\n")
        self.start(self.connection.close())
        self._loop.close()

    async def send(self, message: Message) -> None:
        if len(self.unsent) < _MOST_UNSENT:  # An agent may go on asking, and never read.
            self.unsent += json.dumps(message).encode() + b"\n"

    async def receive(self) -> Message:
        return await self._received.get()

    async def close(self) -> None:
        pass

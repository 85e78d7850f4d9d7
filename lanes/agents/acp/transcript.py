"""The steps in the log of an ACP agent."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from acp import schema
from acp.utils import validate_model
from pydantic import ValidationError

from lanes.agents.acp.link import Message, message_in
from lanes.agents.acp.turn import Turn
from lanes.agents.program import Step, StepKind


def steps_of(lines: Iterable[bytes]) -> Iterator[Step | bytes]:
    """A line that is no message stays as it is. What the agent says is joined into whole lines."""
    turn, unsaid = Turn(), ""
    for line in lines:
        message = message_in(line)
        for step in _steps(turn, message) if message else (line,):
            if isinstance(step, Step) and step.kind is StepKind.SAID:
                whole, _, unsaid = (unsaid + step.text).rpartition("\n")
                yield Step(StepKind.SAID, whole)
            else:
                yield from (Step(StepKind.SAID, unsaid), step)
                unsaid = ""
    yield Step(StepKind.SAID, unsaid)


def _steps(turn: Turn, message: Message) -> Iterator[Step]:
    with suppress(ValidationError):
        match message:
            case {"method": "session/update", "params": params}:
                update = validate_model(params, schema.SessionNotification).update
                if isinstance(update, schema.UserMessageChunk):
                    yield Step(StepKind.NOTE, "from the conversation so far")
                yield from turn.read(update)
            case {"method": "session/request_permission", "params": params}:
                yield from turn.read(validate_model(params, schema.RequestPermissionRequest).tool_call)
            case {"error": {"message": said}}:
                yield Step(StepKind.NOTE, str(said))
            case {"result": {"sessionId": session_id}}:
                yield Step(StepKind.NOTE, f"session {session_id}")
            case {"result": {"stopReason": reason}} if reason != "end_turn":
                yield Step(StepKind.NOTE, f"stopped: {reason}")
            case {"result": {"modes": _} | {"configOptions": _}} if turn.has_acted:
                yield Step(StepKind.NOTE, "resumed")
            case _:
                pass

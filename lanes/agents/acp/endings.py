"""How an ACP agent's pass ended, from its answer, its errors and its exit."""

import json
import re
from typing import NamedTuple

from acp import RequestError

from lanes.agents.acp.client import Client
from lanes.agents.acp.session import LOGIN_REQUIRED
from lanes.agents.exits import cut_short, describe_exit
from lanes.agents.request import AgentPass, CannotResume
from lanes.agents.trouble import CREDENTIALS, known_cause
from lanes.model.agents import Ending
from lanes.model.errors import LanesError
from lanes.model.settings import SETTINGS_FILE
from lanes.model.text import one_line, without_colours
from lanes.process.log import Mask
from lanes.process.supervisor import Exit

_CODES = {LOGIN_REQUIRED: Ending.UNUSABLE, -32003: Ending.LIMITED, -32004: Ending.OVERLOADED}
_STOP_REASONS = {
    "end_turn": (Ending.FINISHED, ""),
    "max_turn_requests": (Ending.CAPPED, "it reached its own cap of turns"),
    "max_tokens": (Ending.FAILED, "its model ran out of tokens"),
    "refusal": (Ending.FAILED, "its model refused to go on"),
    "cancelled": (Ending.FAILED, "it cancelled its own turn"),
}
_PROGRESS = re.compile(r'"(?:agent_message_chunk|agent_thought_chunk|tool_call|tool_call_update)"')
_BAD_START = re.compile(
    r"(unknown|unrecogni[sz]ed|unexpected|invalid|no such) (option|argument|flag|(sub)?command)"
    rf"|^usage:|^bwrap:|configuration|{CREDENTIALS}",
    re.IGNORECASE | re.MULTILINE,
)


class End(NamedTuple):
    ending: Ending
    detail: str
    unexplained: bool = False


def end_of(client: Client, exit: Exit, request: AgentPass, mask: Mask) -> End:
    """Raises CannotResume if a new conversation may do better."""
    error, stop, spoken = client.error, cut_short(exit, request), mask.text(client.turn.spoken_error)
    is_interrupted = stop and stop[0] is Ending.INTERRUPTED
    if client.stop_reason and not (spoken or client.capped or client.was_asked_to_stop):
        unknown = Ending.FAILED, f"it stopped for an unknown reason: {one_line(client.stop_reason)}"
        told = End(*_STOP_REASONS.get(client.stop_reason, unknown))
        # A finished pass stands, whatever ends its process. A failure may be its answer to a signal.
        if told.ending is Ending.FINISHED or not is_interrupted:
            return told if client.turn.has_acted else _logged_trouble(exit) or told
    if stop and stop[0] is not Ending.TIMEOUT:
        return End(*stop)
    if client.capped:
        return End(Ending.CAPPED, client.capped)
    if stop and client.is_prompted:
        # It may have spent its time retrying a provider, which is not the task's fault.
        return _logged_trouble(exit) or End(*stop)
    if isinstance(error, LanesError):
        return End(Ending.UNUSABLE, str(error))
    if isinstance(error, CannotResume):
        raise error
    if error:
        cause, detail = _of_error(client, error, mask)
    elif spoken:
        cause, detail = known_cause(spoken), spoken
    else:
        cause, detail = _of_silence(client, exit, request)
    if cause:
        return End(cause, one_line(detail, 600))
    if request.resume and client.agent and not client.session_id:
        raise CannotResume
    if client.turn.has_acted:
        return End(Ending.FAILED, one_line(detail, 400))
    return End(Ending.OVERLOADED, one_line(detail, 600), unexplained=True)


def _of_error(client: Client, error: RequestError, mask: Mask) -> tuple[Ending | None, str]:
    # Agents give every error of theirs this title, which would read as a provider's.
    said, data = re.sub(r"^Internal error(: |$)", "", str(error)), error.data
    if data := data.get("details", data) if isinstance(data, dict) else data:
        said += f" {data if isinstance(data, str) else json.dumps(data, ensure_ascii=False)}"
    said = mask.text(said.strip() or "it failed, and gave no reason")
    code = error.code if isinstance(error.code, int) else 0
    cause = known_cause(said, code if 400 <= code < 600 else None) or _CODES.get(code)
    if cause is Ending.UNUSABLE and (code == LOGIN_REQUIRED or re.search(CREDENTIALS, said, re.IGNORECASE)):
        methods = (client.agent and client.agent.auth_methods) or ()
        ways = "; ".join(each.description or each.name for each in methods)
        said = f"{one_line(said, 300)} (start the agent by hand and log in{ways and f'. It offers: {ways}'})"
    return cause, said


def _of_silence(client: Client, exit: Exit, request: AgentPass) -> tuple[Ending | None, str]:
    """It exited, or was ended, with a request of ours unanswered."""
    if trouble := _logged_trouble(exit):
        return trouble.ending, trouble.detail
    if client.agent and exit.stopped:
        return None, "it was not ready for the prompt in time"
    if client.agent:
        return None, describe_exit(exit) if exit.code else "it exited without a result"
    hint = f"Does `command` under [agents.{request.spec.name}] in {SETTINGS_FILE} start it in its ACP mode?"
    if exit.stopped:
        return None, f"it never answered. {hint}"
    is_lasting = exit.code in (0, 126, 127) or _BAD_START.search(exit.stderr)
    said = f"{describe_exit(exit).rstrip('.')}. It never answered. {hint}"
    return Ending.UNUSABLE if is_lasting else None, said


def _logged_trouble(exit: Exit) -> End | None:
    """A limit or an overload that it has put on stderr since its model last did anything."""
    since = _PROGRESS.split(exit.output)[-1]
    for line in reversed(exit.stderr.splitlines()):
        cause = known_cause(without_colours(line)) if "error" in line.lower() and line in since else None
        if cause in (Ending.LIMITED, Ending.OVERLOADED):
            return End(cause, one_line(without_colours(line), 600))
    return None

"""$LANES_RESULT_FILE, in which an agent may say more than its response and exit code do."""

import os
from contextlib import suppress
from pathlib import Path

import msgspec

from lanes.agents.outcome import outcome_named
from lanes.model.agents import AgentOutcome, Tokens
from lanes.process.files import is_plain_file

RESULT_FILE = "LANES_RESULT_FILE"
_LONGEST = 1 << 20


class Result(msgspec.Struct, frozen=True):
    session_id: str | None = None
    cost_usd: float | None = None
    retry_after: float | None = None
    outcome: AgentOutcome | None = None
    tokens: Tokens | None = None


def new_result_file(scratch: Path) -> Path:
    return scratch / f"result-{os.urandom(6).hex()}.json"


def take_result(path: Path) -> Result:
    """Keeps each field that makes sense, and ignores the rest."""
    fields = None
    with suppress(OSError, ValueError, RecursionError):
        if is_plain_file(path, path.parent):
            with path.open("rb") as file:
                path.unlink()
                fields = msgspec.json.decode(file.read(_LONGEST).removeprefix(b"\xef\xbb\xbf"))
    if not isinstance(fields, dict):
        return Result()
    session_id = fields.get("session_id")
    plain = isinstance(session_id, str) and len(session_id) <= 200 and session_id.isprintable()
    return Result(
        session_id if plain else None,
        _amount(fields.get("total_cost_usd")),
        _amount(fields.get("retry_after")),
        outcome_named(fields.get("outcome")),
        _tokens(fields.get("tokens")),
    )


def _tokens(value: object) -> Tokens | None:
    if not isinstance(value, dict):
        return None
    return Tokens(*(int(_amount(value.get(kind)) or 0) for kind in Tokens.__struct_fields__))


def _amount(value: object) -> float | None:
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    return float(value) if 0 <= value < 1e15 else None

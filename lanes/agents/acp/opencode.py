"""What opencode needs beyond the protocol. Its fork, kilo, has the same under its own name."""

import json
import secrets
import sqlite3
from contextlib import closing, suppress

from lanes.agents.request import AgentPass
from lanes.agents.state import home
from lanes.agents.usage import Usage
from lanes.model.agents import Tokens

NAMES = ("opencode", "kilo")
_TOTALS = """
    SELECT total(cost), total(tokens_input), total(tokens_output + tokens_reasoning),
        total(tokens_cache_read), total(tokens_cache_write)
    FROM session WHERE id = :id OR parent_id = :id
"""


def variables(name: str, request: AgentPass) -> dict[str, str]:
    """Left to itself, it asks for next to nothing."""
    permissions: dict[str, object] = {"*": "allow", "question": "deny"}
    if request.read_only or not request.spec.bypass:
        # It never passes on what a subagent asks, and waits for the answer for good.
        permissions = {"edit": {"*": "ask"}, "bash": {"*": "ask"}, "task": "deny"}
        permissions |= {} if request.spec.network else {"webfetch": "ask", "websearch": "ask"}
    with suppress(ValueError, TypeError):  # It skips rules that it cannot read, too.
        permissions |= json.loads(request.environment.get(f"{name.upper()}_PERMISSION", "{}"))
    settings = {
        "PERMISSION": json.dumps(permissions),
        "DISABLE_AUTOUPDATE": "1",
        # It also listens on a local port, which would be open to every user and lane.
        "SERVER_PASSWORD": secrets.token_hex(),
        # Only its log tells of a provider's error while it waits to try again.
        "PRINT_LOGS": "1",
        "LOG_LEVEL": "ERROR",
    }
    return {f"{name.upper()}_{key}": value for key, value in settings.items()}


def spent_in(name: str, session_id: str, env: dict[str, str]) -> Usage | None:
    """From its database. Through the protocol it tells the cost only at the end, and one reply's tokens."""
    path = home(env) / (env.get("XDG_DATA_HOME") or ".local/share") / name / f"{name}.db"
    with suppress(sqlite3.Error, ValueError, OverflowError):
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True, timeout=1)) as database:
            cost, *tokens = database.execute(_TOTALS, {"id": session_id}).fetchone()
        return Usage(Tokens(*map(int, tokens)), cost or None) if any(tokens) else None
    return None

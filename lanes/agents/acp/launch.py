"""How an ACP agent is started: its command, its variables, and what it needs in the sandbox."""

import json
import os
import secrets
from contextlib import suppress
from pathlib import Path

from lanes.agents.acp.known import KNOWN, PROVIDER_KEYS, Known
from lanes.agents.catalog import BUILT_IN
from lanes.agents.permissions import allowance, as_child, home
from lanes.agents.program import load
from lanes.agents.request import AgentPass
from lanes.agents.result_file import RESULT_FILE
from lanes.agents.state import Login, State
from lanes.process.child import Child

_XDG = {
    ".local/share": "XDG_DATA_HOME",
    ".local/state": "XDG_STATE_HOME",
    ".cache": "XDG_CACHE_HOME",
    ".config": "XDG_CONFIG_HOME",
}
# Agents keep under such names what the user's next session would run or obey.
_SETTINGS = (
    *(
        "settings*.json",
        "config.json",
        "mcp*.json",
        "hooks.json",
        "package.json",
        "*.jsonc",
        "*.toml",
        "*.yaml",
    ),
    *(
        "agent",
        "agents",
        "command",
        "commands",
        "extensions",
        "plugin",
        "plugins",
        "rules",
        "skills",
        "tools",
    ),
    *("node_modules", "packages"),
)
_OPENCODES = ("opencode", "kilo")  # The second is a fork, with its own prefix for variables.


def command_line(request: AgentPass) -> list[str]:
    argv = list(request.spec.command)
    if request.spec.program == "gemini":  # It refuses a path outside these folders without asking.
        argv += [f"--include-directories={folder}" for folder in allowance(request).folders]
    return [*argv, *request.spec.args]


def child_for(request: AgentPass, result_file: Path) -> Child:
    name, env = str(request.spec.program), request.environment | {RESULT_FILE: str(result_file)}
    if name == "gemini":
        env["GEMINI_CLI_TRUST_WORKSPACE"] = "true"
    if name in _OPENCODES:
        env |= _opencode_variables(request, name.upper())
    state, login = None, Login()
    if name in BUILT_IN:
        state, login = load(name).state(env), load(name).credentials(request)
    elif request.sandbox and name in KNOWN:
        state, login = _in_the_sandbox(name, KNOWN[name], request)
    return as_child(request, command_line(request), env, state, login)


def _in_the_sandbox(name: str, known: Known, request: AgentPass) -> tuple[State | None, Login]:
    variables = known.secrets
    if known.any_provider:
        every = tuple(key for keys in PROVIDER_KEYS.values() for key in keys)
        provider, slash, _ = (request.model or "").partition("/")
        # For other agents, what stands before a slash may be the model's maker, and not who serves it.
        variables += PROVIDER_KEYS.get(provider, every) if slash and name in _OPENCODES else every
    folders = [_located(folder, request.environment) for folder in known.folders]
    states = [State(folder=folder, settings=(*_SETTINGS, f"{name}.json")) for folder in folders]
    login = Login(variables, tuple(path for state in states for path in state.protect()))
    return (State(folder=folders[0], also_writes=tuple(folders[1:])) if folders else None), login


def _located(folder: str, env: dict[str, str]) -> Path:
    base, name = os.path.split(folder)
    return home(env) / (env.get(_XDG.get(base, "")) or base) / name


def _opencode_variables(request: AgentPass, prefix: str) -> dict[str, str]:
    """Left to itself, it asks for next to nothing, and ends its turn at the first refusal."""
    permissions: dict[str, object] = {"*": "allow", "question": "deny"}
    if request.read_only or not request.spec.bypass:
        # It never passes on what a subagent asks, and waits for the answer for good.
        permissions = {"edit": {"*": "ask"}, "bash": {"*": "ask"}, "task": "deny"}
        permissions |= {} if request.spec.network else {"webfetch": "ask", "websearch": "ask"}
    env = request.environment
    ours = {
        "PERMISSION": _beneath(env.get(f"{prefix}_PERMISSION"), permissions),
        "CONFIG_CONTENT": _beneath(
            env.get(f"{prefix}_CONFIG_CONTENT"), {"experimental": {"continue_loop_on_deny": True}}
        ),
        "DISABLE_AUTOUPDATE": "1",
        # It also listens on a local port, which would be open to every user and lane.
        "SERVER_PASSWORD": secrets.token_hex(),
        # Only its log tells of a provider's error while it waits to try again.
        "PRINT_LOGS": "1",
        "LOG_LEVEL": "ERROR",
    }
    return {f"{prefix}_{name}": value for name, value in ours.items()}


def _beneath(users: str | None, ours: dict[str, object]) -> str:
    """Two JSON objects as one, in which the user's keys win. What is not plain JSON stays as it is."""
    with suppress(ValueError, TypeError):
        return json.dumps(ours | json.loads(users or "{}"))
    return str(users)

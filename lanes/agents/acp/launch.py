"""How an ACP agent is started: its command, its variables, and what it needs in the sandbox."""

import os
from pathlib import Path

from msgspec.structs import replace

from lanes.agents.acp import opencode
from lanes.agents.acp.known import KNOWN, PROVIDER_KEYS
from lanes.agents.catalog import BUILT_IN
from lanes.agents.child import as_child
from lanes.agents.permissions import allowance
from lanes.agents.program import load
from lanes.agents.request import AgentPass
from lanes.agents.result_file import RESULT_FILE
from lanes.agents.state import Login, State, home
from lanes.process.child import Child

_XDG = {
    ".local/share": "XDG_DATA_HOME",
    ".local/state": "XDG_STATE_HOME",
    ".cache": "XDG_CACHE_HOME",
    ".config": "XDG_CONFIG_HOME",
}
# The user's next session would run or obey files with these names, so they are read-only.
_SETTINGS = (
    *("settings*.json", "config.json", "mcp*.json", "hooks.json", "package.json"),
    *("*.jsonc", "*.toml", "*.yaml"),
    *("agent", "agents", "command", "commands", "extensions", "plugin", "plugins", "rules", "skills"),
    *("tools", "node_modules", "packages"),
)


def command_line(request: AgentPass) -> list[str]:
    argv = list(request.spec.command)
    if request.spec.program == "gemini":  # It refuses a path outside these folders without asking.
        argv += [f"--include-directories={folder}" for folder in allowance(request).folders]
    return [*argv, *request.spec.args]


def child_for(request: AgentPass, result_file: Path) -> Child:
    name, env = str(request.spec.program), request.environment | {RESULT_FILE: str(result_file)}
    if name == "gemini":
        env["GEMINI_CLI_TRUST_WORKSPACE"] = "true"
    if name in opencode.NAMES:
        env |= opencode.variables(name, request)
    if not (request.sandbox and name in KNOWN):
        return as_child(request, command_line(request), env)
    folders = [_located(folder, env) for folder in KNOWN[name].folders]
    states = [State(folder=folder, settings=(*_SETTINGS, f"{name}.json")) for folder in folders]
    login = Login(_secrets(name, request.model))
    if name in BUILT_IN:
        states.append(load(name).state(env))
        login += load(name).credentials(request)
    login += Login(files=tuple(path for state in states for path in state.protect()))
    child = as_child(request, command_line(request), env, login=login)
    writes = (path for state in states for path in (state.folder, *state.also_writes))
    return replace(child, access=replace(child.access, writes=(*child.access.writes, *writes)))


def _secrets(name: str, model: str | None) -> tuple[str, ...]:
    known, (provider, slash, _) = KNOWN[name], (model or "").partition("/")
    # For other agents, what stands before a slash may be the model's maker, and not who serves it.
    if slash and name in opencode.NAMES and provider in PROVIDER_KEYS:
        return known.secrets + PROVIDER_KEYS[provider]
    return known.secrets + tuple(key for keys in PROVIDER_KEYS.values() for key in keys if known.any_provider)


def _located(folder: str, env: dict[str, str]) -> Path:
    base, name = os.path.split(folder)
    return home(env) / (env.get(_XDG.get(base, "")) or base) / name

"""Finds the agent that a name stands for, and says what it can do."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from lanes.model.agents import AgentSpec, Session
from lanes.model.errors import LanesError
from lanes.model.settings import SETTINGS_FILE
from lanes.model.text import one_line, safe_name

CUSTOM = "custom"
BUILT_IN = ("claude", "codex", "pi", "gemini")


def resolve(name: str, configured: Mapping[str, AgentSpec], checkout: Path) -> AgentSpec:
    spec = configured.get(name, AgentSpec())
    program = spec.program or (name if name in BUILT_IN else CUSTOM)
    if program not in (*BUILT_IN, CUSTOM):
        raise LanesError(
            f"[agents.{one_line(name)}] in {SETTINGS_FILE} has program = {program!r}. "
            f"Use one of {', '.join(BUILT_IN)}, or leave it out and set `command`."
        )
    first, *rest = spec.command or (_script(name, checkout) if program == CUSTOM else program,)
    if "/" in first:
        first = str(checkout / os.path.expanduser(first))
    return replace(spec, name=name, program=program, command=(first, *rest))


def _script(name: str, checkout: Path) -> str:
    config = Path(os.getenv("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"))
    places = [f"the built-in agents ({', '.join(BUILT_IN)})"]
    places.append(f"`command` under [agents.{one_line(name)}] in {checkout / SETTINGS_FILE}")
    if safe_name(name) == name:
        for script in (checkout / ".lanes-agents" / name, config / "lanes/agents" / name):
            if script.is_file():
                return str(script)
            places.append(str(script))
        if found := shutil.which(f"lanes-agent-{name}"):
            return os.path.abspath(found)
        places.append(f"lanes-agent-{name} on PATH")
    checked = "".join(f"\n  {place}" for place in places)
    raise LanesError(
        f"There is no agent named {one_line(name)!r}. Checked:{checked}\n"
        "Put a command or a script in one of those places, or choose another agent with -s."
    )


def model_for(spec: AgentSpec, model: str | None) -> str | None:
    model = model or spec.model
    return model and spec.shorthands.get(model, model)


def family_of(spec: AgentSpec, model: str | None) -> str:
    return spec.family or spec.name


def can_resume(spec: AgentSpec, session: Session, directory: Path) -> bool:
    return session.agent == spec.name


def reports_cost(spec: AgentSpec) -> bool:
    return spec.program in ("claude", "pi")

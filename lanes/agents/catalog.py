"""Finds the agent that a name stands for, and says what it can do."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from lanes.agents.models import SHORTHANDS, family_named_in
from lanes.agents.request import CUSTOM
from lanes.model.agents import AgentSpec, Session
from lanes.model.errors import LanesError
from lanes.model.settings import SETTINGS_FILE, Settings
from lanes.model.text import one_line, safe_name


class _Traits(NamedTuple):
    """What must be known of a built-in program without loading its module."""

    family: str  # of the models that it usually runs
    reports_cost: bool = False
    files_sessions_by_directory: bool = False


BUILT_IN = {
    "claude": _Traits("claude", reports_cost=True),
    "codex": _Traits("gpt"),
    "pi": _Traits("pi", reports_cost=True, files_sessions_by_directory=True),
    "gemini": _Traits("gemini", files_sessions_by_directory=True),
}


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
    family = spec.family or (name if program == CUSTOM else BUILT_IN[program].family)
    return replace(spec, name=name, program=program, command=(first, *rest), family=family)


def as_chosen(name: str, settings: Settings, checkout: Path, *, in_mix: bool) -> AgentSpec:
    """With the model and arguments of the settings. Those that name no agent are only for the mix."""
    spec = resolve(name, settings.agents, checkout)
    own = [each.partition("=")[2] for each in settings.model if each.startswith(f"{name}=")]
    common = [each for each in settings.model if "=" not in each and in_mix]
    args = spec.args + (settings.subagent_args if in_mix else ())
    return replace(spec, args=args, model=next(reversed(own or common), spec.model))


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
    """None leaves the choice to the program."""
    shorthands = SHORTHANDS.get(str(spec.program), {}) | {
        ":" + short.removeprefix(":"): meaning for short, meaning in spec.shorthands.items()
    }
    unused = dict(shorthands)  # one may stand for another, but not in a circle
    model = model or spec.model
    while model and model.startswith(":"):
        if model not in unused:
            problem = "stands for itself" if model in shorthands else "is unknown"
            raise LanesError(
                f"The model shorthand {one_line(model)} {problem} for {spec.name}, which has: "
                f"{', '.join(shorthands) or 'none'}. Give the model's full name, or set `shorthands` under "
                f"[agents.{spec.name}] in {SETTINGS_FILE}."
            )
        model = unused.pop(model)
    if model and (model.startswith("-") or not model.isprintable()):
        raise LanesError(f"{one_line(model)!r} is not a model's name. Correct it for {spec.name}.")
    return model or None


def family_of(spec: AgentSpec, model: str | None) -> str:
    """A family that the user set, or else the one that the model's name shows, or else the program's."""
    traits = BUILT_IN.get(str(spec.program))
    if traits is None or spec.family not in (None, traits.family):
        return spec.family or spec.name
    return family_named_in(model_for(spec, model) or "") or traits.family


def can_resume(spec: AgentSpec, session: Session, directory: Path) -> bool:
    return session.agent == spec.name and not (
        resumes_in_place(spec) and Path(session.directory) != directory
    )


def resumes_in_place(spec: AgentSpec) -> bool:
    return spec.program in BUILT_IN and BUILT_IN[spec.program].files_sessions_by_directory


def reports_cost(spec: AgentSpec) -> bool:
    """Whether its passes can be counted on to state their cost. A custom agent's may, or may not."""
    return spec.program in BUILT_IN and BUILT_IN[spec.program].reports_cost

"""Finds the agent that a name stands for, and says what it can do."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from lanes.agents.acp.known import KNOWN
from lanes.agents.models import SHORTHANDS, family_named_in
from lanes.agents.request import ACP, CUSTOM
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
# The agents that need no table, each with the program that it starts.
PROGRAMS = {name: name for name in BUILT_IN} | {
    name: known.argv[0] for name, known in KNOWN.items() if name not in BUILT_IN
}


def resolve(name: str, configured: Mapping[str, AgentSpec], checkout: Path) -> AgentSpec:
    spec = configured.get(name, AgentSpec())
    table = f"[agents.{one_line(name)}] in {SETTINGS_FILE}"
    if spec.program and spec.program not in (*PROGRAMS, CUSTOM):
        raise LanesError(
            f"{table} has program = {spec.program!r}. Use one of {', '.join(BUILT_IN)} or a well-known "
            "ACP agent such as opencode, or leave it out and set `command`."
        )
    protocol = spec.protocol.lower() if spec.protocol else None
    if protocol not in (None, ACP):
        raise LanesError(f'{table} has protocol = {spec.protocol!r}. Use "{ACP}", or leave it out.')
    program, command = spec.program or (name if name in BUILT_IN else None), spec.command
    if not command and program in (None, CUSTOM):
        # The user's own script comes before a well-known agent of that name.
        command = _script(name, checkout, required=program == CUSTOM or name not in KNOWN)
    if not program:
        program = _speaker_of_acp(name, command) if protocol or not command else CUSTOM
    if program not in (*BUILT_IN, CUSTOM):
        protocol = ACP
    first, *rest = command or (KNOWN[program].argv if protocol else (program,))
    if "/" in first:
        first = str(checkout / os.path.expanduser(first))
    family = spec.family or _usual_family(name, program)
    return replace(spec, name=name, program=program, protocol=protocol, command=(first, *rest), family=family)


def _speaker_of_acp(name: str, command: tuple[str, ...]) -> str:
    """Which well-known agent this is, by its command or else its name."""
    started = Path(command[0]).name if command else None
    by_command = (each for each, known in KNOWN.items() if known.argv[0] == started)
    return next(by_command, name if name in KNOWN else CUSTOM)


def _usual_family(name: str, program: str | None) -> str:
    if program in BUILT_IN:
        return BUILT_IN[program].family
    return program if program in KNOWN else name


def as_chosen(name: str, settings: Settings, checkout: Path, *, in_mix: bool) -> AgentSpec:
    """With the model and arguments of the settings. Those that name no agent are only for the mix."""
    spec = resolve(name, settings.agents, checkout)
    own = [each.partition("=")[2] for each in settings.model if each.startswith(f"{name}=")]
    common = [each for each in settings.model if "=" not in each and in_mix]
    args = spec.args + (settings.subagent_args if in_mix else ())
    return replace(spec, args=args, model=next(reversed(own or common), spec.model))


def _script(name: str, checkout: Path, *, required: bool) -> tuple[str, ...]:
    config = Path(os.getenv("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"))
    places = [f"the built-in agents ({', '.join(BUILT_IN)})"]
    places.append(f"the well-known ACP agents ({', '.join(each for each in KNOWN if each not in BUILT_IN)})")
    places.append(f"`command` under [agents.{one_line(name)}] in {checkout / SETTINGS_FILE}")
    if safe_name(name) == name:
        for script in (checkout / ".lanes-agents" / name, config / "lanes/agents" / name):
            if script.is_file():
                return (str(script),)
            places.append(str(script))
        if found := shutil.which(f"lanes-agent-{name}"):
            return (os.path.abspath(found),)
        places.append(f"lanes-agent-{name} on PATH")
    if not required:
        return ()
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
    usual = _usual_family(spec.name, spec.program)
    if (spec.program == CUSTOM and not spec.protocol) or spec.family not in (None, usual):
        return spec.family or spec.name
    return family_named_in(model_for(spec, model) or "") or usual


def can_resume(spec: AgentSpec, session: Session, directory: Path) -> bool:
    return session.agent == spec.name and not (
        resumes_in_place(spec) and Path(session.directory) != directory
    )


def resumes_in_place(spec: AgentSpec) -> bool:
    if spec.protocol == ACP:  # The protocol does not promise more.
        return True
    return spec.program in BUILT_IN and BUILT_IN[spec.program].files_sessions_by_directory


def reports_cost(spec: AgentSpec) -> bool:
    """Whether its passes can be counted on to state their cost. A custom agent's may, or may not."""
    if spec.protocol == ACP:
        return spec.program in ("claude", "opencode")
    return spec.program in BUILT_IN and BUILT_IN[spec.program].reports_cost

"""What can be known of an agent before it is paid for."""

import os
import re
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from lanes.agents.acp.known import KNOWN
from lanes.agents.catalog import BUILT_IN, model_for
from lanes.agents.request import ACP, CUSTOM
from lanes.model.agents import AgentSpec
from lanes.model.settings import SETTINGS_FILE
from lanes.model.text import one_line
from lanes.process.child import AS_THE_USER, Child, Sandbox, TimedOut, capture

if TYPE_CHECKING:
    from lanes.agents.program import Program


def cannot_start(spec: AgentSpec, env: Mapping[str, str], *, sandboxed: bool = False) -> str | None:
    """Why a pass would not start, and the fix. Starts no process."""
    env, program, command = {**env, **spec.env}, _program(spec), spec.command[0]
    if shutil.which(command, path=env.get("PATH", os.defpath)):
        return program.obstacle(spec, env, sandboxed=sandboxed) if program else None
    if "/" in command and os.path.isfile(command):
        return f"{command} is not executable. Run: chmod +x {command}"
    known = KNOWN.get(str(spec.program)) if spec.protocol == ACP else None
    package = program.package if program else known and known.package
    install = f"Install it (npm install -g {package})" if package else "Install it"
    # With `command` alone, a well-known name would become a custom agent.
    keys = f'`protocol = "{ACP}"` and `command`' if known else "`command`"
    return f"{command} was not found. {install}, or set {keys} under [agents.{spec.name}] in {SETTINGS_FILE}."


def login(spec: AgentSpec, env: Mapping[str, str]) -> str | None:
    """Which kind of login will pay. For pi that depends on `spec.model`."""
    if spec.program not in BUILT_IN:
        return "the login that it is set up with pays" if spec.protocol == ACP else None
    chosen = replace(spec, model=model_for(spec, None))
    return one_line(_load(spec).login(chosen, {**env, **spec.env}), 200)


def confinement(spec: AgentSpec, env: Mapping[str, str], sandbox: Sandbox | None = None) -> str | None:
    """What confines the agent's commands on this machine. It tries to start the agent's own sandbox."""
    if not (program := _program(spec)) and spec.protocol != ACP:
        return "it runs in the sandbox of lanes" if sandbox else None
    if spec.bypass and sandbox:
        return "`bypass` is set, so only the sandbox of lanes confines it, and it may use the network"
    if spec.bypass:
        return "`bypass` is set, so it may do whatever you may"
    if not program:
        where = "it runs in the sandbox of lanes" if sandbox else "no sandbox"
        return f"{where}; when it asks, it may edit the lane, and run the checks and the commands in `allow`"
    return lost_sandbox(spec, env, sandbox) or program.confinement(spec, {**env, **spec.env}, sandbox)


def lost_sandbox(spec: AgentSpec, env: Mapping[str, str], sandbox: Sandbox | None) -> str | None:
    """What the agent loses, if its own sandbox has to give way to that of lanes."""
    program = _program(spec)
    if spec.bypass or not program or not (reason := program.gives_way(spec, {**env, **spec.env}, sandbox)):
        return None
    said = f"only the sandbox of lanes confines it, since its own cannot start there ({reason})"
    return said if spec.network else f"{said}; so its commands can reach the network, despite network = false"


def version(spec: AgentSpec, env: Mapping[str, str]) -> str | None:
    """None for a custom agent, which might take `--version` for the start of a pass."""
    if spec.protocol == ACP:
        from lanes.agents.acp import adapter

        return adapter.version(spec, env)
    if spec.program == CUSTOM:
        return None
    probe = Child(
        argv=[*spec.command, "--version"],
        env={**env, **spec.env},
        directory=Path(),
        timeout=30,
        access=AS_THE_USER,
        foreground=True,
    )
    try:
        done = capture(probe)
    except (OSError, TimedOut):
        return None
    found = re.search(rb"\d+\.\d+[\w.+-]*", done.stdout)
    return found.group().decode() if found and not done.returncode else None


def _program(spec: AgentSpec) -> "Program | None":
    """The adapter that runs its passes, if that is a built-in program's own."""
    return None if spec.program == CUSTOM or spec.protocol == ACP else _load(spec)


def _load(spec: AgentSpec) -> "Program":
    from lanes.agents.program import load

    return load(str(spec.program))

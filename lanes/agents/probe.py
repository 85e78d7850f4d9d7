"""What can be known of an agent before it is paid for."""

import os
import shutil
from collections.abc import Mapping

from lanes.model.agents import AgentSpec


def cannot_start(spec: AgentSpec, env: Mapping[str, str]) -> str | None:
    """Why a pass would not start, and the fix. Starts no process."""
    command = spec.command[0]
    if shutil.which(command, path={**env, **spec.env}.get("PATH", os.defpath)):
        return None
    if os.path.isfile(command):
        return f"{command} is not executable. Run: chmod +x {command}"
    return f"{command} was not found. Install it, or set `command` under [agents.{spec.name}]."


def login(spec: AgentSpec, env: Mapping[str, str]) -> str | None:
    return None


def version(spec: AgentSpec, env: Mapping[str, str]) -> str | None:
    return None

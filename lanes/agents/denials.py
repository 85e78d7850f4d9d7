"""What an agent was not allowed to do, and which setting would allow it."""

import json
import os

from msgspec import Struct

from lanes.agents.permissions import simple_commands
from lanes.model.agents import AgentSpec
from lanes.model.settings import SETTINGS_FILE
from lanes.model.text import one_line
from lanes.process.refusals import lacked_network, refused_path


class Denial(Struct, frozen=True):
    action: str
    setting: str
    path: str | None = None

    def explain(self, spec: AgentSpec) -> str:
        where = f"[agents.{spec.name}] in {SETTINGS_FILE}"
        return f"{spec.name} was not allowed to {self.action}. To allow it, add {self.setting} under {where}."


NO_NETWORK = Denial("reach the network", "network = true")


def _allow(*entries: str) -> str:
    return f"allow = {json.dumps([one_line(entry, 200) for entry in entries], ensure_ascii=False)}"


def denied_command(command: str) -> Denial:
    programs = dict.fromkeys(part.split()[0] for part in simple_commands(command[:2000]))
    return Denial(f"run `{one_line(command, 80)}`", _allow(*programs))


def denied_path(path: str) -> Denial:
    return Denial(f"use {one_line(path, 200)}", _allow(os.path.dirname(path).rstrip("/") + "/"), path)


def denied_tool(tool: str) -> Denial:
    return Denial(f"use {one_line(tool)}", _allow(tool))


def denied_by_sandbox(output: str) -> Denial | None:
    """A sandbox refuses silently; all that shows is the error that the command got. Only ever a hint."""
    if path := refused_path(output):
        return None if ".git/" in path else denied_path(path)  # git's files are meant to be read-only
    return NO_NETWORK if lacked_network(output) else None

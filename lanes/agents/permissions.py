"""What an agent's settings let it do, and which setting would lift a refusal."""

import json
import os
import re
import shutil
from pathlib import Path

from msgspec import Struct

from lanes.agents.request import AgentPass
from lanes.agents.state import Login, State
from lanes.model.agents import AgentSpec
from lanes.model.settings import SETTINGS_FILE
from lanes.model.text import one_line
from lanes.process.child import Access, Child
from lanes.process.refusals import lacked_network, refused_path

EVERY_COMMAND = "*"
_NO_LOGIN = Login()
_TOOL = re.compile(r"[A-Z][A-Za-z]+(\(.*\))?|mcp_\S+")
_QUOTED = r"""'[^']*'|"(?:\\.|[^"\\])*"|\\."""
_SIMPLE_COMMAND = re.compile(rf"((?:{_QUOTED}|(?! \d>)[^;&|\n<>])*)(?:{_QUOTED}|[<>]&|[^;&|\n])*")


class Allowance(Struct, frozen=True):
    """The pass's checks and the agent's `allow`, sorted by kind."""

    commands: list[str]  # prefixes of simple commands
    folders: list[str]
    tools: list[str]  # in the program's own words


def allowance(request: AgentPass) -> Allowance:
    # An interactive interface would open by asking whether to trust the scratch folder.
    allowed = Allowance([], [] if request.terminal else [str(request.scratch)], [])
    lines = list(request.checks)
    if not request.read_only:
        lines += ["lanes task create"] if "LANES_FOLLOW_UPS" in request.env else []
        allowed.folders.extend(map(str, _allowed_folders(request)))
        for entry in request.spec.allow:
            if is_tool := _TOOL.fullmatch(entry):
                allowed.tools.append(entry)
            # A program's name can look like a tool's, as Rscript does.
            is_program = is_tool and shutil.which(entry, path=request.environment.get("PATH"))
            if is_program or not (is_tool or _is_folder(entry)):
                lines.append(entry)
    allowed.commands.extend(dict.fromkeys(part for line in lines for part in _simple_commands(line)))
    return allowed


def as_child(
    request: AgentPass,
    argv: list[str],
    env: dict[str, str],
    state: State | None = None,
    login: Login = _NO_LOGIN,
) -> Child:
    writes, read_only = [request.scratch], list(login.files)
    if state:
        writes += [state.folder, *state.also_writes]
        read_only += state.protect() if request.sandbox else ()
    (read_only if request.read_only else writes).extend((request.directory, *request.also_writes))
    if not request.read_only:
        writes += _allowed_folders(request)
    return Child(
        argv=argv,
        env=env,
        directory=request.directory,
        timeout=request.timeout,
        access=Access(
            trusted=False,
            writes=tuple(writes),
            sandbox=request.sandbox,
            read_only=tuple(read_only),
            login=login.variables,
        ),
    )


def _allowed_folders(request: AgentPass) -> list[Path]:
    folders = filter(_is_folder, request.spec.allow)
    return [home(request.environment) / folder.removeprefix("~/") for folder in folders]


def _is_folder(entry: str) -> bool:
    return entry.startswith(("/", "~")) and entry.endswith("/")


def _simple_commands(line: str) -> list[str]:
    """Programs judge each part of `a && b | c` on its own, and without its redirections."""
    return [part.strip() for part in _SIMPLE_COMMAND.findall(line) if part.strip()]


def home(env: dict[str, str]) -> Path:
    return Path(env.get("HOME") or os.path.expanduser("~"))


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
    programs = dict.fromkeys(part.split()[0] for part in _simple_commands(command[:2000]))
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

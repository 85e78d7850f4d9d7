"""What an agent's settings let it do: the commands, folders and tools that a pass may use."""

import re
import shutil
from pathlib import Path

from msgspec import Struct

from lanes.agents.request import AgentPass
from lanes.agents.state import home

EVERY_COMMAND = "*"
READING_COMMANDS = (
    *("cat", "grep", "head", "ls", "pwd", "tail", "wc"),
    *("git diff", "git log", "git show", "git status"),
)
_TOOL = re.compile(r"[A-Z][A-Za-z]+(\(.*\))?|mcp_\S+")
QUOTED = r"""'[^']*'|"(?:\\.|[^"\\])*"|\\."""
_SIMPLE_COMMAND = re.compile(rf"((?:{QUOTED}|(?! \d>)[^;&|\n<>])*)(?:{QUOTED}|[<>]&|[^;&|\n])*")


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
        allowed.folders.extend(map(str, allowed_folders(request)))
        for entry in request.spec.allow:
            if is_tool := _TOOL.fullmatch(entry):
                allowed.tools.append(entry)
            # A program's name can look like a tool's, as Rscript does.
            is_program = is_tool and shutil.which(entry, path=request.environment.get("PATH"))
            if is_program or not (is_tool or _is_folder(entry)):
                lines.append(entry)
    allowed.commands.extend(dict.fromkeys(part for line in lines for part in simple_commands(line)))
    return allowed


def allowed_folders(request: AgentPass) -> list[Path]:
    folders = filter(_is_folder, request.spec.allow)
    return [home(request.environment) / folder.removeprefix("~/") for folder in folders]


def _is_folder(entry: str) -> bool:
    return entry.startswith(("/", "~")) and entry.endswith("/")


def simple_commands(line: str) -> list[str]:
    """Programs judge each part of `a && b | c` on its own, and without its redirections."""
    return [part.strip() for part in _SIMPLE_COMMAND.findall(line) if part.strip()]

"""Decides what an ACP agent may do when it asks, from its settings."""

import os
from collections.abc import Iterable
from pathlib import Path
from string import Template

from lanes.agents import denials, permissions
from lanes.agents.acp.commands import parse
from lanes.agents.acp.turn import Call
from lanes.agents.denials import Denial
from lanes.agents.request import AgentPass
from lanes.agents.state import home
from lanes.model.text import one_line

_READERS = (*permissions.READING_COMMANDS, "cd", "echo")


class Policy:
    def __init__(self, request: AgentPass) -> None:
        self._request, self._env = request, request.environment
        allowed = permissions.allowance(request)
        self._runs_anything = permissions.EVERY_COMMAND in allowed.commands
        scripts = filter(None, map(parse, allowed.commands))
        self._prefixes = [words for script in scripts for words in script.commands]
        folders = allowed.folders if request.read_only else [str(request.directory), *allowed.folders]
        self._writable = [Path(os.path.realpath(folder)) for folder in folders]

    def refusal(self, call: Call) -> Denial | None:
        request = self._request
        name = call.name or call.title or call.kind
        if request.spec.bypass and not request.read_only:
            return None
        if call.kind in ("other", "fetch") and name in request.spec.allow and not request.read_only:
            return None
        is_shell = call.kind == "other" and call.command and not name.startswith("mcp")
        match "execute" if is_shell else call.kind:
            case "read" | "search" | "think":
                return None
            case "fetch":
                return None if request.spec.network else denials.NO_NETWORK
            case "execute":
                return self._refusal_to_run(call.command or _unfenced(call.title), call.directory)
            case "edit" | "delete" | "move" if not request.read_only:
                return self._refusal_to_write(call.paths)
            case _:
                return denials.denied_tool(name)

    def _refusal_to_run(self, line: str, directory: str) -> Denial | None:
        if self._runs_anything or line.strip() in self._request.checks:
            return None
        script, action = parse(line), f"run `{one_line(line, 80)}`"
        unclear = Denial(action, f'allow = ["{permissions.EVERY_COMMAND}"]')
        if not script or not script.commands:
            return unclear
        if others := [words[0] for words in script.commands if not self._may_run(words)]:
            return Denial(action, denials.denied_command(";".join(others)).setting)
        try:
            paths = [Template(path).substitute(self._env) for path in script.written]
            if relative := [path for path in paths if not os.path.isabs(path)]:
                # Such a file is wherever the command has gone.
                visited = (words[-1] if words[1:] else "~" for words in script.commands if words[0] == "cd")
                folders = (directory, *(Template(path).substitute(self._env) for path in visited))
                paths += [os.path.join(folder, os.path.basename(relative[0])) for folder in folders]
            return self._refusal_to_write(paths)
        except (KeyError, ValueError):
            return unclear

    def _may_run(self, words: list[str]) -> bool:
        writes = any(word.startswith("--output") for word in words)  # as git's readers can
        prefixes = (*self._prefixes, *(() if writes else map(str.split, _READERS)))
        return any(words[: len(prefix)] == prefix for prefix in prefixes)

    def _refusal_to_write(self, paths: Iterable[str]) -> Denial | None:
        for path in paths:
            whole = f"{home(self._env)}{path[1:]}" if path.startswith("~") else path
            real = Path(os.path.realpath(self._request.directory / whole.replace("\0", "")))
            if not any(map(real.is_relative_to, self._writable)):
                return denials.denied_path(str(real))
        return None


def _unfenced(title: str) -> str:
    """Cursor and others title a command with itself, as Markdown code."""
    return title[1:-1] if len(title) > 2 and title[0] == title[-1] == "`" else title

"""What to tell the user of a path that was refused in the sandbox of lanes."""

import json
import os
import re
from pathlib import Path

from lanes.agents.request import AgentPass
from lanes.agents.state import home
from lanes.model.settings import SETTINGS_FILE
from lanes.model.text import one_line
from lanes.process.child import Access

_SHARED_BY_TOOLS = ("", ".cache", ".config", ".local", ".local/share", ".local/state")
_RUN_BY_THE_USER = (
    *(".profile", ".bashrc", ".bash_profile", ".bash_login", ".zshrc", ".zshenv", ".zprofile"),
    *(".config/fish", ".gitconfig", ".config/git", ".config/lanes", ".config/systemd", ".local/bin", "bin"),
)


def refused_write(request: AgentPass, access: Access, path: str) -> str:
    """For a write that the sandbox of lanes stopped."""
    path = re.sub(r"\.tmp\.\d+\.\w+$", "", path)  # claude first writes a file beside the one that it means.
    said = f"The sandbox refused {request.spec.name} a write to {one_line(path, 200)}"
    return f"{said}{how_to_allow(request.environment, access, path)}."


def how_to_allow(env: dict[str, str], access: Access, path: str) -> str:
    """The rest of a sentence that names a refused path, with no full stop."""
    if not (entry := _what_to_open(env, access, path)):
        return ", which is not for a lane to change"
    return f". To allow it, add sandbox_allow = {_listed(env, entry)} under [run] in {SETTINGS_FILE}"


def refused_by_program(request: AgentPass, access: Access, path: str) -> str:
    """For what the program's own sandbox or rules stopped. Only `allow` opens both those and the sandbox."""
    name, entry = request.spec.name, _what_to_open(request.environment, access, path)
    said = f"{name} was not allowed to use {one_line(path, 200)}"
    if not entry:
        return f"{said}, which is not for a lane to change."
    if not entry.is_dir() and (entry.exists() or entry.suffix):
        return f"{said}, and `allow` could open only the whole folder around it."
    setting = f"allow = {_listed(request.environment, entry, '/')}"
    return f"{said}. To allow it, add {setting} under [agents.{name}] in {SETTINGS_FILE}."


def _what_to_open(env: dict[str, str], access: Access, refused: str) -> Path | None:
    """The folder around the path, unless that would open far more than one tool needs."""
    assert access.sandbox
    path, own = Path(os.path.realpath(refused)), home(env).resolve()
    # What a sandbox always shows are the home folder, the checkout, its git dir and lanes itself.
    shown = [each.resolve() for each in access.sandbox.reads]
    closed = [
        *(each for each in shown if not own.is_relative_to(each)),
        *(each.resolve() for each in (*access.sandbox.hidden, *access.read_only)),
        *(own / name for name in _RUN_BY_THE_USER),
        *map(Path, ("/proc", "/sys", "/etc")),
    ]
    if any(map(path.is_relative_to, closed)):
        return None
    kept_whole = (*closed, *(own / name for name in _SHARED_BY_TOOLS), *access.sandbox.private)
    choices = (path.parent, path) if len(path.parts) > 3 else (path,)
    return next((each for each in choices if not any(kept.is_relative_to(each) for kept in kept_whole)), None)


def _listed(env: dict[str, str], path: Path, ending: str = "") -> str:
    own = home(env).resolve()
    entry = f"~/{path.relative_to(own)}" if path.is_relative_to(own) else str(path)
    return json.dumps([one_line(entry, 200) + ending], ensure_ascii=False)

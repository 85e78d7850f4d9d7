"""Says what the sandbox refused a command, and which setting would lift that."""

import json
import os
from pathlib import Path

from lanes.lane.sandbox.allowed import why_not_allowed
from lanes.lane.sandbox.places import home_of
from lanes.model.layout import Layout
from lanes.model.settings import SETTINGS_FILE, Settings
from lanes.model.text import one_line
from lanes.process.refusals import lacked_network, refused_path

_SHARED_BY_TOOLS = ("", ".cache", ".config", ".local", ".local/share", ".local/state")


def refusal_hint(settings: Settings, layout: Layout, output: str, *, offline: bool) -> str | None:
    """It has no full stop, like a failure's summary."""
    if not settings.sandbox:
        return None
    if refused := refused_path(output):
        said = f"The sandbox refused a write to {one_line(refused, 200)}"
        if entry := _entry_for(Path(refused), settings, layout):
            setting = f"sandbox_allow = {json.dumps([one_line(entry, 200)], ensure_ascii=False)}"
            return f"{said}. To allow it, add {setting} under [run] in {SETTINGS_FILE}"
        return f"{said}, which no sandbox_allow can open. Write to the lane or to $TMPDIR instead"
    if offline and lacked_network(output):
        return "Checks have no network. Fetch what it needs in `setup`, or set check_network = true"
    return None


def _entry_for(path: Path, settings: Settings, layout: Layout) -> str | None:
    """The folder around the path, unless that would open far more than one tool needs."""
    home = home_of(os.environ | settings.env)
    broad = len(path.parts) <= 3 or path.parent in (home / name for name in _SHARED_BY_TOOLS)
    for each in (path,) if broad else (path.parent, path):
        if not why_not_allowed(each, settings, layout):
            return f"~/{each.relative_to(home)}" if each.is_relative_to(home) else str(each)
    return None

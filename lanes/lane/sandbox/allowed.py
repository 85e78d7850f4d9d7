"""The paths that `sandbox_allow` names."""

import os
import re
from pathlib import Path

from lanes.lane.sandbox.places import home_of, temporary_roots
from lanes.lane.site import worktrees_folder
from lanes.model.errors import LanesError
from lanes.model.layout import Layout
from lanes.model.settings import Settings
from lanes.model.text import one_line
from lanes.process.files import private_dir


def full_path(entry: str, checkout: Path) -> Path:
    return Path(os.path.normpath(checkout / os.path.expanduser(entry)))


def require_sensible(settings: Settings, layout: Layout) -> None:
    for entry in settings.sandbox_allow:
        path = full_path(entry, layout.checkout)
        if why := _why_not_a_path(entry, path) or _why_not_allowed(path, settings, layout):
            raise LanesError(f'sandbox_allow has "{one_line(entry)}", which {why}.')


def make_allowed(settings: Settings, layout: Layout) -> list[Path]:
    """Only what exists can be made writable. A missing x.log or .xrc is made as a file."""
    paths = [full_path(entry, layout.checkout) for entry in settings.sandbox_allow]
    for entry, path in zip(settings.sandbox_allow, paths, strict=True):
        # A socket or a device is for its owner to make.
        if os.path.lexists(path) or path.suffix == ".sock" or path.parts[1:2] in (("dev",), ("run",)):
            continue
        try:
            if (path.suffix or entry.endswith(("rc", "history"))) and not entry.endswith("/"):
                (private_dir(path.parent) / path.name).touch(0o600)
            else:
                private_dir(path)
        except OSError as error:
            raise LanesError(
                f'sandbox_allow has "{one_line(entry)}", which cannot be made: {error.strerror}. '
                "Make it yourself, or take it out."
            ) from error
    return paths


def _why_not_allowed(path: Path, settings: Settings, layout: Layout) -> str | None:
    """The cause, and after a full stop the fix."""
    real, home = Path(os.path.realpath(path)), home_of(os.environ | settings.env)
    narrower = "Name only the folder that a tool needs"
    if real in temporary_roots(layout.checkout, home):
        return f"would show the lanes to each other. Each already has its own {path}. {narrower}"
    for whole, name in ((home.resolve(), "your whole home folder"), (layout.checkout, "your checkout")):
        if whole.is_relative_to(real):
            return f"would open {name} to every agent. {narrower}"
    closed = {
        layout.git_dir: "your git folder",
        layout.state: "the board",
        layout.records: "the records of runs",
        worktrees_folder(layout).parent: "the other lanes",
        Path("/proc"): "/proc",
        Path("/sys"): "/sys",
    }
    if settings.held_out_dir:
        closed[layout.checkout / settings.held_out_dir] = "the held-out tests"
    for folder, name in closed.items():
        if real.is_relative_to(os.path.realpath(folder)):
            return f"would open {name} to every agent. Take it out"
    return None


def _why_not_a_path(entry: str, path: Path) -> str | None:
    if re.search(r"[*?$]", entry) and not os.path.lexists(path):
        return "is read as it stands, with no pattern or variable. Write out the path of a file or a folder"
    if os.path.expanduser(entry).startswith("~"):
        return "names a user that does not exist. For your home folder, start it with ~/"
    return None

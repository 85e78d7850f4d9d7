"""A run's folder: making it, and naming and writing the files in it."""

import errno
import hashlib
import os
import re
from datetime import UTC, datetime
from pathlib import Path

from lanes.model.errors import LanesError
from lanes.model.layout import Layout
from lanes.model.text import safe_name
from lanes.process.files import private_dir, write_whole
from lanes.report.records.encoding import encode

SCHEMA_VERSION = 1
STATUS_FILE = "parallel_runner_status.json"
EVENTS_FILE = "events.jsonl"
REPORT_FILE = "report.html"

# Scripts find these by pattern, so no task's file may begin like one.
_RESERVED = re.compile(r"aggregation_|merged_|answers_|parallel_runner_", re.IGNORECASE)


def create_run_folder(layout: Layout, output_dir: Path | None) -> Path:
    """Its name is the run's ID. A relative `output_dir` starts at the top of the checkout."""
    runs = layout.checkout / output_dir if output_dir else layout.records / "runs"
    try:
        _ignore_itself(private_dir(layout.records))
        folder = _new_folder(private_dir(runs).resolve())
        prepare_run_folder(layout, folder)
    except OSError as error:
        raise LanesError(f"Cannot make the run's folder in {runs}: {error}") from error
    return folder


def prepare_run_folder(layout: Layout, folder: Path) -> None:
    """Makes whatever is missing of a run's folder, and makes it the latest."""
    for ignored in (layout.records, folder):  # `output_dir` may be inside the checkout
        _ignore_itself(private_dir(ignored))
    private_dir(folder / "logs")
    private_dir(folder / "gates")
    earlier = board_latest(layout).resolve()
    if (earlier / STATUS_FILE).exists() and not (run_links(layout) / earlier.name).exists():
        _point(run_links(layout) / earlier.name, earlier, relative=False)  # Release 0.1 made no such link.
    for link in (run_links(layout) / folder.name, layout.latest_run, board_latest(layout)):
        _point(link, folder, relative=folder.parent == (layout.records / "runs").resolve())


def board_latest(layout: Layout) -> Path:
    """A link to the newest run of the board, whichever worktree it was started in."""
    return layout.state / "latest"


def run_links(layout: Layout) -> Path:
    """Holds a link to each run of the board, since a run's folder may be anywhere."""
    return layout.state / "runs"


def _point(link: Path, folder: Path, *, relative: bool) -> None:
    parent = private_dir(link.parent).resolve()
    draft = parent / f".latest-{folder.name}"
    try:
        draft.symlink_to(os.path.relpath(folder, parent) if relative else folder)
    except OSError as error:
        if error.errno not in (errno.EPERM, errno.EOPNOTSUPP, errno.ENOSYS):
            raise
        why = f"the file system of {parent} has no symbolic links. Move the repository to one that has"
        raise OSError(why) from error
    os.replace(draft, link)


def _ignore_itself(folder: Path) -> None:
    if not (folder / ".gitignore").exists():
        write_whole(folder / ".gitignore", b"*\n")


def _new_folder(runs: Path) -> Path:
    while True:
        # In UTC, the IDs still sort when the clocks go back.
        folder = runs / f"{datetime.now(UTC):%Y%m%d-%H%M%S-%f}"
        try:
            folder.mkdir(mode=0o700)
        except FileExistsError:
            continue
        return folder


def write_json(path: Path, value: object) -> None:
    write_whole(path, encode(value, indent=True) + b"\n")


class FileNames:
    """Gives each owner a file name of its own, also where the file system ignores case."""

    def __init__(self) -> None:
        self._owners: dict[str, str | None] = {EVENTS_FILE: None, REPORT_FILE: None}

    def claim(self, stem: str, extension: str, owner: str) -> str:
        """Returns `stem.extension`, or a name with a hash if that is reserved or has another owner."""
        stem = safe_name(stem)
        name = f"{stem}.{extension}"
        if _RESERVED.match(name) or self._owners.setdefault(name.lower(), owner) != owner:
            # No safe name starts with an underscore.
            return f"_{stem}-{hashlib.sha256(owner.encode(errors='replace')).hexdigest()[:10]}.{extension}"
        return name

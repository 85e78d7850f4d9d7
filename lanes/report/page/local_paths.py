"""Takes this machine's paths out of a report, which is meant to be shared, and links its logs."""

import os
import re
import tempfile
from pathlib import Path
from urllib.parse import quote

from lanes.lane.site import worktrees_folder
from lanes.model.layout import Layout
from lanes.report.records.runs import run_folders

# A path starts outside a word, or after a colour code or a flag like -I. A slash first makes a search quick.
_START = r"/(?:(?<![\w.~-]/)|(?<=[\d\[]m/)|(?<=\W-[A-Za-z]/)|(?<=^-[A-Za-z]/))"
_END = r"(?![\w-]|\.\w)"
_ANY_FOLDER = r"[^\s'\"`:\x1b]{0,300}?"
_WORKER = r"/(?:lane|checker)-\d+"
_LOG = r"(?P<run>\d{8}-\d{6}-\d{6})/(?P<file>logs/[\w.-]*\w)"
# A test's message, and a reason from release 0.1, may hold colour codes as text, or the start of one.
_SPELT_COLOUR = re.compile(r"\\x1b\[[\d;]*[mK]|\\x1b(\[[\d;]*)?(?=…)")


class LocalPaths:
    def __init__(self, layout: Layout, written_to: Path | None) -> None:
        self._checkout = checkout = layout.checkout
        self._runs = {folder.name: folder for folder in run_folders(layout)}
        self._report_folder = written_to.resolve().parent if written_to else None
        self.links: dict[str, str | None] = {}  # by each log as it is shown: its address, if one would work
        worktrees, temp = worktrees_folder(layout), Path(tempfile.gettempdir())
        home = Path(os.path.expanduser("~"))
        places = "|".join({_pattern(folder.parent) for folder in self._runs.values()} | {_ANY_FOLDER})
        self._log = re.compile(rf"{_START}(?:{places})/{_LOG}")
        # A run may have had another XDG_STATE_HOME, or have worked on another machine.
        lane = rf"(?:{_pattern(worktrees)}|{_ANY_FOLDER}/lanes/[\w.-]+-[0-9a-f]{{10}}){_WORKER}"
        lane_temp = rf"(?:{_pattern(temp)}|{_pattern(temp.resolve())}|tmp)/lanes-[a-z0-9_]{{8}}"
        names = {home: "~", temp: "$TMPDIR", checkout: ".", layout.git_dir: ".git"}
        if not (state := worktrees.parents[1]).is_relative_to(home):
            names[state] = "$XDG_STATE_HOME"
        names = {form: name for path, name in names.items() for form in (path, path.resolve())}
        patterns = {lane: ".", lane_temp: "$TMPDIR"} | {
            _pattern(path): names[path]
            for path in sorted(names, key=lambda path: -len(path.parts))
            if path.is_absolute() and str(path) not in ("/", "/tmp")  # These are the same on any machine.
        }
        self._folders = [(re.compile(f"{_START}{each}{_END}"), name) for each, name in patterns.items()]

    def text(self, text: str) -> str:
        """A path in a lane or in the checkout then starts at the top of the repository."""
        if "/" in text:
            text = self._log.sub(self._shown_log, text)
            for pattern, name in self._folders:
                text = pattern.sub(name, text)
        return text

    def reason(self, text: str) -> str:
        return self.text(_SPELT_COLOUR.sub("", text))

    def command(self, command: str) -> str:
        """It must still work from the top of the checkout, and in quotes `~` would not."""
        return command.replace(f"{self._checkout}/", "./")

    def log_file(self, recorded: str) -> Path | None:
        """Where it is now, since the repository may have been moved."""
        found = re.search(f"{_LOG}$", recorded)
        return self._file(found) if found else None

    def _file(self, found: re.Match[str]) -> Path | None:
        folder = self._runs.get(found["run"])
        return folder / found["file"] if folder else None

    def _shown_log(self, found: re.Match[str]) -> str:
        file, checkout = self._file(found), self._checkout.resolve()
        top: Path | None
        if file and file.is_relative_to(checkout):
            shown, top = str(file.relative_to(checkout)), checkout
        else:
            shown, top = f"…/{found['run']}/{found['file']}", file.parents[2] if file else None
        here = self._report_folder
        # A link from further away would spell out the folders between the two.
        if file and top and here and here.is_relative_to(top) and os.path.isfile(file):
            self.links[shown] = "./" + quote(os.fsencode(os.path.relpath(file, here)))
        else:
            self.links[shown] = None
        return shown


def _pattern(folder: Path) -> str:
    """For the place after `_START`."""
    return re.escape(str(folder).removeprefix("/"))

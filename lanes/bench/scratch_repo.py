"""A throwaway repository with a scripted agent, and the real `lanes` command to run in it."""

import os
import shlex
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from lanes.bench.meter import Metered, meter
from lanes.bench.workloads import AGENT, OUTPUT_FOLDER, SHARED_FILE, ScriptedTask
from lanes.board.typed_fields import without_typed_fields
from lanes.git.command import Git, without_git_variables
from lanes.model.errors import LanesError
from lanes.model.layout import Layout
from lanes.model.settings import SETTINGS_FILE
from lanes.model.tasks import Task
from lanes.model.text import listed

TARGET = "main"
_FILES_A_FOLDER = 50
# Whatever the user's own configuration says, every runner gets the same git.
_CONFIG = """
[user]
name = lanes bench
email = bench@localhost
[commit]
gpgSign = false
[core]
autocrlf = false
excludesFile = /dev/null
hooksPath = /dev/null
logAllRefUpdates = true
[gc]
auto = 0
"""


class ScratchRepo:
    def __init__(self, root: Path, object_format: str, executable: Path | None) -> None:
        self.root = root
        self._lanes = [str(executable)] if executable else [sys.executable, "-m", "lanes"]
        self._counts = root / "counts"
        self._counts.touch()
        self.layout = Layout(root / "repo", root / "repo" / ".git")
        self.layout.checkout.mkdir()
        self.git = Git(self.layout.checkout)
        self.git("init", "-q", "--template=", "-b", TARGET, f"--object-format={object_format}")
        with (self.layout.git_dir / "config").open("a") as config:
            config.write(_CONFIG)
        inherited = without_git_variables(os.environ)
        self.env = {name: value for name, value in inherited.items() if not name.startswith("LANES_")}
        self.env["XDG_STATE_HOME"] = str(root / "state")

    def fill(self, files: int) -> None:
        """Commits that many files of about 1 kB, and checks them out."""
        contents = {SHARED_FILE: "start\n", f"{OUTPUT_FOLDER}/start": "start\n"}
        for number in range(files):
            contents[f"src/{number // _FILES_A_FOLDER}/{number}.txt"] = f"A line of file {number}.\n" * 50
        changes = (f"M 644 inline {path}\ndata {len(text)}\n{text}" for path, text in contents.items())
        self.git("fast-import", "--quiet", stdin=commit_record(TARGET, "".join(changes).encode()))
        self.git("reset", "-q", "--hard")

    def set_agent(self, script: str = AGENT, run_settings: str = "") -> None:
        command = msgspec.json.encode(["/bin/sh", "-c", script]).decode()
        settings = f'[run]\nservice = "scripted"\n{run_settings}\n[agents.scripted]\ncommand = {command}\n'
        (self.layout.checkout / SETTINGS_FILE).write_text(settings)

    def count_as(self, word: str) -> str:
        """A shell command by which a script counts its own runs."""
        return f"echo {word} >> {shlex.quote(str(self._counts))}"

    def counts(self) -> Counter[str]:
        return Counter(self._counts.read_text().split())

    def import_tasks(self, tasks: Iterable[Task]) -> Metered:
        path = self.root / "board.jsonl"
        path.write_bytes(msgspec.json.Encoder().encode_lines(map(without_typed_fields, tasks)))
        return self.lanes("import", str(path))

    def lanes(self, *args: str) -> Metered:
        """A run that leaves tasks for a person is a result. Any other failure is an error."""
        done = meter([*self._lanes, *args], self.layout.checkout, self.env)
        if done.exit_code not in (0, 2):
            raise LanesError(
                f"The benchmark's `lanes {args[0]}` exited {done.exit_code}:\n{done.output[-2000:]}"
            )
        return done

    def verify(self, scripted: list[ScriptedTask]) -> None:
        """Raises unless the target holds the work of exactly these tasks. A figure counts only then."""
        written = self.git("ls-tree", "--name-only", f"{TARGET}:{OUTPUT_FOLDER}").split()
        lines = self.git("cat-file", "blob", f"{TARGET}:{SHARED_FILE}").split()
        for found, wanted in ((written, scripted), (lines, [task for task in scripted if task.shares])):
            names = ["start", *(task.name for task in wanted)]
            if sorted(found) != sorted(names):
                wrong = listed(sorted(set(found) ^ set(names))) or "a repeated line"
                raise LanesError(f"The benchmark's target does not hold the work that was done: {wrong}.")


@contextmanager
def open_scratch_repo(object_format: str = "sha1", executable: Path | None = None) -> Iterator[ScratchRepo]:
    with tempfile.TemporaryDirectory(prefix="lanes-bench-", ignore_cleanup_errors=True) as root:
        yield ScratchRepo(Path(root).resolve(), object_format, executable)


def commit_record(branch: str, changes: bytes, parent: str | None = None) -> bytes:
    """One commit, as `git fast-import` reads it."""
    header = f"commit refs/heads/{branch}\ncommitter lanes bench <bench@localhost> 0 +0000\ndata 0\n"
    if parent:
        header += f"from {parent}\n"
    return header.encode() + changes + b"\n"

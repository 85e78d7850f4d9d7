"""A throwaway repository, which none of the user's settings reach."""

import json
import os
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from lanes.board import edits
from lanes.board.selection import Selection
from lanes.board.store import Board
from lanes.git.command import Git
from lanes.git.discover import find_layout
from lanes.lane.worktree.registration import remove_broken_worktrees
from lanes.model.errors import LanesError
from lanes.model.events import RunFinished, StopReason
from lanes.model.settings import SETTINGS_FILE
from lanes.model.tasks import Task
from lanes.report.terminal.view import open_view
from lanes.run.run import run_board
from lanes.settings.resolve import load_settings

_AGENT = [sys.executable, "-I", "-S", str(Path(__file__).with_name("agent.py"))]
_SETTINGS = f"""\
[run]
service = "scripted"
check = ['"$PYTHON" -S -m doctest *.py']
env = {{ PYTHON = {json.dumps(sys.executable, ensure_ascii=False)}, PYTHONDONTWRITEBYTECODE = "1" }}
min_free_mb = 10

[agents.scripted]
command = {json.dumps(_AGENT, ensure_ascii=False)}
"""


class DemoRepository:
    def __init__(self, folder: Path) -> None:
        self.git = git = Git(folder)
        git("init", "--quiet", "--initial-branch=main")
        git("config", "user.name", "lanes demo")
        git("config", "user.email", "demo@lanes.invalid")
        git("config", "commit.gpgsign", "false")
        (folder / SETTINGS_FILE).write_text(_SETTINGS, encoding="utf-8")
        (folder / "calc.py").write_text('"""A calculator, still to be written."""\n')
        git("add", ".")
        git("commit", "--quiet", "--message=Start")
        self.layout = find_layout(folder)

    def add(self, *tasks: Task) -> None:
        with Board(self.layout) as board, board.transaction():
            for task in tasks:
                edits.create(board, task)

    def run(self, **flags: object) -> RunFinished:
        """Does what `lanes run` does with these flags."""
        settings = load_settings(self.layout, flags, {})
        print("\n$ lanes run", *(f"--{key.replace('_', '-')} {value}" for key, value in flags.items()))
        sys.stdout.flush()
        with open_view(sys.stdout, hints=False) as view:
            finished = run_board(self.layout, settings, Selection(), [view])
        if finished.stop_reason is StopReason.INTERRUPTED:
            raise KeyboardInterrupt
        return finished


@contextmanager
def throwaway_repository(keep: Path | None) -> Iterator[DemoRepository]:
    """The repository stays behind only if `keep` names a place for it."""
    if keep and keep.exists() and (not keep.is_dir() or any(keep.iterdir())):
        raise LanesError(f"{keep} is not an empty folder. Give --keep a new one.")
    with tempfile.TemporaryDirectory(prefix="lanes-demo-") as temporary, _isolated(temporary):
        folder = keep.resolve() if keep else Path(temporary, "demo")
        folder.mkdir(parents=True, exist_ok=True)
        repository = DemoRepository(folder)
        try:
            yield repository
        finally:
            if keep:
                remove_broken_worktrees(repository.layout, *Path(temporary).resolve().glob("lanes/*/*"))


@contextmanager
def _isolated(temporary: str) -> Iterator[None]:
    before = dict(os.environ)
    _replace_environment(
        {name: value for name, value in before.items() if not name.startswith(("GIT_", "LANES_"))}
        | {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        | {"XDG_CONFIG_HOME": temporary, "XDG_STATE_HOME": temporary}
    )
    try:
        yield
    finally:
        _replace_environment(before)


def _replace_environment(variables: Mapping[str, str]) -> None:
    os.environ.clear()
    os.environ.update(variables)

"""Finds the board in a tool's folder."""

import shlex
from pathlib import Path

from lanes.board.formats.reading import Document
from lanes.model.errors import LanesError

BEADS_EXPORT = ".beads/issues.jsonl"


def board_in(path: Path) -> Path:
    """A tool's folder stands for the file in which it keeps its tasks."""
    if path.name == "backlog.config.yml" and path.is_file():
        return path.parent
    inside = (path / name for name in ("issues.jsonl", "tasks/tasks.json", "tasks.md", "tasks.yaml"))
    path = next((each for each in inside if each.is_file()), path)
    export = path / "issues.jsonl" if path.name == ".beads" else path
    if export.match(BEADS_EXPORT) and export.parent.is_dir() and not export.exists():
        raise LanesError(
            f"{export.parent} has no export, and Beads keeps its issues in a database. "
            f"Write one with: bd export -o {shlex.quote(str(export))}"
        )
    return path


def format_of(document: Document) -> str:
    from lanes.board.formats import backlog_config, yylo

    assert document.path
    if yylo.find_root(document.path):
        return "yylo"
    if (root := backlog_config.find_root(document.path)) and (
        any(root.glob("tasks/*.md")) or backlog_config.find_file(root)
    ):
        return "backlog-md"
    raise document.error(
        "", "this folder is not a board of Backlog.md or YYLO. Name the file that holds the tasks"
    )

"""Finds the board in a tool's folder."""

from pathlib import Path

from lanes.board.formats.reading import Document


def board_in(path: Path) -> Path:
    """A tool's folder stands for the file in which it keeps its tasks."""
    inside = (path / name for name in ("issues.jsonl", "tasks/tasks.json", "tasks.md", "tasks.yaml"))
    return next((each for each in inside if each.is_file()), path)


def format_of(document: Document) -> str:
    from lanes.board.formats import backlog, yylo

    assert document.path
    if yylo.find_root(document.path):
        return "yylo"
    if (root := backlog.find_root(document.path)) and (
        any(root.glob("tasks/*.md")) or (root / "config.yml").exists()
    ):
        return "backlog-md"
    raise document.error(
        "", "this folder is not a board of Backlog.md or YYLO. Name the file that holds the tasks"
    )

"""Where Backlog.md keeps its folder and its configuration, and what that says of tasks."""

import os
from pathlib import Path
from typing import Any, NamedTuple

from lanes.board.formats import frontmatter, words
from lanes.board.formats.reading import open_document

_PROJECT_FILE = "backlog.config.yml"


class Config(NamedTuple):
    statuses: list[str]  # The last one means done.
    priorities: dict[str, int]  # by the folded word


def find_root(folder: Path) -> Path | None:
    """Takes the project, its backlog folder, or the tasks folder in that."""
    above = [folder.resolve().parent] if folder.resolve().name == "tasks" else []
    return next((each for each in (*_folders(folder), folder, *above) if (each / "tasks").is_dir()), None)


def find_file(root: Path) -> Path | None:
    """The project's file outranks the folder's own, provided that it names the project."""
    own, root = _own_file(root), Path(os.path.abspath(root))
    for project in root.parents:
        path = project / _PROJECT_FILE
        if path.is_file() and root in _folders(project):
            return path if not own or _settings(path).keys() & {"project_name", "projectName"} else own
    return own


def read(root: Path) -> Config:
    settings = _settings(find_file(root))
    statuses, priorities = (
        list(map(str, value)) if isinstance(value, list) else []
        for value in map(settings.get, ("statuses", "priorities"))
    )
    return Config(statuses or ["To Do", "In Progress", "Done"], _ranks(priorities))


def _folders(project: Path) -> list[Path]:
    """Where a project's backlog may be, the likeliest place first."""
    settings = _settings(project / _PROJECT_FILE)
    named = settings.get("backlog_directory") or settings.get("backlogDirectory") or ""
    custom = Path(os.path.normpath(str(named).replace("\\", "/")))
    # Backlog.md ignores a folder that is not inside the project.
    if custom.parts and not custom.is_absolute() and custom.parts[0] != "..":
        return [project / custom]
    return sorted((project / "backlog", project / ".backlog"), key=lambda each: not _own_file(each))


def _own_file(root: Path) -> Path | None:
    return next((path for path in (root / "config.yml", root / "config.yaml") if path.is_file()), None)


def _settings(path: Path | None) -> dict[str, Any]:
    if not path or not path.is_file():
        return {}
    file = open_document(path)
    return frontmatter.fields(file, file.text)


def _ranks(priorities: list[str]) -> dict[str, int]:
    """Spreads a project's own words, which are listed from the highest down, over the board's priorities."""
    if len(priorities) < 2 or None not in map(words.priority, priorities):
        return {}
    first, last = (1, 3) if len(priorities) <= 3 else (0, 4)
    step = (last - first) / (len(priorities) - 1)
    return {words.fold(word): first + round(index * step) for index, word in enumerate(priorities)}

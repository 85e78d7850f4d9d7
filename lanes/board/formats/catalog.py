"""The formats by name, and which of them a file is in."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from lanes.board.formats import (
    beads,
    folders,
    github,
    jira,
    jsonlist,
    jsontext,
    linear,
    native,
    ralph,
    references,
    spreadsheet,
    syntax,
    taskmaster,
)
from lanes.board.formats.fields import COMMON
from lanes.board.formats.reading import Document, Reading
from lanes.model.errors import LanesError

# Name: its module. The parsers of YAML and Markdown are slow to import, so each waits until it is needed.
FORMATS = {
    "native": "native",
    "checklist": "checklist",
    "speckit": "speckit",
    "ralph": "ralph",
    "ralphy": "ralphy",
    "taskmaster": "taskmaster",
    "beads": "beads",
    "backlog-md": "backlog",
    "yylo": "yylo",
    "gh-issues": "github",
    "jira-csv": "jira",
    "linear-csv": "linear",
    "csv": "spreadsheet",
    "json": "jsonlist",
    "lines": "lines",
}
ALIASES = {"jsonl": "native", "tsv": "csv"}
FOLDERS = ("backlog-md", "yylo")
_MAY_LEAVE_ALL_OUT = ("beads", "gh-issues", "taskmaster", "backlog-md")  # Their files hold more than tasks.


def read(document: Document, name: str | None = None) -> tuple[str, Reading]:
    name = ALIASES.get(name or "", name) or _recognise(document)
    if name not in FORMATS:
        raise LanesError(f"{name} is not a format of boards. They are: {', '.join(FORMATS)}.")
    if document.is_folder and name not in FOLDERS:
        raise document.error("", f"it is a folder, and a {name} board is a file")
    reader: Callable[[Document], Reading] = import_module(f"{__package__}.{FORMATS[name]}").read
    reading = reader(document)
    if not reading.strict:
        references.resolve(reading)
    _refuse_if_misread(document, reading, name)
    reading.warn_of_encoding(document)
    if (at := document.text.find("\x1b[")) >= 0:
        line = document.text.count("\n", 0, at) + 1
        reading.warn("It holds a terminal's colour codes, which can hide a checkbox", f"line {line}")
    return name, reading


def _refuse_if_misread(document: Document, reading: Reading, name: str) -> None:
    if reading.entries:
        if unmatched := (document.mapping.keys() & COMMON.keys()) - reading.mapped:
            field = min(unmatched)
            raise document.error(
                "",
                f"--map {field}={document.mapping[field]}: read as {name}, no task has such a field. "
                f"`--map {field}=` forgets it",
            )
    elif reading.warnings and name not in _MAY_LEAVE_ALL_OUT:
        raise document.error(
            "", f"read as {name}, nothing in it has a title. `--map title=NAME` says which field is one"
        )


def _recognise(document: Document) -> str:
    if document.path and document.is_folder:
        return folders.format_of(document)
    if not document.text.strip():
        return "native"
    match syntax.of(document):
        case "json":
            return _json_format(document)
        case "yaml":
            return "ralphy"
        case "csv":
            if jira.recognises(document):
                return "jira-csv"
            header = spreadsheet.find_header(document)
            return "linear-csv" if header and linear.recognises(header) else "csv"
        case "markdown":
            from lanes.board.formats import speckit

            return "speckit" if speckit.recognises(document) else "checklist"
        case "lines":
            if document.suffix not in ("", ".txt", ".text", ".list", ".lst", ".todo"):
                raise document.error(
                    "", "its format is not known. `--format lines` takes each line as a task"
                )
            return "lines"


def _json_format(document: Document) -> str:
    if document.path and document.path.absolute().match(folders.BEADS_EXPORT):
        return "beads"  # Even a trimmed export must not be written to.
    is_lines = jsontext.is_lines(document)
    top = None if is_lines else jsontext.whole(document)
    if ralph.stories_name(top):
        return "ralph"
    if isinstance(top, dict) and taskmaster.recognises(top):
        return "taskmaster"
    sample = [each.value for each in jsonlist.records(document)[:200] if isinstance(each.value, dict)]
    for name, recognises in (
        ("beads", beads.recognises),
        ("yylo", _is_yylo),
        ("gh-issues", github.recognises),
    ):
        if any(map(recognises, sample)):
            return name
    is_native = native.recognises(sample) if is_lines else native.is_export(sample)
    return "native" if is_native and not document.mapping else "json"


def _is_yylo(record: dict[str, Any]) -> bool:
    return "body" in record and bool(record.keys() & {"agent_response", "feature_tags", "last_modified"})

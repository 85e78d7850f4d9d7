"""Whether a file is JSON, YAML, CSV, Markdown or plain lines, judged without parsing it."""

import re
from typing import Literal

from lanes.board.formats import jira, spreadsheet
from lanes.board.formats.reading import Document

Syntax = Literal["json", "yaml", "csv", "markdown", "lines"]

_OF_FORMATS: dict[Syntax, tuple[str, ...]] = {
    "json": ("native", "ralph", "taskmaster", "beads", "yylo", "gh-issues", "json", "jsonl", "ndjson"),
    "yaml": ("ralphy",),
    "csv": ("jira-csv", "linear-csv", "csv", "tsv"),
    "markdown": ("checklist", "speckit"),
    "lines": ("lines",),
}
BULLET = r"(?:[-*+\u2022]|\d{1,9}[.)])"
MARK = r"(?: ?[xX\u2713\u2714] ?|[^\S\r\n]{0,2}|[-~/>!?])"
# It starts at the line break, for which a search is quick. Its group is the indentation.
BOX_LINE = re.compile(rf"[\r\n]((?:[^\S\r\n]++|>)*+){BULLET}[^\S\r\n]*+\[{MARK}\](?![(\[:])")
_JSON = re.compile(r'\s*(\{\s*["}]|\[\s*(\{|"|\]\s*$))')
_YAML = re.compile(r"^tasks:\s*+(?:#.*+\s*+)*+- +\w+:", re.M)


def of(document: Document, format_name: str | None = None) -> Syntax:
    for syntax, names in _OF_FORMATS.items():
        if format_name in names:
            return syntax
    text, suffix = document.text, document.suffix
    if suffix in (".json", ".jsonl", ".ndjson") or _JSON.match(text):
        return "json"
    if suffix in (".md", ".markdown"):
        return "markdown"
    if suffix in (".csv", ".tsv"):
        return "csv"
    if suffix in (".yaml", ".yml") or _YAML.search(text):
        return "yaml"
    header = spreadsheet.find_header(document)
    is_table = header and len(header.row.cells) > 1 and (header.known > 1 or header.row.line == 1)
    if is_table or jira.recognises(document):
        return "csv"
    return "markdown" if BOX_LINE.search(f"\n{text}") else "lines"

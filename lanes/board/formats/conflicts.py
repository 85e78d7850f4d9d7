"""Refuses a file that holds git's conflict markers, whose two sides would both become tasks."""

import re
from collections.abc import Container, Iterator
from contextlib import suppress

from lanes.board.formats import csvtext, spreadsheet, syntax
from lanes.board.formats.reading import Document
from lanes.model.errors import LanesError

# Without a label after them, bars are an empty row of a table.
_MARKER = re.compile(r"\n(?:(?:<{7,}+|>{7,}+)(?=[ \t\n])|\|{7,}+(?= \w)|={7,}+(?=[ \t]*\n))")
_UNDERLINED = re.compile(rf"\n[ \t]*\n(?:=+\n)?(?!{syntax.BULLET}\s)\S.*\n=+")
# With no other marker in the file, such a line is a divider below a blank line, or in Markdown below a word.
_DIVIDERS = {
    "lines": re.compile(r"\n[ \t]*\n={7}"),
    "markdown": re.compile(r"\n(?:[ \t]*|[^\W\d][^:\n]*)\n={7}"),
}


def refuse(document: Document, format_name: str | None) -> None:
    if not any(sign * 7 in document.text for sign in "<|=>"):
        return
    if not (markers := list(_markers(document))):
        return
    written_in = syntax.of(document, format_name)
    if written_in in ("markdown", "lines") and {marker for _, marker in markers} == {"======="}:
        dividers = {line for line, _ in _numbered(_DIVIDERS[written_in], document)}
        markers = [each for each in markers if each[0] not in dividers]
    quoted = _quoted(document, written_in) if markers else ()
    for line, marker in markers:
        if line not in quoted:
            raise document.error(
                f"line {line}",
                f"a merge conflict is not resolved ({marker}). "
                "Keep the lines that you want, and delete the markers",
            )


def _markers(document: Document) -> Iterator[tuple[int, str]]:
    found = list(_numbered(_MARKER, document))
    runs = {match[0][1:] for _, match in found}
    for line, match in found:
        marker = match[0][1:]
        # git can be told to write longer markers. Without its partners, a longer run is a decoration.
        if len(marker) == 7 or all(sign * len(marker) in runs for sign in "<=>"):
            yield line, marker


def _numbered(pattern: re.Pattern[str], document: Document) -> Iterator[tuple[int, re.Match[str]]]:
    """Each match, with the line on which it ends. Every line stands between two line feeds."""
    text = "\n\n" + document.text.replace("\r\n", "\n").replace("\r", "\n") + "\n"
    line, at = -1, 0
    for match in pattern.finditer(text):
        line, at = line + text.count("\n", at, match.end()), match.end()
        yield line, match


def _quoted(document: Document, written_in: syntax.Syntax) -> Container[int]:
    """The lines on which a marker is only text."""
    match written_in:
        case "json":  # A string cannot span lines.
            return ()
        case "yaml":
            from lanes.board.formats import yamltext

            return yamltext.quoted_lines(document)
        case "csv":
            return _inside_cells(document)
        case "markdown":
            from lanes.board.formats import markdown

            return markdown.quoted_lines(document)
        case "lines":
            return {line for line, _ in _numbered(_UNDERLINED, document)}


def _inside_cells(document: Document) -> set[int]:
    header = spreadsheet.find_header(document)
    lines: set[int] = set()
    with suppress(LanesError):
        for row in csvtext.rows(document, header.delimiter if header else csvtext.likely_delimiter(document)):
            breaks = len(re.findall(r"\r\n?|\n", ",".join(row.cells)))
            lines.update(range(row.line + 1, row.line + breaks + 1))
    return lines

"""Refuses a large file that is past a limit, before it is loaded.

A file's tasks take many times its size in memory, and even its text can take four times. So the file is
first read in pieces, and only counted. Each count is made with a few patterns, and takes the file to be
valid: the format's reader still checks the limits, and reports every other fault.
"""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import accumulate, chain, islice
from pathlib import Path

from lanes.board import limits
from lanes.board.formats import csvtext, jsonlist, jsontext, spreadsheet, syntax
from lanes.board.formats.reading import Document, LimitError, Pieces, in_pieces, opened
from lanes.model.errors import LanesError

_FILLED_LINE = re.compile(r"\S[^\r\n]*")
_FILLED_ROW = re.compile(rf"[^\s{csvtext.DELIMITERS}][^\r\n]*")
# Before 3.11.5, Python repeats a group wrongly with `*+`, so these use atomic groups.
# Quoted neighbours are one match, which is quicker than one each.
_QUOTED_CELLS = re.compile(
    rf'"(?<=[{csvtext.DELIMITERS}\r\n]")[^"]*+(?>(?:"[{csvtext.DELIMITERS}]?"[^"]*+)*)"?'
)
_FIRST_YAML_ITEM = re.compile(r"(?:\A|^tasks:)(?>(?:---|[ \t]*+(?:#.*+)?\r?\n)*)( *- )", re.M)
_NAMED_LIST = re.compile(rf'"((?i:subtasks|user_?stories|{"|".join(jsonlist.LISTS)}))"\s*+:\s*+\[(?!\s*\])')
# Control characters, which JSON cannot hold, stand for the opening bracket of a named list.
_TASKS, _SUBTASKS, _OTHER_NAME = "\1", "\2", "\3"
_STRUCTURE = re.compile(r"[\[\]{}\1-\3]|,+")
_NOT_STRUCTURE = bytes(code for code in range(128) if not _STRUCTURE.match(chr(code)))


def refuse(head: Document, pieces: Pieces, format_name: str | None, most: int) -> None:
    """`head` holds the start of the file, and `most` is how many tasks it may have."""
    match syntax.of(head, format_name):
        case "json":
            # `is_lines` would parse a lone line, of which the head holds only the start.
            is_lines = any(islice(jsontext.lines(head.text), 1, 2)) and jsontext.is_lines(head)
            if is_lines:
                _limit(head, _lines(pieces), most)
            if any(count > most for count in _json_records(head, pieces, is_lines)):
                raise head.too_many()
        case "yaml":
            from lanes.board.formats import yamltext

            _limit(head, _yaml_items(head, pieces), most)
            yamltext.check_limits(head, pieces)
        case "csv":
            header = spreadsheet.find_header(head)
            _limit(head, _rows(pieces), most + (header.row.line if header else 1))
        case "markdown":
            _limit(head, _boxes(head, pieces), most)
        case "lines":
            # With a box or YAML further down, most of its lines are no tasks.
            parts = () if format_name else _whole_lines(pieces())
            if any("\ntasks:" in part or ("[" in part and syntax.BOX_LINE.search(part)) for part in parts):
                _limit(head, _boxes(head, pieces), most)
            else:
                _limit(head, _lines(pieces), most)


def try_the_start(head: Document, format_name: str | None) -> None:
    """Reads the first tasks in full, since counting cannot see some limits, such as parents' nesting."""
    from lanes.board import ordering
    from lanes.board.formats import catalog  # Its readers import this module.

    try:
        _, reading = catalog.read(replace(head, text=head.text.rpartition("\n")[0]), format_name)
        ordering.link(reading, lambda _: True, independent=True)
    except LimitError:
        raise
    except LanesError:
        pass  # The start of a file need not be valid by itself.


def limit_pages(board: Document, folders: Iterable[Path]) -> None:
    """Refuses a board with too many Markdown files, each of which is a task."""
    listings = (names for folder in folders for _, _, names in os.walk(folder))
    _limit(board, (sum(name.endswith(".md") for name in names) for names in listings), limits.TASKS)


def limit_lines(board: Document, paths: Iterable[Path]) -> None:
    """Refuses a board whose files of JSON Lines together hold too many tasks."""

    def counts() -> Iterator[int]:
        for path in paths:
            with opened(path) as file:
                yield from _lines(in_pieces(file)[1])

    _limit(board, counts(), limits.TASKS)


def _limit(head: Document, counts: Iterable[int], most: int) -> None:
    if any(total > most for total in accumulate(counts)):
        raise head.too_many()


def _whole_lines(pieces: Iterable[str]) -> Iterator[str]:
    """Joins the lines that pieces cut in two. Each follows its line break, and a long one is shortened."""
    rest = "\n"
    for piece in pieces:
        text = rest + piece
        cut = max(text.rfind("\n"), text.rfind("\r"))
        yield text[:cut]
        rest = text[cut : cut + 1000]
    yield rest


def _lines(pieces: Pieces) -> Iterator[int]:
    return (len(_FILLED_LINE.findall(part.strip())) for part in _whole_lines(pieces()))


def _boxes(head: Document, pieces: Pieces) -> Iterator[int]:
    above: list[int] = []
    for part in _whole_lines(pieces()):
        indents = syntax.BOX_LINE.findall(part) if "[" in part else []
        yield len(indents)
        for indent in (len(each.expandtabs(4)) for each in indents):
            while above and above[-1] + 1 >= indent:
                above.pop()
            above.append(indent)
            if len(above) > limits.NESTING:
                raise head.too_deep()


def _rows(pieces: Pieces) -> Iterator[int]:
    return (len(_FILLED_ROW.findall(part.strip())) for part in _whole_lines(_without_quoted_cells(pieces)))


def _without_quoted_cells(pieces: Pieces) -> Iterator[str]:
    """CSV with a letter in place of each quoted cell, so that a row is a line."""
    carried = "\n"
    for piece in pieces():
        part = (carried + piece).replace(" ", "")
        # What quotes at the end mean depends on the next character. Two more or fewer mean the same.
        quotes = len(part) - len(part := part.rstrip('"'))
        # The NUL at the end is swallowed only by a cell that is still open.
        bare = _QUOTED_CELLS.sub("x", part + "\0")
        carried = (bare[-2:-1] if bare.endswith("\0") else ',"') + '"' * min(quotes, 2 - quotes % 2)
        yield bare.removesuffix("\0")


def _yaml_items(head: Document, pieces: Pieces) -> Iterator[int]:
    """Counts the items of the usual list of dashes, far sooner than the parser would."""
    if not (first := _FIRST_YAML_ITEM.search(head.text)):
        return
    text = pieces()
    for part in _whole_lines(chain([next(text)[first.start(1) :]], text)):
        items, *after = re.split(r"\n[^\s#-]", part, maxsplit=1)
        yield items.count(f"\n{first[1]}")
        if after:
            return


def _json_records(head: Document, pieces: Pieces, is_lines: bool) -> Iterator[int]:
    """Yields the number of tasks so far, after each piece.

    A list of tasks counts one when it opens, and one more for each comma directly inside it. Such a list is
    the document itself, a named list near its top, or the subtasks of a task. The count starts again at
    each list but those of subtasks, since only one of them is imported.
    """
    inside: list[tuple[str, bool]] = []  # each open bracket, and whether its items are tasks
    # Levels are counted from a task's fields. Above those may be a tag, its name, its list and the task.
    deepest = limits.NESTING + (1 if is_lines else 2 if head.text.lstrip().startswith("[") else 4)
    count = 0
    for tokens in _json_structure(pieces):
        for token in tokens:
            if token[0] == ",":
                count += len(token) if inside and inside[-1][1] else 0
            elif token in "]}":
                del inside[-1:]
            elif len(inside) == deepest:
                raise head.too_deep()
            elif token == "{" or is_lines:
                count += not inside  # a record of JSON Lines
                inside.append((token, False))
            elif token == _SUBTASKS:
                holds_tasks = len(inside) > 2 and inside[-2] in ((_TASKS, True), (_SUBTASKS, True))
                inside.append((token, holds_tasks))
                count += holds_tasks
            else:
                levels = {_TASKS: 2, _OTHER_NAME: 1}.get(token, 0)
                holds_tasks = len(inside) <= levels and all(bracket == "{" for bracket, _ in inside)
                inside.append((token, holds_tasks))
                if holds_tasks:
                    count = 1
        yield count


def _json_structure(pieces: Pieces) -> Iterator[list[str]]:
    """The brackets and the runs of commas that are outside strings."""
    carried = ""
    for piece in chain(pieces(), [","]):
        part = (carried + piece).replace("\\\\", "").replace('\\"', "")
        # Cutting at a comma never separates a name from its list, or a backslash from what it escapes.
        cut = part.rfind(",") if "," in piece else len(part.removesuffix("\\"))
        between = _NAMED_LIST.sub(_list_sign, part[:cut]).split('"')
        carried = ("" if len(between) % 2 else '"') + part[cut:]
        outside = "".join(between[::2]).encode("ascii", "ignore")
        yield _STRUCTURE.findall(outside.translate(None, _NOT_STRUCTURE).decode())


def _list_sign(named: re.Match[str]) -> str:
    return {"tasks": _TASKS, "subtasks": _SUBTASKS}.get(named[1], _OTHER_NAME)

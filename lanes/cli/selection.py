"""The argument and flags with which `lanes run` and `lanes plan` choose or create their tasks."""

import re
import shlex
from itertools import takewhile
from pathlib import Path
from typing import Any

import click

from lanes.board import items
from lanes.board.formats import words
from lanes.board.formats.reading import read_text
from lanes.board.selection import Selection
from lanes.cli.help_sections import SectionedCommand
from lanes.cli.options import FILE_OR_STDIN, stacked
from lanes.model.errors import UsageError
from lanes.model.tasks import Kind, Status
from lanes.settings.selection import BOARD_FORMATS, read_mapping
from lanes.settings.values import BadValue

_BEFORE_ITEMS = "lanes.before_items"
_COUNT = click.IntRange(min=1)


def _mapping(_context: click.Context, _option: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    try:
        return read_mapping(pairs)
    except BadValue as error:
        raise click.BadParameter(str(error)) from None


def _utf8(_context: click.Context, _option: click.Parameter, value: str | tuple[str, ...] | None) -> object:
    try:
        "".join(value or ()).encode()
    except UnicodeEncodeError:
        raise click.BadParameter("it is not valid UTF-8.") from None
    return value


_FORMATS = dict.fromkeys((*BOARD_FORMATS, *items.FORMATS))
import_options = stacked(
    click.option(
        "--format",
        "format_name",
        type=click.Choice(list(_FORMATS), case_sensitive=False),
        metavar="NAME",
        help=f"The file's format, if it is not recognised: {', '.join(_FORMATS)}.",
    ),
    click.option(
        "--map",
        "mapping",
        metavar="FIELD=NAME",
        multiple=True,
        callback=_mapping,
        help="The file's name for a task's field, or its word for a status. It is remembered. Repeats.",
    ),
    click.option(
        "--independent/--no-independent",
        default=None,
        help="Ignore the file's order, and keep only the dependencies that it states.",
    ),
    click.option("--include-backlog/--no-include-backlog", default=None, help="Queue backlog tasks too."),
)
selection_options = stacked(
    click.argument("words", metavar="[FILE]", nargs=-1),
    import_options,
    click.option(
        "--write-back/--no-write-back", default=None, help="Tick each task in its file once it is done."
    ),
    click.option(
        "--id", "--task", "ids", metavar="ID", multiple=True, help="Only this task and its blockers. Repeats."
    ),
    click.option(
        "--tag", "tags", metavar="TAG", multiple=True, help="Only these tasks and their blockers. Repeats."
    ),
    click.option(
        "--kanban", metavar="ID...", multiple=True, help="As --id, on YYLO's board if there is one."
    ),
    click.option("--kanban-filter", metavar="FILTER", help="Choose by `ready`, --status, --tag and --limit."),
    click.option(
        "--items",
        "item_words",
        metavar="ITEM...",
        multiple=True,
        callback=_utf8,
        help="Make a task of each item.",
    ),
    click.option("--items-file", type=FILE_OR_STDIN, help="Make a task of each row, record or line."),
    click.option("--no-header", is_flag=True, help="The first row of the items file is an item."),
    click.option("--chunk-size", type=_COUNT, help="Items in each task. [default: 1]"),
    click.option("--start", type=_COUNT, help="The first item, from 1."),
    click.option("--end", type=_COUNT, help="The last item."),
    click.option(
        "--kind",
        "item_kind",
        type=click.Choice(["change", "response"]),
        help="What an item's task gives. The default is change, or response with --strict or --file-format.",
    ),
    click.option(
        "--prompt",
        "prompt_text",
        metavar="TEXT",
        callback=_utf8,
        help="A template with {{item}}, {{task_id}} and {{file_format}}; - is standard input.",
    ),
    click.option("--prompt-file", type=FILE_OR_STDIN, help="Read that template from a file."),
    click.option(
        "--file-format", metavar="EXT", help="The language of the fenced block that holds an answer."
    ),
    click.option("--strict", is_flag=True, help="Fail a task whose response has no such block."),
)


class SelectingCommand(SectionedCommand):
    """As in YYLO, `--env` and `--items` take several words, so where a word stands says if it is the FILE."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta[_BEFORE_ITEMS] = list(takewhile(lambda word: word.partition("=")[0] != "--items", args))
        spread: list[str] = []
        for word in args:
            more = spread[-2:-1] == ["--env"] and re.search(r"^\w+=|\.env(\.[\w-]+)?$", word)
            spread += ["--env", word] if more and not word.startswith("-") else [word]
        return super().parse_args(ctx, spread)


def pop_selection(options: dict[str, Any]) -> Selection:
    """Takes what `selection_options` added out of a command's keyword arguments, for `with_settings`."""
    loose = list(options.pop("words"))
    kanban, kanban_filter = options.pop("kanban"), options.pop("kanban_filter")
    format_name = options.pop("format_name")
    file_format, strict = options.pop("file_format"), options.pop("strict")
    # As in YYLO, the words after --items or --kanban are more of the same.
    if options["item_words"]:
        has_file = bool(loose) and loose[0] in click.get_current_context().meta[_BEFORE_ITEMS]
        files = 1 if has_file else 0
        options["item_words"], loose = (*options["item_words"], *loose[files:]), loose[:files]
    file = Path(loose.pop(0)) if loose and (not kanban or Path(loose[0]).exists()) else None
    if loose and not kanban:
        raise UsageError(
            f"A run takes one FILE, but {loose[0]} follows {file}. Repeat a flag for each of its values."
        )
    fan_out = _pop_items(options, format_name, answers=bool(strict or file_format))
    if fan_out and (file or kanban or kanban_filter):
        raise UsageError(
            "Items make their own tasks, so give no FILE, --kanban or --kanban-filter with them."
        )
    if kanban and kanban_filter:
        raise UsageError("Give --kanban or --kanban-filter, not both.")
    file_format = (file_format or "").lstrip(".") or (fan_out.file_format if fan_out else None)
    if strict and not file_format:
        raise UsageError("--strict needs --file-format: the language of the block to look for, such as json.")
    if file_format and not re.fullmatch(r"[\w+#-]{1,32}", file_format):
        raise UsageError(f"--file-format takes a language, such as json or csv, not {file_format}.")
    chosen = {"ids": (*options.pop("ids"), *kanban, *loose), "tags": options.pop("tags")}
    return Selection(
        file=file,
        format=format_name,
        by_prefix=bool(chosen["ids"]),
        kanban=bool(kanban) or kanban_filter is not None,
        items=fan_out,
        template_file=options["prompt_file"],
        template=_pop_template(options),
        file_format=file_format,
        strict=strict,
        **{name: options.pop(name) for name in ("mapping", "independent", "include_backlog", "write_back")},
        **chosen | _parse_filter(kanban_filter or "", chosen["tags"]),
    )


def _pop_items(options: dict[str, Any], format_name: str | None, *, answers: bool) -> items.Items | None:
    given, file = options.pop("item_words"), options.pop("items_file")
    shape = {name: options.pop(name) for name in ("no_header", "chunk_size", "start", "end", "item_kind")}
    if not given and not file:
        if any(shape.values()):
            raise UsageError(
                "--no-header, --chunk-size, --start, --end and --kind need --items or --items-file."
            )
        return None
    if given and file:
        raise UsageError("Give --items or --items-file, not both.")
    if format_name not in (None, *items.FORMATS):
        raise UsageError(f"An items file is one of {', '.join(items.FORMATS)}, not {format_name}.")
    return items.Items(
        words=tuple(" ".join(given).replace(",", " ").split()),
        file=file,
        format=format_name,
        header=not shape["no_header"],
        chunk_size=shape["chunk_size"] or 1,
        start=shape["start"] or 1,
        end=shape["end"],
        kind=Kind(shape["item_kind"] or ("response" if answers else "change")),
    )


def _pop_template(options: dict[str, Any]) -> str | None:
    text: str | None = options.pop("prompt_text")
    file = options.pop("prompt_file")
    if text is not None and file:
        raise UsageError("Give --prompt or --prompt-file, not both.")
    if text == "-" or file == Path("-"):
        return read_text(Path("-"))
    return read_text(file).replace("\r\n", "\n") if file else text


def _parse_filter(text: str, tags: tuple[str, ...]) -> dict[str, Any]:
    """Reads --kanban-filter, which takes the arguments of the `list` command of YYLO's ledger."""
    found: dict[str, Any] = {"tags": tags, "statuses": ()}
    flag = None
    try:
        for word in shlex.split(re.sub(r"(--\w+)=", r"\1 ", text).replace(",", " ")):
            if word in ("--status", "--tag", "--tags", "--limit"):
                flag = word
            elif word in ("ready", "--ready") and (flag is None or word == "--ready"):
                found["ready"] = True
            elif word.startswith("-"):
                raise ValueError(word)
            elif flag == "--limit":
                found["limit"] = _COUNT(word)
            elif flag in ("--tag", "--tags"):
                found["tags"] += (word,)
            elif status := words.status(word):
                found["statuses"] += (status, Status.IN_PROGRESS) if status is Status.TODO else (status,)
            else:
                raise ValueError(word)
    except ValueError as error:
        raise UsageError(
            f"--kanban-filter takes `ready`, --status, --tag and --limit, and not: {error}"
        ) from None
    return found

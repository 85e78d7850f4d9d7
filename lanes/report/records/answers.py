"""Gathers the answers of response and fan-out tasks: one file each, merged, and as a table."""

import codecs
import csv
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from lanes.board.store import Board
from lanes.model.tasks import Kind, Status, Task
from lanes.model.text import csv_cell, safe_name
from lanes.process.files import write_whole, writing_whole
from lanes.report.records.encoding import encode
from lanes.report.records.folder import FileNames
from lanes.report.records.task_record import extract


class Answers:
    """It holds only IDs, and reads one answer at a time from the board."""

    def __init__(self, board: Board) -> None:
        self._board = board
        self._formats: dict[str, str | None] = {}  # by task ID
        self._sources: set[str] = set()

    def add(self, task: Task) -> None:
        """A resumed fan-out gives all its answers, also those that earlier runs paid for."""
        if task.kind is not Kind.RESPONSE and task.item is None:
            return
        self._formats[task.id] = task.file_format
        if task.source and task.source not in self._sources:
            self._sources.add(task.source)
            for other in self._board.tasks(source=task.source, long_answers=False):
                self.add(other)

    def merged(self) -> Iterator[str]:
        """The merged text, piece by piece."""
        language, header = self._common_format(), None
        separator = "\n" if language in ("csv", "tsv", "jsonl") else "\n\n"
        for answer in filter(None, map(_answer, self._tasks())):
            if header is None:
                header = answer.partition("\n")[0] + "\n"
                yield answer
            elif language not in ("csv", "tsv"):
                yield separator + answer
            elif rows := f"{answer}\n".removeprefix(header).rstrip("\n"):
                yield separator + rows

    def write(self, folder: Path, stamp: str, names: FileNames) -> None:
        for task in self._tasks() if any(self._formats.values()) else ():
            if (language := task.file_format) and task.strict and (answer := _answer(task)) is not None:
                # `<id>.json` is the task's record.
                extension = "answer.json" if language.lower() == "json" else safe_name(language)
                path = folder / names.claim(task.id, extension, f"answer {task.id}")
                write_whole(path, f"{answer}\n".encode(errors="replace"))
        if (language := self._common_format()) and any(self.merged()):
            with writing_whole(folder / f"merged_{stamp}.{safe_name(language)}") as file:
                file.writelines(piece.encode(errors="replace") for piece in self.merged())
                file.write(b"\n")
        if self._formats:
            with writing_whole(folder / f"answers_{stamp}.csv") as file:
                csv.writer(codecs.getwriter("utf-8")(file, "replace")).writerows(_table(self._tasks()))

    def _tasks(self) -> Iterator[Task]:
        """In the order of their IDs, with numbers by their value: 2 comes before 10."""
        ids = sorted(self._formats, key=lambda name: re.sub(r"\d+", lambda n: n[0].zfill(20), name))
        return filter(None, map(self._board.get, ids))

    def _common_format(self) -> str | None:
        formats = set(self._formats.values())
        return formats.pop() if len(formats) == 1 else None


def _answer(task: Task) -> str | None:
    return extract(task, task.response)[0] if task.status is Status.DONE else None


def _table(tasks: Iterable[Task]) -> Iterator[list[str]]:
    yield ["task_id", "title", "item", "status", "answer", "response", "reason"]
    for task in tasks:
        item = "" if task.item is None else task.item
        item = item if isinstance(item, str) else encode(item).decode()
        cells = (task.id, task.label, item, task.status, _answer(task), task.response, task.reason)
        yield [csv_cell(cell or "") for cell in cells]

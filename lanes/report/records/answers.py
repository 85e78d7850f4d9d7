"""Gathers the answers of response and fan-out tasks: one file each, merged, and as a table."""

import csv
import io
import re
from collections.abc import Sequence
from pathlib import Path

from lanes.board.store import Board
from lanes.model.tasks import Kind, Status, Task
from lanes.model.text import csv_cell, safe_name
from lanes.process.files import write_whole
from lanes.report.records.encoding import encode
from lanes.report.records.folder import FileNames
from lanes.report.records.task_record import extract


def _has_answer(task: Task) -> bool:
    return task.kind is Kind.RESPONSE or task.item is not None


def answering_tasks(board: Board, worked_on: Sequence[Task]) -> list[Task]:
    """In ID order. A resumed fan-out gives all its answers, also those that earlier runs paid for."""
    tasks = {task.id: task for task in worked_on if _has_answer(task)}
    for source in {task.source for task in tasks.values() if task.source}:
        tasks.update((task.id, task) for task in board.tasks(source=source) if _has_answer(task))
    return sorted(tasks.values(), key=lambda task: re.sub(r"\d+", lambda n: n[0].zfill(20), task.id))


def _answer(task: Task) -> str | None:
    return extract(task, task.response)[0] if task.status is Status.DONE else None


def merged(tasks: Sequence[Task]) -> str | None:
    answers = [answer for answer in map(_answer, tasks) if answer]
    language = _common_format(tasks)
    if answers and language in ("csv", "tsv"):
        header = answers[0].partition("\n")[0] + "\n"
        rest = (f"{answer}\n".removeprefix(header).rstrip("\n") for answer in answers[1:])
        answers[1:] = filter(None, rest)
    return ("\n" if language in ("csv", "tsv", "jsonl") else "\n\n").join(answers) or None


def _common_format(tasks: Sequence[Task]) -> str | None:
    formats = {task.file_format for task in tasks}
    return formats.pop() if len(formats) == 1 else None


def write_answers(folder: Path, stamp: str, tasks: Sequence[Task], names: FileNames) -> None:
    for task in tasks:
        language, answer = task.file_format, _answer(task)
        if language and task.strict and answer is not None:
            # `<id>.json` is the task's record.
            extension = "answer.json" if language.lower() == "json" else safe_name(language)
            _write_text(folder / names.claim(task.id, extension, f"answer {task.id}"), answer + "\n")
    if (language := _common_format(tasks)) and (text := merged(tasks)):
        _write_text(folder / f"merged_{stamp}.{safe_name(language)}", text + "\n")
    if tasks:
        _write_text(folder / f"answers_{stamp}.csv", _table(tasks))


def _table(tasks: Sequence[Task]) -> str:
    table = io.StringIO()
    writer = csv.writer(table)
    writer.writerow(("task_id", "title", "item", "status", "answer", "response", "reason"))
    for task in tasks:
        item = "" if task.item is None else task.item
        item = item if isinstance(item, str) else encode(item).decode()
        cells = (task.id, task.label, item, task.status, _answer(task), task.response, task.reason)
        writer.writerow([csv_cell(cell or "") for cell in cells])
    return table.getvalue()


def _write_text(path: Path, text: str) -> None:
    write_whole(path, text.encode(errors="replace"))

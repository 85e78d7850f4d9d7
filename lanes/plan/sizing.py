"""Asks an agent to size tasks as S, M or L, from the code that they would touch.

All of the tasks go into one prompt, so that sizing costs one read-only pass however many there are. To bound
that prompt, only the first MAX_TASKS are sent, and long bodies are cut. The agent answers with a JSON object.
A task for which that holds no valid size stays unsized, and an answer with no valid size is an error.
"""

from collections.abc import Sequence
from typing import Any, get_args

import msgspec
from msgspec import Struct

from lanes.assist.ask import ask
from lanes.model.agents import Ending
from lanes.model.errors import LanesError
from lanes.model.fences import answer_in
from lanes.model.layout import Layout
from lanes.model.settings import Settings
from lanes.model.tasks import FINISHED, Kind, Size, Task
from lanes.model.text import one_line
from lanes.process.cancel import Cancel

MAX_TASKS = 200
_LONGEST_BODY = 1500
SIZES = """\
- S: a few lines, in one or two files.
- M: one feature or fix with its tests, in one area.
- L: many files, a design to work out, or code that is hard to change safely."""
_PROMPT = """\
Size each task below, for a coding agent that will do it in this repository. Change no file.

Look at the code that a task would touch, then choose:
{sizes}

End your answer with one ```json block that maps each task's id to its size, such as {{"api": "M"}}.

The tasks, one a line:

{tasks}
"""


class Sizing(Struct, frozen=True):
    sizes: dict[str, Size]
    unsized: list[str]  # those that the pass left out, or had no room for
    cost_usd: float | None
    estimated_cost_usd: float


def needs_size(task: Task) -> bool:
    unfinished = task.status not in FINISHED
    return unfinished and task.kind is not Kind.CONTAINER and not task.size


def as_lines(tasks: Sequence[Task], *more_fields: str) -> str:
    records = (
        {"id": task.id, "title": task.title, "body": task.body[:_LONGEST_BODY], "scope": task.scope}
        | {name: getattr(task, name) for name in more_fields}
        for task in tasks
    )
    return msgspec.json.Encoder().encode_lines(records).decode()


def json_object(data: bytes) -> dict[str, Any]:
    """Empty if the data is anything but a JSON object."""
    try:
        return msgspec.json.decode(data, type=dict[str, Any])
    except (msgspec.DecodeError, RecursionError):
        return {}


def read_size(value: object) -> Size | None:
    known: dict[str, Size] = {size: size for size in get_args(Size)}
    return known.get(str(value).strip().upper())


def size_tasks(layout: Layout, settings: Settings, tasks: Sequence[Task], cancel: Cancel) -> Sizing:
    asked = tasks[:MAX_TASKS]
    prompt = _PROMPT.format(sizes=SIZES, tasks=as_lines(asked))
    report = ask(layout, settings, prompt, cancel)
    if report.ending is not Ending.FINISHED:
        raise LanesError(f"The agent did not finish ({report.ending}), so no task was sized: {report.detail}")
    answer = json_object(answer_in(report.response, "json").encode(errors="replace"))
    if not (sizes := {task.id: size for task in asked if (size := read_size(answer.get(task.id)))}):
        raise LanesError(
            f'The agent gave no sizes, but said: "{one_line(report.response, 300)}". '
            "Try again, or set them: lanes task edit ID --size S"
        )
    unsized = [task.id for task in tasks if task.id not in sizes]
    return Sizing(sizes, unsized, report.cost_usd, report.estimated_cost_usd)

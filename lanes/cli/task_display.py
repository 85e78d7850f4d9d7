"""How tasks are printed."""

from collections.abc import Sequence

import msgspec

from lanes.board.typed_fields import public_fields, without_typed_fields
from lanes.cli.output import print_json, say
from lanes.model.tasks import Kind, Status, Task
from lanes.model.text import listed, one_line


def print_tasks(
    tasks: Sequence[Task], as_json: bool, *, empty: str, done: frozenset[str] = frozenset()
) -> None:
    if as_json:
        print_json([public_fields(task) for task in tasks])
        return
    width = min(40, max((len(task.id) for task in tasks), default=0))
    say("\n".join(_row(task, width, done) for task in tasks) or empty)


def print_task(task: Task) -> None:
    say(f"{one_line(task.id, 200)}  {one_line(task.label, 200)}")
    stored = msgspec.to_builtins(without_typed_fields(task))
    shown = {"status": task.status, "priority": task.priority} | stored
    for name, value in shown.items():
        if name not in ("id", "title", "body", "response"):
            text = msgspec.json.encode(value).decode() if isinstance(value, dict) else value
            text = ", ".join(text) if isinstance(text, tuple) else str(text)
            say(f"  {name + ':':<12} {one_line(text, 500)}")
    if task.body:
        say(f"\n{task.body}")
    if task.response:
        say(f"\nResponse:\n{task.response}")


def _row(task: Task, width: int, done: frozenset[str]) -> str:
    remarks = ["container"] if task.kind is Kind.CONTAINER else []
    if task.pull_request:
        remarks.append(one_line(task.pull_request, 300))
    if task.reason:
        remarks.append(one_line(task.reason))
    elif task.status is not Status.DONE and (waits := [name for name in task.blocked_by if name not in done]):
        remarks.append(f"after {listed(waits, 3)}")
    row = (
        f"{one_line(task.id, 200):<{width}}  {task.status:<11}  P{task.priority}  {one_line(task.label, 70)}"
    )
    return f"{row}  ({'; '.join(remarks)})" if remarks else row

"""Cuts a plan to a capacity, and writes it as Markdown.

Tasks are taken in the scheduler's order, in which a blocker comes before the tasks that wait for it. With a
capacity in points, a task goes above the cut line if its points fit in what is left. One that does not fit is
skipped, so a later and smaller task may still get in. With a capacity in time, a task goes above the line if
the simulation ends it in time. Either way, a task whose blocker is below the line goes below it too.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from msgspec import Struct

from lanes.board.graph import with_blockers
from lanes.model.tasks import Kind, Size, Status, Task
from lanes.model.text import listed
from lanes.plan.planner import Plan, Planner, Step
from lanes.report.tables import markdown_header, markdown_row, markdown_text
from lanes.report.wording import counted, duration

POINTS: dict[Size, int] = {"S": 1, "M": 3, "L": 6}


class Capacity(Struct, frozen=True):
    amount: float
    unit: Literal["points", "seconds"]


class Item(Struct, frozen=True, kw_only=True):
    task_id: str
    title: str
    size: Size | None
    points: int
    after: list[str]  # its unfinished blockers
    why: str | None  # why it is below the line, or None if it is above


class Sprint(Struct, frozen=True, kw_only=True):
    capacity: Capacity
    above: list[Item]
    below: list[Item]


def cut(planner: Planner, plan: Plan, capacity: Capacity) -> Sprint:
    tasks, items, left = planner.tasks, dict[str, Item](), capacity.amount
    for step in planner.order(1) if capacity.unit == "points" else plan.order:
        task = tasks[step.task_id]
        after = _after(task, tasks)
        if waits := [name for name in after if name in items and items[name].why]:
            why: str | None = f"waits for {listed(waits)}, below the line"
        elif capacity.unit == "seconds":
            end = _end(step, plan)
            why = f"would end at {duration(end)}" if end > capacity.amount + 1e-6 else None
        elif (points := POINTS[task.size or "M"]) > left:
            why = f"needs {counted(points, 'point')}, with {left:g} left"
        else:
            why, left = None, left - points
        items[task.id] = _item(task, after, why)
    for task_id, reason in plan.left_out.items():
        if tasks[task_id].kind is not Kind.CONTAINER:
            items[task_id] = _item(tasks[task_id], _after(tasks[task_id], tasks), reason)
    above = [item for item in items.values() if not item.why]
    below = [item for item in items.values() if item.why]
    return Sprint(capacity=capacity, above=above, below=below)


def _end(step: Step, plan: Plan) -> float:
    return step.start_seconds + step.seconds + plan.pace.overhead_seconds + (plan.pace.check_seconds or 0)


def _item(task: Task, after: list[str], why: str | None) -> Item:
    points = POINTS[task.size or "M"]
    return Item(task_id=task.id, title=task.label, size=task.size, points=points, after=after, why=why)


def _after(task: Task, tasks: Mapping[str, Task]) -> list[str]:
    """The task's unfinished blockers. A blocker that is a container is replaced by its children."""

    def container(name: str) -> Task | None:
        found = tasks.get(name)
        return found if found and found.kind is Kind.CONTAINER and found.status is not Status.DONE else None

    inside = (
        child
        for each in sorted(with_blockers(task.blocked_by, container))
        for child in tasks[each].blocked_by
    )
    return [
        name
        for name in dict.fromkeys((*task.blocked_by, *inside))
        if not container(name) and not (name in tasks and tasks[name].status is Status.DONE)
    ]


def as_markdown(sprint: Sprint, plan: Plan) -> str:
    amount, above = sprint.capacity.amount, sprint.above
    timed = sprint.capacity.unit == "seconds"
    capacity = f"{duration(amount)} on {counted(plan.lanes, 'lane')}" if timed else f"{amount:g} points"
    lines = [
        "# Sprint plan",
        "",
        f"Capacity: {capacity}. Planned: {len(above)} of {counted(len(above) + len(sprint.below), 'task')}, "
        f"{counted(sum(item.points for item in above), 'point')}.",
        "",
        f"Points: {', '.join(f'{size} {points}' for size, points in POINTS.items())}. "
        "A task with no size counts as M, and shows as M?.",
        "",
        "## In the sprint",
        "",
        *_table("After", above, [listed(item.after) for item in above], 1),
        "",
        "---",
        "",
        "## Below the cut line",
        "",
        *_table("Why", sprint.below, [str(item.why) for item in sprint.below], len(above) + 1),
    ]
    return "\n".join(lines)


def _table(last_column: str, items: Sequence[Item], notes: Sequence[str], first: int) -> Iterator[str]:
    if not items:
        yield "Nothing."
        return
    yield markdown_header(("#", "Task", "Title", "Size", last_column))
    for number, (item, note) in enumerate(zip(items, notes, strict=True), first):
        cells = (str(number), item.task_id, item.title, item.size or "M?", note)
        yield markdown_row(map(markdown_text, cells))

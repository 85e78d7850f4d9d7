"""ralphy: a `tasks.yaml`, whose groups run one after another."""

from functools import partial

from lanes.board.formats import fields, words, yamltext
from lanes.board.formats.reading import Document, Reading
from lanes.model.tasks import Status

_NAMES = fields.only(
    "id", "title", "body", "priority", "blocked_by", "tags", status=("completed", "status", "done")
)


def read(document: Document) -> Reading:
    tasks = yamltext.parse(document, document.text)
    if isinstance(tasks, dict):
        tasks = next((value for name, value in tasks.items() if words.fold(name) == "tasks"), None)
    if not isinstance(tasks, list):
        raise document.error("", "expected a list named tasks, each with a title")
    reading = Reading(document)
    group_steps: dict[str, int] = {}
    states_blockers = False
    for index, task in enumerate(tasks):
        table = task if isinstance(task, yamltext.Table) else None
        place = f"line {table.line}" if table else f"task {index + 1}"
        record = fields.Record.of(reading, place, task, _NAMES)
        group = str(next(iter(record.take("parallel_group")), "0"))
        if not (entry := record.entry()):
            continue
        # A group runs when the first of its unfinished members is reached.
        grouped = group != "0" and entry.task.status is Status.TODO
        entry.step = group_steps.setdefault(group, index) if grouped else index
        if table:
            name = record.name_of("status") or "completed"
            old = table.get(name) or ("todo" if words.fold(name) == "status" else "false")
            done = words.done_like(str(old), document.mapping)
            entry.ticks.append(partial(table.set_value, document, name, done))
        states_blockers |= bool(entry.task.blocked_by)
        reading.add(entry)
    if group_steps or not states_blockers:
        reading.order = "Tasks run in file order, and those of one parallel_group together."
    return reading

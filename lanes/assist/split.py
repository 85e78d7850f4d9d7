"""Has an agent split a spec into tasks, and files them to the backlog: all of them, or none."""

from msgspec.structs import replace

from lanes.assist.ask import ask
from lanes.assist.skills import HOW_TO_SPLIT
from lanes.board import edits, graph, naming
from lanes.board.formats import native
from lanes.board.store import Board
from lanes.model.agents import Ending
from lanes.model.errors import LanesError
from lanes.model.fences import answer_in
from lanes.model.settings import Settings
from lanes.model.tasks import Kind, Status, Task
from lanes.model.text import listed, one_line
from lanes.process.cancel import Cancel
from lanes.process.files import write_whole

MAX_TASKS = 200
_PROMPT = """\
Split the spec below into at most {most} tasks for this repository. Change no file.

{advice}
End your answer with one ```jsonl block that holds every task, and only these fields: id, title, body,
blocked_by, checks, scope, locks, size, priority (0, first, to 4).

The spec:

{spec}
"""


def split(board: Board, settings: Settings, spec: str, cancel: Cancel | None = None) -> list[Task]:
    report = ask(
        board.layout, settings, _PROMPT.format(most=MAX_TASKS, advice=HOW_TO_SPLIT, spec=spec), cancel
    )
    if report.ending is not Ending.FINISHED:
        raise LanesError(f"The agent did not finish ({report.ending}), so nothing was filed: {report.detail}")
    lines = answer_in(report.response, "jsonl")
    try:
        return _file(board, _read(lines))
    except LanesError as error:
        # The answer was paid for, so it is kept for a person to correct.
        kept = board.layout.state / "questions" / f"split-{naming.digest(lines)}.jsonl"
        write_whole(kept, lines.encode(errors="replace"))
        raise LanesError(
            f"Nothing was filed, since the agent's answer is not a valid board: {error}\n"
            f"It is in {kept}. Fix it, read its checks, and give it to `lanes import`."
        ) from None


def _read(lines: str) -> dict[str, Task]:
    tasks: dict[str, Task] = {}
    for number, line in enumerate(lines.split("\n"), 1):
        if not line.strip():
            continue
        try:
            proposed = native.read_line(line)
        except LanesError as error:
            raise LanesError(f"line {number}: {str(error).partition(': ')[2]}") from None
        name = proposed.id or naming.free_name(naming.slug(proposed.label), line, tasks.get)
        if name in tasks:
            raise LanesError(f"two tasks have the ID {one_line(name)}.")
        # Only the fields that describe the work are taken. An agent may not choose a status or an exemption.
        tasks[name] = Task(
            id=name,
            title=proposed.title,
            body=proposed.body,
            status=Status.BACKLOG,
            blocked_by=proposed.blocked_by,
            checks=proposed.checks,
            scope=proposed.scope,
            locks=proposed.locks,
            priority=proposed.priority,
            size=proposed.size,
            kind=Kind.RESPONSE if proposed.kind is Kind.RESPONSE else Kind.CHANGE,
        )
    if not 0 < len(tasks) <= MAX_TASKS:
        raise LanesError(f"it has {len(tasks)} tasks, and needs 1 to {MAX_TASKS}.")
    return tasks


def _file(board: Board, tasks: dict[str, Task]) -> list[Task]:
    edges = {name: task.blocked_by for name, task in tasks.items()}
    if cycles := graph.cycles(edges):
        raise LanesError(f"{listed(sorted(cycles[0]))} wait for each other.")
    filed: dict[str, Task] = {}
    with board.transaction():
        for (name,) in graph.components(edges):
            free = naming.free_name(name, name, board.get)
            blockers = tuple(filed[each].id if each in filed else each for each in edges[name])
            filed[name] = edits.create(board, replace(tasks[name], id=free, blocked_by=blockers))
    return list(filed.values())

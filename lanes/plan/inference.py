"""Asks an agent which tasks need which, what each would touch, and how large it is.

All of the tasks go into one read-only pass. The answer only adds to what a person stated, and any part of it
that could not work, such as a cycle, is left out with a warning. It is saved, so that writing it into the
file writes what was shown and pays for no second pass.
"""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from lanes.assist.ask import ask
from lanes.board import graph, naming
from lanes.board.annotating import Proposal
from lanes.model.agents import Ending
from lanes.model.errors import LanesError
from lanes.model.fences import answer_in
from lanes.model.globs import matcher
from lanes.model.layout import Layout
from lanes.model.settings import Settings
from lanes.model.tasks import FINISHED, Task
from lanes.model.text import listed, one_line
from lanes.plan.sizing import SIZES, as_lines, json_object, read_size
from lanes.process.cancel import Cancel
from lanes.process.files import write_whole

_PROMPT = """\
Coding agents will do the tasks below in this repository, each in a copy of its own and as many at once as \
possible. Read the code that each task would touch, and say how they relate. Change no file.

For each task, give:
- depends_on: the ids of the tasks that must have landed before it starts, because it uses, changes or \
describes what they make. Name only the direct ones. Two tasks that merely edit the same file need not wait \
for each other. The list is in its writer's order, which may be meant or not. `blocked_by` is known already.
- scope: every path that it may need to change, its tests and docs included, as in .gitignore. Work outside \
the scope is refused, so name folders and be generous. Give none if you cannot tell.
- size: one of these.
{sizes}

End your answer with one ```json block that has every task's id, such as:
{{"api": {{"depends_on": ["schema"], "scope": ["src/api/", "tests/"], "size": "M"}}}}

The tasks, one a line:

{tasks}
"""
_PATTERN = re.compile(r"(?![!#])(?!.*\.\.)[^\s`|;()]{1,200}")


class Answer(Struct, frozen=True):
    by_task: dict[str, Any]
    path: Path  # where it is saved
    cost_usd: float | None = None
    estimated_cost_usd: float = 0.0
    is_reused: bool = False


def answer_for(
    layout: Layout, settings: Settings, tasks: Sequence[Task], cancel: Cancel, *, reuse: bool
) -> Answer:
    """With `reuse`, the last answer for exactly these tasks will do."""
    prompt = _PROMPT.format(sizes=SIZES, tasks=as_lines(tasks, "blocked_by"))
    path = layout.state / "questions" / f"infer-{naming.digest(prompt)}.json"
    if reuse and path.is_file():
        if saved := _decode(path.read_bytes(), tasks):
            return Answer(saved, path, is_reused=True)
        raise LanesError(
            f"{path} is not a JSON object with the tasks' IDs. Fix it, or delete it to ask again."
        )
    report = ask(layout, settings, prompt, cancel)
    if report.ending is not Ending.FINISHED:
        raise LanesError(
            f"The agent did not finish ({report.ending}), so nothing is proposed: {report.detail}"
        )
    if not (by_task := _decode(answer_in(report.response, "json").encode(errors="replace"), tasks)):
        raise LanesError(
            f'The agent proposed nothing, but said: "{one_line(report.response, 300)}". '
            "Try again, or choose another agent with -s."
        )
    write_whole(path, msgspec.json.format(msgspec.json.encode(by_task)))
    return Answer(by_task, path, report.cost_usd, report.estimated_cost_usd)


def _decode(data: bytes, tasks: Sequence[Task]) -> dict[str, Any]:
    answer = json_object(data)
    return {task.id: answer[task.id] for task in tasks if isinstance(answer.get(task.id), dict)}


def read_proposals(
    answer: Answer, asked: Sequence[Task], every: Sequence[Task], warn: Callable[[str], None]
) -> dict[str, Proposal]:
    """What the answer adds to each of the `asked` tasks. Each kind of unusable part gets a warning.

    `every` also has the containers and the finished tasks, in the board's order.
    """
    known = {task.id for task in every}
    waited_for = {task.id for task in every if task.status not in FINISHED}
    proposals, unusable = {}, []
    unknown: list[str] = []
    for task in asked:
        if (fields := answer.by_task.get(task.id)) is None:
            continue
        names = _texts(fields.get("depends_on") or fields.get("blocked_by"))
        unknown += (f"{name} (for {task.id})" for name in names if name not in known)
        scope = () if task.scope else _texts(_split_commas(fields.get("scope")))
        if not _is_usable(scope):  # A part of a scope would refuse good work.
            unusable.append(task.id)
            scope = ()
        proposals[task.id] = Proposal(
            depends_on=tuple(name for name in names if name in waited_for and name not in task.blocked_by),
            scope=tuple(map(_as_path, scope)),
            size=None if task.size else read_size(fields.get("size")),
        )
    circular = _drop_cycles(proposals, every)
    for what, which in (
        (
            "The agent said nothing of these, so check what they need",
            [task.id for task in asked if task.id not in proposals],
        ),
        ("The agent named blockers that are no tasks, which are left out", unknown),
        ("The agent's scopes for these are not paths, and are left out", unusable),
        ("These proposals would make a cycle, and are left out", circular),
    ):
        if which:
            warn(f"{what}: {listed(which, 20)}.")
    return proposals


def _split_commas(value: object) -> object:
    return value.split(",") if isinstance(value, str) else value


def _texts(value: object) -> tuple[str, ...]:
    if value is None:
        return ()
    values = value if isinstance(value, list) else [value]
    return tuple(dict.fromkeys(filter(None, (str(each).strip() for each in values))))


def _is_usable(scope: tuple[str, ...]) -> bool:
    try:
        matcher(scope)
    except LanesError:
        return False
    return all(pattern.isprintable() and _PATTERN.fullmatch(pattern) for pattern in scope)


def _as_path(pattern: str) -> str:
    """Writes a bare name as a path, since a checklist may otherwise read it as a note."""
    if pattern == ".":
        return "*"
    return pattern if re.search(r"[/*]", pattern) else f"./{pattern}"


def _drop_cycles(proposals: dict[str, Proposal], every: Sequence[Task]) -> list[str]:
    """Takes out the proposed blockers that would make a cycle, and describes each.

    It first drops those in a cycle that go against the board's order. If a cycle is left, it drops all that
    were proposed within it.
    """
    position = {task.id: at for at, task in enumerate(every)}
    dropped: list[str] = []
    for keeps_backward in (True, False):
        edges = {task.id: proposals.get(task.id, Proposal()).applied_to(task).blocked_by for task in every}
        for members in map(set, graph.cycles(edges)):
            for name in sorted(members & proposals.keys(), key=position.__getitem__):
                wanted = proposals[name].depends_on
                kept = tuple(
                    each
                    for each in wanted
                    if each not in members or (keeps_backward and position[each] < position[name])
                )
                dropped += (f"{name} after {each}" for each in wanted if each not in kept)
                proposals[name] = replace(proposals[name], depends_on=kept)
    return dropped

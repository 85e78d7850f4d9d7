"""Turns what a file implies (parents, phases, file order) into plain blockers.

There are three stages. First, a parent becomes a container that waits for its children, and the children
inherit the blockers of all their ancestors. Second, cancelled blockers are dropped. Native files skip both.
Third, if the format implies an order, its reader has given each task a step number, and the open tasks of
each step wait for those of the step before. A task with a stated blocker in a later step moves to that step
first, so the implied order does not contradict a stated one.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator

from msgspec.structs import replace

from lanes.board import graph
from lanes.board.formats.reading import Entry, Reading
from lanes.model.tasks import Kind, Status, Task

# Two steps that would need more edges than this are joined through one container, to stay linear.
_MOST_DIRECT_EDGES = 10_000
_CONTEXT = 4000  # how many characters of its parent's text a child is given
PARENT_CONTEXT = "For context, this is one part of a larger task:"


def link(reading: Reading, is_open: Callable[[Entry], bool], *, independent: bool) -> None:
    """Completes each entry's `blocked_by`. Only tasks that are open hold back later steps."""
    edges = {key: list(entry.task.blocked_by) for key, entry in reading.entries.items()}
    if not reading.strict:
        _link_families(reading, edges)
        _release_from_cancelled(reading, edges)
    if reading.order and not independent:
        _link_steps(reading, edges, is_open)
    for key, entry in reading.entries.items():
        if (blockers := tuple(dict.fromkeys(edges[key]))) != entry.task.blocked_by:
            entry.task = replace(entry.task, blocked_by=blockers)


def _link_families(reading: Reading, edges: dict[str, list[str]]) -> None:
    """Makes each parent wait for its children, and the children wait for their ancestors' blockers."""
    entries = reading.entries
    with_parents = {key: reading.ancestors(each) for key, each in entries.items() if each.parent is not None}
    ancestry = {key: ancestors for key, ancestors in with_parents.items() if ancestors}
    # A parent that waits for one of its own descendants does not pass that blocker down.
    inherited_from = {
        parent: [blocker for blocker in edges[parent] if parent not in ancestry.get(blocker, ())]
        for parent in {ancestor for ancestors in ancestry.values() for ancestor in ancestors}
    }
    reading.document.limit_blockers(
        sum(len(inherited_from[ancestor]) for ancestors in ancestry.values() for ancestor in ancestors)
    )
    for key, ancestors in ancestry.items():
        if entries[key].task.status is Status.TODO:
            _check_against_ancestors(reading, entries[key], ancestors)
        inherited = [blocker for ancestor in ancestors for blocker in inherited_from[ancestor]]
        above = set(ancestors)
        edges[key] = [blocker for blocker in (*edges[key], *inherited) if blocker not in above]
    for key, (parent, *_) in ancestry.items():
        edges[parent].append(key)
        entries[key].task = _with_context(entries[key].task, entries[parent].task)
    for parent in inherited_from:
        entries[parent].task = replace(entries[parent].task, kind=Kind.CONTAINER)
    for key, entry in entries.items():
        edges[key] += entry.absent_children
        if entry.task.kind is Kind.CONTAINER and entry.task.status is Status.TODO and not edges[key]:
            reading.warn("These containers have no children, so no agent will work on them", key)


def _check_against_ancestors(reading: Reading, entry: Entry, ancestors: list[str]) -> None:
    """Warns where an open task disagrees with its ancestors. Below a cancelled one it goes to the backlog."""
    statuses = {reading.entries[ancestor].task.status for ancestor in ancestors}
    if Status.CANCELLED in statuses:
        entry.task = replace(entry.task, status=Status.BACKLOG)
        reading.warn("These are in the backlog, because their parent is cancelled", entry.key)
    elif Status.DONE in statuses:
        reading.warn("These are open, although their parent is done", entry.key)
    if set(ancestors) & set(entry.task.blocked_by):
        reading.warn("These wait for their own parent, which is ignored", entry.key)


def _with_context(task: Task, parent: Task) -> Task:
    context = "\n\n".join(filter(None, (parent.title[:_CONTEXT], parent.body[:_CONTEXT])))
    return replace(task, body=f"{task.body}\n\n{PARENT_CONTEXT}\n\n{context[:_CONTEXT]}".strip())


def _release_from_cancelled(reading: Reading, edges: dict[str, list[str]]) -> None:
    """In other trackers a cancelled task is finished, and blocks nothing."""
    cancelled = {key for key, entry in reading.entries.items() if entry.task.status is Status.CANCELLED}
    for key, entry in reading.entries.items():
        if entry.task.status is Status.TODO and not cancelled.isdisjoint(entry.task.blocked_by):
            reading.warn("These no longer wait for a blocker that is cancelled", key)
        edges[key] = [blocker for blocker in edges[key] if blocker not in cancelled]


def _link_steps(reading: Reading, edges: dict[str, list[str]], is_open: Callable[[Entry], bool]) -> None:
    previous: list[str] = []
    for members in _steps(reading, edges, is_open):
        if len(members) * len(previous) > max(_MOST_DIRECT_EDGES, len(members) + len(previous)):
            title = f"Everything before {members[0]}"
            barrier = reading.add(
                Entry(task=Task(id="", title=title, kind=Kind.CONTAINER), place="its order")
            )
            edges[barrier.key], previous = previous, [barrier.key]
        for key in members:
            edges[key].extend(previous)
        previous = members


def _steps(
    reading: Reading, edges: dict[str, list[str]], is_open: Callable[[Entry], bool]
) -> Iterator[list[str]]:
    """The keys of each step's open tasks, in order. A task that waits for a later one joins its step."""
    unfinished = {key: edges[key] for key, entry in reading.entries.items() if is_open(entry)}
    step_of: dict[str, int] = {}
    for members in graph.components(unfinished):
        own = [reading.entries[key].step or 0 for key in members]
        waited = [step_of[blocker] for key in members for blocker in edges[key] if blocker in step_of]
        step_of |= dict.fromkeys(members, max(own + waited))
    steps = defaultdict(list)
    for key in unfinished:
        entry = reading.entries[key]
        if entry.step is not None and entry.task.kind is not Kind.CONTAINER:
            steps[step_of[key]].append(key)
    return (steps[step] for step in sorted(steps))

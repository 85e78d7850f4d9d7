"""Queries on the graph of blockers, in linear time and without recursion."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from lanes.model.tasks import OPEN, Kind, Status, Task

Edges = Mapping[str, Sequence[str]]


def components(edges: Edges) -> Iterator[list[str]]:
    """Tarjan's strongly connected components, blockers first. An edge to an unknown node is ignored.

    A component is a largest set of nodes that can all reach each other, so one with several nodes is a
    cycle. A depth-first search numbers the nodes as it meets them, and `low` holds the lowest number that
    each can reach among the nodes still `pending`. A node that reaches nothing lower than itself is the
    first of its component, whose other members are the nodes pending after it. `path` replaces the call
    stack, because a chain of blockers may be longer than Python's recursion limit.
    """
    finished = len(edges)  # above every number, so that an edge to a finished node lowers nothing
    low: dict[str, int] = {}
    pending: list[str] = []
    for root in edges:
        if root in low:
            continue
        path = [(root, len(low), len(pending), iter(edges[root]))]
        low[root] = len(low)
        pending.append(root)
        while path:
            node, number, position, rest = path[-1]
            for other in rest:
                if other in low:
                    low[node] = min(low[node], low[other])
                elif other in edges:
                    path.append((other, len(low), len(pending), iter(edges[other])))
                    low[other] = len(low)
                    pending.append(other)
                    break
            else:
                path.pop()
                if low[node] == number:
                    members = pending[position:]
                    del pending[position:]
                    low.update(dict.fromkeys(members, finished))
                    yield members
                else:
                    low[path[-1][0]] = min(low[path[-1][0]], low[node])


def cycles(edges: Edges) -> list[list[str]]:
    """Each set of nodes that wait for each other."""
    return [found for found in components(edges) if len(found) > 1 or found[0] in edges[found[0]]]


def with_blockers(task_ids: Iterable[str], find: Callable[[str], Task | None]) -> set[str]:
    """These tasks, and all that they still wait for."""
    reached: set[str] = set()
    pending = list(task_ids)
    while pending:
        task_id = pending.pop()
        if task_id not in reached and (task := find(task_id)):
            reached.add(task_id)
            if task.status is not Status.DONE:
                pending.extend(task.blocked_by)
    return reached


def nearest_blockers(
    task: Task, find: Callable[[str], Task | None], counts: Callable[[Task], bool]
) -> Iterator[Task]:
    """The blockers for which `counts` is true. Any other blocker is replaced by its own blockers."""
    names, seen = list(task.blocked_by), set(task.blocked_by)
    for blocker in filter(None, map(find, names)):
        if counts(blocker):
            yield blocker
        else:
            names += (name for name in blocker.blocked_by if name not in seen)
            seen.update(blocker.blocked_by)


def dependents(tasks: Sequence[Task], task_id: str) -> list[Task]:
    """Every task that waits for this one, or did, directly or not."""
    waiting = defaultdict(list)
    for task in tasks:
        for blocker in task.blocked_by:
            waiting[blocker].append(task.id)
    found: set[str] = set()
    unseen = [task_id]
    while unseen:
        new = set(waiting[unseen.pop()]) - found
        found |= new
        unseen += new
    return [task for task in tasks if task.id in found and task.status is not Status.CANCELLED]


def ready(tasks: Sequence[Task]) -> list[Task]:
    """What an agent could start now: by inherited priority, then the longest chain, then age.

    The graph is walked from dependents to blockers. Each blocker takes the most urgent priority, and the
    length of the longest chain, of the tasks that wait for it.
    """
    done = {task.id for task in tasks if task.status is Status.DONE}
    waiting = {task.id: task for task in tasks if task.status in OPEN}
    priority = {task.id: task.priority for task in waiting.values()}
    chain = dict.fromkeys(waiting, 0)
    for members in reversed(list(components({task.id: task.blocked_by for task in waiting.values()}))):
        for task_id in members:
            for blocker in waiting[task_id].blocked_by:
                if blocker in waiting:
                    priority[blocker] = min(priority[blocker], priority[task_id])
                    chain[blocker] = max(chain[blocker], chain[task_id] + 1)
    found = [
        task
        for task in waiting.values()
        if task.status is Status.TODO and task.kind is not Kind.CONTAINER and done.issuperset(task.blocked_by)
    ]
    return sorted(found, key=lambda task: (priority[task.id], -chain[task.id]))

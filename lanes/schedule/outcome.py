"""Why a run ended, and which tasks need a person."""

from lanes.model.events import RunFinished, StopReason
from lanes.model.tasks import Status
from lanes.model.text import listed
from lanes.schedule.dispatch.pools import Pools
from lanes.schedule.graph import Graph, Node
from lanes.schedule.state import AwaitingJudge, Deferred, Held
from lanes.schedule.stops import Stops


def outcome(
    graph: Graph, set_aside: list[Node], pools: Pools, stops: Stops, now: float, unsent: str | None
) -> RunFinished:
    """`set_aside` has the tasks that this run parked or held. `unsent` is why the remote lacks some work."""
    needs_person = {
        node.id: node.task.reason or node.task.status.value
        for node in set_aside
        if node.task.status is Status.PARKED or isinstance(node.state, Held)
    }
    parked, in_this_run = graph.having(Status.PARKED), set(set_aside)
    needs_person |= {node.id: node.task.reason or "" for node in parked if node.progress.left_target}
    needs_person |= {name: why for name, why in graph.stranded().items() if name not in needs_person}
    reason, detail = _cut_short(graph, pools, stops)
    if not reason:
        known = needs_person.keys() | graph.awaiting_review()
        left = (node for node in graph.nodes.values() if node.is_open and node.id not in known)
        needs_person |= {node.id: _why_stuck(node, pools) for node in left}
        reason = StopReason.STUCK if needs_person else StopReason.DRAINED
    if unsent:
        reason = reason if reason.exit_code else StopReason.STUCK
        detail = f"{detail}\nSome work has not gone out, and is kept for the next run: {unsent}.".strip()
    in_review = (node.task for node in graph.nodes.values() if node.is_in_review)
    return RunFinished(
        at=now,
        stop_reason=reason,
        exit_code=reason.exit_code,
        detail=detail,
        needs_person=needs_person,
        parked_earlier=tuple(
            node.id for node in parked if not (node in in_this_run or node.progress.left_target)
        ),
        in_review={task.id: task.pull_request or task.reason or "not yet sent" for task in in_review},
    )


def _cut_short(graph: Graph, pools: Pools, stops: Stops) -> tuple[StopReason | None, str]:
    """Why the run ended early, with the detail. The reason is None if it did all that it could."""
    if stops.failed and stops.requested:
        return stops.requested.reason, stops.requested.detail
    if stops.stale:
        return StopReason.STALE, f"{stops.parked_in_a_row} tasks were parked since an attempt last passed."
    unstarted = (
        node
        for node in graph.nodes.values()
        if graph.is_ready(node) or isinstance(node.state, Deferred | AwaitingJudge)
    )
    if not (first := next(unstarted, None)):
        return None, ""
    if stops.reason and pools.any_left():
        return stops.reason, ""
    wanted = dict.fromkeys(name for node in (first, *unstarted) for name in pools.allowed(node))
    dropped = pools.dropped(wanted)
    if len(dropped) == len(wanted) and not pools.any_left():
        return StopReason.NO_AGENT, " ".join(
            f"{name}: {why.rstrip('.')}." for name, why in pools.dropped().items()
        )
    if stops.reason:
        return stops.reason, ""
    if not dropped:
        return StopReason.NO_AGENT, f"No node has {listed(list(wanted))}. Install it on one."
    return None, ""


def _why_stuck(node: Node, pools: Pools) -> str:
    if node.unmet:
        return f"waits for {listed(sorted(node.unmet))}"
    dropped = [f"{name} was dropped: {why}" for name, why in pools.dropped(pools.allowed(node)).items()]
    return "; ".join(dropped) or f"no lane can run {listed(pools.allowed(node))}"

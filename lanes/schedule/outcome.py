"""Why a run ended, and which tasks need a person."""

from lanes.model.events import RunFinished, StopReason
from lanes.model.tasks import Status
from lanes.model.text import listed
from lanes.schedule.graph import Place
from lanes.schedule.pools import Pools
from lanes.schedule.stops import Stops
from lanes.schedule.tasks import Tasks


def outcome(tasks: Tasks, pools: Pools, stops: Stops, now: float) -> RunFinished:
    nodes = tasks.graph.nodes.values()
    troubled = [
        node for node in tasks.troubled if node.task.status is Status.PARKED or node.place is Place.HELD
    ]
    needs_person = {node.id: node.task.reason or node.task.status.value for node in troubled}
    needs_person |= {name: why for name, why in tasks.graph.stranded().items() if name not in needs_person}
    left = [node for node in nodes if node.is_open and node.id not in needs_person]
    unstarted = [node for node in left if tasks.is_ready(node) or node.place is Place.DEFERRED]
    agentless = {
        node.id: dropped
        for node in unstarted
        if len(dropped := pools.dropped(pools.allowed(node))) == len(pools.allowed(node))
    }
    detail = ""
    if stops.failed and stops.requested:
        reason, detail = stops.requested.reason, stops.requested.detail
    elif stops.stale:
        reason = StopReason.STALE
        detail = f"{stops.parked_in_a_row} tasks were parked since an attempt last passed."
    elif agentless and len(agentless) == len(unstarted) and not pools.any_left():
        reason = StopReason.NO_AGENT
        detail = " ".join(f"{name}: {why.rstrip('.')}." for name, why in pools.dropped().items())
    elif unstarted and stops.cap:
        reason = stops.cap
    elif unstarted and not agentless:
        wanted = dict.fromkeys(name for node in unstarted for name in pools.allowed(node))
        reason, detail = StopReason.NO_AGENT, f"No node has {listed(list(wanted))}. Install it on one."
    else:
        for node in left:
            if dropped := agentless.get(node.id, {}):
                needs_person[node.id] = "; ".join(
                    f"{name} was dropped: {why}" for name, why in dropped.items()
                )
            elif node.unmet:
                needs_person[node.id] = f"waits for {listed(sorted(node.unmet))}"
            else:
                needs_person[node.id] = f"no lane can run {listed(pools.allowed(node))}"
        reason = StopReason.STUCK if needs_person else StopReason.DRAINED
    earlier = [node.id for node in nodes if node.task.status is Status.PARKED and node not in tasks.troubled]
    return RunFinished(
        at=now,
        stop_reason=reason,
        exit_code=reason.exit_code,
        detail=detail,
        needs_person=needs_person,
        parked_earlier=tuple(earlier),
    )

"""Adds up the runs of a report."""

from collections import Counter
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from lanes.model.attempts import Attempt
from lanes.model.events import Limit
from lanes.model.tasks import DoneHow, Status
from lanes.report.limits import Limits
from lanes.report.page.replay import Replay
from lanes.report.records.aggregation import AgentTotals, totals_by_agent
from lanes.report.records.status import RunStatus


def agent_totals(replays: Sequence[Replay], attempts: Mapping[str, Attempt]) -> dict[str, AgentTotals]:
    """Leaves out the attempts of earlier runs, whose saved work these runs only took up."""
    own = (each for each in attempts.values() if any(each.id in replay.passes for replay in replays))
    return totals_by_agent((replay.tally for replay in replays), own)


def lost_passes(replays: Sequence[Replay], attempts: Mapping[str, Attempt]) -> Counter[str]:
    """Counts, by agent, the passes that died with their run and that no later one of these runs recovered."""
    dead = {replay.status.run_id for replay in replays if replay.status.state == "died"}
    lost = Counter(each.agent for each in attempts.values() if each.run_id in dead and not each.report)
    return lost + Counter(judge for replay in replays for judge in replay.lost_reviews)


def summed_status(replays: Sequence[Replay], lost: int, counts: dict[Status, int]) -> RunStatus:
    """The newest run's status, with the figures of all."""
    statuses = [replay.status for replay in replays]
    newest = statuses[-1]
    costs = [status.total_cost_usd for status in statuses if status.total_cost_usd is not None]
    done: Counter[DoneHow] = sum((Counter(status.done) for status in statuses), Counter())
    return replace(
        newest,
        started_at=statuses[0].started_at,
        base=next((each.base for each in statuses if each.base and each.target == newest.target), ""),
        tip=next((each.tip for each in statuses[::-1] if each.tip and each.target == newest.target), ""),
        checks=tuple(dict.fromkeys(check for status in statuses for check in status.checks)),
        parallelism=max(status.parallelism for status in statuses),
        counts=counts,
        done=dict(done),
        attempts=sum(status.attempts for status in statuses),
        total_cost_usd=round(sum(costs), 9) if costs else None,
        estimated_cost_usd=round(sum(status.estimated_cost_usd for status in statuses), 9),
        unknown_cost_passes=lost + sum(replay.tally.spend.unknown_cost_passes for replay in replays),
        flaky_checks=tuple(dict.fromkeys(check for status in statuses for check in status.flaky_checks)),
        failed_tests={name: tests for status in statuses for name, tests in status.failed_tests.items()},
        limits=_summed_limits(replays),
    )


def _summed_limits(replays: Sequence[Replay]) -> Limits | None:
    known = [(limits, each.seconds) for each in replays if (limits := each.status.limits) and each.seconds]
    if not known:
        return None
    seconds: dict[Limit, float] = {}
    for limits, length in known:
        for limit, share in limits.shares.items():
            seconds[limit] = seconds.get(limit, 0.0) + share * length
    ranked = sorted(seconds, key=lambda limit: -seconds[limit])
    # A run has remedies only for its own largest limit, so they come from the run that this one cost most.
    worst, _ = max(known, key=lambda each: each[0].shares.get(ranked[0], 0.0) * each[1])
    shares = {limit: round(seconds[limit] / sum(seconds.values()), 3) for limit in ranked}
    return worst.with_shares(shares)

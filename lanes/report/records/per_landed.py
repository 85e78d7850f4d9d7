"""What each agent took for one landed task, with all of its passes that landed nothing."""

from collections import defaultdict
from collections.abc import Iterable

from msgspec import Struct

from lanes.model.attempts import Attempt, Outcome, Phase
from lanes.report.records.task_record import spend_of

_DELIVERED = (Outcome.LANDED, Outcome.BRANCHED, Outcome.PROPOSED, Outcome.ANSWERED)


class PerLandedTask(Struct, frozen=True, kw_only=True):
    """The figures are None for an agent that landed nothing."""

    tried: int  # tasks
    landed: int
    seconds: float | None
    cost_usd: float | None  # with the reviews of its work
    estimated_cost_usd: float
    unknown_cost_passes: int


def per_landed_task(attempts: Iterable[Attempt]) -> dict[str, PerLandedTask]:
    by_agent = defaultdict(list)
    for attempt in attempts:
        # A pass that its provider refused was no try, and leaves no doubt about the cost.
        if attempt.charged or (attempt.report and attempt.report.cost_usd):
            by_agent[attempt.agent].append(attempt)
    return {agent: _of_one_agent(own) for agent, own in by_agent.items()}


def _of_one_agent(attempts: list[Attempt]) -> PerLandedTask:
    landed = len({each.task_id for each in attempts if each.outcome in _DELIVERED})
    spend, seconds = spend_of(attempts), sum(each.seconds_in(Phase.AGENT) for each in attempts)
    cost = spend.total_cost_usd
    return PerLandedTask(
        tried=len({each.task_id for each in attempts}),
        landed=landed,
        seconds=round(seconds / landed, 3) if landed else None,
        cost_usd=round(cost / landed, 6) if landed and cost is not None else None,
        estimated_cost_usd=round(spend.estimated_cost_usd / landed, 6) if landed else 0.0,
        unknown_cost_passes=spend.unknown_cost_passes,
    )

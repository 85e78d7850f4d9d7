"""Gives each pass its cost before the scheduler and the records see it."""

from collections.abc import Callable, Iterable, Iterator

from lanes.model.agents import AgentReport, Ending, Price
from lanes.model.attempts import Attempt
from lanes.model.settings import Settings
from lanes.model.tasks import Task
from lanes.run.agent_set import AgentSet
from lanes.run.prices import no_price, with_estimate
from lanes.schedule.state import PassKind


class Costs:
    def __init__(self, settings: Settings, warn: Callable[[str], None]) -> None:
        self._settings = settings
        self._warn = warn
        self._warned_of: set[str] = set()

    def complete(self, agent: str, report: AgentReport) -> AgentReport:
        report = with_estimate(report, _own_price(self._settings, agent))
        is_unseen = report.cost_usd is None and report.ending is Ending.FINISHED
        if is_unseen and self._settings.max_cost and agent not in self._warned_of:
            self._warned_of.add(agent)
            self._warn(f"--max-cost does not see what {agent} spends: {_why_unseen(agent, report)}")
        return report


def _why_unseen(agent: str, report: AgentReport) -> str:
    if not (report.tokens and report.tokens.total):
        return "it reports neither a cost nor tokens to put a `price` on. Bound it with --max-iterations."
    return no_price(agent, report.model)


def recorded_passes(
    attempts: Iterable[Attempt], tasks: Iterable[Task], settings: Settings, agent_set: AgentSet
) -> Iterator[tuple[PassKind, AgentReport]]:
    """The earlier passes that predict this run's costs: those with an agent and model that it uses."""
    models = {None, *(task.model for task in tasks)}
    for attempt in attempts:
        for model in models:
            if attempt.report and agent_set.would_repeat(attempt, model):
                report = with_estimate(attempt.report, _own_price(settings, attempt.agent))
                if report.cost_usd is not None:
                    yield PassKind(attempt.agent, model), report
        if attempt.judge_cost_usd is not None and len(attempt.judge_calls) == 1:
            review = AgentReport(ending=Ending.FINISHED, cost_usd=attempt.judge_cost_usd)
            yield PassKind(attempt.judge_calls[0].agent, is_review=True), review


def _own_price(settings: Settings, agent: str) -> Price | None:
    return settings.agents[agent].price if agent in settings.agents else None

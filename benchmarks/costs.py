"""What escalation saves, and how closely a run keeps to --max-cost. All of it is simulated.

The real scheduler drains each board on a simulated clock, and no agent runs. The dice are seeded, so every
machine prints the tables of docs/guides/costs.md and docs/reference/runs.md.

Run it from the top of the checkout: python -m benchmarks.costs
"""

import random
from collections.abc import Callable, Iterator, Sequence
from statistics import mean
from typing import Any, NamedTuple

from msgspec.structs import replace

from lanes.model.agents import AgentReport, Ending
from lanes.model.attempts import Check, Failure, Gate, Progress, Work
from lanes.model.jobs import AttemptResult, CheckResult
from lanes.model.settings import Settings
from lanes.model.tasks import Task
from lanes.plan.simulator import ROOT, Simulator
from lanes.report.tables import markdown_header, markdown_row
from lanes.schedule.estimates import learn
from lanes.schedule.messages import Land, Message, StartAttempt, StartCheck
from lanes.schedule.scheduler import Scheduler
from lanes.schedule.state import PassKind

LANES = 8
PASS_SECONDS = 300.0


def _board(tasks: int) -> list[tuple[Task, Progress]]:
    return [(Task(id=f"t{number}"), Progress()) for number in range(tasks)]


class Agent(NamedTuple):
    price: float  # of a usual pass
    skill: float  # about the share of tasks that its first pass solves


STRONG = Agent(price=1.0, skill=0.74)


class Difficulties(Simulator):
    """Each task has a difficulty from 0 to 1, so agents tend to fail on the same tasks, and pay most there.

    A pass is right if its agent's skill, with some luck, is above the difficulty. What an earlier agent
    learnt is of no help. For a share of the tasks, `blind`, the check passes wrong work too.
    """

    def __init__(self, cheap: Agent | None, blind: float, repairs: int, tasks: int = 1000) -> None:
        self._agents = {"strong": STRONG} | ({"cheap": cheap} if cheap else {})
        settings = Settings(
            check=(Check(command="suite"),), escalate=("strong",), repairs=repairs, stale_threshold=0
        )
        mix: dict[str, int | None] = {"cheap" if cheap else "strong": None}
        super().__init__(_board(tasks), settings, lanes=LANES, mix=mix, estimates=learn(), check_seconds=10)
        self.spent, self.right, self.wrong = 0.0, 0, 0
        self._blind = blind
        self._passes: dict[tuple[str, str], random.Random] = {}
        self._wrong_work: dict[str, bool] = {}  # by attempt ID: whether the check sees it
        self._red = {ROOT: False}

    def attempt(self, start: StartAttempt) -> tuple[float, AttemptResult]:
        if not start.agent:
            return super().attempt(start)
        # Each row meets the same tasks, and an agent has the same luck with them in each.
        task, agent = random.Random(start.task.id), self._agents[start.agent]
        difficulty, is_seen = task.random(), task.random() >= self._blind
        luck = self._passes.setdefault(
            (start.task.id, start.agent), random.Random(start.task.id + start.agent)
        )
        if agent.skill + luck.gauss(0, 0.1) < difficulty:
            self._wrong_work[start.assignment.attempt_id] = is_seen
        effort = (0.5 + difficulty) * luck.lognormvariate(0, 0.5)
        self.spent += agent.price * effort
        return PASS_SECONDS * effort, super().attempt(start)[1]

    def commit(self, work: Work, onto: str) -> str:
        commit = super().commit(work, onto)
        self._red[commit] = self._red[onto] or self._wrong_work.get(work.attempt_id, False)
        return commit

    def check(self, start: StartCheck) -> tuple[float, CheckResult]:
        seconds, passed = super().check(start)
        failure = Failure(gate=Gate.CHECK, summary="red", check=start.checks[0])
        return seconds, CheckResult(job_id=start.job_id, failure=failure) if self._red[
            start.commit
        ] else passed

    def land(self, land: Land) -> tuple[float, Message]:
        wrong = sum(work.attempt_id in self._wrong_work for work in land.works.values())
        self.wrong, self.right = self.wrong + wrong, self.right + len(land.works) - wrong
        return super().land(land)


def _escalation_row(cheap: Agent, blind: float = 0.0, repairs: int = 2) -> tuple[str, ...]:
    alone, escalating = Difficulties(None, blind, repairs), Difficulties(cheap, blind, repairs)
    seconds_alone, seconds = alone.run().makespan, escalating.run().makespan
    return (
        f"{cheap.price:.0%}",
        f"{cheap.skill:.0%}",
        f"{blind:.0%}",
        str(repairs),
        f"{escalating.spent / escalating.right / (alone.spent / alone.right):.2f}",
        f"{seconds / seconds_alone:.2f}",
        f"{escalating.right} ({alone.right})",
        f"{escalating.wrong} ({alone.wrong})",
    )


def escalation() -> Iterator[str]:
    about = ("Its price", "Its skill", "Check is blind on", "Repairs")
    yield markdown_header((*about, "Cost of a right task", "Time", "Right tasks", "Wrong tasks landed"))
    usual = Agent(price=0.1, skill=0.6)
    rows = (
        *(_escalation_row(usual._replace(price=price)) for price in (0.05, 0.1, 0.25, 0.5)),
        *(_escalation_row(usual._replace(skill=skill)) for skill in (0.4, 0.2)),
        *(_escalation_row(usual._replace(price=price), repairs=0) for price in (0.1, 0.5)),
        *(_escalation_row(usual, blind) for blind in (0.2, 0.5, 1.0)),
    )
    yield from map(markdown_row, rows)


class Capped(Simulator):
    """Every attempt passes, and takes a time in proportion to its cost. So the cheapest tend to end first."""

    def __init__(self, costs: Sequence[float], history: Sequence[float] = (), **settings: Any) -> None:
        board = _board(len(costs))
        super().__init__(board, Settings(**settings), lanes=LANES, mix={"agent": None}, estimates=learn())
        self.tasks = len(costs)
        self.paid: list[float] = []
        self._costs, self._history = costs, history

    def start(self, *args: Any) -> Scheduler:
        scheduler = super().start(*args)
        for cost in self._history:
            scheduler.recall_pass(PassKind("agent"), AgentReport(ending=Ending.FINISHED, cost_usd=cost))
        return scheduler

    def attempt(self, start: StartAttempt) -> tuple[float, AttemptResult]:
        self.paid.append(cost := self._costs[len(self.paid)])
        report = AgentReport(ending=Ending.FINISHED, cost_usd=cost)
        return PASS_SECONDS * cost, replace(super().attempt(start)[1], report=report)


Draw = Callable[[random.Random], float]
COSTS: dict[str, Draw] = {
    "$0.50 to $1.50": lambda dice: dice.uniform(0.5, 1.5),
    "Long tail, median $1": lambda dice: dice.lognormvariate(0, 0.8),
}


def _cap_row(costs: str, cap: float, earlier: int, runs: int = 200) -> tuple[str, ...]:
    overshoots, delays = [], []
    for dice in map(random.Random, range(runs)):
        history = [COSTS[costs](dice) for _ in range(earlier)]
        capped = Capped(
            [COSTS[costs](dice) for _ in range(min(120, int(cap * 2 + 20)))], history, max_cost=cap
        )
        seconds = capped.run().makespan
        assert sum(capped.paid) >= cap or len(capped.paid) == capped.tasks, "a run stopped short of its cap"
        overshoots.append(max(0, sum(capped.paid) - cap) / max(capped.paid))
        delays.append((seconds - Capped(capped.paid).run().makespan) / PASS_SECONDS / mean(capped.paid))
    within = sum(overshoot <= 1 for overshoot in overshoots) / runs
    return costs, f"${cap:g}", str(earlier), f"{within:.1%}", f"{max(overshoots):.2f}", f"{mean(delays):.1f}"


def max_cost() -> Iterator[str]:
    about = ("An attempt costs", "Cap", "Earlier attempts")
    yield markdown_header((*about, "Runs within one attempt", "Worst overshoot", "Delay"))
    for costs in COSTS:
        for cap, earlier in ((5, 0), (5, 20), (50, 0), (50, 20), (500, 0)):
            yield markdown_row(_cap_row(costs, cap, earlier))


if __name__ == "__main__":
    print(*max_cost(), "", *escalation(), sep="\n")

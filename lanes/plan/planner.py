"""Predicts a run by letting the real scheduler drain the board in the simulator.

Each task is expected to take its own estimate, or what done tasks of its size took here. The simulation adds
the median time that a lane spent around a pass, and the median time of the checks. Cost is each agent's
simulated time at the rate that its recent passes cost. One simulation is run for each number of lanes.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from math import ceil
from pathlib import Path
from statistics import median

from msgspec import Struct
from msgspec.structs import replace

from lanes.board.store import Board
from lanes.model.attempts import Attempt, Phase, Progress
from lanes.model.events import Limit, LimitChanged
from lanes.model.settings import Settings
from lanes.model.tasks import Kind, Size, Status, Task
from lanes.model.workers import MOST_LANES
from lanes.plan.simulator import Forecast, Simulator
from lanes.report.limits import Limits, LimitTimes, extra_check_settings
from lanes.report.records.per_landed import PerLandedTask, per_landed_task
from lanes.report.records.task_record import spend_of
from lanes.run.startup.durations import RECENT_ATTEMPTS, recorded_estimates
from lanes.schedule.estimates import Estimates
from lanes.schedule.graph import Graph
from lanes.schedule.messages import Command
from lanes.settings.resolve import escalation_of, lane_count, parse_mix
from lanes.suites.commands import read_command

KNEE_TOLERANCE = 0.05


class Pace(Struct, frozen=True, kw_only=True):
    """What this repository's recent attempts took."""

    estimates: Estimates
    overhead_seconds: float  # what a lane spends before and after each pass
    check_seconds: float | None
    usd_per_second: dict[str, float]  # by agent
    per_landed_task: dict[str, PerLandedTask] = {}  # by agent
    estimated_agents: tuple[str, ...] = ()  # Some of the cost behind their rates was worked out from tokens.


class Step(Struct, frozen=True, kw_only=True):
    task_id: str
    title: str
    size: Size | None
    lane: int
    agent: str
    start_seconds: float
    seconds: float


class Option(Struct, frozen=True, kw_only=True):
    lanes: int
    seconds: float
    utilisation: float
    cost_usd: float | None
    estimated_cost_usd: float  # the part of it that rests on costs which were worked out from tokens
    limit: Limit | None  # the one that holds for the longest


class Plan(Struct, frozen=True, kw_only=True):
    schema_version: int = 1
    lanes: int  # the number that `seconds`, `cost_usd` and `order` are for
    seconds: float
    cost_usd: float | None
    estimated_cost_usd: float
    work_seconds: float
    critical_path: list[str]
    critical_path_seconds: float
    knee: int  # the fewest lanes that are nearly as fast as any larger number
    options: list[Option]
    order: list[Step]
    left_out: dict[str, str]  # each unfinished task that a run would not do, and why
    pace: Pace
    limits: Limits | None


class _LimitSimulator(Simulator):
    """Also keeps what the scheduler says of its limits."""

    def forecast(self) -> tuple[Forecast, list[LimitChanged]]:
        self._changes: list[LimitChanged] = []
        return self.run(), self._changes

    def carry_out(self, command: Command) -> None:
        if isinstance(command, LimitChanged):
            self._changes.append(command)
        super().carry_out(command)


def recorded_pace(board: Board, settings: Settings) -> Pace:
    """What the board's recent attempts took and cost.

    The simulation escalates no task, so the cost of an escalation counts for the agent that began the task.
    """
    recent = board.attempts(last=RECENT_ATTEMPTS, long_answers=False)
    escalation, began = escalation_of(settings), dict[str, str]()
    paid: dict[str, list[Attempt]] = defaultdict(list)
    for attempt in recent:
        first = began.setdefault(attempt.task_id, attempt.agent)
        if attempt.report and attempt.report.cost_usd is not None and attempt.seconds_in(Phase.AGENT):
            paid[first if attempt.agent in escalation else attempt.agent].append(attempt)
    spends = {agent: spend_of(passes) for agent, passes in paid.items()}
    overheads = [attempt.seconds_in(Phase.PREPARE, Phase.COMMIT) for attempt in recent if attempt.spans]
    # A batch's attempts share one span. Failed work may have the span of a short rerun, so it is left out.
    spans = {span for attempt in recent if not attempt.failure for span in attempt.spans}
    checks = [span.end - span.start for span in spans if span.phase is Phase.CHECK]
    return Pace(
        estimates=recorded_estimates(board, recent),
        overhead_seconds=median(overheads) if overheads else 0.0,
        check_seconds=median(checks) if checks else None,
        usd_per_second={
            agent: (spends[agent].total_cost_usd or 0) / sum(each.seconds_in(Phase.AGENT) for each in passes)
            for agent, passes in paid.items()
        },
        per_landed_task=per_landed_task(recent),
        estimated_agents=tuple(agent for agent, spend in spends.items() if spend.estimated_cost_usd),
    )


class Planner:
    def __init__(self, entries: Sequence[tuple[Task, Progress]], settings: Settings, pace: Pace) -> None:
        self.tasks = {task.id: task for task, _ in entries}
        self._entries = entries
        # A plan covers the whole board.
        self._settings = replace(settings, max_iterations=None, max_cost=None)
        self._pace = pace
        self._simulated = cache(self._simulate)

    def plan(self, lane_counts: Sequence[int] = ()) -> Plan:
        """For the first of the counts, or else the run's own number of lanes."""
        lanes = lane_counts[0] if lane_counts else lane_count(self._settings)
        order, chosen = self.order(lanes), self._option(lanes)
        work = sum(step.seconds for step in order)
        knee = self._knee(len(order), work)
        usual = {lanes, knee, *(2**power for power in range(knee.bit_length() + 1))}
        counts = sorted(lane_counts or (count for count in usual if count <= MOST_LANES))
        left_out = self.left_out()
        path = self._critical_path(left_out)
        return Plan(
            lanes=lanes,
            seconds=chosen.seconds,
            cost_usd=chosen.cost_usd,
            estimated_cost_usd=chosen.estimated_cost_usd,
            work_seconds=round(work, 3),
            critical_path=[task.id for task in path],
            critical_path_seconds=round(sum(map(self._pace.estimates.seconds, path)), 3),
            knee=knee,
            options=[self._option(count) for count in counts],
            order=order,
            left_out=left_out,
            pace=self._pace,
            limits=self._limits(lanes, more_would_help=lanes < knee),
        )

    def order(self, lanes: int) -> list[Step]:
        return [
            Step(
                task_id=start.task_id,
                title=(task := self.tasks[start.task_id]).label,
                size=task.size,
                lane=start.lane,
                agent=start.agent,
                start_seconds=round(start.at, 3),
                seconds=round(self._pace.estimates.seconds(task), 3),
            )
            for start in self._forecast(lanes).starts
        ]

    def _forecast(self, lanes: int) -> Forecast:
        return self._simulated(lanes)[0]

    def _limits(self, lanes: int, *, more_would_help: bool = False) -> Limits | None:
        forecast, changes = self._simulated(lanes)
        times = LimitTimes(extra_check_settings(self._settings))
        times.tests_are_named = any(
            check.retest or check.junit or read_command(check.command, Path()).runners
            for check in self._settings.check
        )
        ends = [*(change.at for change in changes[1:]), forecast.makespan]
        for change, end in zip(changes, ends, strict=False):
            times.latest = change
            times.spend(end - change.at, short_of_lanes=more_would_help)
        return times.limits(short_of_lanes=False) if forecast.starts else None

    def _simulate(self, lanes: int) -> tuple[Forecast, list[LimitChanged]]:
        pace = self._pace
        return _LimitSimulator(
            self._entries,
            self._settings,
            lanes=lanes,
            mix=parse_mix(self._settings.service),
            estimates=pace.estimates,
            seconds=lambda task: pace.estimates.seconds(task) + pace.overhead_seconds,
            check_seconds=pace.check_seconds or 0.0,
        ).forecast()

    def _option(self, lanes: int) -> Option:
        forecast, rates = self._forecast(lanes), self._pace.usd_per_second
        work: dict[str, float] = defaultdict(float)
        for start in forecast.starts:
            work[start.agent] += self._pace.estimates.seconds(self.tasks[start.task_id])
        priced = work.keys() <= rates.keys()
        costs = {agent: rates[agent] * work[agent] for agent in work if priced}
        return Option(
            lanes=lanes,
            seconds=round(forecast.makespan, 3),
            utilisation=round(sum(work.values()) / lanes / forecast.makespan, 3) if work else 0.0,
            cost_usd=round(sum(costs.values()), 4) if priced else None,
            estimated_cost_usd=round(sum(costs.get(agent, 0.0) for agent in self._pace.estimated_agents), 4),
            limit=next(iter(limits.shares)) if (limits := self._limits(lanes)) else None,
        )

    def _knee(self, tasks: int, work: float) -> int:
        """Finds the fewest lanes whose time is within the tolerance of the time with a lane for every task.

        The total work divided by that time is a lower bound, and the answer is seldom far above it. So the
        search starts there, and doubles its stride until a number is fast enough. Then it bisects the last
        stride. This keeps the number of simulations small.
        """
        if not tasks:
            return 1
        most = min(tasks, MOST_LANES)
        enough = self._forecast(most).makespan * (1 + KNEE_TOLERANCE)
        low, stride = min(most, max(1, ceil(work / enough - 1e-9))), 1
        high = low
        while self._forecast(high).makespan > enough:
            low, high, stride = high + 1, min(most, high + stride), stride * 2
        return bisect_left(range(high), True, low, key=lambda lanes: self._forecast(lanes).makespan <= enough)

    def _graph(self, without: dict[str, str]) -> Graph:
        graph = Graph(self._pace.estimates)
        for task, progress in self._entries:
            if task.id not in without:
                graph.add(task, progress)
        graph.relink()
        return graph

    def left_out(self) -> dict[str, str]:
        states = {Status.BACKLOG: "is in the backlog", Status.PARKED: "is parked"}
        waiting = {task.id: states[task.status] for task in self.tasks.values() if task.status in states}
        return waiting | self._graph({}).stranded()

    def _critical_path(self, left_out: dict[str, str]) -> list[Task]:
        """Starts at the task with the longest chain of work behind it, and follows that chain to its end."""
        graph, path = self._graph(left_out), []
        candidates = [node for node in graph.nodes.values() if node.is_open]
        while candidates:
            node = max(candidates, key=lambda each: each.chain)
            path.append(node.task)
            candidates = graph.dependents(node)
        return [task for task in path if task.kind is not Kind.CONTAINER]

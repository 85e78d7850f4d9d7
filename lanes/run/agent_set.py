"""The agents of a run: who they are, which model each uses, and who may judge whom."""

import time
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator

from msgspec.structs import astuple

from lanes.agents import catalog, probe
from lanes.agents.request import CUSTOM
from lanes.lane.environment.run_tokens import lane_settings, lane_variables
from lanes.lane.sandbox.trial import trial_sandbox
from lanes.model.agents import AgentSpec
from lanes.model.attempts import Attempt
from lanes.model.errors import LanesError, UsageError
from lanes.model.jobs import AgentChoice
from lanes.model.layout import Layout
from lanes.model.settings import Settings
from lanes.model.tasks import Task
from lanes.model.text import one_line
from lanes.run.prices import list_price, no_price
from lanes.schedule.dispatch.pools import HOUR, Pool
from lanes.settings.resolve import escalation_of, parse_mix

_STAGGER = 0.4


class AgentSet:
    def __init__(self, layout: Layout, settings: Settings) -> None:
        self.mix = parse_mix(settings.service)
        self.escalation = escalation_of(settings)
        self.faults: dict[str, str] = {}  # why an agent cannot start
        self._layout = layout
        self._settings = lane_settings(settings)
        self._env = lane_variables(settings)
        self._specs: dict[str, AgentSpec] = {}
        self._judges = parse_mix(settings.judge) if settings.judge else {}
        self.names = tuple(self.mix | self.escalation | self._judges)  # A task may name others.
        for name in self.names:
            catalog.model_for(self.spec(name), None)
        for choice in settings.model:
            name, equals, _ = choice.partition("=")
            if equals and name not in (*self.names, *settings.agents, *catalog.PROGRAMS):
                raise LanesError(
                    f"--model {one_line(choice)} names no agent. The mix has: {', '.join(self.mix)}."
                )
        for name in self.mix | self.escalation:
            self.require_judge(name, None)
        if settings.live and [each.protocol or each.program for each in map(self.spec, self.mix)] != ["pi"]:
            raise UsageError("--live only works with pi, as the one agent: lanes run --live -s pi")

    def spec(self, name: str) -> AgentSpec:
        if name not in self._specs:
            self._specs[name] = catalog.as_chosen(
                name, self._settings, self._layout.checkout, in_mix=name in self.mix
            )
        return self._specs[name]

    def agent_choice(self, name: str, model: str | None = None) -> AgentChoice:
        spec = self.spec(name)
        return AgentChoice(spec, catalog.model_for(spec, model))

    def would_repeat(self, attempt: Attempt, chosen: str | None) -> bool:
        """Whether this run would use the attempt's agent and model for a task whose model is `chosen`."""
        try:
            name = attempt.agent
            return name in self._specs and self.agent_choice(name, chosen).model == attempt.model
        except LanesError:
            return False

    def judges_for(self, author: str, model: str | None) -> tuple[str, ...]:
        """The judges of another model family than the author, in the user's order."""
        family = self._family(author, model)
        return tuple(name for name in self._judges if self._family(name, None) != family)

    def require_judge(self, author: str, model: str | None) -> None:
        if self._judges and not self.judges_for(author, model):
            raise LanesError(
                f"A judge must be of another model family than {author} ({self._family(author, model)}), "
                f"and none of {', '.join(self._judges)} is. "
                "Add one to --judge, or set `family` under [agents.NAME]."
            )

    def _family(self, name: str, model: str | None) -> str:
        try:
            return catalog.family_of(self.spec(name), model)
        except LanesError:
            # Saved work may come from an agent that the settings no longer have.
            return name

    def pools(self, tasks: Iterable[Task], attempts: Iterable[Attempt]) -> list[Pool]:
        """A pool for each agent that the run may call. The last hour's `attempts` count against its cap."""
        calls, since = defaultdict(list), time.time() - HOUR
        for attempt in attempts:
            for agent, started_at in (
                (attempt.agent, attempt.started_at),
                *map(astuple, attempt.judge_calls),
            ):
                if started_at > since:
                    calls[agent].append(started_at)
        names = dict.fromkeys((*self.names, *(task.agent for task in tasks if task.agent)))
        return [self.pool(name, calls[name]) for name in names]

    def pool(self, name: str, calls: Iterable[float] = ()) -> Pool:
        """If the agent cannot start, its pool is marked as dropped, and the reason goes into `faults`."""
        cap, judge_cap = self.mix.get(name) or self.escalation.get(name), self._judges.get(name)
        pool = Pool(name, cap, judge_cap=judge_cap, in_mix=name in self.mix, calls=deque(sorted(calls)))
        try:
            spec = self.spec(name)
            pool.calls_per_hour = spec.calls_per_hour
            pool.resumes_in_place = catalog.resumes_in_place(spec)
            pool.stagger = 0.0 if spec.program == CUSTOM else _STAGGER
            if not self._settings.ray:
                pool.dropped = probe.cannot_start(spec, self._env, sandboxed=self._settings.sandbox)
        except LanesError as error:
            pool.dropped = str(error)
        if pool.dropped:
            self.faults[name] = pool.dropped
        return pool

    def check_judges(self) -> None:
        for name in self._judges:
            if fault := self.pool(name).dropped:
                raise LanesError(f"The judge {name} cannot start: {fault}")

    def fault_of(self, task: Task) -> str | None:
        """Why the task's own choice of agent and model cannot work."""
        try:
            for name in (task.agent,) if task.agent else self.mix:
                if name not in self.faults:
                    self.agent_choice(name, task.model)
                    self.require_judge(name, task.model)
        except LanesError as error:
            return str(error)
        return None

    def who_pays(self) -> list[str]:
        """Lines that say which login each agent uses, and which agents lose their own sandbox."""
        if self._settings.ray:
            return []
        specs = [spec for name, spec in self._specs.items() if name not in self.faults]
        sandbox = trial_sandbox(self._settings, self._layout)
        return [
            f"{spec.name}: {remark}"
            for spec in specs
            for remark in (probe.login(spec, self._env), probe.lost_sandbox(spec, self._env, sandbox))
            if remark
        ]

    def cost_warnings(self, tasks: Iterable[Task]) -> Iterator[str]:
        """Warns of each agent whose spending --max-cost may not see.

        A program that chooses its own model names it only in its first pass, so the driver warns of that one.
        """
        own = ((name, task.model) for task in tasks for name in ((task.agent,) if task.agent else self.mix))
        others = ((name, None) for name in self.names if name not in self.mix)
        for name, chosen in dict.fromkeys((*own, *others)):
            spec, model = astuple(self.agent_choice(name, chosen))
            if catalog.reports_cost(spec) or spec.price or list_price(model):
                continue
            if model:
                yield f"--max-cost may not see what {name} spends: {no_price(name, model)}"
            elif spec.program not in catalog.BUILT_IN:
                yield f"--max-cost sees {name} only if it reports its cost, or tokens and has a `price`."

"""The agents of a run: who they are, which model each uses, and who may judge whom."""

import os
import time
from collections import deque
from collections.abc import Iterable

from lanes.agents import catalog, probe
from lanes.agents.request import CUSTOM
from lanes.model.agents import AgentSpec
from lanes.model.attempts import Attempt
from lanes.model.errors import LanesError, UsageError
from lanes.model.jobs import AgentChoice
from lanes.model.layout import Layout
from lanes.model.settings import Settings
from lanes.model.tasks import Task
from lanes.model.text import one_line
from lanes.schedule.dispatch.pools import HOUR, Pool
from lanes.settings.resolve import parse_mix

_STAGGER = 0.4


class AgentSet:
    def __init__(self, layout: Layout, settings: Settings) -> None:
        self.mix = parse_mix(settings.service)
        self.faults: dict[str, str] = {}  # why an agent cannot start
        self._layout = layout
        self._settings = settings
        self._env = os.environ | settings.env
        self._specs: dict[str, AgentSpec] = {}
        self._judges = list(parse_mix(settings.judge)) if settings.judge else []
        for name in (*self.mix, *self._judges):
            catalog.model_for(self.spec(name), None)
        for choice in settings.model:
            name, equals, _ = choice.partition("=")
            if equals and name not in (*self.mix, *self._judges, *settings.agents, *catalog.BUILT_IN):
                raise LanesError(
                    f"--model {one_line(choice)} names no agent. The mix has: {', '.join(self.mix)}."
                )
        for name in self.mix:
            self.judges(name, None)
        if settings.live and [self.spec(name).program for name in self.mix] != ["pi"]:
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

    def judges(self, author: str, model: str | None) -> tuple[AgentChoice, ...]:
        if not self._judges:
            return ()
        try:
            family = catalog.family_of(self.spec(author), model)
        except LanesError:  # saved work of an agent that the settings no longer have
            family = author
        others = [name for name in self._judges if catalog.family_of(self.spec(name), None) != family]
        if not others:
            raise LanesError(
                f"A judge must be of another model family than {author} ({family}), and none of "
                f"{', '.join(self._judges)} is. Add one to --judge, or set `family` under [agents.NAME]."
            )
        return tuple(map(self.agent_choice, others))

    def judges_for(self, author: str, model: str | None) -> tuple[str, ...]:
        return tuple(choice.spec.name for choice in self.judges(author, model))

    def pools(self, tasks: Iterable[Task], attempts: Iterable[Attempt]) -> list[Pool]:
        recent = [attempt for attempt in attempts if attempt.started_at > time.time() - HOUR]
        names = dict.fromkeys((*self.mix, *(task.agent for task in tasks if task.agent)))
        return [self.pool(name, recent) for name in names]

    def pool(self, name: str, recent: Iterable[Attempt] = ()) -> Pool:
        """An agent that cannot start comes as dropped."""
        calls = deque(attempt.started_at for attempt in recent if attempt.agent == name)
        pool = Pool(name, self.mix.get(name), in_mix=name in self.mix, calls=calls)
        try:
            spec = self.spec(name)
            pool.calls_per_hour, pool.stagger = spec.calls_per_hour, _STAGGER * (spec.program != CUSTOM)
            pool.dropped = None if self._settings.ray else probe.cannot_start(spec, self._env)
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
                    self.judges(name, task.model)
        except LanesError as error:
            return str(error)
        return None

    def who_pays(self) -> list[str]:
        if self._settings.ray:
            return []
        specs = [spec for name, spec in self._specs.items() if name not in self.faults]
        return [f"{spec.name}: {login}" for spec in specs if (login := probe.login(spec, self._env))]

    def without_cost(self) -> list[str]:
        return [name for name in self.mix if not catalog.reports_cost(self.spec(name))]

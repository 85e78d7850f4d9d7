"""Says what would go wrong with the agents, or be a surprise, before one is paid."""

from collections.abc import Iterator

from lanes.model.attempts import Progress, Stage
from lanes.model.errors import LanesError
from lanes.model.events import StopReason
from lanes.model.settings import Settings
from lanes.model.tasks import OPEN, Kind, Task
from lanes.model.text import one_line
from lanes.run.agent_set import AgentSet
from lanes.run.startup.weak_checks import weak_checks_warning
from lanes.schedule.messages import Stop


def needing_an_agent(entries: list[tuple[Task, Progress]]) -> list[Task]:
    return [
        task
        for task, progress in entries
        if task.status in OPEN
        and task.kind is not Kind.CONTAINER
        and progress.stage is Stage.AGENT
        and not progress.assignment
    ]


def check_agents(tasks: list[Task], agent_set: AgentSet) -> Stop | None:
    """An agent that cannot start stops the run. A task's model that cannot work refuses it."""
    choices = {(task.agent, task.model): task for task in tasks}
    needed = {name for agent, _ in choices for name in ((agent,) if agent else agent_set.mix)}
    if (None, None) in choices:
        needed.update(agent_set.escalation)
    if faults := [f"{name} cannot start: {why}" for name, why in agent_set.faults.items() if name in needed]:
        return Stop(StopReason.NO_AGENT, " ".join(faults))
    for task in choices.values():
        if fault := agent_set.fault_of(task):
            raise LanesError(f"Task {one_line(task.id)}: {fault}")
    return None


def warnings(tasks: list[Task], settings: Settings, agent_set: AgentSet) -> Iterator[str]:
    if settings.max_cost:
        yield from agent_set.cost_warnings(tasks)
    yield from filter(None, [weak_checks_warning(tasks, settings)])
    if not settings.check and any(task.kind is Kind.CHANGE and not task.checks for task in tasks):
        yield "There is no --check, so a task without checks of its own lands untested."

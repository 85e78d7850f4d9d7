"""Tells whether an agent or a task is behind errors that nothing explains.

Such an error comes before the model has done anything, so it costs no attempt. The task that met it lets
other tasks go first, since only they can show whether the agent works. The agent is at fault after a few
rounds of errors in which no pass got through, unless they all met one task and it has worked for others.
A task that has met a few with one agent is not given to that agent again in this run.
"""

from collections import Counter
from dataclasses import dataclass, field

from lanes.model.agents import AgentReport

MOST_ERRORS = 4


def provokes_errors(report: AgentReport) -> str:
    return f"an unknown error came {MOST_ERRORS} times before the model began on this task: {report.detail}"


@dataclass(slots=True)
class UnexplainedErrors:
    """The unexplained errors of one agent."""

    suspects: set[str] = field(default_factory=set)  # the tasks that met one since a pass last got through
    rounds: int = 0  # since then; passes that ran at the same time count as one
    _has_worked: bool = False
    _by_task: Counter[str] = field(default_factory=Counter)

    def note_error(self, task_id: str, *, is_new_round: bool) -> None:
        self.suspects.add(task_id)
        self.rounds += is_new_round
        self._by_task[task_id] += 1

    def note_working(self, task_id: str) -> None:
        self.suspects, self.rounds, self._has_worked = set(), 0, True
        del self._by_task[task_id]

    def acquit_agent(self) -> None:
        self.suspects, self.rounds = set(), 0

    @property
    def blames_agent(self) -> bool:
        return self.rounds >= MOST_ERRORS and (len(self.suspects) > 1 or not self._has_worked)

    def blames(self, task_id: str) -> bool:
        return self._by_task[task_id] >= MOST_ERRORS

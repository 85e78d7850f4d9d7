"""The view of a run that only lands one piece of work, for which no agent is paid."""

from lanes.model.events import AgentChanged, Event, Listener, RunFinished


class WithoutAgents:
    """Hides the state of agents and the run's summary."""

    def __init__(self, view: Listener) -> None:
        self._view = view

    def handle(self, event: Event) -> None:
        if not isinstance(event, AgentChanged | RunFinished):
            self._view.handle(event)

    def flush(self, now: float) -> float | None:
        return self._view.flush(now)

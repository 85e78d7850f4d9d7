"""Hands a run's events to its listeners, in order, with RunStarted first."""

import time

from lanes.model.events import Event, Listener, Notice, RunStarted


class Publisher:
    def __init__(self, listeners: list[Listener]) -> None:
        self.listeners = listeners
        self._events: list[Event] = []

    def publish(self, event: Event) -> None:
        if isinstance(event, RunStarted):
            self._events.insert(0, event)
        else:
            self._events.append(event)

    def warn(self, text: str) -> None:
        self.publish(Notice(at=time.time(), level="warning", text=text))

    def inform(self, text: str) -> None:
        self.publish(Notice(at=time.time(), level="info", text=text))

    def discard(self) -> None:
        """Drops what has not been flushed, because the board did not store it."""
        self._events = [event for event in self._events if isinstance(event, RunStarted | Notice)]

    def flush(self) -> float | None:
        """Returns when to flush again."""
        events, self._events = self._events, []
        for listener in self.listeners:
            for event in events:
                listener.handle(event)
        now = time.time()
        return min(filter(None, [listener.flush(now) for listener in self.listeners]), default=None)

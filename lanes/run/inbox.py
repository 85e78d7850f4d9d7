"""The one queue through which workers, git, signals and other terminals reach the driver."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue

from lanes.board import control
from lanes.model.events import Event, StopReason
from lanes.model.jobs import Activity
from lanes.model.layout import Layout
from lanes.process.cancel import Cancel
from lanes.schedule.messages import Adjust, Message, Stop

# None says that somebody changed the board.
Item = Message | Activity | Event | Exception | None


class Inbox:
    def __init__(self) -> None:
        self.cancel = Cancel()  # for what the driver itself waits on: the first and last hooks
        self._items: SimpleQueue[Item] = SimpleQueue()

    def put(self, item: Item) -> None:
        self._items.put(item)

    def take(self, timeout: float) -> list[Item]:
        """Everything there is, as soon as there is anything."""
        items = []
        with suppress(Empty):
            items.append(self._items.get(timeout=max(0.0, timeout)))
            while True:
                items.append(self._items.get_nowait())
        return items

    def interrupt(self) -> None:
        """Gently the first time, and at once the second."""
        again = self.cancel.requested
        self.cancel.request(at_once=again)
        self.put(Stop(StopReason.INTERRUPTED, at_once=again))

    @contextmanager
    def listening(self, layout: Layout) -> Iterator[None]:
        numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
        on_main_thread = threading.current_thread() is threading.main_thread()
        previous = {
            number: signal.signal(number, lambda *_: self.interrupt())
            for number in numbers
            # nohup asks to outlive the terminal.
            if on_main_thread and (number != signal.SIGHUP or signal.getsignal(number) is not signal.SIG_IGN)
        }
        stop_listening = control.listen(layout, self._obey)
        try:
            yield
        finally:
            stop_listening()
            for number, handler in previous.items():
                signal.signal(number, handler)

    def _obey(self, request: control.Request) -> None:
        match request.action:
            case "wake":
                self.put(None)
            case "stop":
                self.put(Stop(StopReason.STOPPED))
            case "interrupt":
                self.interrupt()
            case "pause" | "resume":
                self.put(Adjust(paused=request.action == "pause"))
            case "resize":
                self.put(Adjust(lanes=request.lanes))

"""The one queue through which workers, git, signals and other terminals reach the driver."""

import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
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
        """Waits up to `timeout` for an item, and returns all that have arrived."""
        items = []
        with suppress(Empty):
            items.append(self._items.get(timeout=max(0.0, timeout)))
            while True:
                items.append(self._items.get_nowait())
        return items

    def interrupt(self) -> None:
        """Stops the run: gently the first time, and at once the second."""
        again = self.cancel.requested
        self.cancel.request(at_once=again)
        self.put(Stop(StopReason.INTERRUPTED, at_once=again))

    @contextmanager
    def listening(self, layout: Layout) -> Iterator[None]:
        with ExitStack() as stack:
            if threading.current_thread() is threading.main_thread():
                self._catch_signals(stack)
            stack.callback(control.listen(layout, self._take_request))
            yield

    def _catch_signals(self, stack: ExitStack) -> None:
        # Any thread may take a signal, as after Ctrl-Z, but its handler waits until the main thread wakes.
        reader, writer = socket.socketpair()
        stack.enter_context(writer).setblocking(False)
        stack.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(writer.fileno(), warn_on_full_buffer=False))
        threading.Thread(target=self._wake_on, args=(reader,), name="signals", daemon=True).start()
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            # nohup asks to outlive the terminal.
            if number != signal.SIGHUP or signal.getsignal(number) is not signal.SIG_IGN:
                stack.callback(signal.signal, number, signal.signal(number, self._on_signal))

    def _wake_on(self, reader: socket.socket) -> None:
        with reader:
            while reader.recv(64):
                self.put(None)

    def _on_signal(self, number: int, _frame: object) -> None:
        # A closing terminal hangs up twice, through its shell and through the kernel.
        if number != signal.SIGHUP or not self.cancel.requested:
            self.interrupt()

    def _take_request(self, request: control.Request) -> None:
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

"""The listener that decides when a run sends a message. The driver never waits for it."""

import os
import select
import threading
import time
from contextlib import closing, suppress
from functools import cached_property
from queue import SimpleQueue
from typing import Self

from lanes.board.review import review_items
from lanes.board.store import Board
from lanes.lane.environment.run_tokens import notify_addresses
from lanes.lane.environment.secrets import is_secret_like
from lanes.model.errors import LanesError
from lanes.model.events import Event, Notice, RunFinished, RunStarted, TaskChanged
from lanes.model.layout import Layout
from lanes.model.review import Need, ReviewItem
from lanes.model.settings import Settings
from lanes.model.tasks import Status
from lanes.process.log import Mask
from lanes.report.records.tally import Tally
from lanes.run.driver.inbox import Inbox
from lanes.run.notify.messages import Messages
from lanes.run.notify.sender import Sender
from lanes.run.notify.wire import LINGER, IfKilled, Message
from lanes.run.team.redaction import redact, redactor

_GATHER = 1.0  # Tasks that are parked this close together share a message.
_QUIET = 30.0  # After a message, further tasks wait this long for the next.
_LAST_WAIT = 3.0
_LAST_WAIT_IF_INTERRUPTED = 1.0


class Notifier:
    """Use it as a context manager, so that a run which ends without `finish` is reported too."""

    def __init__(self, layout: Layout, settings: Settings, inbox: Inbox) -> None:
        self._layout = layout
        self._settings = settings
        self._inbox = inbox
        self._tally: Tally | None = None
        self._parked = SimpleQueue[str | None]()  # None follows the last.
        self._ending = threading.Event()
        self._warnings: list[str] = []
        self.sender = Sender(settings.notify, self._warn)
        self.sender.send(IfKilled(Messages(layout, redact).died()))
        self._thread = threading.Thread(target=self._tell_of_parked, name="notify", daemon=True)
        self._thread.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        with closing(self.sender):
            if not self._ending.is_set():
                self._tell_of_early_end(error)

    def handle(self, event: Event) -> None:
        if isinstance(event, RunStarted):
            self._tally = Tally(event)
        elif self._tally:
            self._tally.add(event)
        match event:
            case TaskChanged(status=Status.PARKED) if event.previous not in (None, Status.PARKED):
                self._parked.put(event.task_id)
            case TaskChanged(status=Status.IN_PROGRESS, reason=str()) if event.previous:  # It may be held.
                self._parked.put(event.task_id)
            case _:
                pass

    def flush(self, now: float) -> float | None:
        return None

    def finish(self, finished: RunFinished) -> None:
        """Call it before `finished` is published, so that a warning is still shown and recorded."""
        assert self._tally
        self._end_thread()
        self._tally.add(finished)
        message = self._messages.finished(self._tally.status(), self._review_items())
        self._send_last(message, _LAST_WAIT_IF_INTERRUPTED if self._inbox.cancel.requested else _LAST_WAIT)

    def _tell_of_early_end(self, error: BaseException | None) -> None:
        self._end_thread()
        if isinstance(error, Exception):
            title = "The run failed" if self._tally else "The run could not start"
            self._send_last(self._messages.cut_short(title, str(error) or type(error).__name__), _LAST_WAIT)
        else:
            detail = "It was interrupted before it could count its work." if self._tally else ""
            self._send_last(self._messages.cut_short("Interrupted", detail), _LAST_WAIT_IF_INTERRUPTED)
        if isinstance(error, LanesError) and self._warnings:  # No view is left to show them.
            error.args = ("\n".join([str(error), *self._warnings]),)

    def _tell_of_parked(self) -> None:
        while (first := self._parked.get()) is not None:
            self._ending.wait(_GATHER)
            task_ids = {first, *(self._parked.get() for _ in range(self._parked.qsize()))}
            # The board is asked, since a person may have dealt with a task meanwhile.
            items = [item for item in self._review_items() if item.task_id in task_ids]
            if still_parked := [
                item for item in items if item.status is Status.PARKED or item.need is Need.HELD
            ]:
                self.sender.send(self._messages.parked(still_parked))
                self._ending.wait(_QUIET)
            if None in task_ids:
                return

    def _end_thread(self) -> None:
        self._parked.put(None)
        self._ending.set()
        self._thread.join()

    def _send_last(self, message: Message, wait: float) -> None:
        self.sender.send(message)
        self.sender.close()
        cancel = self._inbox.cancel
        cancel.clear_wakeup()  # Only a further Ctrl-C ends the wait.
        poller = select.poll()
        poller.register(cancel, select.POLLIN)
        poller.register(self.sender.ended, select.POLLIN)
        if not (cancel.at_once or poller.poll(wait * 1000) or self._warnings):
            self._warn(f"A notification is still on its way. It gets {LINGER} seconds, in the background.")

    def _review_items(self) -> list[ReviewItem]:
        with suppress(LanesError, OSError), Board(self._layout) as board:  # The run reports a lost board.
            return review_items(board)
        return []

    def _warn(self, text: str) -> None:
        self._warnings.append(text)
        self._inbox.put(Notice(at=time.time(), level="warning", text=text))

    @cached_property
    def _messages(self) -> Messages:
        try:
            return Messages(self._layout, redactor(self._layout, self._settings))
        except (LanesError, OSError):  # A broken repository may be the very thing to tell.
            given = (value for name, value in self._settings.env.items() if is_secret_like(name, value))
            mask = Mask(map(os.fsencode, (*notify_addresses(self._settings), *given)))
            return Messages(self._layout, lambda text: redact(mask.text(text)))

"""Runs the user's hooks, one at a time and in order, on a thread that the scheduler never waits for."""

import os
import select
import threading
import time
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from queue import SimpleQueue

from lanes.board.store import Board
from lanes.git.command import Git, without_git_variables
from lanes.lane.environment.run_tokens import notify_addresses
from lanes.lane.environment.secrets import find_secrets
from lanes.model.errors import LanesError
from lanes.model.events import Event, HookFinished, Notice, RunFinished
from lanes.model.layout import Layout
from lanes.model.settings import Settings
from lanes.model.text import one_line
from lanes.process.cancel import Cancel
from lanes.process.child import AS_THE_USER, Child, shell
from lanes.process.deadline import Deadline
from lanes.process.files import private_dir, write_whole
from lanes.process.log import CappedLog, Mask
from lanes.process.supervisor import Exit, Stopped, supervise
from lanes.run.listeners.hook_calls import HookCall, HookCalls, as_variable
from lanes.run.startup.repository import files_to_copy

_CLOSING = ("ON_STALE", "END_RUN")
# Inherited from a run that this one runs inside, they would describe the wrong task.
_OF_AN_OUTER_RUN = ("LANES_TASK_ID", "LANES_ATTEMPT", "LANES_LANE", "ASSIGNED_TASK_ID")


class Hooks:
    def __init__(
        self,
        settings: Settings,
        layout: Layout,
        folder: Path,
        env: Mapping[str, str],
        publish: Callable[[Event], None],
    ) -> None:
        self._settings = settings
        self._layout = layout
        self._folder = folder
        self._inherited = env
        self._publish = publish
        self._calls = HookCalls(settings)
        self._queue: SimpleQueue[HookCall | None] = SimpleQueue()
        self._signals: tuple[Cancel, Cancel] | None = None  # One stops the thread, and one tells its end.
        self._out_of_time = False
        self._count = 0

    def pre_run(self, cancel: Cancel | None = None) -> None:
        self._run(self._calls.before_run(), cancel)

    def handle(self, event: Event) -> None:
        if self._settings.hooks and (call := self._calls.during_run(event)):
            self._enqueue(call)

    def flush(self, now: float) -> float | None:
        return None

    def finish(self, event: RunFinished, cancel: Cancel) -> None:
        """Queued hooks get one `hook_timeout` in all to start. ON_STALE and END_RUN then run regardless."""
        interrupted = cancel.requested  # That Ctrl-C was for the agents. It takes another to end the hooks.
        for call in self._calls.after_run(event):
            self._enqueue(call)
        if self._signals is None:
            return
        stop, ended = self._signals
        self._queue.put(None)
        backlog = Deadline(self._settings.hook_timeout)
        poller = select.poll()
        poller.register(cancel, select.POLLIN)
        poller.register(ended, select.POLLIN)
        while not ended.requested:
            cancel.clear_wakeup()
            if cancel.at_once or (cancel.requested and not interrupted):
                stop.request(at_once=cancel.at_once)
            wait = backlog.next_wait()
            self._out_of_time = not wait
            poller.poll(wait * 1000 or None)
        self._signals = None

    def _enqueue(self, call: HookCall) -> None:
        if not self._settings.hooks.get(call.hook):
            return
        if self._signals is None:
            self._signals = Cancel(), Cancel()
            threading.Thread(target=self._work, args=self._signals, name="hooks", daemon=True).start()
        self._queue.put(call)

    def _work(self, stop: Cancel, ended: Cancel) -> None:
        try:
            skipped = []
            while call := self._queue.get():
                if stop.requested or (self._out_of_time and call.hook not in _CLOSING):
                    skipped.append(call)
                else:
                    self._run(call, stop)
            if skipped:
                self._report_skipped(skipped, interrupted=stop.requested)
        finally:
            ended.request()

    def _run(self, call: HookCall, cancel: Cancel | None) -> None:
        for command in self._settings.hooks.get(call.hook, ()):
            if cancel and cancel.requested:
                return
            self._count += 1
            log = self._folder / "logs" / f"hook-{self._count:04}-{call.hook}.log"
            try:
                result = self._supervise(command, call, log, cancel)
                ok, detail = result.ok, _describe(result)
            except (OSError, LanesError) as error:
                ok, detail = False, f"could not run: {error}"
            if call.task_id and not ok:
                detail += f" (task {one_line(call.task_id)})"
            self._publish(
                HookFinished(
                    at=time.time(), hook=call.hook, command=command, ok=ok, detail=detail, log=str(log)
                )
            )

    def _supervise(self, command: str, call: HookCall, path: Path, cancel: Cancel | None) -> Exit:
        private_dir(path.parent)
        env = self._env | call.variables
        if call.hook in ("ON_LAND", "ON_PARK") and call.task_id:
            env |= self._stored_variables(call.task_id, path.with_suffix(".response.txt"))
        hook = Child(
            argv=shell(command),
            env=env,
            directory=self._layout.checkout,
            timeout=self._settings.hook_timeout,
            access=AS_THE_USER,
        )
        with CappedLog(path, self._settings.max_log_mb << 20, self._mask) as log:
            return supervise(hook, log, cancel=cancel)

    def _stored_variables(self, task_id: str, response_file: Path) -> dict[str, str]:
        """The variables that an issue tracker needs, and that come from the board and not the event."""
        with Board(self._layout) as board:
            task = board.task(task_id)
            attempts = board.attempts(task_id, last=1)
        write_whole(response_file, (task.response or "").encode(errors="replace"))
        variables = {
            "LANES_SOURCE": task.source or "",
            "LANES_SOURCE_ID": task.source_id or "",
            "LANES_BRANCH": task.branch or "",
            "LANES_PULL_REQUEST": task.pull_request or "",
            "LANES_RESPONSE_FILE": response_file,
        }
        for last in attempts:
            variables |= {"LANES_ATTEMPT": last.number, "LANES_LANE": last.lane, "LANES_AGENT": last.agent}
        return {name: as_variable(value) for name, value in variables.items()}

    def _report_skipped(self, skipped: list[HookCall], *, interrupted: bool) -> None:
        listing = self._folder / "logs" / "hooks-skipped.log"
        why = (
            "the run was interrupted"
            if interrupted
            else "they were still queued one hook_timeout after the run"
        )
        text = f"{len(skipped)} hook calls did not run: {why}."
        lines = "".join(
            f"{call.hook} {one_line(call.task_id or '', 1000)}".rstrip() + "\n" for call in skipped
        )
        try:
            private_dir(listing.parent)
            write_whole(listing, lines.encode(errors="replace"))
            text += f" {listing} lists them."
        except OSError as error:
            text += f" They cannot be listed: {error}"
        self._publish(Notice(at=time.time(), level="warning", text=text))

    @cached_property
    def _env(self) -> dict[str, str]:
        env = without_git_variables(self._inherited)
        for name in _OF_AN_OUTER_RUN:
            env.pop(name, None)
        run_id = self._folder.name
        return (
            env
            | self._settings.env
            | {"LANES_RUN_ID": run_id, "RUN_ID": run_id, "LANES_RUN_DIR": str(self._folder)}
        )

    @cached_property
    def _mask(self) -> Mask:
        top = self._layout.checkout
        copied = [top / name for name in files_to_copy(self._layout, self._settings)]
        addresses = map(os.fsencode, notify_addresses(self._settings))
        return Mask((*find_secrets(self._env, copied, Git(top), "HEAD"), *addresses))


def _describe(result: Exit) -> str:
    if result.ok:
        return ""
    how = "was interrupted" if result.stopped is Stopped.CANCELLED else result.describe()
    return f"{how}: {one_line(result.last_line, 200)}" if result.last_line else how

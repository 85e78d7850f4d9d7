"""The course of one run: it takes the lock, starts up, drives the board, and writes its last record."""

import os
import resource
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from functools import partial

from msgspec.structs import replace

from lanes.board.intake import Intake, write_intake
from lanes.board.run_commands import remember_run
from lanes.board.selection import Selection
from lanes.board.store import Board
from lanes.git.command import GitError
from lanes.git.locks import clear_deletion_lock
from lanes.landing.advance import Advancer
from lanes.lane.environment.agent_files import is_instruction
from lanes.model.errors import LanesError
from lanes.model.events import HookFinished, Listener, Notice, RunFinished, RunStarted, StopReason
from lanes.model.hints import Hint
from lanes.model.jobs import LaneConfig
from lanes.model.layout import Layout
from lanes.model.overview import Overview
from lanes.model.settings import Settings
from lanes.model.tasks import OPEN, Status
from lanes.model.text import listed
from lanes.process.deadline import Deadline
from lanes.process.shutdown import SHUTDOWN_GRACE
from lanes.report.limits import extra_check_settings
from lanes.report.records.folder import create_run_folder
from lanes.report.records.overview import read_overview
from lanes.report.records.writer import Records
from lanes.run.assembly import build_driver
from lanes.run.driver.inbox import Inbox
from lanes.run.driver.loop import Driver
from lanes.run.listeners.hooks import Hooks
from lanes.run.listeners.publisher import Publisher
from lanes.run.listeners.reverts import RevertListener
from lanes.run.listeners.write_back import WriteBackListener
from lanes.run.notify.notifier import Notifier
from lanes.run.outside.files import CheckoutWatch
from lanes.run.rerun import rerun_hint, run_commands
from lanes.run.startup import repository
from lanes.run.startup.executor import make_executor
from lanes.run.startup.lock import run_lock
from lanes.run.startup.saved_flags import overrides, save_flags, standing_settings
from lanes.run.startup.startup import Prepared, Startup, refuse_inside_lane, require
from lanes.run.warning_tasks import check_instruction_files, report_stall


def run_board(
    layout: Layout,
    settings: Settings,
    selection: Selection,
    listeners: Sequence[Listener] = (),
) -> RunFinished:
    """Raises LanesError if the run cannot begin. Once it has begun, every ending is a RunFinished."""
    refuse_inside_lane(layout)  # The lane's own run holds the lock, whose error would mislead.
    with ExitStack() as stack:
        stack.enter_context(run_lock(layout))
        startup = stack.enter_context(closing(Startup(layout, settings, selection)))
        return _Run(stack, startup, listeners).perform()


class _Run:
    def __init__(self, stack: ExitStack, startup: Startup, listeners: Sequence[Listener]) -> None:
        layout, settings = startup.layout, startup.settings
        self._stack = stack
        self._startup = startup
        self._time_left = Deadline(settings.max_time) if settings.max_time else None
        self._inbox = inbox = Inbox()
        self._notifier = stack.enter_context(Notifier(layout, settings, inbox)) if settings.notify else None
        _allow_open_files(startup.lanes)
        # The executor comes first, so that its workers load while the rest of the start-up goes on.
        self._executor = stack.enter_context(closing(make_executor(layout, settings, startup.lanes, inbox)))
        require(startup.early_requirements())
        if self._notifier:
            self._notifier.sender.require_usable()
        self._standing = standing_settings(layout)
        self._board = stack.enter_context(Board(layout, by="run"))
        stack.enter_context(inbox.listening(layout))
        self._folder = create_run_folder(
            layout, layout.checkout / settings.output_dir if settings.output_dir else None
        )
        self._hooks = Hooks(settings, layout, self._folder, os.environ, inbox.put)
        self._records = Records(self._board, self._folder)
        self._publisher = Publisher([RevertListener(self._board), self._records, self._hooks, *listeners])
        if self._notifier:
            self._publisher.listeners.append(self._notifier)
        self._write_back: WriteBackListener | None = None
        self._checkout: CheckoutWatch | None = None

    def perform(self) -> RunFinished:
        try:
            prepared = self._prepare()
            driver = self._start(prepared)
        except LanesError as error:
            if interrupted := self._as_interruption(error):
                self._record_early_end(interrupted)
                return interrupted
            self._record_refusal(error)
            raise
        try:
            finished = driver.drive()
        except (LanesError, OSError) as error:
            self._publisher.discard()
            finished = self._as_interruption(error) or _failed(error)
        with suppress(LanesError):  # The disk may be full.
            write_intake(self._board, Intake(run_id=self._folder.name, task_ids=None, is_over=True))
        driver.close()
        self._executor.close()
        clear_deletion_lock(self._startup.layout.git_dir)  # Any git may have been killed holding it.
        finished = self._report_outside_changes(driver, prepared.config, finished)
        return self._finish(prepared, finished)

    def _prepare(self) -> Prepared:
        startup, board = self._startup, self._board
        if landing := board.landing:  # The last run ended while it was moving the target.
            Advancer(board.layout, startup.builder.objects, landing.target).recover(landing.old, landing.new)
            board.landing = None
        self._hooks.pre_run(self._inbox.cancel)
        with suppress(OSError):  # The requirements say what is wrong with the disk.
            self._checkout = CheckoutWatch(startup.layout)
        startup.team.reach(self._inbox.cancel)
        require(startup.late_requirements())
        save_flags(board, self._folder.name, overrides(startup.settings, self._standing), startup.target)
        prepared = startup.prepare(board, self._folder, create_target=True)
        if prepared.refusal:
            raise LanesError(prepared.refusal)
        self._records.chosen = prepared.chosen.task_ids or frozenset()
        for notice in prepared.notices:
            self._publisher.publish(notice)
        if prepared.stop:
            self._inbox.put(prepared.stop)
        return prepared

    def _start(self, prepared: Prepared) -> Driver:
        startup, publisher = self._startup, self._publisher
        driver = build_driver(
            startup,
            prepared,
            board=self._board,
            executor=self._executor,
            inbox=self._inbox,
            publisher=publisher,
            time_left=self._time_left,
        )
        self._stack.callback(driver.close)
        self._executor.start(prepared.config, prepared.tip)
        self._executor.resize(startup.lanes)
        if startup.selection.write_back:
            self._write_back = WriteBackListener(
                self._board, prepared.chosen.task_ids, startup.builder.ticks, publisher.warn
            )
            publisher.listeners.append(self._write_back)
        if self._checkout:
            self._checkout.report_first_edits(partial(self._warn_of_unseen_edits, prepared.config))
        self._warn_of_unsent_settings(prepared.config)
        started = self._run_started(prepared.tip, dict(Counter(task.status for task, _ in prepared.entries)))
        self._record_choice(prepared, started.rerun)
        publisher.publish(started)
        return driver

    def _record_choice(self, prepared: Prepared, rerun: Hint | None) -> None:
        """Other commands read which tasks this run takes, and how to run the rest."""
        startup, board, settings = self._startup, self._board, self._startup.settings
        intake = Intake(
            run_id=self._folder.name,
            task_ids=prepared.board_feed.task_ids,
            max_iterations=settings.max_iterations,
            max_cost=settings.max_cost,
        )
        write_intake(board, intake)
        if startup.selection.inherits_settings:  # Inherited settings suit no other task, and have no caps.
            return
        commands = run_commands(
            startup.layout,
            settings,
            self._standing,
            target=startup.target,
            rerun=rerun,
            open_ids=frozenset(task.id for task, _ in prepared.entries if task.status in OPEN),
            takes_all=prepared.chosen.task_ids is None,
            write_back=bool(startup.selection.write_back),
        )
        remember_run(board, commands)

    def _warn_of_unseen_edits(self, config: LaneConfig, edited: list[str]) -> None:
        """Another thread may call this."""
        if text := repository.describe_unseen_edits(edited, config):
            self._inbox.put(Notice(at=time.time(), level="warning", text=text))

    def _warn_of_unsent_settings(self, config: LaneConfig) -> None:
        names = [name for name in config.agent_files if not (is_instruction(name) or name in config.copied)]
        if names and config.settings.ray and not config.settings.ray_copy:
            self._publisher.warn(
                f"The lanes will lack {listed(names)}, which may hold secrets: "
                "only --ray-copy sends those out."
            )

    def _report_outside_changes(
        self, driver: Driver, config: LaneConfig, finished: RunFinished
    ) -> RunFinished:
        with suppress(LanesError, OSError):  # The repository may be gone, which the run has reported.
            driver.look_at_target()
            is_confined = config.settings.sandbox and not config.settings.sandbox_command
            if self._checkout and not is_confined and (text := self._checkout.warning(config.own_files)):
                self._publisher.warn(text)
        if not (detail := driver.outside_commits.stop_detail) or detail == finished.detail:
            return finished
        if finished.exit_code:  # Another cause has ended the run, and this one must be told too.
            self._publisher.warn(detail)
            return finished
        return replace(finished, stop_reason=StopReason.ERROR, exit_code=1, detail=detail)

    def _as_interruption(self, error: Exception) -> RunFinished | None:
        """The run's ending, if a signal is what caused this error. Otherwise None.

        A shutdown may kill one of the run's git commands before its signal reaches the run itself.
        """
        killed = isinstance(error, GitError) and error.killed
        if not self._inbox.cancel.wait(SHUTDOWN_GRACE if killed else 0):
            return None
        reason, detail = StopReason.INTERRUPTED, "" if killed else str(error)
        return RunFinished(at=time.time(), stop_reason=reason, exit_code=reason.exit_code, detail=detail)

    def _record_refusal(self, error: LanesError) -> None:
        """Records why the run could not start, for a script that waits for the status file."""
        for item in self._inbox.take(0):
            if isinstance(item, HookFinished) and not item.ok:  # The hook may be the cause.
                error.args = (f"{error}\nBefore that, a PRE_RUN hook {item.detail} ({item.log}).",)
        self._record_early_end(_failed(error))

    def _record_early_end(self, finished: RunFinished) -> None:
        self._publisher.listeners = [self._records]
        self._publisher.publish(self._run_started("", {}))
        self._publisher.publish(self._with_overview(finished))
        self._publisher.flush()

    def _run_started(self, tip: str, counts: dict[Status, int]) -> RunStarted:
        startup = self._startup
        return RunStarted(
            at=time.time(),
            run_id=self._folder.name,
            pid=os.getpid(),
            target=startup.target,
            base=tip,
            lanes=startup.lanes,
            agents=tuple(startup.agent_set.mix),
            checks=tuple(check.command for check in startup.settings.check),
            executor=self._executor.name,
            counts=counts,
            rerun=self._rerun_hint(),
            on_request=startup.selection.inherits_settings,
            extra_check_settings=extra_check_settings(startup.settings),
        )

    def _rerun_hint(self) -> Hint | None:
        startup, selection = self._startup, self._startup.selection
        if startup.chosen and startup.chosen.full_ids:  # A shortened ID may later match another task.
            selection = replace(selection, ids=startup.chosen.full_ids)
        with suppress(LanesError, OSError):  # A full disk must not hide why the run is refused.
            return rerun_hint(
                self._board,
                startup.settings,
                self._standing,
                target=startup.target,
                selection=selection,
                task_ids=startup.chosen.task_ids if startup.chosen else None,
            )
        return None

    def _finish(self, prepared: Prepared, finished: RunFinished) -> RunFinished:
        publisher = self._publisher
        publisher.flush()
        with suppress(LanesError):  # The disk may be full.
            if self._write_back:
                self._write_back.finish()
            report_stall(self._board, finished)
            if prepared.chosen.task_ids is not None and finished.stop_reason is StopReason.DRAINED:
                self._warn_of_unselected_tasks(since=prepared.chosen_at)
            for name, warning in check_instruction_files(self._board, self._startup.settings).items():
                if name not in prepared.oversize_files:
                    publisher.warn(warning)
        self._hooks.finish(finished, self._inbox.cancel)
        if self._notifier:
            self._notifier.finish(finished)
        for item in self._inbox.take(0):
            if isinstance(item, Notice | HookFinished):
                publisher.publish(item)
        finished = self._with_overview(finished)
        publisher.publish(replace(finished, at=time.time()))
        publisher.flush()
        return finished

    def _with_overview(self, finished: RunFinished) -> RunFinished:
        try:
            overview = read_overview(self._board, finished.needs_person)
        except LanesError as error:
            overview = Overview(board_error=str(error))
        return replace(finished, overview=overview)

    def _warn_of_unselected_tasks(self, since: int) -> None:
        changed = self._board.entries(since=since)
        if waiting := [task.id for task, _ in changed if task.status is Status.TODO]:
            self._publisher.warn(f"Queued meanwhile, and not among this run's tasks: {listed(waiting)}.")


def _failed(error: Exception) -> RunFinished:
    return RunFinished(at=time.time(), stop_reason=StopReason.ERROR, exit_code=1, detail=str(error))


def _allow_open_files(lanes: int) -> None:
    """Raises the limit on open files to what this many lanes need, as far as the system allows."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < (needed := 3 * lanes + 128):
        with suppress(ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (needed if hard < 0 else min(needed, hard), hard))

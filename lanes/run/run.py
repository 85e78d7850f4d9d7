"""One run, from its lock to its last record."""

import os
import resource
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from functools import partial

from msgspec.structs import replace

from lanes.board.access import in_lane
from lanes.board.selection import Chosen, Selection, choose
from lanes.board.store import Board
from lanes.executors.local.executor import LocalExecutor
from lanes.executors.protocol import Executor
from lanes.git.command import Git
from lanes.git.identity import find_identity
from lanes.git.objects import Objects
from lanes.landing.builder import Builder
from lanes.landing.catalog import LANDERS
from lanes.landing.git_worker import GitWorker
from lanes.landing.protocol import Lander
from lanes.lane.site import lack_of_space, worktrees_folder
from lanes.model.errors import LanesError, UsageError
from lanes.model.events import HookFinished, Listener, Notice, RunFinished, RunStarted, StopReason
from lanes.model.layout import Layout
from lanes.model.settings import Settings
from lanes.model.tasks import Status
from lanes.model.text import listed
from lanes.process.deadline import Deadline
from lanes.report.records.folder import create_run_folder
from lanes.report.records.writer import Records
from lanes.run import recovery
from lanes.run.agent_set import AgentSet
from lanes.run.driver.attempt_log import AttemptLog
from lanes.run.driver.board_feed import BoardFeed, count
from lanes.run.driver.inbox import Inbox
from lanes.run.driver.job_factory import JobFactory
from lanes.run.driver.loop import Driver
from lanes.run.driver.verdict_cache import VerdictCache
from lanes.run.listeners.hooks import Hooks
from lanes.run.listeners.publisher import Publisher
from lanes.run.listeners.reverts import RevertListener, settle_reverts
from lanes.run.listeners.write_back import WriteBackListener
from lanes.run.startup import preflight, repository
from lanes.run.startup.durations import RECENT_ATTEMPTS, recorded_estimates
from lanes.run.startup.lock import run_lock
from lanes.run.startup.saved_flags import overrides, save_flags, standing_settings
from lanes.run.warning_tasks import check_instruction_files, report_stall
from lanes.schedule.scheduler import Scheduler
from lanes.settings.resolve import lane_count, parse_mix

_MOST_CALLS_AN_HOUR = 100_000


def run_board(
    layout: Layout,
    settings: Settings,
    selection: Selection,
    listeners: Sequence[Listener] = (),
    terminal: str | None = None,  # a tty on which the agent shows its own interface
) -> RunFinished:
    """Raises LanesError if it cannot begin. Once it has, every ending is a RunFinished."""
    if in_lane(layout):
        raise LanesError(
            "A lane cannot start a run of its own board. To file a follow-up: lanes task create TITLE"
        )
    with ExitStack() as stack:
        stack.enter_context(run_lock(layout))
        return _Run(stack, layout, settings, selection, listeners, terminal).perform()


class _Run:
    def __init__(
        self,
        stack: ExitStack,
        layout: Layout,
        settings: Settings,
        selection: Selection,
        listeners: Sequence[Listener],
        terminal: str | None,
    ) -> None:
        self._stack = stack
        self._layout = layout
        self._settings = settings
        self._selection = selection
        self._time_left = Deadline(settings.max_time) if settings.max_time else None
        self._inbox = Inbox()
        self._lanes = 1 if settings.live else lane_count(settings)
        _allow_open_files(self._lanes)
        self._executor = stack.enter_context(closing(self._make_executor()))
        self._git = git = Git(layout.checkout)
        repository.require_git(git)
        self._agent_set = AgentSet(layout, settings)
        self._terminal = _terminal() if settings.live else terminal
        self._target = repository.find_target(git, settings.target)
        self._identity = find_identity(git)
        self._board = stack.enter_context(Board(layout, by="run"))
        stack.enter_context(self._inbox.listening(layout))
        self._folder = create_run_folder(
            layout, layout.checkout / settings.output_dir if settings.output_dir else None
        )
        self._hooks = Hooks(settings, layout, self._folder, os.environ, self._inbox.put)
        self._records = Records(self._board, self._folder)
        self._publisher = Publisher([self._records, self._hooks, *listeners])
        self._write_back: WriteBackListener | None = None
        self._chosen_at: int | None = None  # the board's revision, if the run has only some of its tasks
        self._oversize: set[str] = set()

    def _make_executor(self) -> Executor:
        layout, settings, inbox = self._layout, self._settings, self._inbox
        if not settings.ray:
            return LocalExecutor(layout, inbox.put)
        from lanes.executors.ray.executor import RayExecutor

        mix, judges = (tuple(parse_mix(text)) if text else () for text in (settings.service, settings.judge))
        return RayExecutor(
            layout, settings, inbox.put, inbox.cancel, lane_count=self._lanes, mix=mix, judges=judges
        )

    def perform(self) -> RunFinished:
        try:
            driver = self._prepare()
        except LanesError as error:
            for item in self._inbox.take(0):
                if isinstance(item, HookFinished) and not item.ok:  # it may be the cause
                    error.args = (f"{error}\nBefore that, a PRE_RUN hook {item.detail} ({item.log}).",)
            # The caller prints it. A script that waits for the status file gets it there.
            self._publisher.listeners = [self._records]
            self._publisher.publish(self._started("", {}))
            self._publisher.publish(_failed(error))
            self._publisher.flush()
            raise
        try:
            finished = driver.drive()
        except (LanesError, OSError) as error:
            self._publisher.discard()
            finished = _failed(error)
        driver.git_worker.close()
        self._executor.close()
        self._wind_up(finished)
        return finished

    def _prepare(self) -> Driver:
        layout, settings, board, git = self._layout, self._settings, self._board, self._git
        objects = self._stack.enter_context(closing(Objects(layout.git_dir)))
        builder = Builder(git, objects, self._identity)
        lander = LANDERS[settings.land](layout, builder, self._target)
        git_worker = GitWorker(builder, lander, self._inbox.put)
        self._stack.callback(git_worker.close)
        recovery.finish_landing(board, objects)
        lander.require_usable()
        self._hooks.pre_run(self._inbox.cancel)
        repository.check_settings(layout, settings, repository.find_tip(git, self._target, create=False))
        settle_reverts(board)
        self._publisher.listeners.insert(0, RevertListener(board))
        save_flags(board, self._folder.name, overrides(settings, standing_settings(layout)), self._target)
        chosen = choose(board, self._selection)
        self._chosen_at = None if chosen.task_ids is None else board.revision
        self._records.chosen = chosen.task_ids or frozenset()
        tip = repository.find_tip(git, self._target, create=True)
        config = repository.lane_config(layout, settings, self._folder, self._identity, chosen.own_files)
        for warning in chosen.warnings:
            self._publisher.warn(warning)
        self._check_instruction_files()
        board_feed = BoardFeed(board, chosen.task_ids)
        entries = recovery.forget_lost_work(git, board_feed.read())
        scheduler = self._load_scheduler(entries, tip, lander)
        self._executor.start(config, tip)
        self._executor.resize(self._lanes)
        self._listen_for_write_back(chosen)
        repository.warn_of_unseen_edits(layout, config, self._inbox.put)
        self._publisher.publish(self._started(tip, count(entries)))
        folders = (str(layout.git_dir), str(worktrees_folder(layout)), config.logs)
        return Driver(
            board=board,
            target=self._target,
            scheduler=scheduler,
            executor=self._executor,
            objects=objects,
            lander=lander,
            git_worker=git_worker,
            inbox=self._inbox,
            publisher=self._publisher,
            board_feed=board_feed,
            agent_set=self._agent_set,
            job_factory=JobFactory(board, settings, self._agent_set, chosen.instructions, self._terminal),
            verdict_cache=VerdictCache(board, objects, config),
            attempt_log=AttemptLog(board, config, self._publisher.publish),
            time_left=self._time_left,
            lack_of_space=partial(lack_of_space, folders, settings.min_free_mb),
        )

    def _load_scheduler(self, entries: recovery.Entries, tip: str, lander: Lander) -> Scheduler:
        board, settings, agent_set, now = self._board, self._settings, self._agent_set, time.time()
        limits = [settings.calls_per_hour, *(spec.calls_per_hour for spec in settings.agents.values())]
        recent = board.attempts(last=_MOST_CALLS_AN_HOUR if any(limits) else RECENT_ATTEMPTS)
        scheduler = Scheduler(
            settings,
            lanes=self._lanes,
            target=self._target,
            tip=tip,
            estimates=recorded_estimates(board, recent[-RECENT_ATTEMPTS:]),
            token=os.urandom(4).hex(),
            now=now,
            merges=lander.merges,
            judges_for=agent_set.judges_for,
        )
        for pool in agent_set.pools((task for task, _ in entries), recent):
            scheduler.add_agent(pool)
        assignments = (progress.assignment for _, progress in entries if progress.assignment)
        flown = filter(None, (board.attempt(assignment.attempt_id) for assignment in assignments))
        pilots = {attempt.id: attempt.agent for attempt in flown if not attempt.report}
        scheduler.load(entries, pilots, recovery.find_landed(board, self._git, tip, entries))
        if unworked := preflight.needing_an_agent(entries):
            repository.check_signing(self._git, self._identity, tip)
            if stop := preflight.vet(unworked, settings, agent_set, self._publisher):
                self._inbox.put(stop)
            for warning in lander.warnings(tip, [task for task, _ in entries]):
                self._publisher.warn(warning)
        return scheduler

    def _check_instruction_files(self) -> None:
        for name, warning in check_instruction_files(self._board, self._settings).items():
            if name not in self._oversize:
                self._oversize.add(name)
                self._publisher.warn(warning)

    def _listen_for_write_back(self, chosen: Chosen) -> None:
        if self._selection.write_back:
            self._write_back = WriteBackListener(self._board, chosen.task_ids, self._publisher.warn)
            self._publisher.listeners.append(self._write_back)

    def _started(self, tip: str, counts: dict[Status, int]) -> RunStarted:
        return RunStarted(
            at=time.time(),
            run_id=self._folder.name,
            pid=os.getpid(),
            target=self._target,
            base=tip,
            lanes=self._lanes,
            agents=tuple(self._agent_set.mix),
            checks=tuple(check.command for check in self._settings.check),
            executor=self._executor.name,
            counts=counts,
        )

    def _tell_of_newcomers(self, finished: RunFinished) -> None:
        if self._chosen_at is not None and finished.stop_reason is StopReason.DRAINED:
            changed = self._board.entries(since=self._chosen_at)
            if waiting := [task.id for task, _ in changed if task.status is Status.TODO]:
                self._publisher.warn(f"Queued meanwhile, and not among this run's tasks: {listed(waiting)}.")

    def _wind_up(self, finished: RunFinished) -> None:
        publisher = self._publisher
        publisher.flush()
        with suppress(LanesError):  # the disk may be full
            if self._write_back:
                self._write_back.write()
            report_stall(self._board, finished)
            self._tell_of_newcomers(finished)
            self._check_instruction_files()
        self._hooks.finish(finished, self._inbox.cancel)
        for item in self._inbox.take(0):
            if isinstance(item, Notice | HookFinished):
                publisher.publish(item)
        publisher.publish(replace(finished, at=time.time()))
        publisher.flush()


def _failed(error: Exception) -> RunFinished:
    return RunFinished(at=time.time(), stop_reason=StopReason.ERROR, exit_code=1, detail=str(error))


def _terminal() -> str:
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise UsageError("--live shows pi's own interface, so it needs a terminal.")
    return os.ttyname(sys.stdin.fileno())


def _allow_open_files(lanes: int) -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < (needed := 3 * lanes + 128):
        with suppress(ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (needed if hard < 0 else min(needed, hard), hard))

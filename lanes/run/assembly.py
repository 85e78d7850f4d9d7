"""Builds a run's scheduler and driver from what its start-up found."""

import os
import time
from functools import partial
from typing import TYPE_CHECKING

from lanes.board.store import Board
from lanes.executors.protocol import Executor
from lanes.landing.advance import Advancer
from lanes.landing.git_worker import GitWorker
from lanes.lane.message import commit_message
from lanes.lane.site import lack_of_space
from lanes.model.events import Notice
from lanes.model.tasks import Task
from lanes.process.deadline import Deadline
from lanes.process.garbage import without_garbage_collection
from lanes.run.driver.attempt_log import AttemptLog
from lanes.run.driver.costs import Costs, recorded_passes
from lanes.run.driver.damage import Damage
from lanes.run.driver.flakes import remembered_flakes
from lanes.run.driver.inbox import Inbox
from lanes.run.driver.job_factory import JobFactory
from lanes.run.driver.loop import Driver
from lanes.run.driver.report_checker import ReportChecker
from lanes.run.driver.verdict_cache import VerdictCache
from lanes.run.listeners.publisher import Publisher
from lanes.run.outside.commits import OutsideCommits
from lanes.run.startup.durations import RECENT_ATTEMPTS, recorded_estimates
from lanes.run.startup.folders import folders_to_watch
from lanes.run.startup.startup import Prepared, Startup
from lanes.schedule.scheduler import Scheduler

if TYPE_CHECKING:
    from lanes.landing.upstream import UpstreamMerger
    from lanes.run.team.sync import Syncer


def build_driver(
    startup: Startup,
    prepared: Prepared,
    *,
    board: Board,
    executor: Executor,
    inbox: Inbox,
    publisher: Publisher,
    time_left: Deadline | None,
) -> Driver:
    """The caller must close the driver."""
    settings, objects, config = startup.settings, startup.builder.objects, prepared.config
    layout, team = startup.layout, startup.team
    merger, syncer = _remote_parts(startup, inbox) if team.route.has_remote else (None, None)
    advancer = Advancer(layout, objects, startup.target)
    return Driver(
        board=board,
        target=startup.target,
        scheduler=_load_scheduler(startup, prepared, board),
        executor=executor,
        objects=objects,
        builder=startup.builder,
        lander=startup.lander,
        git_worker=GitWorker(startup.builder, startup.lander, advancer, merger, inbox.put),
        syncer=syncer,
        inbox=inbox,
        publisher=publisher,
        board_feed=prepared.board_feed,
        agent_set=startup.agent_set,
        job_factory=JobFactory(
            board,
            settings,
            startup.agent_set,
            prepared.chosen.instructions,
            startup.live_terminal,
            (task for task, _ in prepared.entries),
        ),
        verdict_cache=VerdictCache(board, objects, config),
        report_checker=ReportChecker(board, startup.git, objects, settings),
        damage=Damage(layout.git_dir, startup.target),
        costs=Costs(settings, publisher.warn),
        attempt_log=AttemptLog(board, config, publisher.publish),
        outside_commits=OutsideCommits(board, startup.target, prepared.tip, publisher.warn),
        time_left=time_left,
        lack_of_space=partial(lack_of_space, folders_to_watch(layout, settings), settings.min_free_mb),
    )


def _remote_parts(startup: Startup, inbox: Inbox) -> "tuple[UpstreamMerger, Syncer]":
    # Only a run with a remote pays for loading these.
    from lanes.landing.upstream import UpstreamMerger
    from lanes.run.team.publication import merged_heads
    from lanes.run.team.sync import Syncer

    def tell(text: str) -> None:
        inbox.put(Notice(at=time.time(), level="info", text=text))

    def merged_into(commit: str) -> list[str]:
        with Board(startup.layout) as own:  # It is called on another thread.
            return merged_heads(own, commit)

    def subject(title: str) -> str:
        message = commit_message(
            startup.settings.commit_message, Task(id="merge", title=title), "", "lanes", None
        )
        return message.partition("\n")[0]

    team, builder = startup.team, startup.builder
    merger = UpstreamMerger(startup.git, builder, startup.target, team.route, merged_into, subject)
    return merger, Syncer(team, builder, tell)


@without_garbage_collection()
def _load_scheduler(startup: Startup, prepared: Prepared, board: Board) -> Scheduler:
    entries, recent = prepared.entries, prepared.recent_attempts[-RECENT_ATTEMPTS:]
    scheduler = Scheduler(
        startup.settings,
        lanes=startup.lanes,
        target=startup.target,
        tip=prepared.tip,
        estimates=recorded_estimates(board, recent),
        token=os.urandom(4).hex(),
        now=time.time(),
        merges=startup.lander.merges,
        judges_for=startup.agent_set.judges_for,
        escalation=tuple(startup.agent_set.escalation),
        route=startup.team.route,
    )
    for pool in prepared.pools:
        scheduler.add_agent(pool)
    if startup.settings.max_cost:
        tasks = (task for task, _ in entries)
        for kind, report in recorded_passes(recent, tasks, startup.settings, startup.agent_set):
            scheduler.recall_pass(kind, report)
    commands = {check.command for check in startup.settings.check}
    if any(flake.command in commands for flake in remembered_flakes(board)):
        scheduler.expect_flakes()
    # An attempt that an earlier run left without a report still counts against its agent's cap.
    assignments = (progress.assignment for _, progress in entries if progress.assignment)
    unfinished = filter(None, (board.attempt(assignment.attempt_id) for assignment in assignments))
    agents_at_work = {attempt.id: attempt.agent for attempt in unfinished if not attempt.report}
    scheduler.load(entries, agents_at_work, prepared.landed)
    return scheduler

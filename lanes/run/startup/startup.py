"""The one start-up: everything that can refuse a run before an agent is paid.

A run meets `early_requirements`, opens its records, runs its PRE_RUN hooks, meets `late_requirements`, and
then calls `prepare`. A dry run and `lanes doctor` take the same three steps, with no records and no hooks,
and roll the board back afterwards. A new reason to refuse a run belongs in one of the three.
"""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from lanes.board.access import in_lane
from lanes.board.disk import require_local_disk
from lanes.board.one_lane import order_warnings
from lanes.board.selection import Chosen, Selection, choose
from lanes.board.store import Board
from lanes.git.command import Git
from lanes.git.identity import Identity, find_identity
from lanes.git.objects import Objects
from lanes.landing.behind import behind_warning
from lanes.landing.branch import BranchLander
from lanes.landing.builder import Builder
from lanes.landing.protocol import Lander
from lanes.landing.pull_request import PullRequestLander
from lanes.landing.pushed import PushingLander
from lanes.landing.queue_ref import QueueRef
from lanes.landing.target import TargetLander
from lanes.landing.ticks import Ticks
from lanes.lane.sandbox.trial import require_sandbox, require_sandbox_settings
from lanes.model.attempts import Attempt, Progress
from lanes.model.errors import LanesError, UsageError
from lanes.model.events import Notice
from lanes.model.jobs import LaneConfig
from lanes.model.layout import Layout
from lanes.model.settings import Settings
from lanes.model.tasks import Status, Task
from lanes.process.files import is_locked
from lanes.run.agent_set import AgentSet
from lanes.run.driver.board_feed import BoardFeed
from lanes.run.driver.inbox import Inbox
from lanes.run.listeners.reverts import finish_reverts
from lanes.run.notify.sender import check_addresses
from lanes.run.reconcile import landed, lost
from lanes.run.reconcile.base_ticks import take_base_ticks
from lanes.run.reconcile.branch import Branch
from lanes.run.reconcile.saved import take_saved_work
from lanes.run.startup import folders, preflight, repository
from lanes.run.startup.durations import RECENT_ATTEMPTS
from lanes.run.startup.executor import make_executor
from lanes.run.startup.lock import run_lock
from lanes.run.team.issues import with_issues
from lanes.run.team.team import Team
from lanes.run.warning_tasks import check_instruction_files
from lanes.schedule.dispatch.pools import Pool
from lanes.schedule.messages import Stop
from lanes.settings.resolve import lane_count

_MOST_CALLS_AN_HOUR = 100_000


class Requirement(NamedTuple):
    topic: str  # The heading under which `lanes doctor` reports it.
    check: Callable[[], object]  # Raises LanesError to refuse the run.
    affects_plan: bool = True  # False if it is only about this machine or this moment.


@dataclass(frozen=True, kw_only=True)
class Prepared:
    """What a run starts from."""

    chosen: Chosen
    chosen_at: int  # The board's revision when the tasks were chosen.
    tip: str
    config: LaneConfig
    board_feed: BoardFeed
    entries: list[tuple[Task, Progress]]
    landed: dict[str, str]  # By task ID, the commits that landed just before a run died.
    recent_attempts: list[Attempt]
    pools: list[Pool]
    oversize_files: frozenset[str]  # The instruction files that a notice has already named.
    notices: list[Notice]
    stop: Stop | None  # Set if an agent that the tasks need cannot start.
    refusal: str | None  # Set if this machine cannot sign a commit, or start a judge.


class Startup:
    def __init__(self, layout: Layout, settings: Settings, selection: Selection) -> None:
        self.layout = layout
        self.settings = settings
        self.selection = selection
        self.lanes = 1 if settings.live else lane_count(settings)
        self.git = Git(layout.checkout)
        self.chosen: Chosen | None = None  # Known as soon as `prepare` has chosen, even if it then refuses.
        self._stack = ExitStack()

    def close(self) -> None:
        self._stack.close()

    # These find their value on first use. Most raise LanesError if there is none.

    @cached_property
    def agent_set(self) -> AgentSet:
        return AgentSet(self.layout, self.settings)

    @cached_property
    def target(self) -> str:
        return repository.find_target(self.git, self.settings.target)

    @cached_property
    def identity(self) -> Identity:
        return find_identity(self.git)

    @cached_property
    def live_terminal(self) -> str | None:
        if not self.settings.live:
            return None
        if not (sys.stdin.isatty() and sys.stdout.isatty()):
            raise UsageError("--live shows pi's own interface, so it needs a terminal.")
        return os.ttyname(sys.stdin.fileno())

    @cached_property
    def signing_fault(self) -> str | None:
        return _fault(partial(repository.check_signing, self.git, self.identity))

    @cached_property
    def notified_services(self) -> tuple[str, ...]:
        return check_addresses(self.settings.notify)

    @cached_property
    def builder(self) -> Builder:
        objects = self._stack.enter_context(closing(Objects(self.layout.git_dir)))
        queue_ref = self._stack.enter_context(closing(QueueRef(self.layout.git_dir, objects)))
        ticks = Ticks(self.layout, objects, self.target)
        return Builder(self.git, objects, queue_ref, self.identity, self.settings, ticks)

    @cached_property
    def lander(self) -> Lander:
        layout, builder, team = self.layout, self.builder, self.team
        if team.base and team.route.proposes:
            return PullRequestLander(layout, builder, team.base)
        if team.route.pushes_first:
            return PushingLander(layout, builder, self.target, team.new_remote())
        return (BranchLander if self.settings.land == "branch" else TargetLander)(
            layout, builder, self.target
        )

    @cached_property
    def team(self) -> Team:
        return self._stack.enter_context(closing(Team(self.layout, self.settings, self.target)))

    def find_tip(self, *, create: bool = False) -> str:
        start = self.team.start_of_a_new_target
        return repository.find_tip(self.git, self.target, create=create, start=start)

    def early_requirements(self) -> list[Requirement]:
        """What a run needs in order to open its records."""
        return [
            Requirement("run", partial(refuse_inside_lane, self.layout), affects_plan=False),
            Requirement("ray", self._check_cluster_settings),
            Requirement("git", partial(repository.require_git, self.git)),
            Requirement("agent", lambda: self.agent_set),
            Requirement("terminal", lambda: self.live_terminal, affects_plan=False),
            Requirement("target", lambda: self.target),
            Requirement("remote", lambda: self.team),
            Requirement("identity", lambda: self.identity),
            self._disk(folders.check_records_folder),
            Requirement("disk", partial(require_local_disk, self.layout), affects_plan=False),
        ]

    def late_requirements(self) -> list[Requirement]:
        """What a PRE_RUN hook may still provide."""
        layout, settings = self.layout, self.settings
        return [
            Requirement("target", lambda: self.lander.require_usable()),
            Requirement("target", self.find_tip),
            Requirement("remote", lambda: self.team.require_forge(), affects_plan=False),
            Requirement("settings", lambda: repository.check_settings(layout, settings, self.find_tip())),
            self._disk(folders.check_lanes_folder),
            Requirement("sandbox", partial(require_sandbox_settings, settings, layout)),
            Requirement("sandbox", self._check_sandbox, affects_plan=False),
        ]

    def all_requirements(self) -> list[Requirement]:
        """For a preview. It adds what a run's driver and its notifier look at by themselves."""
        return [
            *self.early_requirements(),
            Requirement("notify", lambda: self.notified_services),
            *self.late_requirements(),
            self._disk(folders.require_space),
        ]

    def _disk(self, check: Callable[[Layout, Settings], None]) -> Requirement:
        return Requirement("disk", partial(check, self.layout, self.settings), affects_plan=False)

    def prepare(self, board: Board, folder: Path, *, create_target: bool) -> Prepared:
        """Imports and chooses the tasks, and sees that agents can do them. `folder` is for the logs."""
        settings = self.settings
        self.selection = with_issues(board, settings, self.selection)
        finish_reverts(board)  # The last run may have died just after it landed a revert.
        warnings = check_for_loss(board, self.selection)
        tip = self.find_tip()
        branch = Branch(board, self.git, self.builder.objects, self.target, self.team.newest(tip))
        # This comes before the import, which orders only the tasks that are not done.
        warnings += lost.recheck_done(branch, self.team.base_tip)
        self.chosen = chosen = choose(board, self.selection)
        warnings += take_base_ticks(board, branch.objects, tip, self.team.base_tip)
        warnings += repository.encoding_warnings(self.layout, settings)
        just_landed, recovered = _recover_work(branch, for_a_run=create_target)
        warnings += recovered
        chosen_at = board.revision
        if create_target and not branch.objects.resolve(f"refs/heads/{self.target}"):
            tip = self.find_tip(create=True)
        config = repository.lane_config(self.layout, settings, folder, self.identity, chosen.own_files)
        config = replace(config, target=self.target)
        oversize = check_instruction_files(board, settings)
        board_feed = BoardFeed(board, chosen.task_ids, proposes=self.team.route.proposes)
        entries = board_feed.read()
        tasks = [task for task, _ in entries]
        warnings += self._begin_ticks(board, tasks, tip)
        recent = _recent_attempts(board, settings)
        pools = self.agent_set.pools(tasks, recent)
        warnings += (*chosen.warnings, *oversize.values(), *self.team.warnings(tip), *board_feed.warnings)
        warnings += order_warnings(board, tasks, self.lanes)
        notices = list(map(_warning, warnings))
        stop = refusal = None
        if unworked := preflight.needing_an_agent(entries):
            refusal = self.signing_fault
            stop = preflight.check_agents(unworked, self.agent_set)
            if not stop:
                refusal = refusal or _fault(self.agent_set.check_judges)
                notices += (Notice(at=time.time(), level="info", text=t) for t in self.agent_set.who_pays())
                notices += map(_warning, preflight.warnings(unworked, settings, self.agent_set))
            notices += map(_warning, self.lander.warnings(tip, tasks))
            if not self.team.base:
                notices += map(_warning, behind_warning(self.git, self.target))
        return Prepared(
            chosen=chosen,
            chosen_at=chosen_at,
            tip=tip,
            config=config,
            board_feed=board_feed,
            entries=entries,
            landed=just_landed,
            recent_attempts=recent,
            pools=pools,
            oversize_files=frozenset(oversize),
            notices=notices,
            stop=stop,
            refusal=refusal,
        )

    def _begin_ticks(self, board: Board, tasks: list[Task], tip: str) -> list[str]:
        if not (self.settings.commit_ticks and self.selection.write_back and any(t.source for t in tasks)):
            return []
        if self.lander.merges:
            return self.builder.ticks.begin(board, tasks, tip)
        return [
            f"With --land {self.settings.land}, ticks are not committed, since those of neighbouring lines "
            "would conflict between the branches. They are written to your checkout, as with --write-back."
        ]

    @contextmanager
    def preview(self, board: Board) -> Iterator[Prepared]:
        """As `prepare`, but it makes no branch, and the board is rolled back at the end."""
        _ = self.signing_fault  # A signing program may be slow, and must not keep a live run from the board.
        self.selection = with_issues(board, self.settings, self.selection)  # Nor must a forge.
        with board.rolled_back():
            yield self.prepare(board, self.layout.records, create_target=False)

    def _check_sandbox(self) -> None:
        if not self.settings.ray:  # Each node tries its own.
            require_sandbox(self.settings, self.layout)

    def _check_cluster_settings(self) -> None:
        if self.settings.ray:  # This executor checks its settings when made, and connects only when started.
            make_executor(self.layout, self.settings, self.lanes, Inbox()).close()


def _recover_work(branch: Branch, *, for_a_run: bool) -> tuple[dict[str, str], list[str]]:
    """Records the landed and the saved work that the board lacks. Returns `Prepared.landed`, and warnings."""
    with branch.board.transaction():
        unrecorded = landed.find_unrecorded(branch)
        # The scheduler finishes these, so that the records and the hooks hear of them.
        just_landed = {
            each.task.id: each.mark.commit
            for each in unrecorded
            if for_a_run and each.in_flight and not each.revert and each.task.status is not Status.DONE
        }
        warnings = landed.record(branch, [each for each in unrecorded if each.task.id not in just_landed])
        finish_reverts(branch.board)
        return just_landed, warnings + take_saved_work(branch)


def _recent_attempts(board: Board, settings: Settings) -> list[Attempt]:
    """Enough to estimate durations and costs, and to count the last hour's calls if those have a cap."""
    caps = [settings.calls_per_hour, *(spec.calls_per_hour for spec in settings.agents.values())]
    return board.attempts(last=_MOST_CALLS_AN_HOUR if any(caps) else RECENT_ATTEMPTS, long_answers=False)


def check_for_loss(board: Board, selection: Selection) -> list[str]:
    """Refuses to run a board that was lost. If the run brings its own tasks, that is only a warning."""
    loss = board.loss()
    if loss and not (selection.file or selection.items or selection.kanban or selection.issues):
        raise LanesError(loss)
    return [loss] if loss else []


def require(requirements: list[Requirement]) -> None:
    for requirement in requirements:
        requirement.check()


def require_for_a_plan(requirements: list[Requirement]) -> str | None:
    """Raises only for a requirement that affects the plan. Returns the first fault among the others."""
    require([each for each in requirements if each.affects_plan])
    return next(filter(None, (_fault(each.check) for each in requirements if not each.affects_plan)), None)


def _fault(check: Callable[[], object]) -> str | None:
    try:
        check()
    except LanesError as error:
        return str(error)
    return None


def refuse_inside_lane(layout: Layout) -> None:
    if in_lane(layout):
        raise LanesError(
            "A lane cannot start a run of its own board. To file a follow-up: lanes task create TITLE"
        )


def other_run_error(layout: Layout) -> str | None:
    """What a run would be told, if another one has the lock. A free lock is left alone."""
    try:
        if is_locked(layout.run_lock):
            with run_lock(layout):
                pass
    except LanesError as error:
        return str(error)
    return None


def _warning(text: str) -> Notice:
    return Notice(at=time.time(), level="warning", text=text)

"""Runs one board from one base once for each agent or model, each time in a clone with a board of its own."""

import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from lanes.agents import catalog
from lanes.board.selection import Selection, choose
from lanes.board.store import Board
from lanes.git.command import Git
from lanes.git.identity import find_identity
from lanes.lane.site import worktrees_folder
from lanes.lane.worktree.disk import remove
from lanes.model.agents import Tokens
from lanes.model.attempts import Attempt, Progress, Purpose
from lanes.model.errors import LanesError
from lanes.model.events import Listener, RunFinished, StopReason
from lanes.model.layout import Layout
from lanes.model.settings import Settings
from lanes.model.tasks import OPEN, Kind, Status, Task
from lanes.model.text import safe_name
from lanes.process.files import private_dir
from lanes.report.records.aggregation import AgentTotals
from lanes.report.records.folder import board_latest
from lanes.report.records.tally import Spend
from lanes.run.agent_set import AgentSet
from lanes.run.driver.board_feed import BoardFeed
from lanes.run.run import run_board
from lanes.run.startup import repository
from lanes.run.team.issues import with_issues
from lanes.settings.resolve import lane_count
from lanes.settings.selection import with_settings


class Score(Struct, frozen=True, kw_only=True):
    contender: str
    branch: str
    records: str
    stop_reason: StopReason
    tasks: int
    done: int
    attempts: int
    pass_rate: float
    first_try_rate: float
    wall_time_seconds: float
    agent_seconds_per_done_task: float | None
    tokens_per_done_task: float | None
    cost_usd_per_done_task: float | None
    tokens: Tokens | None
    total_cost_usd: float | None
    estimated_cost_usd: float
    unknown_cost_passes: int


class AgentComparison:
    def __init__(
        self, board: Board, settings: Settings, selection: Selection, contenders: Sequence[str]
    ) -> None:
        """A contender is AGENT or AGENT=MODEL. All are checked here, before any of them runs."""
        self._layout = layout = board.layout
        self._git = Git(layout.checkout)
        self._name = f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{time.time_ns() // 1000 % 10**6:06}"
        target = repository.find_target(self._git, settings.target)
        self.base = repository.find_tip(self._git, target, create=False)
        repository.check_settings(layout, settings, self.base)
        selection = replace(with_settings(selection, settings, layout.checkout), write_back=False)
        selection = with_issues(board, settings, selection)
        with board.rolled_back():
            chosen = choose(board, selection)
            self._tasks = [_reset(task) for task, _ in BoardFeed(board, chosen.task_ids).read()]
        self._selection = Selection(template=chosen.instructions)
        self._scored = {t.id for t in self._tasks if t.status is Status.TODO and t.kind is not Kind.CONTAINER}
        if not self._scored:
            raise LanesError("There is no task to do, so nothing to compare. Give a FILE, or add tasks.")
        self._settings = {each: self._settings_for(each, settings) for each in contenders}

    def _settings_for(self, contender: str, settings: Settings) -> Settings:
        agent, _, model = contender.partition("=")
        checkout = self._layout.checkout
        models = [each for each in settings.model if "=" in each]
        if model:
            models.append(contender)
        own = replace(
            settings,
            lanes=lane_count(settings),
            service=agent,
            escalate=(),
            model=tuple(models),
            agents={name: catalog.resolve(name, settings.agents, checkout) for name in settings.agents},
            target=f"lanes/compare/{self._name}/{safe_name(contender)}",
            land="target",
            base=None,
            push=False,
            auto_merge=False,
            stale_threshold=0,  # a task that was never tried would count as failed
            hooks={},  # they would announce or publish work that is only for comparison
            notify=(),
            held_out_dir=settings.held_out_dir and str(checkout / settings.held_out_dir),
            output_dir=str(checkout / (settings.output_dir or self._layout.records / "compare")),
        )
        agent_set = AgentSet(self._layout, own)
        for name in agent_set.mix:
            if fault := agent_set.pool(name).dropped:
                raise LanesError(f"{name} cannot start, so nothing was compared: {fault}")
        return own

    def scores(self, view: Callable[[str], AbstractContextManager[Listener]]) -> Iterator[Score]:
        for contender, settings in self._settings.items():
            # Not in a temporary folder: after a kill, the work that was paid for is still there.
            folder = private_dir(worktrees_folder(self._layout) / "compare") / self._name
            clone = self._clone(folder / safe_name(contender), settings)
            began = time.perf_counter()
            with view(contender) as listener:
                finished = run_board(clone, settings, self._selection, [listener])
            score = self._score(contender, clone, finished, time.perf_counter() - began)
            kept = f"refs/lanes/compare/{self._name}/{safe_name(contender)}"
            refs = (f"refs/heads/{score.branch}:refs/heads/{score.branch}", f"refs/lanes/*:{kept}/*")
            self._git("fetch", "-q", "--no-tags", "--no-write-fetch-head", str(clone.git_dir), *refs)
            remove(worktrees_folder(clone))
            remove(folder)
            yield score
            if finished.stop_reason is StopReason.INTERRUPTED:
                return

    def _clone(self, path: Path, settings: Settings) -> Layout:
        layout, git, clone = self._layout, Git(path), Layout(path, path / ".git")
        self._git("clone", "-q", "--shared", "--no-checkout", str(layout.git_dir), str(path))
        git("remote", "remove", "origin")
        git("checkout", "-q", "--detach", self.base)
        identity = find_identity(self._git)
        name, _, address = identity.author.removesuffix(">").rpartition(" <")
        hooks = Git(layout.checkout, hooks=True)("rev-parse", "--path-format=absolute", "--git-path", "hooks")
        for key, value in (("user.name", name), ("user.email", address), ("core.hooksPath", hooks)):
            git("config", key, value)
        copied = repository.lane_config(layout, settings, path, identity).copied
        for file in filter(None, (*copied, settings.prompt, ".worktreeinclude")):
            if (layout.checkout / file).is_file() and (path / file).resolve().is_relative_to(path):
                private_dir((path / file).parent)
                shutil.copy(layout.checkout / file, path / file)
        with Board(clone) as board, board.transaction():
            for task in self._tasks:
                board.put(task)
                board.set_progress(task.id, Progress())
        return clone

    def _score(self, contender: str, clone: Layout, finished: RunFinished, seconds: float) -> Score:
        with Board(clone) as board:
            done = {task.id for task in board.tasks(status=Status.DONE)} & self._scored
            attempts = board.attempts()
        totals, spend = AgentTotals(), Spend()
        for attempt in attempts:
            totals.add(attempt)
            if attempt.report:
                spend.add(attempt.report.cost_usd, attempt.report.estimated_cost_usd)
        tokens = totals.tokens

        def per_done(total: float | None) -> float | None:
            return round(total / len(done), 6) if done and total is not None else None

        return Score(
            contender=contender,
            branch=str(self._settings[contender].target),
            records=str(board_latest(clone).resolve()),
            stop_reason=finished.stop_reason,
            tasks=len(self._scored),
            done=len(done),
            attempts=totals.attempts,
            pass_rate=round(len(done) / len(self._scored), 4),
            first_try_rate=round(len(done - _tried_again(attempts)) / len(self._scored), 4),
            wall_time_seconds=round(seconds, 2),
            agent_seconds_per_done_task=per_done(totals.agent_seconds),
            tokens_per_done_task=per_done(tokens.total if tokens else None),
            cost_usd_per_done_task=per_done(None if spend.unknown_cost_passes else spend.total_cost_usd),
            tokens=tokens,
            total_cost_usd=spend.total_cost_usd,
            estimated_cost_usd=spend.estimated_cost_usd,
            unknown_cost_passes=spend.unknown_cost_passes,
        )


def _reset(task: Task) -> Task:
    if task.status not in OPEN:
        return task
    return replace(task, status=Status.TODO, agent=None, model=None, attempts=0, reason=None)


def _tried_again(attempts: list[Attempt]) -> set[str]:
    """The tasks whose agent failed once. A conflict or an interruption is not the agent's failure."""
    return {each.task_id for each in attempts if each.purpose in (Purpose.REPAIR, Purpose.RESAMPLE)}

"""Runs a real `lanes run` in a scratch repository, and reads from its board where the time went."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from lanes.bench.meter import Metered
from lanes.bench.results import Percentiles, Timing
from lanes.bench.scratch_repo import ScratchRepo
from lanes.bench.workloads import ScriptedTask, board_of
from lanes.board.store import Board
from lanes.model.attempts import Attempt, Outcome, Phase, Span

_PHASES = ("dispatch", *(phase.value for phase in Phase))


class MeasuredRun(NamedTuple):
    process: Metered
    attempts: list[Attempt]

    @property
    def landings(self) -> dict[str, float]:
        """By task ID, the Unix time at which it landed."""
        landed = (attempt for attempt in self.attempts if attempt.outcome is Outcome.LANDED)
        return {attempt.task_id: attempt.finished_at or 0.0 for attempt in landed}

    @property
    def passes(self) -> list[Span]:
        return [span for attempt in self.attempts for span in _passes(attempt)]

    @property
    def warm_at(self) -> float:
        """When start-up ended: the last start of an agent among the attempts begun before any pass ended."""
        first_end = min((span.end for span in self.passes), default=0.0)
        early = (attempt for attempt in self.attempts if attempt.started_at < first_end)
        return max((span.start for each in early for span in _passes(each)), default=self.process.started_at)

    def timing(self, sleeps: Mapping[str, float], check_seconds: float = 0.0) -> Timing:
        """`sleeps` gives the seconds that each task's agent sleeps, which do not count as overhead."""
        process, warm_at = self.process, self.warm_at
        startup = warm_at - process.started_at
        later = sum(attempt.started_at >= warm_at for attempt in self.attempts if attempt.landed_commit)
        return Timing(
            seconds=process.seconds,
            done=len(self.landings),
            attempts=len(self.passes),
            agent_seconds=sum(sleeps.get(each.task_id, 0) * len(_passes(each)) for each in self.attempts),
            startup_seconds=startup,
            steady_tasks_per_second=later / (process.seconds - startup),
            overhead_seconds=self._overhead(sleeps, check_seconds),
            peak_memory_mb=max((sample.megabytes for sample in process.samples), default=None),
        )

    def _overhead(self, sleeps: Mapping[str, float], check_seconds: float) -> dict[str, Percentiles]:
        tasks: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
        for attempt in (each for each in self.attempts if each.spans):
            spent = tasks[attempt.task_id]
            spent["dispatch"] += max(0.0, attempt.spans[0].start - attempt.started_at)
            scripted = {Phase.AGENT: sleeps.get(attempt.task_id, 0.0), Phase.CHECK: check_seconds}
            for span in attempt.spans:
                spent[span.phase] += max(0.0, span.end - span.start - scripted.get(span.phase, 0.0))
        seen = [phase for phase in _PHASES if any(phase in spent for spent in tasks.values())]
        return {phase: Percentiles.of([spent[phase] for spent in tasks.values()]) for phase in seen}


def _passes(attempt: Attempt) -> list[Span]:
    return [span for span in attempt.spans if span.phase is Phase.AGENT]


def drain_board(repo: ScratchRepo, lanes: int, *flags: str) -> MeasuredRun:
    process = repo.lanes("run", "--lanes", str(lanes), "--no-stale-check", *flags)
    with Board(repo.layout) as board:
        return MeasuredRun(process, board.attempts())


def drain_scripted(
    repo: ScratchRepo, scripted: list[ScriptedTask], lanes: int, *flags: str, estimates: bool = False
) -> MeasuredRun:
    """Imports the tasks, drains the board and verifies the target. Call `repo.fill` first."""
    repo.set_agent()
    repo.import_tasks(board_of(scripted, estimates=estimates))
    measured = drain_board(repo, lanes, *flags)
    landed = measured.landings
    repo.verify([task for task in scripted if task.id in landed])
    return measured

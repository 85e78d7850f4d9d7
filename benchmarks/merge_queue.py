"""What the merge queue gains, and that it stays right meanwhile, with scripted agents.

Run it from the top of the checkout: python -m benchmarks.merge_queue [ROW]...
"""

import subprocess
from collections.abc import Iterator

from benchmarks.rows import Benchmark, Figure, main, scaled
from lanes.bench.measured_run import MeasuredRun, drain_scripted
from lanes.bench.scratch_repo import TARGET, ScratchRepo, open_scratch_repo
from lanes.bench.workloads import OUTPUT_FOLDER, SHARED_FILE, ScriptedTask

ONE_AT_A_TIME = ("--max-batch=1", "--queue-depth=1")
# The task `tN-rival` passes alone, and so does `tN`. A tree with both is red.
NO_RIVALS = f'for file in {OUTPUT_FOLDER}/*-rival; do [ ! -e "${{file%-rival}}" ] || exit 1; done'


def batching(scale: float) -> Iterator[Figure]:
    """96 instant tasks, 16 lanes, a check that sleeps 1 s."""
    scripted = [ScriptedTask(f"t{number}") for number in range(scaled(96, scale))]
    (batched, _), (single, _) = _checked_drain(scripted), _checked_drain(scripted, *ONE_AT_A_TIME)
    yield Figure("Tasks landed", len(batched.landings), "", "=", len(scripted))
    yield from _speed(batched, single, 8)


def culprits(scale: float) -> Iterator[Figure]:
    """The same, with one task in 20 red only when merged with the task before it."""
    names = [f"t{n - 1}-rival" if n % 20 == 10 else f"t{n}" for n in range(max(12, scaled(96, scale)))]
    scripted = [ScriptedTask(name) for name in names]
    batched, red_positions = _checked_drain(scripted)
    held = {task.name for task in scripted if task.id not in batched.landings}
    # Of two rivals, the culprit is whichever comes second.
    pairs = [{name, name.removesuffix("-rival")} for name in names if name.endswith("-rival")]
    yield Figure("Culprits held back", sum(len(pair & held) == 1 for pair in pairs), "", "=", len(pairs))
    yield Figure("Other tasks held back", len(held) - sum(bool(pair & held) for pair in pairs), "", "=", 0)
    yield Figure("Red positions in the target's reflog", red_positions, "", "=", 0)
    yield from _speed(batched, _checked_drain(scripted, *ONE_AT_A_TIME)[0], 4)


def _checked_drain(scripted: list[ScriptedTask], *flags: str) -> tuple[MeasuredRun, int]:
    with open_scratch_repo() as repo:
        repo.fill(100)
        measured = drain_scripted(repo, scripted, 16, f"--check=sleep 1; {NO_RIVALS}", *flags)
        return measured, 0 if flags else _red_positions(repo)


def _red_positions(repo: ScratchRepo) -> int:
    positions, red = repo.git("rev-list", "--walk-reflogs", TARGET, "--").split(), 0
    assert len(positions) > 1, "the target has no reflog"
    for commit in positions:
        repo.git("checkout", "-q", "--detach", commit)
        if subprocess.run(["/bin/sh", "-c", NO_RIVALS], cwd=repo.layout.checkout).returncode != 0:
            red += 1
    return red


def _speed(batched: MeasuredRun, single: MeasuredRun, target: float) -> Iterator[Figure]:
    seconds = batched.process.seconds
    yield Figure("Makespan", seconds, " s")
    yield Figure("Makespan, one landing at a time", single.process.seconds, " s")
    yield Figure("Faster than one landing at a time", single.process.seconds / seconds, "x", "≥", target)


def checked_chain(scale: float) -> Iterator[Figure]:
    """A chain of 10, listed first, amid 100 other tasks; 2 s agents, a 2 s check; 8 lanes."""
    links, seconds = scaled(10, scale), 2
    chain = [
        ScriptedTask(f"c{number}", seconds, (f"c{number - 1}",) if number else ()) for number in range(links)
    ]
    others = [ScriptedTask(f"t{number}", seconds) for number in range(10 * links)]
    with open_scratch_repo() as repo:
        repo.fill(100)
        measured = drain_scripted(repo, chain + others, 8, f"--check=sleep {seconds}")
    landings = measured.landings
    yield Figure("Tasks landed", len(landings), "", "=", len(others) + links)
    end = landings[chain[-1].id]
    yield Figure("Others landed before the chain's end", sum(landings[each.id] < end for each in others))
    target = round(1.3 * links * 2 * seconds, 1)
    yield Figure("Time to the chain's last landing", end - measured.process.started_at, " s", "≤", target)


def hot_file(scale: float) -> Iterator[Figure]:
    """30 tasks that all append to one file; 0.2 s agents, a 0.2 s check; 8 lanes."""
    scripted = [ScriptedTask(f"t{number}", 0.2, shares=True) for number in range(scaled(30, scale))]
    with open_scratch_repo() as repo:
        repo.fill(100)
        measured = drain_scripted(repo, scripted, 8, "--check=sleep 0.2")
        lines = repo.git("cat-file", "blob", f"{TARGET}:{SHARED_FILE}").split()
    yield Figure("Tasks landed", len(measured.landings), "", "=", len(scripted))
    yield Figure("Lines lost", sum(task.name not in lines for task in scripted), "", "=", 0)
    yield Figure("Agent passes", len(measured.passes), "", "≤", len(scripted) + 1)


ROWS: tuple[Benchmark, ...] = (batching, culprits, checked_chain, hot_file)

if __name__ == "__main__":
    main(*ROWS)

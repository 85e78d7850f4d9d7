"""The throughput targets, as whole-process wall time, with scripted agents.

Run it from the top of the checkout: python -m benchmarks.targets [ROW]...
"""

import operator
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from statistics import median

import msgspec
import psutil

from benchmarks.rows import Benchmark, Figure, main, scaled
from lanes.bench.measured_run import drain_board, drain_scripted
from lanes.bench.results import Comparison, Result, result_of
from lanes.bench.scratch_repo import TARGET, open_scratch_repo
from lanes.bench.sweep import compare_runners, measure
from lanes.bench.workloads import ScriptedTask, Shape, Workload, board_of, bound
from lanes.git.discover import find_layout
from lanes.git.objects import Objects
from lanes.lane.worktree.private.config import withheld_settings
from lanes.lane.worktree.private.repository import PrivateRepository
from lanes.model.attempts import Progress
from lanes.model.errors import LanesError
from lanes.model.settings import Settings
from lanes.plan.simulator import Simulator
from lanes.schedule.estimates import learn
from tests.board.writers import WRITERS, Row
from tests.project import Project
from tests.terminal import Terminal


def chain(scale: float) -> Iterator[Figure]:
    """70 independent tasks and an unrelated chain of 10, listed last; 2 s each; 8 lanes."""
    scripted = [ScriptedTask(f"t{number}", 2 * scale) for number in range(70)]
    scripted += [
        ScriptedTask(f"c{number}", 2 * scale, (f"c{number - 1}",) if number else ()) for number in range(10)
    ]
    with open_scratch_repo() as repo:
        repo.fill(100)
        measured = drain_scripted(repo, scripted, 8)
    yield Figure("Tasks landed", len(measured.landings), "", "=", len(scripted))
    yield Figure("Makespan", measured.process.seconds, " s")
    yield Figure("Efficiency against the bound", bound(scripted, 8) / measured.process.seconds, "", "≥", 0.92)


def checklist(scale: float) -> Iterator[Figure]:
    """A TODO.md of 20 items, with three chains of three listed last; 3 s each; 8 lanes, `--independent`."""
    scripted = [ScriptedTask(f"t{number}", 3 * scale) for number in range(11)]
    for name in "abc":
        scripted += (
            ScriptedTask(f"{name}{n}", 3 * scale, (f"{name}{n - 1}",) if n else ()) for n in range(3)
        )
    items = (
        f"- [ ] Write {task.name}\n  - id: {task.id}\n"
        + "".join(f"  - depends on: Write {n}\n" for n in task.after)
        for task in scripted
    )
    with open_scratch_repo() as repo:
        repo.fill(100)
        repo.set_agent()
        (repo.layout.checkout / "TODO.md").write_text("".join(items))
        seconds = drain_board(repo, 8, "TODO.md", "--independent").process.seconds
        repo.verify(scripted)
    yield Figure("Makespan", seconds, " s")
    yield Figure("Against the critical path", seconds / bound(scripted, len(scripted)), "x", "≤", 1.2)


def graph(scale: float) -> Iterator[Figure | Comparison]:
    """200 tasks in a sparse random graph; log-normal (median 5 s, sigma 1), stated on the board; 16 lanes."""
    workload = Workload(shape=Shape.RANDOM, tasks=200, seconds=5 * scale, spread=1, estimates=True)
    scripted = workload.scripted_tasks()
    tasks = board_of(scripted, estimates=True)
    entries = [(task, Progress()) for task in tasks]
    ideal = Simulator(entries, Settings(), lanes=16, mix={"scripted": None}, estimates=learn()).run().makespan
    with open_scratch_repo() as repo:
        repo.fill(workload.files)
        repo.set_agent()
        repo.import_tasks(tasks)
        plan = msgspec.json.decode(repo.lanes("plan", "--lanes", "16", "--json").output)
        measured = drain_board(repo, 16)
        repo.verify(scripted)
    seconds = measured.process.seconds
    yield Figure("Makespan", seconds, " s")
    yield Figure("Efficiency against the bound", bound(scripted, 16) / seconds)
    yield Figure("Against the same scheduler with no overhead", ideal / seconds, "", "≥", 0.95)
    yield Figure("Error of `lanes plan`", abs(plan["seconds"] / seconds - 1) * 100, "%", "≤", 5)
    waves = measure(workload, "waves", 16)
    yield Figure("Faster than waves", waves.makespan_seconds / seconds, "x", "≥", 1.5)
    timing = measured.timing({task.id: task.seconds for task in scripted})
    yield Comparison(workload, [result_of("lanes", 16, timing, scripted), waves])


def instant(scale: float) -> Iterator[Figure | Comparison]:
    """300 instant tasks, 2,000 files, 4 lanes."""
    comparison = _beside_bare_git(scaled(300, scale), scaled(2000, scale))
    lanes, bare = comparison.results
    yield Figure("Tasks a second", lanes.tasks_per_hour / 3600)
    yield Figure("Against the bare-git loop", lanes.tasks_per_hour / bare.tasks_per_hour, "x", "≥", 1.5)
    yield from _overhead(lanes)
    yield comparison


def large_tree(scale: float) -> Iterator[Figure | Comparison]:
    """300 instant tasks, 20,000 files, 4 lanes."""
    comparison = _beside_bare_git(scaled(300, scale), scaled(20_000, scale))
    lanes, bare = comparison.results
    steady = lanes.steady_tasks_per_hour or 0.0
    yield Figure("Start-up", lanes.startup_seconds or 0.0, " s")
    yield Figure("Tasks a second, after it", steady / 3600)
    yield Figure("Against the bare-git loop, after it", steady / bare.tasks_per_hour, "x", "≥", 2)
    yield from _overhead(lanes)
    yield comparison


def sandbox(scale: float) -> Iterator[Figure]:
    """200 instant tasks, 2,000 files, one lane, with the sandbox off and on in turn; the medians of 5 rounds.

    With one lane, all that the sandbox adds to a task is in the wall time. A lane's private repository
    cannot be turned off, so its steps are timed by themselves.
    """
    scripted = Workload(tasks=scaled(200, scale)).scripted_tasks()
    times: dict[str, list[float]] = {"--no-sandbox": [], "--sandbox": []}
    for _ in range(scaled(5, scale)):
        for flag, found in times.items():
            with open_scratch_repo() as repo:
                repo.fill(scaled(2000, scale))
                # Each hidden folder costs a mount, so the figure must not depend on the user's own home.
                for name in (".ssh", ".aws", ".claude", ".config/gh"):
                    (repo.root / "home" / name).mkdir(parents=True)
                repo.env["HOME"] = str(repo.root / "home")
                measured = drain_scripted(repo, scripted, 1, flag)
            if len(measured.landings) != len(scripted):
                raise LanesError(f"Not every task landed with {flag}.")
            found.append((max(measured.landings.values()) - measured.warm_at) / len(scripted) * 1000)
    off, on = times.values()
    yield Figure("A task, without the sandbox", median(off), " ms")
    yield Figure("A task, in the sandbox", median(on), " ms")
    added, private = median(map(operator.sub, on, off)), _private_repository_ms(scale)
    yield Figure("The sandbox adds", added, " ms")
    yield Figure("The lane's private repository adds", private, " ms")
    yield Figure("Together", added + private, " ms", "≤", 25)


def _private_repository_ms(scale: float) -> float:
    """The mean time to renew it for a task and to look through it afterwards, as the target moves on."""
    with open_scratch_repo() as repo:
        repo.fill(scaled(2000, scale))
        layout, rounds, spent = find_layout(repo.git.directory), scaled(200, scale), 0.0
        with closing(Objects(layout.git_dir)) as objects:
            lane, notes = repo.root / "lane-1", repo.root / "notes"
            withheld = withheld_settings(sandbox=True, forge=False)
            with closing(PrivateRepository(layout, lane, notes, objects, TARGET, withheld)) as private:
                for _ in range(rounds):
                    repo.git("commit", "-q", "--allow-empty", "-m", "Move on")
                    head, started = repo.git("rev-parse", "HEAD"), time.perf_counter()
                    private.renew(head, layout.git_dir)
                    private.own_ignore_rules()
                    list(private.save_commits(head, layout.git_dir, "attempt"))
                    spent += time.perf_counter() - started
    return spent / rounds * 1000


def _beside_bare_git(tasks: int, files: int) -> Comparison:
    workload = Workload(tasks=tasks, files=files)
    return Comparison(workload, [measure(workload, "lanes", 4), measure(workload, "bare-git")])


def _overhead(result: Result) -> Iterator[Figure]:
    for phase, seconds in (result.overhead_seconds or {}).items():
        yield Figure(f"Median overhead: {phase}", seconds.p50 * 1000, " ms")


def large_board(scale: float) -> Iterator[Figure]:
    """100,000 tasks against 10,000, in a sparse random graph; 500 instant ones finish on each, on 4 lanes."""
    (small, _), (large, megabytes) = (_board_costs(scaled(size, scale), scale) for size in (10_000, 100_000))
    for what, seconds in large.items():
        finishing = what.startswith("A finished")
        yield Figure(f"{what}, at 100,000", *((seconds * 1000, " ms") if finishing else (seconds, " s")))
        # Two runs of one board differ by up to a tenth, so "no more" allows for that.
        yield Figure(f"{what}, against 10,000", seconds / small[what], "x", "≤", 1.1 if finishing else 12)
    yield Figure("The scheduler's peak memory (RSS)", megabytes, " MB", "≤", 400)


def _board_costs(size: int, scale: float) -> tuple[dict[str, float], float]:
    with open_scratch_repo() as repo:
        repo.fill(100)
        repo.set_agent()
        imported = repo.import_tasks(board_of(Workload(shape=Shape.RANDOM, tasks=size).scripted_tasks()))
        ready = repo.lanes("task", "ready")
        measured = drain_board(repo, 4, f"--max-iterations={scaled(500, scale)}")
    run, first_agent = measured.process, min(span.start for span in measured.passes)
    costs = {
        "`lanes import`": imported.seconds,
        "`lanes task ready`": ready.seconds,
        "Time to the first agent": first_agent - run.started_at,
        "A finished task, to the exit": (run.started_at + run.seconds - first_agent) / len(measured.landings),
    }
    return costs, run.largest_process_megabytes


def large_file(scale: float) -> Iterator[Figure]:
    """Importing 100,000 tasks against 10,000, in one chain, from formats that take more parsing."""
    for name in ("checklist", "csv"):
        small, large = (_import_seconds(name, scaled(size, scale)) for size in (10_000, 100_000))
        yield Figure(f"`{name}`, at 100,000", large, " s")
        yield Figure(f"`{name}`, against 10,000", large / small, "x", "≤", 12)


def _import_seconds(format_name: str, size: int) -> float:
    name, write = WRITERS[format_name]
    with open_scratch_repo() as repo:
        path = repo.layout.checkout / name
        path.write_text(write([Row(n, "A task", after=(n - 1,) if n else ()) for n in range(size)]))
        return repo.lanes("import", name).seconds


def many_lanes(scale: float) -> Iterator[Figure]:
    """128 lanes, each with an agent that sleeps for 40 s."""
    lanes = scaled(128, scale)
    with open_scratch_repo() as repo:
        repo.fill(100)
        measured = drain_scripted(
            repo, [ScriptedTask(f"t{n}", max(10, 40 * scale)) for n in range(lanes)], lanes
        )
    # A sample takes a moment, and the status file is written a moment after a change.
    begin, end = measured.warm_at + 2, min(span.end for span in measured.passes) - 2
    quiet = [sample for sample in measured.process.samples if begin < sample.at < end]
    if len(quiet) < 2:
        raise LanesError("The lanes were never all at work for long enough. Is the machine busy?")
    cpu = (quiet[-1].cpu_seconds - quiet[0].cpu_seconds) / (quiet[-1].at - quiet[0].at)
    yield Figure("Start-up", measured.warm_at - measured.process.started_at, " s")
    megabytes = max(sample.megabytes for sample in quiet)
    yield Figure("Memory (PSS) of the whole run, a lane", megabytes / lanes, " MB", "≤", 25)
    yield Figure("Share of one core, while the agents work", cpu * 100, "%", "≤", 2)


def live_view(scale: float) -> Iterator[Figure]:
    """8 lanes whose agents wait for 20 s, while the run draws its live view on a pseudo-terminal."""
    seconds = 20 * scale
    with tempfile.TemporaryDirectory() as root, Terminal() as terminal:
        project = Project(Path(root))
        started, go = project.signal("started"), project.signal("go")
        project.agent('echo > $SCRATCH/started; read go < $SCRATCH/go; touch "$LANES_TASK_ID"')
        project.board(*({"id": str(number)} for number in range(8)))
        run = psutil.Process(terminal.start(project, "run", "-j", "8").pid)
        for _ in range(8):
            started.wait()
        tree = [run, *run.children(recursive=True)]
        before, end = _cpu_seconds(tree), time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            terminal.read(left)
        spent = _cpu_seconds(tree) - before
        go.send(8)
        terminal.wait_for("Drained the board")
    yield Figure("Share of one core, of the run and its workers", spent / seconds * 100, "%", "≤", 2)


def _cpu_seconds(processes: list[psutil.Process]) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def start_up(scale: float) -> Iterator[Figure]:
    """Commands against `python -c "import click, orjson"`; the medians of 21 rounds."""
    commands = {
        "python": ["-c", "import click, orjson"],
        "`lanes status`": ["-m", "lanes", "status"],
        "`lanes --help`": ["-m", "lanes", "--help"],
    }
    times: dict[str, list[float]] = {name: [] for name in commands}
    with open_scratch_repo() as repo:
        repo.fill(100)
        drain_scripted(repo, Workload(tasks=8).scripted_tasks(), 4)
        for _ in range(scaled(21, scale)):
            for name, args in commands.items():
                began = time.perf_counter()
                argv = [sys.executable, *args]
                subprocess.run(argv, cwd=repo.layout.checkout, env=repo.env, check=True, capture_output=True)
                times[name].append(time.perf_counter() - began)
    python = median(times.pop("python"))
    for name, seconds in times.items():
        yield Figure(name, median(seconds) / python, "x", "≤", 3)


def scaling(scale: float) -> Iterator[Figure | Comparison]:
    """64 tasks in a sparse random graph; log-normal (median 0.5 s, sigma 0.7); 2 to 16 lanes: the chart."""
    workload = Workload(shape=Shape.RANDOM, tasks=scaled(64, scale), seconds=0.5, spread=0.7)
    comparison = compare_runners(workload, (2, 4, 8, 16), ("serial", "waves"), None, lambda *_: None)
    for result in comparison.results:
        if result.lanes == 16:
            yield Figure(
                f"Speed-up over the serial loop, at 16: {result.runner}", result.speed_up or 0.0, "x"
            )
    yield comparison


ROWS: tuple[Benchmark, ...] = (
    chain,
    checklist,
    graph,
    instant,
    large_tree,
    sandbox,
    large_board,
    large_file,
    many_lanes,
    live_view,
    start_up,
    scaling,
)

if __name__ == "__main__":
    main(*ROWS)

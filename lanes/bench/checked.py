"""Workloads behind a suite that sleeps, in which some work is wrong at first and some tasks clash."""

import random
import shlex
from collections import Counter
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from lanes.bench.measured_run import drain_board
from lanes.bench.scratch_repo import TARGET, ScratchRepo, open_scratch_repo
from lanes.bench.workloads import OUTPUT_FOLDER
from lanes.model.errors import LanesError, UsageError
from lanes.model.tasks import Task
from lanes.model.text import listed

_RIGHT, _WRONG, _PAIR = "right", "wrong", "pair"
_RETEST_SHARE = 0.05  # of the suite's time

# A first pass writes the last word of its task's ID to a file, and a repair puts that file right.
_AGENT = f"""\
IFS=_; set -- $LANES_TASK_ID
sleep "$2"
if [ -e "{OUTPUT_FOLDER}/$1" ]; then word={_RIGHT}; else word=$3; fi
echo "$word" > "{OUTPUT_FOLDER}/$1"
"""

# Each task has a test, which fails if its word is wrong or is the second of a pair. One more test is flaky.
_SUITE = f"""\
BEGIN {{
    while (only && (getline line < only) > 0) wanted[line] = 1
    for (n = 0; n < tasks; n++) {{
        file = "{OUTPUT_FOLDER}/t" n; word = ""
        if ((getline word < file) > 0) begun = 1
        close(file)
        run("test_t" n, word == "{_WRONG}" || (word ~ /^{_PAIR}/ && seen[word]++))
    }}
    run("test_flaky", begun && roll / 65536 < flake_rate)
    if (junit) print "<testsuite name='suite'>" cases "</testsuite>" > junit
    exit red
}}
function run(name, fails) {{
    if (only && !(("suite\\t" name) in wanted)) return
    if (fails) {{ red = 1; print "FAILED " name }}
    cases = cases "<testcase classname='suite' name='" name "'>"
    cases = cases (fails ? "<failure message='The work is wrong.'/>" : "") "</testcase>"
}}
"""


class CheckedTask(NamedTuple):
    name: str
    seconds: float
    first_word: str  # The two tasks of a pair write the same one.

    @property
    def id(self) -> str:
        return f"{self.name}_{self.seconds:g}_{self.first_word}"


class CheckedWorkload(Struct, frozen=True, kw_only=True):
    name: str
    tasks: int = 120
    lanes: int = 8
    seconds: float = 2.0  # the median of a pass
    jitter: float = 0.5  # A pass takes the median, give or take this share of it, uniformly.
    check_seconds: float = 1.0
    check_jobs: int | None = None
    wrong_rate: float = 0.0
    clash_rate: float = 0.0  # pairs for each task
    flake_rate: float = 0.0  # of the suite's runs
    test_names: bool = False
    seed: int = 1

    def scripted_tasks(self) -> list[CheckedTask]:
        times, faults = (random.Random(f"{self.seed} {trait}") for trait in ("times", "faults"))
        pairs, wrong = round(self.tasks * self.clash_rate), round(self.tasks * self.wrong_rate)
        if 2 * pairs + wrong > self.tasks:
            raise UsageError(
                f"{self.tasks} tasks are too few for {wrong} wrong ones and {pairs} pairs. "
                "Lower --wrong-rate or --clash-rate."
            )
        # A pair's tasks are neighbours on the board, so that they are at work together.
        groups = [[f"{_PAIR}{number}"] * 2 for number in range(pairs)] + [[_WRONG]] * wrong
        groups += [[_RIGHT]] * (self.tasks - 2 * pairs - wrong)
        faults.shuffle(groups)
        return [
            CheckedTask(f"t{number}", round(self.seconds * (1 + self.jitter * times.uniform(-1, 1)), 3), word)
            for number, word in enumerate(word for group in groups for word in group)
        ]


_FAULTY = CheckedWorkload(name="workstation", wrong_rate=0.15, clash_rate=0.025)
WORKLOADS = {
    workload.name: workload
    for workload in (
        CheckedWorkload(name="laptop-clean", check_jobs=2),
        replace(_FAULTY, name="laptop-exit-codes", check_jobs=2),
        replace(_FAULTY, name="laptop-test-names", check_jobs=2, test_names=True),
        _FAULTY,
        CheckedWorkload(
            name="wide",
            tasks=240,
            lanes=32,
            seconds=4.0,
            jitter=0.25,
            check_seconds=2.0,
            wrong_rate=0.05,
            clash_rate=0.03,
            test_names=True,
        ),
    )
}


class CheckedResult(Struct, frozen=True, kw_only=True):
    workload: CheckedWorkload
    makespan_seconds: float
    share_of_agents_rate: float
    suites: int  # whole runs
    suites_per_task: float
    retests: int
    passes: int
    wasted_passes: int  # beyond one for each task, and one more for each wrong task and each pair


def measure_checked(workload: CheckedWorkload) -> CheckedResult:
    scripted = workload.scripted_tasks()
    with open_scratch_repo() as repo:
        repo.fill(0)
        repo.set_agent(f"{repo.count_as('pass')}\n{_AGENT}", write_suite(repo, workload))
        repo.import_tasks(Task(id=task.id, title=task.name) for task in scripted)
        flags = [f"--check-jobs={workload.check_jobs}"] if workload.check_jobs else []
        seconds = drain_board(repo, workload.lanes, *flags).process.seconds
        verify(repo, scripted)
        counts = repo.counts()
    # The later task of a pair stands for whichever of the two is repaired.
    repaired = {task.first_word: task for task in scripted if task.first_word.startswith(_PAIR)}
    needed = [*scripted, *repaired.values(), *(task for task in scripted if task.first_word == _WRONG)]
    return CheckedResult(
        workload=workload,
        makespan_seconds=round(seconds, 3),
        share_of_agents_rate=round(sum(task.seconds for task in needed) / workload.lanes / seconds, 3),
        suites=counts["suite"],
        suites_per_task=round(counts["suite"] / len(scripted), 3),
        retests=counts["retest"],
        passes=counts["pass"],
        wasted_passes=counts["pass"] - len(needed),
    )


def write_suite(repo: ScratchRepo, workload: CheckedWorkload) -> str:
    """Returns the line of `lanes.toml` that makes it the check."""
    junit = '"$LANES_JUNIT"' if workload.test_names else ""
    for kind, share, only in (("suite", 1, ""), ("retest", _RETEST_SHARE, '"$LANES_TESTS"')):
        (repo.layout.checkout / kind).write_text(
            f"{repo.count_as(kind)}\nsleep {workload.check_seconds * share:f}\n"
            f"exec awk -v tasks={workload.tasks} -v junit={junit} -v only={only} "
            f"-v flake_rate={workload.flake_rate:f} -v roll=$(($(od -An -N2 -tu2 /dev/urandom))) "
            f"{shlex.quote(_SUITE)}\n"
        )
    repo.git("add", "suite", "retest")
    repo.git("commit", "-q", "-m", "Add the suite")
    retest = ', retest = "sh retest"' if workload.test_names else ""
    return f'check = [{{ command = "sh suite"{retest} }}]'


def verify(repo: ScratchRepo, scripted: list[CheckedTask]) -> None:
    """Raises unless each task landed once, and the target was never red. It does not trust the suite."""
    landed = Counter(repo.git("log", "--format=%(trailers:key=Lanes-Task,valueonly)", TARGET, "--").split())
    if astray := [task.name for task in scripted if landed[task.id] != 1]:
        raise LanesError(f"There is no figure, since these tasks did not land once: {listed(astray)}.")
    for commit in repo.git("rev-list", "--walk-reflogs", TARGET, "--").split():
        words = Counter(repo.git("grep", "-h", "-e", "", commit, "--", OUTPUT_FOLDER).split())
        if words[_WRONG] or any(word.startswith(_PAIR) and count > 1 for word, count in words.items()):
            raise LanesError(f"There is no figure, since the target was red at {commit[:10]}.")

"""Whole nights at the default settings, with hot files, wrong first passes, clashes and a flaky check.

Run it from the top of the checkout: python -m benchmarks.nights [ROW]...
"""

import random
import re
import shlex
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from benchmarks.rows import Benchmark, Figure, main, scaled
from lanes.bench.scratch_repo import TARGET, ScratchRepo, commit_record, open_scratch_repo
from lanes.board.store import Board
from lanes.model.attempts import Purpose
from lanes.model.tasks import Status, Task

SEEDS, TASKS, LANES = 20, 200, 12
FILES, LINES = 60, 120
MEDIAN_SECONDS, CHECK_SECONDS = 0.6, 0.12
WRONG, CLASHING = 0.2, 0.03

# A first pass runs its task's script. A later one takes half as long, and mends only what it is shown.
AGENT = """\
{count}; prompt=$(cat); me=$LANES_TASK_ID
[ -e done/$me ] || exec sh {root}/scripts/$me
sleep $(cat done/$me)
grep -l '^<<<<<<<' src/* | xargs -r sed -i '/^[<=>|]\\{{7\\}}/d'
case $prompt in *"faults/$me is wrong"*) rm -f faults/$me;; esac
for pair in faults/*.a; do
    case $prompt in *"${{pair%.a}} clashes"*) rm -f $(grep -lx $me ${{pair%.a}}.[ab]);; esac
done
"""
# The nth run of the check flakes if the nth line of `flakes` says so.
CHECK = """\
echo >> {root}/runs; run=$(wc -l < {root}/runs); sleep {seconds}
for file in faults/t*; do [ ! -e $file ] || {{ echo "$file is wrong"; exit 1; }}; done
for file in faults/*.a; do
    [ ! -e $file ] || [ ! -e ${{file%.a}}.b ] || {{ echo "${{file%.a}} clashes"; exit 1; }}
done
[ "$(sed -n ${{run}}p {root}/flakes)" != 1 ] || {{ echo "a test timed out"; exit 1; }}
"""


class Night(NamedTuple):
    drained: bool
    parked: int
    passes: int
    least: int
    conflicts: int
    red_positions: int
    edits_lost: int


def flaky_nights(scale: float) -> Iterator[Figure]:
    """20 nights in which one check in 10 flakes, and 30% of the edits append."""
    return _figures([night(seed, flaky=0.1, appends=0.3) for seed in range(1, scaled(SEEDS, scale) + 1)])


def append_nights(scale: float) -> Iterator[Figure]:
    """20 nights in which 3% of the checks flake, and 90% of the edits append."""
    return _figures([night(seed, flaky=0.03, appends=0.9) for seed in range(1, scaled(SEEDS, scale) + 1)])


def _figures(nights: list[Night]) -> Iterator[Figure]:
    yield Figure("Nights that drained", sum(each.drained for each in nights), "", "=", len(nights))
    yield Figure("Tasks parked", sum(each.parked for each in nights), "", "=", 0)
    yield Figure(
        "Red positions in the target's reflog", sum(each.red_positions for each in nights), "", "=", 0
    )
    yield Figure("Edits lost or doubled", sum(each.edits_lost for each in nights), "", "=", 0)
    yield Figure("Passes that resolved a conflict", sum(each.conflicts for each in nights))
    ratio = sum(each.passes for each in nights) / sum(each.least for each in nights)
    yield Figure("Passes, over the least possible", ratio, "x", "≤", 1.04)
    yield Figure(
        "The same, in the worst night", max(each.passes / each.least for each in nights), "x", "≤", 1.04
    )


def night(seed: int, *, flaky: float, appends: float) -> Night:
    dice = random.Random(seed)
    scripts, edits = {}, Counter[str]()
    for name in (f"t{number}" for number in range(TASKS)):
        seconds = MEDIAN_SECONDS * min(4, dice.lognormvariate(0, 0.5))
        scripts[name] = [
            f"sleep {seconds:.2f}",
            "mkdir -p done faults",
            f"echo {seconds / 2:.2f} > done/{name}",
        ]
        # By Zipf's law, so that the hottest file gets a fifth of the edits.
        weights = [1 / rank for rank in range(1, FILES + 1)]
        for file in sorted(set(dice.choices(range(FILES), weights, k=dice.choice((0, 1, 1, 2, 3))))):
            place = "$" if dice.random() < appends else dice.randrange(1, LINES)
            scripts[name].append(f"sed -i '{place}a added by {name}' src/{file}")
            edits[name] += 1
    faults = _add_faults(scripts, dice)
    with open_scratch_repo() as repo:
        _fill(repo, scripts, [int(dice.random() < flaky) for _ in range(50 * TASKS)])
        repo.import_tasks(
            Task(id=f"t{n}", title=f"t{n}", blocked_by=_blockers(n, dice)) for n in range(TASKS)
        )
        ran = repo.lanes("run", "--lanes", str(LANES), "--check", f"sh {shlex.quote(f'{repo.root}/check')}")
        if ran.exit_code:
            print(f"  The night of seed {seed} ended so:\n{ran.output[-2000:]}", flush=True)
        with Board(repo.layout) as board:
            statuses = Counter(task.status for task, _ in board.entries())
            conflicts = sum(attempt.purpose is Purpose.CONFLICT for attempt in board.attempts())
        found = Counter(re.findall(r"added by (\w+)", repo.git("grep", "-h", "-e", "", TARGET, "--", "src")))
        return Night(
            drained=ran.exit_code == 0 and statuses[Status.DONE] == TASKS,
            parked=statuses[Status.PARKED],
            passes=repo.counts()["pass"],
            least=TASKS + faults,
            conflicts=conflicts,
            red_positions=_red_positions(repo),
            edits_lost=((found - edits) + (edits - found)).total(),
        )


def _add_faults(scripts: dict[str, list[str]], dice: random.Random) -> int:
    """Returns how many there are. No task has two, so each takes exactly one more pass."""
    pairs = dice.sample(range(0, TASKS - 1, 2), round(TASKS * CLASHING))
    for first in pairs:
        for name, side in ((f"t{first}", "a"), (f"t{first + 1}", "b")):
            scripts[name].append(f"echo {name} > faults/pair{first}.{side}")
    others = [number for number in range(TASKS) if number - number % 2 not in pairs]
    wrong = dice.sample(others, round(TASKS * WRONG))
    for number in wrong:
        scripts[f"t{number}"].append(f"touch faults/t{number}")
    return len(pairs) + len(wrong)


def _blockers(number: int, dice: random.Random) -> tuple[str, ...]:
    count = dice.choice((0, 0, 1, 1, 2)) if number > LANES else 0
    return tuple(f"t{earlier}" for earlier in dice.sample(range(max(0, number - 60), number), count))


def _fill(repo: ScratchRepo, scripts: dict[str, list[str]], flakes: list[int]) -> None:
    text, root = "".join(f"line {number}\n" for number in range(LINES)), shlex.quote(str(repo.root))
    files = "".join(f"M 644 inline src/{file}\ndata {len(text)}\n{text}" for file in range(FILES))
    repo.git("fast-import", "--quiet", stdin=commit_record(TARGET, files.encode()))
    repo.git("reset", "-q", "--hard")
    repo.set_agent(AGENT.format(count=repo.count_as("pass"), root=root))
    (repo.root / "check").write_text(CHECK.format(root=root, seconds=CHECK_SECONDS))
    (repo.root / "flakes").write_text("".join(f"{flake}\n" for flake in flakes))
    (repo.root / "scripts").mkdir()
    for name, lines in scripts.items():
        (repo.root / "scripts" / name).write_text("\n".join(lines) + "\n")


def _red_positions(repo: ScratchRepo) -> int:
    positions, red = repo.git("rev-list", "--walk-reflogs", TARGET, "--").split(), 0
    assert len(positions) > 1, "the target has no reflog"
    for commit in positions:
        faults = repo.git("ls-tree", "--name-only", commit, "faults/").split()
        red += any(name.startswith("faults/t") or f"{name.removesuffix('.a')}.b" in faults for name in faults)
    return red


ROWS: tuple[Benchmark, ...] = (flaky_nights, append_nights)

if __name__ == "__main__":
    main(*ROWS)

"""What `lanes import` spends on files of awkward shapes, and on files that are past a limit.

Run it from the top of the checkout: python -m benchmarks.large_files [ROW]...
"""

import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, repeat
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.rows import Figure, main, scaled
from lanes.board import limits
from lanes.board.importing import import_file
from lanes.board.store import Board
from lanes.model.errors import LanesError
from lanes.model.layout import Layout


def _each(pattern: str, count: int) -> str:
    return "".join(pattern.replace("@", str(number)) for number in range(1, count + 1))


SHAPES: dict[str, tuple[str, Callable[[int], str]]] = {
    "An ordinary checklist": ("a.md", lambda n: _each("- [ ] Task @\n", n)),
    "One huge line": ("a.md", lambda n: "- [ ] T1 " + "a/b [x] " * 50 * n),
    "Runs of blanks, brackets and quotes": ("a.md", lambda n: _runs(50 * n)),
    "Quotes that end at once": ("a.md", lambda n: "> # a\nb\n" * n + "- [ ] Task\n"),
    "A link's title that never ends": ("a.md", lambda n: "[a]: b '" + "x y z\n" * 40 * n + "\n- [ ] Task\n"),
    "Many headings": ("a.md", lambda n: _each("## Part @\n- [ ] Task\n", n)),
    "A huge heading over many tasks": (
        "a.md",
        lambda n: "## " + "word " * n + _each("\n- [ ] Task @", n // 4),
    ),
    "Many equal titles": ("a.txt", lambda n: "The same\n" * n),
    "Many equal IDs": ("a.csv", lambda n: "id,title\n" + "1,Task\n" * n),
    "A huge item with many sub-lines": ("a.md", lambda n: "- [ ] Task\n" + "  - A remark\n" * 2 * n),
    "A huge parent of many children": (
        "a.md",
        lambda n: f"- [ ] {'x' * 500 * n}\n" + _each("  - [ ] @\n", n),
    ),
    "Nesting 60 deep": ("a.md", lambda n: "".join(f"{'  ' * (k % 60)}- [ ] Task {k}\n" for k in range(n))),
    "Spec Kit: many criteria": ("a.md", lambda n: "- [ ] T1 Task\n" + f"  - [ ] {'word ' * 40}\n" * 2 * n),
    "Spec Kit: each task after all before": ("a.md", lambda n: _each("- [ ] T@ Task, after T1-T@\n", n)),
    "Spec Kit: a run of stars": ("a.md", lambda n: "- [ ] T1 Task after " + "*" * 500 * n),
    "Thousands of columns, short rows": ("a.csv", lambda n: "title" + _each(",c@", n) + _each("\nTask @", n)),
    "YAML: many merge keys": ("a.yaml", lambda n: "- title: Task\n" + _each("  <<: {k@: v}\n", 4 * n)),
    "Comments after `tasks:`": ("a.txt", lambda n: "tasks: " + "#" * 500 * n),
    "Many subtasks": (
        "a.json",
        lambda n: json.dumps({"tasks": [{"title": "All", "subtasks": ["Part"] * n}]}),
    ),
}


def _runs(length: int) -> str:
    return "".join(f"- [ ] x{sign * length}x\n{sign * length}\n\n" for sign in " [\"'>")


def _import_seconds(name: str, text: str) -> float:
    with TemporaryDirectory() as folder:
        root = Path(folder).resolve()
        (root / name).write_text(text)
        board = Board(Layout(checkout=root, git_dir=root / ".git"))
        started = time.process_time()
        import_file(board, root / name)
        seconds = time.process_time() - started
        board.close()
    return seconds


def awkward_shapes(scale: float) -> Iterator[Figure]:
    """CPU time to import a file four times as large, as a ratio: 4 is linear, and 16 is quadratic."""
    size = scaled(2000, scale)
    _import_seconds("a.md", "- [ ] Load the parsers\n")
    for what, (name, write) in SHAPES.items():
        small, large = (min(_import_seconds(name, write(n)) for _ in range(2)) for n in (size, 4 * size))
        yield Figure(what, large / small, "", "≤", 6.5)


# A child's own peak is in /proc. The one that `wait` reports may be its parent's.
_MEASURED = """
import atexit, resource, time
from pathlib import Path
def report():
    status = Path("/proc/self/status")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    if status.exists():
        peak = int(status.read_text().split("VmHWM:")[1].split()[0])
    print(time.process_time(), peak / 1024)
atexit.register(report)
from lanes.cli.main import main
main()
"""
_TITLE = "Ship the \N{ROCKET} " + "and then some " * 14


def _many(start: str, task: str, end: str = "") -> Iterable[str]:
    return chain([start, task], repeat(task * 1000, limits.TASKS // 1000), [end])


def _past_limits() -> Iterator[tuple[str, str, Iterable[str], str]]:
    record = json.dumps({"title": _TITLE}, ensure_ascii=False)
    group = f'{{"title": "All", "subtasks": [{", ".join([record] * 1000)}]}},\n'
    imports, items = "import --dry-run", "run --dry-run --prompt Go --items-file"
    yield "Too many bytes, piped", "-", repeat("x" * 2**20, 257), imports
    yield "Rows", "a.csv", _many("title,id\n", f'"{_TITLE}",\n'), imports
    yield "Rows of --items-file", "a.csv", _many("title,id\n", f"{_TITLE},\n"), items
    yield "Lines, piped", "-", _many("", f"{_TITLE}\n"), imports
    yield "Boxes", "a.md", _many("", f"- [ ] {_TITLE}\n"), imports
    yield "JSON Lines", "a.jsonl", _many("", f"{record}\n"), imports
    yield "JSON records", "a.json", _many("[", f"{record},", f"{record}]"), imports
    yield "Subtasks", "a.json", chain(['{"tasks": ['], repeat(group, 1000), [f"{record}]}}"]), imports
    yield "YAML items", "a.yaml", _many("tasks:\n", f"  - title: {_TITLE}\n"), imports
    yield "YAML items in brackets", "a.yaml", _many("tasks: [", f"{_TITLE},\n ", "]"), imports
    deep = "[" * 99 + "]" * 99
    yield (
        "Nesting, at the end",
        "a.json",
        chain(["["], repeat(f"{record}," * 1000, 999), [f"{deep}]"]),
        imports,
    )
    for what, title in (("Parents, in 19 MB", "Task"), ("Parents", _TITLE)):
        rows = (f"{n},{title},{n + 1}\n" for n in range(999_000))
        yield what, "a.csv", chain(["id,title,parent\n"], rows), imports
    family = ["id,title,parent,deps\n", f'0,All,,"{_each("x@,", 3000)}"\n', _each("@,Part,0,\n", 3000)]
    yield "Inherited blockers, in 50 kB", "a.csv", family, imports


def past_a_limit(scale: float) -> Iterator[Figure]:
    """Peak memory and CPU time to refuse a file, mostly of over 200 MB with an emoji in each task."""
    with TemporaryDirectory() as folder:
        subprocess.run(["git", "init", "-q", folder], check=True)
        author = ["-c", "user.name=Bench", "-c", "user.email=bench@example.com"]
        subprocess.run(["git", *author, "commit", "-qm", "Start", "--allow-empty"], cwd=folder, check=True)
        for what, name, pieces, command in _past_limits():
            path = Path(folder, name)
            with path.open("w", encoding="utf-8") as file:
                file.writelines(pieces)
            with path.open("rb") as file:
                argv = [sys.executable, "-c", _MEASURED, *command.split(), name]
                ran = subprocess.run(argv, cwd=folder, stdin=file, capture_output=True, text=True)
            path.unlink()
            if "the limit of" not in ran.stderr:
                raise LanesError(f"{what} was not refused for a limit: {ran.stderr[-300:]}")
            seconds, megabytes = map(float, ran.stdout.split()[-2:])
            yield Figure(f"{what}: memory", round(megabytes), " MB", "≤", 300)
            yield Figure(f"{what}: CPU time", seconds, " s")


ROWS = (awkward_shapes, past_a_limit)

if __name__ == "__main__":
    main(*ROWS)

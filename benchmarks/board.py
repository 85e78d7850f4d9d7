"""How import and `task ready` grow with the board: CPU time at 100,000 tasks over that at 10,000.

Run it from the top of the checkout: python -m benchmarks.board
"""

import os
import tempfile
from pathlib import Path

from tests.board.writers import WRITERS, Row
from tests.project import Project

SIZES = (10_000, 100_000)
ROUNDS = 3


def cpu_seconds(project: Project, *args: str) -> float:
    before = os.times()
    project.lanes(*args)
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system


def measure(format_name: str, size: int) -> tuple[float, float]:
    """One chain, in which each task waits for the one before it."""
    name, write = WRITERS[format_name]
    with tempfile.TemporaryDirectory() as root:
        project = Project(Path(root))
        project.write({name: write([Row(n, "A task", after=(n - 1,) if n else ()) for n in range(size)])})
        return cpu_seconds(project, "import", name), cpu_seconds(project, "task", "ready")


def main() -> None:
    for format_name in ("native", "checklist", "csv"):
        rounds = [[measure(format_name, size) for size in SIZES] for _ in range(ROUNDS)]
        for column, command in enumerate(("import", "task ready")):
            small, large = (min(each[index][column] for each in rounds) for index in range(len(SIZES)))
            print(f"{format_name:<10} {command:<11} {small:5.2f} s {large:6.2f} s {large / small:5.1f}x")


if __name__ == "__main__":
    main()

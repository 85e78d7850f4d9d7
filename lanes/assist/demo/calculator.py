"""The demo: scripted agents build a calculator, with one repair and one free merge on the way."""

import os
import shlex
import sys
from pathlib import Path

from lanes.assist.demo.repository import DemoRepository
from lanes.model.errors import LanesError
from lanes.model.events import StopReason
from lanes.model.tasks import Task
from lanes.process.child import Access, Child
from lanes.process.log import CappedLog
from lanes.process.supervisor import supervise

_SUM = "(9 - 2 - 1) * 14 / 2"
_BOARD = (
    Task(id="tokens", title="Split a sum into tokens"),
    Task(id="operators", title="Start a table of operators"),
    Task(id="evaluate", title="Evaluate a sum", blocked_by=("tokens", "operators")),
    Task(id="multiply", title="Add * to the table", blocked_by=("operators",)),
    Task(id="divide", title="Add / to the table", blocked_by=("operators",)),
    Task(
        id="command",
        title="Make it a command",
        blocked_by=("evaluate", "multiply", "divide"),
        checks=("test $(\"$PYTHON\" calc.py '2 + 3 * 4 / 2') = 8",),
    ),
)


def build_calculator(repository: DemoRepository) -> None:
    print("Scripted agents build a calculator. No model is called; the scheduler, git and checks are real.")
    print("`evaluate` will fail its check and be repaired.")
    print("`divide` and `multiply` add a line at the same place, and both are kept with no agent.\n")
    for task in _BOARD:
        after = f"after {', '.join(task.blocked_by)}" if task.blocked_by else ""
        print(f"  {task.id:<10} {task.title:<27} {after}".rstrip())
    repository.add(*_BOARD)
    finished = repository.run(lanes=5)  # enough for `multiply` and `divide` always to start together
    if finished.stop_reason is not StopReason.DRAINED:
        raise LanesError(f"The demo ended as {finished.stop_reason}. `lanes demo --keep DIR` keeps its logs.")
    print(f"\n$ python calc.py {shlex.quote(_SUM)}", flush=True)
    calculator = Child(
        argv=[sys.executable, "-B", "calc.py", _SUM],
        env=os.environ,
        directory=repository.layout.checkout,
        timeout=60,
        access=Access(writes=()),
    )
    with CappedLog(Path(os.devnull)) as log:
        exit = supervise(calculator, log)
    print(exit.output, end="")
    if not exit.ok:
        raise LanesError(f"The calculator {exit.describe()}. `lanes demo --keep DIR` keeps it.")

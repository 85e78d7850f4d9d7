"""Runs a project's own check on its history, to make a board that can land in any order that it allows.

Two commits that share no file may still need each other, as a test needs the code that it tests. So each
commit is checked on top of only its known blockers. If it fails there, bisection finds the shortest run of
earlier tasks that makes it pass, and the last of those becomes one more blocker. Verdicts are kept by tree,
and may be saved in a file for the next survey.
"""

import random
import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path, PurePath
from typing import Literal, NamedTuple

import msgspec
from msgspec import Struct

from lanes.bench.history import History, edits, quoted
from lanes.bench.scratch_repo import ScratchRepo, commit_record
from lanes.model.errors import LanesError
from lanes.process.child import AS_THE_USER, Child, TimedOut, capture, shell
from lanes.process.files import write_whole

_TIMEOUT = 600.0
_RETURN = re.compile(rb"^([ \t]+)return\b", re.MULTILINE)
_FAULTS = {".py": b'raise RuntimeError("Broken on purpose")'}
_FAULTS |= dict.fromkeys((".js", ".mjs", ".cjs", ".ts"), b'throw new Error("Broken on purpose");')


class PlannedTask(NamedTuple):
    steps: list[int]  # of the history; more than one if the first ones are red
    blockers: list[int]  # earlier tasks
    hidden: int = 0  # how many of those the files did not show
    fault: bytes = b""  # what its first pass gets wrong, as an edit for `git fast-import`


class _Results(Struct, kw_only=True):
    schema_version: Literal[1] = 1
    passed: dict[str, dict[str, bool]] = {}  # by the commands, then by the tree


class Survey:
    def __init__(
        self,
        history: History,
        repo: ScratchRepo,
        commands: Sequence[str],
        file: Path | None,
        announce: Callable[[str], None],
    ) -> None:
        self._history, self._repo, self._commands = history, repo, commands
        self._file, self._announce = file, announce
        self._results = _read(file)
        self._passed = self._results.passed.setdefault("\n".join(commands), {})
        self._base = history.copy_to(repo)
        self._output = ""

    def plan(self, wrong_rate: float, seed: int) -> list[PlannedTask]:
        self._require_green((), "the commit before the first")
        self._require_green(range(len(self._history.steps)), "the last commit")
        tasks: list[PlannedTask] = []
        task_of: list[int] = []
        steps: list[int] = []
        blockers: set[int] = set()
        for step, earlier in enumerate(self._history.blockers()):
            self._announce(f"Checking commit {step + 1} of {len(self._history.steps)}")
            steps.append(step)
            task_of.append(len(tasks))
            blockers |= {task_of[each] for each in earlier} - {len(tasks)}
            # A commit that is red in the history itself makes one task with the next.
            if task := self._with_hidden_blockers(PlannedTask(steps, sorted(blockers)), tasks):
                tasks.append(task)
                steps, blockers = [], set()
        self._add_faults(tasks, round(len(tasks) * wrong_rate), random.Random(seed))
        return tasks

    def _with_hidden_blockers(self, task: PlannedTask, earlier: list[PlannedTask]) -> PlannedTask | None:
        """Adds blockers until the task passes with nothing but them. None if all together do not do it."""

        def passes_after(count: int) -> bool:
            widened = task._replace(blockers=[*task.blockers, *range(count)])
            return self._passes(_needed_steps(widened, earlier))

        while not passes_after(0):
            if not passes_after(len(earlier)):
                return None
            missing = bisect_left(range(len(earlier)), True, key=passes_after) - 1
            task = task._replace(blockers=sorted([*task.blockers, missing]), hidden=task.hidden + 1)
        return task

    def _add_faults(self, tasks: list[PlannedTask], wanted: int, rng: random.Random) -> None:
        broken = 0
        for number in rng.sample(range(len(tasks)), len(tasks)):
            if broken == wanted:
                break
            self._announce(f"Finding fault {broken + 1} of {wanted}")
            task, steps = tasks[number], _needed_steps(tasks[number], tasks)
            if fault := next((each for each in self._faults(task) if not self._passes(steps, each)), None):
                tasks[number] = task._replace(fault=fault)
                broken += 1
        if broken < wanted:
            raise LanesError(
                f"The check catches a fault in only {broken} of these commits, and {wanted} are wanted. "
                "Lower --wrong-rate, or replay commits that change tested Python, JavaScript or TypeScript."
            )

    def _faults(self, task: PlannedTask) -> Iterator[bytes]:
        """Each makes one file's functions raise. No later commit changes that file, or it would fix it."""
        steps, last = self._history.steps, task.steps[-1]
        later = {change.raw_path for step in steps[last + 1 :] for change in step.changes}
        for change in steps[last].changes:
            fault = _FAULTS.get(PurePath(change.path).suffix)
            if fault and change.new and change.raw_path not in later:
                source = self._repo.git.raw("cat-file", "blob", change.new.oid)
                text, returns = _RETURN.subn(rb"\1%s\n\g<0>" % fault, source)
                if returns:
                    path = quoted(change.raw_path)
                    yield b"M %s inline %s\ndata %d\n%s\n" % (change.new.mode, path, len(text), text)

    def _require_green(self, steps: Sequence[int], what: str) -> None:
        # A failure here may be the machine's, so it is never taken from the file.
        self._announce(f"Checking {what}")
        if not self._passes(steps, trust_failure=False):
            raise LanesError(f"The check fails on {what}. Fix it, or replay other commits.\n{self._output}")

    def _passes(self, steps: Iterable[int], fault: bytes = b"", *, trust_failure: bool = True) -> bool:
        git = self._repo.git
        changes = b"".join(edits(self._history.steps[step].changes) for step in steps) + fault
        git("fast-import", "--quiet", "--force", stdin=commit_record("tried", changes, self._base))
        tree = git("rev-parse", "refs/heads/tried^{tree}")
        if tree not in self._passed or not (trust_failure or self._passed[tree]):
            git("checkout", "-q", "--force", "--detach", "refs/heads/tried")
            git("clean", "-q", "-ffdx")
            self._passed[tree] = self._run() or self._run()  # A flake must not shape the board.
            if self._file:
                write_whole(self._file, msgspec.json.encode(self._results))
        return self._passed[tree]

    def _run(self) -> bool:
        env, directory = self._repo.env | {"CI": "1"}, self._repo.layout.checkout
        for command in self._commands:
            child = Child(
                argv=shell(command),
                env=env,
                directory=directory,
                timeout=_TIMEOUT,
                access=AS_THE_USER,
                foreground=True,
            )
            try:
                done = capture(child)
            except TimedOut:
                raise LanesError(f"`{command}` was still running after {_TIMEOUT:g} s.") from None
            if done.returncode:
                self._output = (done.stdout + done.stderr)[-2000:].decode(errors="replace")
                return False
        return True


def _needed_steps(task: PlannedTask, tasks: list[PlannedTask]) -> list[int]:
    """Its own and those of every task that it waits for, in the history's order."""
    steps, blockers = list(task.steps), set(task.blockers)
    for number in reversed(range(len(tasks))):
        if number in blockers:
            steps += tasks[number].steps
            blockers.update(tasks[number].blockers)
    return sorted(steps)


def _read(file: Path | None) -> _Results:
    try:
        return msgspec.json.decode(file.read_bytes(), type=_Results) if file and file.exists() else _Results()
    except msgspec.DecodeError as error:
        raise LanesError(f"{file} is not a survey of this release ({error}). Give another path.") from None

"""Repeats a short list of shell steps, until a count is reached, a check passes or no file changes."""

import os
import shutil
import tempfile
import time
from collections.abc import Callable, Mapping
from enum import StrEnum
from pathlib import Path

from msgspec import Struct

from lanes.git.command import Git
from lanes.git.discover import find_layout
from lanes.model.text import one_line
from lanes.process.cancel import Cancel
from lanes.process.child import AS_THE_USER, Child, shell
from lanes.process.log import CappedLog
from lanes.process.supervisor import Exit, Reading, supervise


class OnError(StrEnum):
    CONTINUE = "continue"  # with the next iteration
    IGNORE = "ignore"
    STOP = "stop"


class Step(Struct, frozen=True):
    command: str
    timeout: float
    on_error: OnError = OnError.CONTINUE


class Loop(Struct, frozen=True, kw_only=True):
    iterations: int
    steps: tuple[Step, ...]
    until: Step | None = None
    marker: str | None = None  # with `until`: a step of the same iteration must have printed it too
    unchanged: int | None = None  # iterations in a row that change no file


class LoopStop(StrEnum):
    COMPLETED = "completed"
    CHECK_PASSED = "check_passed"
    UNCHANGED = "unchanged"
    STEP_FAILED = "step_failed"
    INTERRUPTED = "interrupted"


class LoopResult(Struct, frozen=True, kw_only=True):
    loop_id: str
    stop_reason: LoopStop
    iterations: int
    failed_steps: int
    exit_code: int


class LoopRunner:
    def __init__(
        self,
        loop: Loop,
        directory: Path,
        env: Mapping[str, str],
        output: Callable[[bytes], object],
        log: Callable[[str], None],
        cancel: Cancel,
    ) -> None:
        """`output` gets what the steps print, and `log` a line about each."""
        self._loop = loop
        self._directory = directory
        self._env = env
        self._output = output
        self._log = log
        self._cancel = cancel
        self._id = f"{time.strftime('%Y%m%d_%H%M%S')}-{os.urandom(3).hex()}"
        self._iteration = 0
        self._failures = 0
        self._saw_marker = False
        self._tail = b""  # of the output, since the marker may arrive in two pieces

    def run(self) -> LoopResult:
        stop = self._repeat()
        if stop is LoopStop.INTERRUPTED:
            code = 130
        elif stop is LoopStop.CHECK_PASSED:
            code = 0
        elif self._loop.until and stop is not LoopStop.STEP_FAILED:
            code = 2
        else:
            code = 1 if self._failures else 0
        return LoopResult(
            loop_id=self._id,
            stop_reason=stop,
            iterations=self._iteration,
            failed_steps=self._failures,
            exit_code=code,
        )

    def _repeat(self) -> LoopStop:
        git = Git(find_layout(self._directory).checkout) if self._loop.unchanged else None
        files = git and _fingerprint(git)
        idle = 0
        while self._iteration < self._loop.iterations:
            self._iteration += 1
            if stop := self._iterate():
                return stop
            if git:
                before, files = files, _fingerprint(git)
                idle = idle + 1 if files == before else 0
                if idle == self._loop.unchanged:
                    return LoopStop.UNCHANGED
        return LoopStop.COMPLETED

    def _iterate(self) -> LoopStop | None:
        loop = self._loop
        self._saw_marker, self._tail = loop.marker is None, b""
        for number, step in enumerate(loop.steps, 1):
            passed = self._execute(step, number).ok
            if self._cancel.requested:
                return LoopStop.INTERRUPTED
            if not passed and step.on_error is not OnError.IGNORE:
                self._failures += 1
                if step.on_error is OnError.STOP:
                    return LoopStop.STEP_FAILED
                break
        if loop.until and self._saw_marker and self._execute(loop.until, None).ok:
            return LoopStop.CHECK_PASSED
        return LoopStop.INTERRUPTED if self._cancel.requested else None

    def _execute(self, step: Step, number: int | None) -> Exit:
        loop = self._loop
        place = f"[{self._iteration}/{loop.iterations}] {f'step {number}' if number else 'check'}"
        self._log(f"{place}: {one_line(step.command)}")
        context = {
            "LOOP_ID": self._id,
            "ITERATION": self._iteration,
            "ITERATION_COUNT": loop.iterations,
            "STEP": number or "",
            "STEP_COUNT": len(loop.steps),
        }
        env = {f"{tool}_{name}": str(value) for tool in ("LANES", "YYLO") for name, value in context.items()}
        child = Child(
            argv=shell(f"exec 2>&1; {step.command}"),
            env={**self._env, **env},
            directory=self._directory,
            timeout=step.timeout,
            access=AS_THE_USER,
        )
        with CappedLog(Path(os.devnull)) as discarded:
            result = supervise(child, discarded, on_stdout=self._relay, cancel=self._cancel)
        if not result.ok:
            # Only what the shell said before it could redirect, such as a syntax error.
            self._log(f"{place} {result.describe()}. {result.stderr}".strip())
        return result

    def _relay(self, data: bytes) -> Reading:
        self._output(data)
        if not self._saw_marker:
            marker = os.fsencode(self._loop.marker or "")
            self._saw_marker = marker in self._tail + data
            self._tail = (self._tail + data)[-len(marker) :]
        return Reading.MORE


def _fingerprint(git: Git) -> str:
    """The tree of every file that is not ignored. The user's index and objects are not written to."""
    index = git.directory / git("rev-parse", "--git-path", "index")
    with tempfile.TemporaryDirectory(prefix="lanes-loop-") as folder:
        env = {"GIT_INDEX_FILE": f"{folder}/index", "GIT_OBJECT_DIRECTORY": folder}
        if index.exists():
            shutil.copy2(index, env["GIT_INDEX_FILE"])  # git needs its time to tell which entries to trust
        git.run("add", "--all", "--ignore-errors", env=env)
        return git("write-tree", "--missing-ok", env=env)

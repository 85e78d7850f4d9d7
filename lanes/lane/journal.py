"""The file from which the next worker learns how far a lane's last attempt had come.

It has up to three lines of JSON. `Begun` is written just before the agent starts, and replaces the previous
attempt's journal. The agent's report follows when the agent ends, and the result when the work has been
committed and gated. Each line is written before the step that depends on it, so a kill can only cut the last
line short, and such a line counts as not written. Only the holder of the worker's lock may write.
"""

import errno
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from lanes.board.typed_fields import with_typed_fields
from lanes.model.agents import AgentReport
from lanes.model.jobs import AttemptJob, AttemptResult
from lanes.model.layout import Layout

DISK_FULL = (errno.ENOSPC, errno.EDQUOT)
_VERSION = 1
_RESERVE = 64 << 10


class Begun(msgspec.Struct, frozen=True):
    job: AttemptJob
    tree: str  # The files as the agent found them.
    stale: tuple[str, ...]  # Generated files that conflicted, and have to be regenerated.
    at: float
    kept_both: tuple[str, ...] = ()  # Files in which `tree` has both sides of a conflict.


class _Line(msgspec.Struct, omit_defaults=True):
    version: int | None = None
    begun: Begun | None = None
    report: AgentReport | None = None
    result: AttemptResult | None = None


_decode = msgspec.json.Decoder(_Line).decode  # Built on import, so that forked workers share it.


class Recorded(NamedTuple):
    begun: Begun | None = None
    report: AgentReport | None = None
    result: AttemptResult | None = None
    damage: str | None = None  # Set if the journal no longer tells whose files are in the worktree.


class Journal:
    def __init__(self, layout: Layout, number: int) -> None:
        self._path = layout.workers / f"{number}.journal"
        self._reserve = self._path.with_suffix(".reserve")

    def reserve_space(self) -> None:
        """Keeps a file that can be deleted to make room for a report on a full disk."""
        with suppress(OSError):
            if not (self._reserve.exists() and self._reserve.stat().st_size):
                self._reserve.write_bytes(os.urandom(_RESERVE))  # Zeros might be compressed away.

    def write(self, step: Begun | AgentReport | AttemptResult) -> None:
        if isinstance(step, Begun):
            line = _encode(_Line(version=_VERSION, begun=step))
            # Truncation would make some file systems flush, which takes milliseconds.
            self._path.unlink(missing_ok=True)
            self._append(line)
            return
        line = _encode(_Line(report=step) if isinstance(step, AgentReport) else _Line(result=step))
        try:
            self._append(line)
        except OSError as error:
            if error.errno not in DISK_FULL:
                raise
            # The disk filled under an agent. Without its report, the next run would pay for the pass again.
            self._reserve.unlink(missing_ok=True)
            self._append(line)

    def read(self) -> Recorded:
        try:
            lines = self._path.read_bytes().splitlines()
        except FileNotFoundError:
            return Recorded()
        except OSError as error:
            return Recorded(damage=str(error))
        begun = report = result = damage = None
        for text in filter(None, lines):
            try:
                line = _decode(text)
            except (msgspec.DecodeError, ValueError, RecursionError) as error:
                if "truncated" not in str(error):
                    damage = str(error)
            else:
                begun, report, result = line.begun or begun, line.report or report, line.result or result
        if begun:  # Release 0.1 wrote only the task's `extra`.
            begun = replace(begun, job=replace(begun.job, task=with_typed_fields(begun.job.task)))
        if begun or result:
            return Recorded(begun, report, result)
        return Recorded(damage="its first line is missing" if report and not damage else damage)

    def retire(self) -> Path:
        """Renames the file, so that it is never replayed but can still be looked at."""
        retired = self._path.with_suffix(f".{os.urandom(3).hex()}.retired")
        with suppress(FileNotFoundError):
            self._path.rename(retired)
        return retired

    def _append(self, line: bytes) -> None:
        # The newline comes first, so that it ends a line which was cut short.
        with open(os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), "wb") as file:
            file.write(b"\n" + line)


def _encode(line: _Line) -> bytes:
    """msgspec checks types only when it decodes, and a line that cannot be read back is of no use."""
    data = msgspec.json.encode(line)
    _decode(data)
    return data

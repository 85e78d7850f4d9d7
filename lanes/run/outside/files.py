"""Finds the files of the user's checkout that changed during a run.

`git status` says which files differ from the last commit, at the start and at the end. A file's own change
time says whether that happened during the run, so the start need not wait for the first status.
"""

import os
import threading
from collections.abc import Callable, Collection
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from lanes.git.command import Git, GitError, split_paths
from lanes.model.layout import Layout
from lanes.model.text import listed

_STATUS = ("status", "--porcelain", "-z", "-uall", "--no-renames")
_MOST_NAMED = 20


class _Start(NamedTuple):
    head: str | None
    codes: dict[str, str]  # The two letters of `git status`, by path.
    deleted: set[str]  # These were surely gone before the run began.


class CheckoutWatch:
    def __init__(self, layout: Layout) -> None:
        self._top = layout.checkout
        self._git = Git(layout.checkout)
        os.utime(layout.run_lock)  # The file system's clock may differ from this process's.
        self._since = layout.run_lock.stat().st_ctime_ns
        self._start: Future[_Start | None] = Future()
        self._thread = threading.Thread(target=self._look_first, name="status", daemon=True)
        self._thread.start()

    def report_first_edits(self, deliver: Callable[[list[str]], None]) -> None:
        """Delivers the tracked files that had edits at the start, as soon as they are known."""

        def report(done: Future[_Start | None]) -> None:
            codes = start.codes if (start := done.result()) else {}
            deliver([path for path in codes if codes[path] != "??" and not os.path.isdir(self._top / path)])

        self._start.add_done_callback(report)

    def warning(self, own_files: Collection[str]) -> str | None:
        """`own_files` are those that the run itself edits."""
        now = self._status()
        self._thread.join()
        if not (start := self._start.result()):
            return None
        changed = {path for path in start.codes | now if self._has_changed(path, start)}
        if clean := changed - now.keys():
            changed -= clean & self._committed_since(start.head)
        paths = sorted(path for path in changed if path not in own_files and not _is_output(self._top / path))
        if not paths:
            return None
        shown = [os.fsencode(path).decode(errors="replace") for path in paths]
        return (
            f"These changed in your checkout during the run, outside any lane: {listed(shown, _MOST_NAMED)}. "
            "If you did not change them, an agent or a command may have, and no check has seen that."
        )

    def _look_first(self) -> None:
        start = None
        try:
            with suppress(GitError):
                head, codes = self._git.resolve("HEAD"), self._status()
                gone = (
                    path for path in codes if "D" in codes[path] and not os.path.lexists(self._top / path)
                )
                start = _Start(head, codes, {path for path in gone if not self._is_touched(path)})
        finally:
            self._start.set_result(start)

    def _status(self) -> dict[str, str]:
        codes: dict[str, str] = {}
        for line in split_paths(self._git.raw(*_STATUS)):
            codes.setdefault(line[3:], line[:2])  # After `git rm --cached`, a path comes twice.
        return codes

    def _has_changed(self, path: str, start: _Start) -> bool:
        if path in start.deleted:
            return os.path.lexists(self._top / path)
        # An edit inside a submodule or a nested repository leaves that folder's own time as it was.
        return self._is_touched(path) or (path not in start.codes and os.path.isdir(self._top / path))

    def _is_touched(self, path: str) -> bool:
        """Whether the path changed during the run. For a deleted file, the nearest folder's time counts."""
        for each in (Path(path), *Path(path).parents):
            with suppress(OSError):
                return (self._top / each).lstat().st_ctime_ns >= self._since
        return False

    def _committed_since(self, head: str | None) -> set[str]:
        """The files that others have committed since `head`. Their commits get a warning of their own."""
        if not head:
            return set()
        others = ("--invert-grep", "--grep=^Lanes-Attempt: ", f"{head}..HEAD", "--")
        options = ("--no-show-signature", "--no-renames", "--name-only", "-z", "--format=")
        return set(split_paths(self._git.run("log", *options, *others).stdout))


def _is_output(path: Path) -> bool:
    """Whether the run's own output goes there, as in `lanes run > run.log`."""
    with suppress(OSError):
        return any(os.path.samestat(path.lstat(), os.fstat(stream)) for stream in (1, 2))
    return False

"""Shows a lane the user's branches and tags, as the `packed-refs` file of its private repository.

git writes a ref that changes to a file of its own, which hides the packed one. So a lane's branches are its
own, while the target can still be moved on beneath it as other work lands.
"""

import os
import re
import threading
import time
from contextlib import suppress
from pathlib import Path

from lanes.git.command import Git, GitError
from lanes.git.objects import Objects
from lanes.lane.worktree.private.files import Stamp, stamp

_SHOWN = ("refs/heads", "refs/notes", "refs/remotes", "refs/replace", "refs/tags")
_LISTED_FOR = 1.0  # seconds; a listing for each of a row of instant jobs would slow them
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.25, 15.0  # between two looks at the target, as a job grows older
_LOOSE_REF = re.compile(rb"[0-9a-f]{40,64}\n")


class UserRefs:
    def __init__(self, git_dir: Path, objects: Objects, target: str | None, file: Path) -> None:
        self.tips: dict[bytes, bytes] = {}
        self.symbolic: dict[bytes, bytes] = {}
        self._git_dir = git_dir
        self._objects = objects
        self._target = f"refs/heads/{target}"
        self._file = file
        self._listed_at: float | None = None
        self._installed_at = 0.0
        self._written: Stamp | None = None
        self._is_current = False
        self._mutex = threading.Lock()
        self._stop: threading.Event | None = None

    @property
    def is_untouched(self) -> bool:
        with self._mutex:
            return self._is_own_file()

    def refresh(self) -> None:
        with self._mutex:
            if self._listed_at is None or time.monotonic() - self._listed_at > _LISTED_FOR:
                self._list()
            else:
                self._read_target()

    def install(self) -> None:
        self._installed_at = time.monotonic()
        with self._mutex:
            if not (self._is_current and self._is_own_file()):
                self._file.unlink(missing_ok=True)  # Some file systems flush a file that replaces another.
                self._write()
        if not self._stop and os.fsencode(self._target) in self.tips:
            self._stop = threading.Event()
            threading.Thread(target=self._follow, args=(self._stop,), name="target", daemon=True).start()

    def close(self) -> None:
        with self._mutex:
            if self._stop:
                self._stop.set()
            self._stop = None

    def _follow(self, stop: threading.Event) -> None:
        while not stop.wait(self._pause()):
            with self._mutex, suppress(OSError, GitError):
                # After a `git gc` in the lane, the file holds the lane's own branches too.
                if not stop.is_set() and self._is_own_file():
                    self._read_target()
                    if not self._is_current:
                        self._write()

    def _pause(self) -> float:
        age = time.monotonic() - self._installed_at
        return min(_LONGEST_PAUSE, _SHORTEST_PAUSE + 2 * age)

    def _is_own_file(self) -> bool:
        return self._written is not None and stamp(self._file) == self._written

    def _list(self) -> None:
        form = "--format=%(refname) %(objectname) %(symref)"
        listing = Git(self._git_dir).raw("--git-dir=.", "for-each-ref", form, *_SHOWN)
        rows = [line.split(b" ") for line in listing.splitlines()]
        self.tips = {name: tip for name, tip, link in rows if not link}
        self.symbolic = {name: link for name, _, link in rows if link}
        self._listed_at, self._is_current = time.monotonic(), False

    def _read_target(self) -> None:
        if not (known := self.tips.get(name := os.fsencode(self._target))):
            return
        text = b""
        # Reading the file spares each lane a git process.
        with suppress(OSError), open(f"{self._git_dir}/{self._target}", "rb", buffering=0) as file:
            text = file.read()
        tip = (
            text[:-1] if _LOOSE_REF.fullmatch(text) else (self._objects.resolve(self._target) or "").encode()
        )
        if tip and tip != known:
            self.tips[name], self._is_current = tip, False

    def _write(self) -> None:
        """The draft lies outside the repository, where a program that is running cannot swap it."""
        draft = self._file.parent.with_name("packed-refs.draft")
        draft.write_bytes(b"".join(b"%s %s\n" % (tip, name) for name, tip in self.tips.items()))
        draft.replace(self._file)
        self._written, self._is_current = stamp(self._file), True

"""The user's pre-commit and commit-msg hooks, as gates."""

import os
from functools import cached_property
from pathlib import Path

from lanes.git.command import Git, git_program
from lanes.lane.workshop import Shift, Workshop
from lanes.model.attempts import Failure


class CommitHooks:
    def __init__(self, shop: Workshop) -> None:
        self._shop = shop

    @cached_property
    def _folder(self) -> Path:
        """Not asked for before the set-up has run, which may be what installs them."""
        path = self._shop.worktree.path
        return path / Git(path, hooks=True)("rev-parse", "--git-path", "hooks")

    def has(self, hook: str) -> bool:
        return os.access(self._folder / hook, os.X_OK)

    def run(self, shift: Shift, hook: str, *args: str) -> Failure | None:
        shop, log_name = self._shop, f"{hook}-{shift.job_id}.log"
        argv = [git_program(), "hook", "run", hook, "--", *args]
        exit = shop.run(shift, argv, log_name, shop.settings.check_timeout, {"GIT_EDITOR": ":"})
        return None if exit.ok else shop.failure(hook, f"the {hook} hook", exit, log_name)

    def vet_message(self, shift: Shift, message: str) -> tuple[str, Failure | None]:
        """The hook may add to the message, but recovery needs its trailers."""
        file = self._shop.temp / "COMMIT_EDITMSG"
        file.write_text(message, encoding="utf-8")
        failure = self.run(shift, "commit-msg", str(file))
        edited = file.read_text(encoding="utf-8", errors="replace")
        trailers = message.rstrip("\n").rpartition("\n\n")[2].split("\n")
        return edited if all(trailer in edited for trailer in trailers) else message, failure

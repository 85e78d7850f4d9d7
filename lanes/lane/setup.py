"""Makes a worktree a working project: `copy` and `setup`, once, and again when their inputs change."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

import msgspec

from lanes.git.command import GitError
from lanes.lane.leftovers import remove
from lanes.lane.workshop import Shift, Workshop
from lanes.model.attempts import Failure, Phase
from lanes.model.globs import matcher
from lanes.process.child import shell
from lanes.process.files import write_whole

MANIFESTS = (
    *("pyproject.toml", "setup.py", "setup.cfg", "requirements*.txt", "**/requirements/*.txt", "Pipfile"),
    *("package.json", "package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "pnpm-workspace.yaml"),
    *("Cargo.toml", "go.mod", "go.sum", "Gemfile", "composer.json", "pom.xml", "mix.exs", ".gitmodules"),
    *("*.lock", "*.lockb", ".python-version", ".nvmrc", ".tool-versions"),
)


class _Done(msgspec.Struct):
    version: int = 1
    commands: tuple[str, ...] = ()
    tree: str | None = None  # one whose manifests the commands have seen
    copies: dict[str, tuple[int, int]] = {}  # the size and time of each source
    made: list[bytes] = []


class Setup:
    def __init__(self, shop: Workshop) -> None:
        self._shop = shop
        self._file = shop.worktree.notes / "setup.json"
        self._done = _Done()
        with suppress(OSError, msgspec.DecodeError):
            self._done = msgspec.json.decode(self._file.read_bytes(), type=_Done)
        shop.worktree.leftovers.remember(map(os.fsdecode, self._done.made))

    def prepare(self, shift: Shift, commit: str) -> Failure | None:
        """Leaves the worktree at that commit, clean and ready to work in."""
        shop, tree = self._shop, self._shop.objects.tree_of(commit)
        with shift.phase(Phase.PREPARE, announce=False):
            shop.empty_temp()
            shop.worktree.show(commit, tree)
            if not (shop.settings.setup or shop.config.copied):
                return None
            if not self._file.exists():  # the worktree is new
                self._done = _Done()
            copies = self._copy()
            if (shop.settings.setup, copies) == (self._done.commands, self._done.copies) and self._fits(tree):
                self._done.tree = tree
                return None
        with shift.phase(Phase.SETUP):
            self._save(_Done(made=self._done.made))
            shop.worktree.lend()
            failure = self._run(shift)
            scan = shop.worktree.scan()
            shop.worktree.leftovers.remember((*scan.untracked, *scan.ignored))
            made = list(map(os.fsencode, shop.worktree.leftovers.made))
            self._save(
                _Done(commands=shop.settings.setup, tree=None if failure else tree, copies=copies, made=made)
            )
            shop.worktree.show(commit, tree)  # what it did to tracked files is no task's work
        return failure

    def _fits(self, tree: str) -> bool:
        if self._done.tree is None:
            return False
        is_input = matcher((*MANIFESTS, *self._shop.settings.setup_inputs))
        with suppress(GitError):  # git may have collected the old tree
            return not any(is_input(each.path) for each in self._shop.objects.changes(self._done.tree, tree))
        return False

    def _copy(self) -> dict[str, tuple[int, int]]:
        """Also undoes what a task did to a copy."""
        copies = {}
        for name in self._shop.config.copied:
            source, copy = Path(self._shop.site.checkout, name), self._shop.worktree.path / name
            if stamp := _stamp(source):
                copies[name] = stamp
                if _stamp(copy) != stamp:
                    remove(copy)
                    copy.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy2(source, copy, follow_symlinks=source.is_file())
        return copies

    def _run(self, shift: Shift) -> Failure | None:
        shop, log_name = self._shop, f"setup-{shift.job_id}.log"
        for command in shop.settings.setup:
            exit = shop.run(shift, shell(command), log_name, shop.settings.setup_timeout, {"CI": "1"})
            if not exit.ok:
                return shop.failure("setup", command, exit, log_name)
        return None

    def _save(self, done: _Done) -> None:
        self._done = done
        write_whole(self._file, msgspec.json.encode(done))


def _stamp(path: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        found = path.stat() if path.is_file() else path.lstat()
        return found.st_size, found.st_mtime_ns
    return None

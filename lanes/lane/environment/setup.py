"""Makes a worktree a working project: `copy` and `setup`, once, and again when their inputs change."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from lanes.git.command import GitError, split_paths
from lanes.lane.environment.agent_copies import AgentCopies
from lanes.lane.environment.installed import installed, package_names
from lanes.lane.environment.python import Python
from lanes.lane.workspace import JobContext, Workspace
from lanes.lane.worktree.disk import Stamp, remove, stamp
from lanes.lane.worktree.submodules import fill_submodules, ignore_what_was_made
from lanes.model.attempts import Failure, Gate, Phase, Work
from lanes.model.globs import literal, matcher
from lanes.process.files import lies_inside, private_dir, write_whole

MANIFESTS = (
    *("pyproject.toml", "setup.py", "setup.cfg", "requirements*.txt", "**/requirements/*.txt", "Pipfile"),
    *("package.json", "package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "pnpm-workspace.yaml"),
    *("Cargo.toml", "go.mod", "go.sum", "Gemfile", "composer.json", "pom.xml", "mix.exs", ".gitmodules"),
    *("*.lock", "*.lockb", ".python-version", ".nvmrc", ".tool-versions"),
)
_MOST_NAMED = 50
# uv and poetry install into an active conda environment, which is the user's.
_SETUP_VARIABLES = {"CI": "1", "CONDA_PREFIX": "", "POETRY_VIRTUALENVS_CREATE": "true"}


class _Done(msgspec.Struct):
    """What set-up has done in this worktree. It is stored, so that the next run need not repeat it."""

    version: int = 1
    commands: tuple[str, ...] = ()
    tree: str | None = None  # one whose manifests the commands have seen
    copies: dict[str, Stamp] = {}  # the size and time of each source
    made: list[bytes] = []
    spoilt: list[bytes] = []  # folders of packages that an agent changed


class Setup:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._python = Python(workspace)
        self._agent_copies = AgentCopies(workspace)
        self._file = workspace.worktree.notes / "setup.json"
        self._submodules: list[str] = []
        self._done = _Done()
        with suppress(OSError, msgspec.DecodeError):
            self._done = msgspec.json.decode(self._file.read_bytes(), type=_Done)
        workspace.worktree.leftovers.remember(map(os.fsdecode, self._done.made))

    def prepare(self, context: JobContext, commit: str, *, for_agent: bool = False) -> Failure | None:
        """Leaves the worktree at that commit, clean and ready to work in."""
        workspace, tree = self._workspace, self._workspace.objects.tree_of(commit)
        with context.phase(Phase.PREPARE, announce=False):
            workspace.empty_temp()
            self.check_out(commit, tree)
            if self._done.spoilt:
                self._remove_spoilt()
                self.check_out(commit, tree)  # the target may track such a folder
            if not for_agent:
                workspace.worktree.scanner.remove_empty_folders()
            copies = self._bring_up_to_date(context, tree)
            if copies is None:
                self._agent_copies.refresh(tree)
                self._python.redirect_imports(context)
                return None
        with context.phase(Phase.SETUP):
            failure = self._run(context, tree, copies)
            self.check_out(commit, tree)  # What set-up did to tracked files must not count as a task's work.
            self._agent_copies.refresh(tree)
            self._python.redirect_imports(context, again=True)
        return failure

    def check_out(self, commit: str, tree: str) -> None:
        worktree = self._workspace.worktree
        worktree.check_out(commit, tree)
        before = self._submodules
        self._submodules = fill_submodules(
            worktree.git, self._workspace.layout.checkout, worktree.scanner.access
        )
        for path in set(before) - set(self._submodules):
            if lies_inside(link := worktree.path / path / ".git", worktree.path):
                remove(link)
            worktree.git.run("clean", "-ffdxq", "--", path)

    @contextmanager
    def watching_installs(self) -> Iterator[list[str]]:
        """If an agent adds or removes a package, the next `prepare` installs afresh.

        Afterwards the list has the packages that it added.
        """
        before, added = installed(self._workspace.worktree), list[str]()
        yield added
        after = installed(self._workspace.worktree)
        if changed := [path for path in before | after if after.get(path) != before.get(path)]:
            self._save(replace(self._done, tree=None, spoilt=list(map(os.fsencode, changed))))
            added += sorted(package_names(after) - package_names(before))[:_MOST_NAMED]

    def removed_packages(self, work: Work) -> list[str]:
        """Those that the work's passes installed, that are gone now, and that its manifests do not name."""
        if not work.installed:
            return []
        objects, present = self._workspace.objects, package_names(installed(self._workspace.worktree))
        tree, is_manifest = objects.tree_of(work.commit), matcher(MANIFESTS)
        texts = (objects.content_of(objects.find(tree, path)) for path in work.paths if is_manifest(path))
        declared = set(
            re.findall(r"[\w@/]+(?:[.-]\w+)*", _normal(b"\n".join(texts).decode(errors="replace")))
        )
        return [name for name in work.installed if name not in present and _normal(name) not in declared]

    def _remove_spoilt(self) -> None:
        self._workspace.worktree.hand_over()
        for path in map(Path, map(os.fsdecode, self._done.spoilt)):
            if lies_inside(path, self._workspace.worktree.path.parent):
                remove(path)
        self._save(replace(self._done, spoilt=[]))

    def _bring_up_to_date(self, context: JobContext, tree: str) -> dict[str, Stamp] | None:
        """Refreshes the copied files. Returns their stamps if `setup` has to run, and otherwise None."""
        workspace = self._workspace
        wanted = workspace.settings.setup or workspace.config.copied or self._done.copies
        if wanted and not self._file.exists():  # the worktree is new
            self._done = _Done()
        emptied = self._python.isolate(context)
        if not wanted:
            return None
        copies = self._copy()
        same = (workspace.settings.setup, copies) == (self._done.commands, self._done.copies)
        if emptied or not (same and self._same_inputs(tree)):
            return copies
        self._done.tree = tree
        return None

    def _same_inputs(self, tree: str) -> bool:
        """Whether no input of `setup` differs between this tree and the one that it last ran on."""
        if self._done.tree is None:
            return False
        settings = self._workspace.settings
        # A script that `setup` names is one of its inputs.
        named = (literal(word.removeprefix("./")) for line in settings.setup for word in line.split())
        scripts = (pattern for pattern in named if "." in pattern[2:] or "/" in pattern[1:-1])
        is_input = matcher((*MANIFESTS, *scripts, *map(literal, self._submodules), *settings.setup_inputs))
        with suppress(GitError):  # git may have collected the old tree
            return not any(
                is_input(each.path) for each in self._workspace.objects.changes(self._done.tree, tree)
            )
        return False

    def _copy(self) -> dict[str, Stamp]:
        """Also undoes what a task did to a copy, and takes back those that are no longer wanted."""
        top, checkout = self._workspace.worktree.path, self._workspace.layout.checkout
        copies = {name: found for name in self._workspace.config.copied if (found := stamp(checkout / name))}
        stale = [name for name in (*copies, *self._done.copies) if stamp(top / name) != copies.get(name)]
        if not stale:
            return copies
        # The target may track what the user's own branch does not.
        for name in set(stale).difference(split_paths(self._workspace.worktree.git.raw("ls-files", "-z"))):
            source, copy = checkout / name, top / name
            if not lies_inside(copy, top):  # The target has a link where the checkout has a folder.
                continue
            remove(copy)
            if name in copies:
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(source, copy, follow_symlinks=source.is_file())
        return copies

    def _run(self, context: JobContext, tree: str, copies: dict[str, Stamp]) -> Failure | None:
        """Runs `setup`, and notes every file that it made, so that those stay and are never a task's work."""
        worktree, commands = self._workspace.worktree, self._workspace.settings.setup
        self._save(_Done(made=self._done.made, copies=copies))  # If it is cut short, it runs again.
        self._agent_copies.take_back(tree)
        worktree.scanner.remove_empty_folders()
        worktree.private.forget_setup()
        worktree.hand_over()
        failure = self._workspace.run_until_failure(context, Gate.SETUP, commands, _SETUP_VARIABLES)
        worktree.private.remember_setup()
        ignore_what_was_made(worktree.git, worktree.scanner.access)
        scan = worktree.scanner.scan()
        empty = [f"{folder}." for folder in worktree.scanner.empty_folders()]
        worktree.leftovers.remember((*scan.untracked, *scan.ignored, *empty))
        made = list(map(os.fsencode, worktree.leftovers.made))
        self._save(_Done(commands=commands, tree=None if failure else tree, copies=copies, made=made))
        return failure

    def _save(self, done: _Done) -> None:
        self._done = done
        private_dir(self._file.parent)  # it may have been deleted, with the lane
        write_whole(self._file, msgspec.json.encode(done))


def _normal(name: str) -> str:
    return name.lower().replace("_", "-")

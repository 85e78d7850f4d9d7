"""Keeps a lane's copies of the user's untracked agent files up to date, apart from `copy` and `setup`."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

import msgspec

from lanes.lane.workspace import Workspace
from lanes.lane.worktree.disk import Stamp, remove, remove_with_empty_parents, stamp
from lanes.model.workers import Role
from lanes.process.files import private_dir, write_whole


class AgentCopies:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._top, self._checkout = workspace.worktree.path, workspace.layout.checkout
        # A worker that finishes a dead one's attempt must know which files were not the agent's.
        self._note = workspace.worktree.notes / "agent-files.json"
        config = workspace.config
        # Checks run without them, as in a clone, so that a verdict depends on none of them.
        names = config.agent_files if self._top.name.startswith(Role.LANE) else ()
        self._wanted = sorted(set(names) - set(config.copied))
        self._placed: dict[str, Stamp] = {}
        with suppress(OSError, msgspec.DecodeError):
            self._placed = msgspec.json.decode(self._note.read_bytes(), type=dict[str, Stamp])
        workspace.worktree.leftovers.note_agent_files(self._top, self._checkout, self._placed)

    def refresh(self, tree: str) -> None:
        """Also undoes what a task did to a copy. A file that `tree` has is left as it is."""
        if not (self._wanted or self._placed):
            return
        sources = {name: found for name in self._wanted if (found := stamp(self._checkout / name))}
        stale = [name for name in sources | self._placed if stamp(self._top / name) != sources.get(name)]
        blocked = {name for name in stale if not self._has_room(name, tree)}
        self._record({name: found for name, found in sources.items() if name not in blocked})
        # Links come last, so that what they point at is there.
        for name in sorted(set(stale) - blocked, key=lambda name: os.path.islink(self._checkout / name)):
            remove_with_empty_parents(self._top, name)
            if name in sources:
                with suppress(FileNotFoundError):  # An editor may be saving it at this moment.
                    self._copy(name)

    def take_back(self, tree: str) -> None:
        """Removes the copies before `setup` runs, or they would count as files that it made."""
        for name in self._placed:
            if self._has_room(name, tree):
                remove_with_empty_parents(self._top, name)
        self._record({})

    def _has_room(self, name: str, tree: str) -> bool:
        """The target may track that path, or have a file or a link where the checkout has a folder."""
        for folder in Path(name).parents[:-1]:
            path = self._top / folder
            if path.is_symlink() or path.is_file() or os.path.lexists(path / ".git"):
                return False
        return not self._workspace.objects.find(tree, name)

    def _copy(self, name: str) -> None:
        source, copy = self._checkout / name, self._top / name
        copy.parent.mkdir(parents=True, exist_ok=True)
        real = source.resolve()
        # An edit through a link to a tracked file is then work, as it would be in the checkout.
        if source.is_symlink() and real.is_relative_to(self._checkout):
            twin = self._top / real.relative_to(self._checkout)
            if twin.is_file() and not twin.is_symlink():
                copy.symlink_to(os.path.relpath(twin, copy.parent))
                return
        shutil.copy2(source, copy)

    def _record(self, placed: dict[str, Stamp]) -> None:
        if not placed:
            remove(self._note)
        elif placed != self._placed or not self._note.exists():
            private_dir(self._note.parent)
            write_whole(self._note, msgspec.json.encode(placed))
        self._placed = placed
        self._workspace.worktree.leftovers.note_agent_files(self._top, self._checkout, placed)

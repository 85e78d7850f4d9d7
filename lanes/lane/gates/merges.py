"""Compares a task's merge of the base with git's own, so that the gates see only what its agents did."""

from collections.abc import Iterator

from lanes.git.merge import merge_trees
from lanes.lane.workspace import Workspace
from lanes.model.globs import matcher


class AutomaticMerge:
    def __init__(self, workspace: Workspace, fork: str, ours: str, theirs: str) -> None:
        self._objects = objects = workspace.objects
        self._is_regenerated = matcher(tuple(workspace.settings.regenerate))
        start, self._ours, pushed = map(objects.tree_of, (fork, ours, theirs))
        self.tree, self.conflicts, _ = merge_trees(workspace.worktree.git, objects, start, self._ours, pushed)

    def dropped_in(self, tree: str) -> Iterator[str]:
        """The files in which `tree` lacks the team's change. No later merge would bring that again.

        A conflict may end in the target's favour, unless nothing at all is left of the merge.
        """
        changed = {each.path for each in self._objects.changes(self._ours, tree)}
        for path in (each.path for each in self._objects.changes(self._ours, self.tree)):
            if not (path in changed or self._is_regenerated(path) or (changed and path in self.conflicts)):
                yield path

"""Takes an agent's edits of the board's own files out of its work, and keeps them as a patch."""

import os
from pathlib import PurePath

from lanes.git.objects import SYMLINK_MODE, Change
from lanes.lane.workspace import Workspace
from lanes.lane.worktree.worktree import Snapshot
from lanes.model.jobs import AttemptJob
from lanes.model.text import listed


def without_board_edits(workspace: Workspace, job: AttemptJob, start: str, snapshot: Snapshot) -> Snapshot:
    """`start` is the tree that the pass began with, so an edit that a person or a merge brought stays."""
    if not (names := {*job.board_files, *workspace.config.own_files}):
        return snapshot

    objects = workspace.objects

    def is_left_out(change: Change) -> bool:
        path = PurePath(os.fsdecode(change.raw_path))
        if change.old and change.old.mode == SYMLINK_MODE:  # `sed -i` puts a file in the place of a link.
            path = PurePath(os.path.normpath(path.parent / os.fsdecode(objects.content_of(change.old))))
        if names.isdisjoint(map(str, (path, *path.parents))):
            return False
        # Only an edit can resolve a conflict in that file. The markers that the target has are only quoted.
        on_target = objects.find(objects.tree_of(job.base), change.path)
        return _markers(objects.content_of(change.old)) <= _markers(objects.content_of(on_target))

    if not (edits := list(filter(is_left_out, objects.changes(start, snapshot.tree)))):
        return snapshot
    paths, patch = [os.fsdecode(each.raw_path) for each in edits], f"{job.attempt_id}.board.patch"
    with workspace.log(patch) as file:
        file.write(
            workspace.worktree.git.raw("diff-tree", "-p", "--binary", start, snapshot.tree, "--", *paths)
        )
    remark = (
        f"An edit of {listed([each.path for each in edits])} was left out, since the board's own files are "
        f"never work. It is kept in {workspace.shown(patch)}"
    )
    return snapshot._replace(tree=workspace.worktree.restore(start, paths), board_edits=(remark,))


def _markers(content: bytes) -> int:
    return (b"\n" + content).count(b"\n<<<<<<< ")

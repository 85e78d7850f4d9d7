"""Shows a task's own check only that task's change, in a tree that holds other work too."""

from typing import NamedTuple

from lanes.git.merge import merge_trees
from lanes.lane.workspace import Workspace
from lanes.model.jobs import CheckJob, Owner


class View(NamedTuple):
    base: str
    head: str
    paths: tuple[str, ...]


def own_view(workspace: Workspace, job: CheckJob, owner: Owner) -> View:
    """Its base is a new commit of the job's tree without that change. No ref keeps it or its head."""
    objects, author = workspace.objects, workspace.config.author
    tree = objects.tree_of(job.commit)
    before = after = tree
    message = "No change\n"
    if owner.commit and (parent := objects.resolve(f"{owner.commit}~^{{tree}}")):
        before, after = parent, objects.tree_of(owner.commit)
        message = objects.read(owner.commit).partition(b"\n\n")[2].decode(errors="replace")
    paths = tuple(sorted({change.path for change in objects.changes(before, after)}))
    without, conflicts, _ = merge_trees(workspace.worktree.git, objects, after, tree, before)
    if conflicts or without == objects.tree_of(job.base):
        return View(job.base, job.commit, paths)
    base = objects.commit(without, (job.base,), "The work of other tasks\n", author)
    return View(base, objects.commit(tree, (base,), message, author), paths)

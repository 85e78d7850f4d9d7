"""Makes the commit that a task starts from, if its blockers' work is on other branches."""

from collections.abc import Sequence

from lanes.git.command import Git
from lanes.landing.builder import Builder
from lanes.model.errors import LanesError
from lanes.model.text import listed


def combine(git: Git, builder: Builder, commits: Sequence[str]) -> str:
    """One of the commits if it holds the others, and otherwise their merge."""
    if len(set(commits)) == 1:
        return commits[0]
    base, *others = git("merge-base", "--independent", *commits).split()
    for other in others:
        merge = git.run("merge-tree", "--write-tree", "--name-only", "--no-messages", base, other)
        tree, *conflicts = merge.stdout.decode(errors="replace").split("\n")
        if merge.returncode:
            raise LanesError(f"its blockers' branches conflict in {listed(list(filter(None, conflicts)))}")
        base = builder.commit(tree, (base, other), "Merge the work that a task builds on\n", to_land=True)
    return base

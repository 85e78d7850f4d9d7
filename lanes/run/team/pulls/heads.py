"""Takes in the commits that people push to a pull request's branch."""

from msgspec.structs import replace

from lanes.git.merge import merge_trees
from lanes.landing.proposals import Proposal, blockers_of, read_proposals
from lanes.landing.stack import combine
from lanes.model.attempts import Work
from lanes.model.errors import LanesError
from lanes.model.tasks import Task
from lanes.run.team.pulls.context import Context


def base_of(context: Context, task: Task, head: str, earlier: str, *, tip: str | None = None) -> str:
    """What the task's own change sits on, after whatever people have merged into its branch."""
    git, proposals = context.git, read_proposals(context.board)
    below = (
        proposals[each.id].head for each in blockers_of(task, context.board.get)[0] if each.id in proposals
    )
    forks = [
        fork
        for other in (earlier, tip or context.base_tip, *below)
        if (fork := git.ask("merge-base", head, other))
    ]
    try:
        return combine(git, context.builder, forks or [earlier])
    except LanesError:
        return forks[0]


def work_between(context: Context, template: Work, base: str, commit: str, pushed: str) -> Work:
    objects = context.builder.objects
    changes = objects.changes(objects.tree_of(base), objects.tree_of(commit))
    return replace(
        template,
        base=base,
        commit=commit,
        paths=tuple(each.path for each in changes),
        kept_both=(),
        accepted=pushed,
    )


def with_unsent_commits(context: Context, proposal: Proposal, theirs: str) -> str:
    """A commit on top of theirs that has the unsent work too. If that conflicts, it has the markers."""
    objects = context.builder.objects
    start, pushed, unsent = map(objects.tree_of, (proposal.sent or proposal.base, theirs, proposal.head))
    tree = merge_trees(context.git, objects, start, pushed, unsent).tree
    return context.builder.commit(tree, (theirs,), "Unsent work\n", to_land=False)


def is_on_base(context: Context, proposal: Proposal) -> bool:
    """Whether the base has the proposal's commits, and also their change.

    A dependent that dropped this change still brings its commits along, so the files must be compared too.
    """
    if not context.git.contains(context.base_tip, proposal.head):
        return False
    objects = context.builder.objects
    start, tip, head = map(objects.tree_of, (proposal.base, context.base_tip, proposal.head))
    return merge_trees(context.git, objects, start, tip, head).tree == tip

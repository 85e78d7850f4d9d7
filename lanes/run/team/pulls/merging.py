"""Merges a pull request that is approved and green, for a run that was asked to."""

from lanes.forge.protocol import CiState, ForgeError, Opinion, PullRequest
from lanes.landing.proposals import Proposal
from lanes.model.text import listed
from lanes.run.team.pulls.context import Context

_EARLIER_HEADS = 5


def merge_if_ready(context: Context, proposal: Proposal, pull: PullRequest) -> bool:
    if pull.is_draft or pull.base_branch != context.base.branch:
        return False
    stands_alone = context.git.contains(context.base_tip, proposal.base)
    if not (stands_alone and _is_approved(context, pull) and _is_green(context, proposal, pull)):
        return False
    try:
        context.forge.merge(pull.number, head=pull.head, method=context.team.settings.merge_method)
    except ForgeError as error:
        if not error.is_refusal:
            raise
        context.tell(f"{pull.url} is approved and green, and is not merged yet: {error}")
        return False
    return True


def _is_approved(context: Context, pull: PullRequest) -> bool:
    """A writer has approved since an agent last changed it, and none still asks for changes."""
    forge, git = context.forge, context.git
    reviews = (each for each in forge.reviews(pull.number) if each.opinion is not Opinion.COMMENTED)
    last = {each.author: each for each in reviews if forge.can_write(each.author)}.values()
    if {each.opinion for each in last} != {Opinion.APPROVED}:
        return False
    changed = git("rev-list", "-n1", "--first-parent", "--grep=^Lanes-Task: ", pull.head, "--") or pull.head
    if not (is_current := any(git.contains(each.commit, changed) for each in last if each.commit)):
        context.tell(
            f"{pull.url} has changed since it was approved, and is merged once it is approved again."
        )
    return is_current


def _is_green(context: Context, proposal: Proposal, pull: PullRequest) -> bool:
    """CI that has reported on an earlier head or on the base, and not on this head, is still to start."""
    forge = context.forge
    if not (checks := forge.ci_checks(pull.head)):
        walk = ("--first-parent", f"-n{_EARLIER_HEADS}", f"{pull.head}^", f"^{proposal.base}", "--")
        return not any(map(forge.ci_checks, (*context.git("rev-list", *walk).split(), context.base_tip)))
    if cancelled := [each.name for each in checks if each.state is CiState.CANCELLED]:
        context.tell(f"{pull.url} is approved, and waits for CI that was cancelled: {listed(cancelled)}.")
    return all(each.state is CiState.PASSED for each in checks)

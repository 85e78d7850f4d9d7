"""The diffs that a report may show: cut to its budget, and never one that may hold a secret."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from lanes.git.command import Git
from lanes.model.attempts import Attempt, Gate, Verdict
from lanes.model.hints import id_argument
from lanes.report import diffs

# Characters of diff in a whole report, and the least and most that one commit gets. So too for responses.
_BUDGET, _LEAST, _MOST = 20_000_000, 2_000, 200_000
# A verdict of one of these shows that the work has been past the secrets gate, which goes first.
_PAST_SECRETS = (Gate.SECRETS, Gate.PROTECT, Gate.CHECK, Gate.TASK_CHECK, Gate.HELD_OUT, Gate.JUDGE)
_HOLDS_A_SECRET = "it holds a secret"
_UNREAD = "the secrets gate never read it"


class Patch(NamedTuple):
    text: str = ""
    cut: bool = False
    withheld: bool = False  # The text then says why.


def share(among: int) -> int:
    return max(_LEAST, min(_MOST, _BUDGET // max(among, 1)))


def tells_of_a_secret(verdict: Verdict) -> bool:
    """A waiver counts too. It passes, with a remark."""
    return verdict.gate is Gate.SECRETS and (not verdict.passed or bool(verdict.remarks))


def waived_patch(commit: str) -> Patch:
    return Patch(f"Left out, since {_HOLDS_A_SECRET}. `git show {commit[:12]}` shows it.\n", withheld=True)


def read_patches(git: Git, commits: Iterable[str], by_task: Sequence[Sequence[Attempt]]) -> dict[str, Patch]:
    """By commit. `by_task` has each task's attempts as the board has them now, with every verdict."""
    wanted, withheld = set(commits), _withheld(by_task)
    most = share(len(wanted))
    found = {
        commit: Patch(text[:most], cut=len(text) > most)
        for commit, text in diffs.readable_patches(git, list(wanted - withheld.keys()))
    }
    return found | {commit: Patch(why, withheld=True) for commit, why in withheld.items()}


def _withheld(by_task: Sequence[Sequence[Attempt]]) -> dict[str, str]:
    # That gate gives no verdict where it has no secret to look for.
    without_secrets = {
        (attempt.run_id, attempt.node)
        for attempts in by_task
        for attempt in attempts
        if {verdict.gate for verdict in attempt.gates} & {Gate.SECRETS, Gate.PROTECT} == {Gate.PROTECT}
    }
    found: dict[str, str] = {}
    for attempts in by_task:
        why = None
        for attempt in attempts:
            secrets = [verdict for verdict in attempt.gates if verdict.gate is Gate.SECRETS]
            if any(map(tells_of_a_secret, secrets)):
                why = _HOLDS_A_SECRET
            elif attempt.landed_commit or any(verdict.gate in _PAST_SECRETS for verdict in attempt.gates):
                why = None
            elif attempt.commit and (why or (attempt.run_id, attempt.node) not in without_secrets):
                why = _UNREAD  # An attempt may start from the files of the one before.
            if why:
                text = f"Left out, since {why}. `lanes diff {id_argument(attempt.id)}` shows it.\n"
                commits = (attempt.commit, attempt.landed_commit, *(verdict.sha for verdict in secrets))
                found |= dict.fromkeys(filter(None, commits), text)
    return found

"""The diffs that a report may show: cut to its budget, and never one that may hold a secret."""

from collections.abc import Iterable
from typing import NamedTuple

from lanes.git.command import Git
from lanes.model.attempts import Attempt, Gate, Verdict
from lanes.model.hints import id_argument
from lanes.report import diffs

# Characters of diff in a whole report, and the least and most that one commit gets. So too for responses.
_BUDGET, _LEAST, _MOST = 20_000_000, 2_000, 200_000
_LEFT_OUT = "Left out, since it holds a secret."


class Patch(NamedTuple):
    text: str = ""
    cut: bool = False
    withheld: bool = False  # The text then says why.


def characters_each(count: int) -> int:
    return max(_LEAST, min(_MOST, _BUDGET // max(count, 1)))


def found_a_secret(verdict: Verdict) -> bool:
    """A waived secret counts too. Its verdict passes, but has a remark."""
    return verdict.gate is Gate.SECRETS and (not verdict.passed or bool(verdict.remarks))


def waived_patch(commit: str) -> Patch:
    return Patch(f"{_LEFT_OUT} `git show {commit[:12]}` shows it.\n", withheld=True)


def read_patches(git: Git, commits: Iterable[str], attempts: Iterable[Attempt]) -> dict[str, Patch]:
    """By commit. `attempts` must be as the board has them now, so that they hold every verdict."""
    wanted, withheld = set(commits), _withheld(attempts)
    most = characters_each(len(wanted))
    found = {
        commit: Patch(text[:most], cut=len(text) > most)
        for commit, text in diffs.readable_patches(git, list(wanted - withheld.keys()))
    }
    return found | {commit: Patch(why, withheld=True) for commit, why in withheld.items()}


def _withheld(attempts: Iterable[Attempt]) -> dict[str, str]:
    """By commit: the text to show in place of a diff that may hold a secret."""
    found: dict[str, str] = {}
    for attempt in attempts:
        if secrets := [verdict.sha for verdict in attempt.gates if found_a_secret(verdict)]:
            text = f"{_LEFT_OUT} `lanes diff {id_argument(attempt.id)}` shows it.\n"
            found |= dict.fromkeys(filter(None, (attempt.commit, attempt.landed_commit, *secrets)), text)
    return found

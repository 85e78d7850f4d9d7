"""Reads from git's history which attempts have landed."""

from lanes.git.command import Git

_FORMAT = "--format=%H %(trailers:key=Lanes-Attempt,valueonly,separator=%x20)"


def landed_attempts(git: Git, *revisions: str) -> dict[str, str]:
    """Each attempt's commit, by the attempt's ID."""
    lines = map(str.split, git("log", "--no-show-signature", _FORMAT, *revisions, "--").splitlines())
    return {attempt_id: commit for commit, *attempt_ids in lines for attempt_id in attempt_ids}

"""Collects what an agent should answer on a pull request: its writers' reviews, and its failed CI."""

import re
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

from lanes.forge.protocol import CiCheck, CiState, Comment, Forge, Opinion, PullRequest, Review
from lanes.model.text import listed, one_line

_COMMAND = re.compile(r"\s*/lanes\b[:,\s]*", re.IGNORECASE)
_ANSWERED = re.compile(r"<!-- lanes:answered ([\w: ]*) -->")
_LONGEST_TEXT = 60_000
_LOGS_BUDGET = 24_000
_MOST_LOGS = 6
_HUNK_LINES = 6


class Feedback(NamedTuple):
    keys: tuple[str, ...]  # one for each review, comment or failed commit
    summary: str
    text: str


def answered_marker(keys: Collection[str]) -> str:
    """Marks the comment that answers this feedback, so that even a new board sees it as handled."""
    return f"<!-- lanes:answered {' '.join(keys)} -->"


def gather(
    forge: Forge, pull: PullRequest, handled: Collection[str], base_tip: str, tell: Callable[[str], None]
) -> Feedback | None:
    def may_steer(user: str) -> bool:
        if not (allowed := forge.can_write(user)):
            tell(f"What {one_line(user)} asks on {pull.url} is ignored, as the forge shows no write access.")
        return allowed

    comments = forge.comments(pull.number)
    markers = (
        keys for each in comments if each.author == pull.author for keys in _ANSWERED.findall(each.body)
    )
    known = {*handled, *" ".join(markers).split()}
    found = [
        *_from_reviews(forge.reviews(pull.number), known, may_steer),
        *_from_commands(comments, known, may_steer),
        *_from_ci(forge, pull, known, base_tip),
    ]
    taken: list[Feedback] = []
    size = 0
    for each in found:
        if taken and size + len(each.text) > _LONGEST_TEXT:
            break  # The rest is for the next repair.
        taken.append(each)
        size += len(each.text)
    if not taken:
        return None
    return Feedback(
        keys=tuple(key for each in taken for key in each.keys),
        summary=listed(list(dict.fromkeys(each.summary for each in taken))),
        text="\n\n".join(each.text[:_LONGEST_TEXT] for each in taken),
    )


def is_red(forge: Forge, commit: str) -> bool:
    return any(each.state is CiState.FAILED for each in forge.ci_checks(commit))


def _from_reviews(
    reviews: list[Review], known: set[str], may_steer: Callable[[str], bool]
) -> Iterator[Feedback]:
    approvals = {each.author: at for at, each in enumerate(reviews) if each.opinion is Opinion.APPROVED}
    for at, review in enumerate(reviews):
        key, asks = f"review:{review.id}", review.opinion is Opinion.CHANGES_REQUESTED
        # Whoever approves has no more wishes, and that holds for their earlier ones too.
        is_open = at > approvals.get(review.author, -1) and bool(asks or review.comments)
        if (is_open or _COMMAND.match(review.body)) and key not in known and may_steer(review.author):
            on_lines = (_on_a_line(each) for each in review.comments if may_steer(each.author))
            parts = (f"### A review by {one_line(review.author)}", review.body.strip(), *on_lines)
            yield Feedback((key,), f"a review by {review.author}", "\n\n".join(filter(None, parts)))


def _on_a_line(comment: Comment) -> str:
    place = one_line(comment.path or "", 500) + (f", line {comment.line}" if comment.line else "")
    code = _indented("\n".join(comment.hunk.splitlines()[-_HUNK_LINES:]))
    return "\n\n".join(filter(None, (f"On {place}:", code, comment.body.strip())))


def _from_commands(
    comments: list[Comment], known: set[str], may_steer: Callable[[str], bool]
) -> Iterator[Feedback]:
    """Only a comment that begins with /lanes is feedback."""
    for comment in comments:
        key, command = f"comment:{comment.id}", _COMMAND.match(comment.body)
        if command and key not in known and may_steer(comment.author):
            text = f"### A comment by {one_line(comment.author)}\n\n{comment.body[command.end() :].strip()}"
            yield Feedback((key,), f"a comment by {comment.author}", text)


def _from_ci(forge: Forge, pull: PullRequest, known: set[str], base_tip: str) -> Iterator[Feedback]:
    """It waits for all of the checks, so that one repair sees every failure."""
    key = f"ci:{pull.head}"
    checks = [] if key in known else forge.ci_checks(pull.head)
    failed = [each for each in checks if each.state is CiState.FAILED]
    if not failed or any(each.state is CiState.PENDING for each in checks):
        return
    red_on_base = {each.name for each in forge.ci_checks(base_tip) if each.state is CiState.FAILED}
    if failed := [each for each in failed if each.name not in red_on_base]:
        shown = failed[:_MOST_LOGS]
        texts = (_failed_check(forge, each, _LOGS_BUDGET // len(shown)) for each in shown)
        yield Feedback((key,), f"failed CI ({listed([each.name for each in failed])})", "\n\n".join(texts))


def _failed_check(forge: Forge, check: CiCheck, budget: int) -> str:
    output = "\n".join(filter(None, (check.summary[:2000], check.url, forge.ci_log(check)[-budget:])))
    return f"### CI failed: {one_line(check.name, 200)}\n\n{_indented(output)}"


def _indented(text: str) -> str:
    return "\n".join(f"    {line}" for line in text.splitlines())

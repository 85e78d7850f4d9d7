"""The sentences that the HTML and the Markdown report share."""

from collections import Counter

from msgspec.structs import replace

from lanes.model.events import Limit, StopReason
from lanes.model.tasks import DoneHow
from lanes.model.text import one_line
from lanes.model.workers import Role, role_of
from lanes.report.limits import share_sentences
from lanes.report.page.digest import Digest, RunDigest
from lanes.report.records.status import RunStatus
from lanes.report.terminal.board_sections import count_words, some_of
from lanes.report.terminal.summary import STOP_WORDS, headline, notes
from lanes.report.wording import counted, duration

_WITH_A_CHANGE = (DoneHow.LANDED, DoneHow.BRANCHED, DoneHow.MERGED)


def title(digest: Digest) -> str:
    if digest.since:
        return f"{counted(len(digest.runs), 'run')} since {digest.since:%b %d, %H:%M}"
    return headline(_with_the_board_now(digest))


def ending(run: RunDigest) -> str:
    if run.stop_reason is StopReason.DRAINED:
        return "Finished" if run.attempts or run.done else "Nothing to do"
    return STOP_WORDS[run.stop_reason] if run.stop_reason else "Died" if run.state == "died" else "Running"


def passed_over(newest: RunStatus | None) -> str:
    if newest is None:
        return ""
    cause = f": {one_line(newest.detail, 500).rstrip('.')}" if newest.detail else ""
    why = "" if newest.stop_reason is StopReason.DRAINED else f" {headline(newest)}{cause}."
    return f"The newest run, {newest.run_id}, did no work, so this is the last one that did.{why}"


def whole_board(digest: Digest) -> str:
    queued = f" Queued for a run: {some_of(digest.queued, digest.queued_count)}." if digest.queued else ""
    return f"The whole board now: {', '.join(count_words(digest.board))}.{queued}"


def covering_command(digest: Digest) -> str:
    """For one report on these runs and the others that are named."""
    first = min(run.started_at for run in (*digest.runs, *digest.other_runs))
    return f"lanes report --since {first.astimezone():%Y-%m-%dT%H:%M:%S}"


def why_that_long(digest: Digest) -> str:
    work = sum(digest.phase_seconds.values())
    if not work or not digest.lane_seconds:
        return ""
    limits = digest.status.limits
    sentences = [*share_sentences(limits if digest.status.attempts else None), *_pause_sentences(digest)]
    sentences.append(f"The lanes were busy {min(1.0, work / digest.lane_seconds):.0%} of the time.")
    # A task's time includes its waits, so under another limit a long path says nothing of dependencies.
    by_chains = next(iter(limits.shares)) in (Limit.AGENTS, Limit.CHAINS) if limits else not digest.pauses
    if by_chains and len(digest.critical_steps) > len(digest.runs):
        sentences.append(
            f"The critical path, {counted(len(digest.critical_path), 'task')}, took "
            f"{duration(digest.critical_seconds)} of {duration(digest.seconds)}."
        )
    if checks := [job.spans for job in digest.timeline if role_of(job.lane) is Role.CHECKER]:
        seconds = sum(spans[-1].end - spans[0].start for spans in checks)
        sentences.append(f"The checkers ran {counted(len(checks), 'job')}, for {duration(seconds)} in all.")
    return " ".join(sentences)


def _pause_sentences(digest: Digest) -> list[str]:
    seconds: dict[str, float] = {}
    for pause in digest.pauses:
        seconds[pause.agent] = seconds.get(pause.agent, 0.0) + pause.end - pause.start
    return [
        f"The agent {one_line(agent)} was paused for {duration(total)}." for agent, total in seconds.items()
    ]


def cautions(digest: Digest) -> list[str]:
    found = [*notes(_with_the_board_now(digest)), *digest.warnings]
    if unchecked := sum(task.done_how in _WITH_A_CHANGE and task.checked is False for task in digest.tasks):
        found.append(f"{counted(unchecked, 'task')} landed with no check run.")
    return found


def _with_the_board_now(digest: Digest) -> RunStatus:
    needs = Counter(item.need for item in digest.review)
    return replace(digest.status, board_counts=digest.board, review_counts=dict(needs))

"""The parts of a summary that speak for the whole board, whichever run left it so."""

from collections.abc import Mapping

from lanes.model.overview import Overview, ReviewRow
from lanes.model.review import Need
from lanes.model.tasks import Status
from lanes.model.text import listed, one_line, printable
from lanes.report.failures import led_by_tests
from lanes.report.records.status import RunStatus
from lanes.report.terminal.lines import Line, Tone, named

_MOST_LISTED = 20
_MOST_FOLLOW_UPS = 10
_MOST_NAMED = 5
_APART = (Need.FOLLOW_UP, Need.IN_REVIEW)  # These have sections of their own.
_COUNT_WORDS = {
    Status.DONE: "done",
    Status.PARKED: "parked",
    Status.IN_PROGRESS: "in progress",
    Status.TODO: "to do",
    Status.BACKLOG: "in the backlog",
    Status.CANCELLED: "cancelled",
}


def without_backlog(counts: Mapping[Status, int]) -> dict[Status, int]:
    """For comparing a run's counts with the board's. The backlog can grow without the run counting it."""
    return {status: counts.get(status, 0) for status in Status if status is not Status.BACKLOG}


def counts_line(counts: Mapping[Status, int]) -> Line:
    return [(f"The whole board: {' · '.join(count_words(counts))}", "plain")]


def count_words(counts: Mapping[Status, int]) -> list[str]:
    found = [f"{counts[status]:,} {word}" for status, word in _COUNT_WORDS.items() if counts.get(status)]
    return found or ["no tasks"]


def differing_counts(status: RunStatus) -> list[Line]:
    """The board's counts, unless the run's own say the same."""
    if status.board_counts is None:
        return []
    counts = without_backlog(status.board_counts)
    # A run's summary counts what it did itself, and not what was done before it.
    own = without_backlog(status.counts) | {Status.DONE: sum(status.done.values())}
    own[Status.CANCELLED] = counts[Status.CANCELLED]
    return [] if counts == own else [counts_line(counts)]


def board_sections(board: Overview, *, hints: bool = True) -> list[list[Line]]:
    return [
        [[(printable(board.board_error), "bad")]] if board.board_error else [],
        _in_review(board),
        _needs_you(board, hints),
        _follow_ups(board, hints),
        _queued(board),
    ]


def _in_review(board: Overview) -> list[Line]:
    rows = [row for row in board.review if row.need is Need.IN_REVIEW][:_MOST_LISTED]
    lines: list[Line] = []
    for row in rows:
        where = one_line(row.reason.removeprefix("in review: "), 300)
        lines += [[(f"  {one_line(row.task_id, 80)}", "plain"), (f"  {where}", "faint")], *_waiting(row)]
    return _section("In review", lines, board.review_counts.get(Need.IN_REVIEW, 0) - len(rows))


def _needs_you(board: Overview, hints: bool) -> list[Line]:
    rows = [row for row in board.review if row.need not in _APART][:_MOST_LISTED]
    lines: list[Line] = []
    for row in rows:
        tone: Tone = "warn" if row.need in (Need.QUESTION, Need.ALREADY_DONE) else "bad"
        lines += task_and_reason(row.task_id, led_by_tests(row.reason, row.failed_tests), tone)
        lines += _waiting(row) + _command(row, hints)
    total = sum(number for need, number in board.review_counts.items() if need not in _APART)
    return _section("Needs you", lines, total - len(rows))


def task_and_reason(task_id: str, reason: list[str], tone: Tone) -> list[Line]:
    first, *rest = (one_line(text, 500) for text in reason)
    lines: list[Line] = [[(f"  {one_line(task_id, 80)}", tone), (f": {first}", "plain")]]
    lines += ([(f"    {text}", "plain")] for text in rest)
    return lines


def _follow_ups(board: Overview, hints: bool) -> list[Line]:
    rows = [row for row in board.review if row.need is Need.FOLLOW_UP][:_MOST_FOLLOW_UPS]
    lines: list[Line] = []
    for row in rows:
        whence = f"  ({one_line(row.reason)})"
        lines.append([(f"  {named(row.task_id, row.title)}", "plain"), (whence, "faint")])
        lines += _waiting(row) + _command(row, hints)
    return _section("Follow-ups", lines, board.review_counts.get(Need.FOLLOW_UP, 0) - len(rows))


def _queued(board: Overview) -> list[Line]:
    if not board.queued:
        return []
    stalled = dict(list(board.queued_obstacles.items())[:_MOST_LISTED])
    lines = [line for name, why in stalled.items() for line in task_and_reason(name, [why], "warn")]
    if others := board.queued_count - len(stalled):
        names = tuple(name for name in board.queued if name not in stalled)
        lines.append([(f"  {some_of(names, others) if names else f'… and {others:,} more'}", "plain")])
    return [[("Queued", "strong")], *lines]


def _waiting(row: ReviewRow) -> list[Line]:
    if not row.waiting:
        return []
    verb = "waits" if row.waiting_count == 1 else "wait"
    return [
        [(f"    {row.waiting_count:,} {verb} for it: {some_of(row.waiting, row.waiting_count)}", "faint")]
    ]


def some_of(names: tuple[str, ...], total: int) -> str:
    shown = names[:_MOST_NAMED]
    return listed(shown) + (f" and {total - len(shown):,} more" if total > len(shown) else "")


def _command(row: ReviewRow, hints: bool) -> list[Line]:
    return [[(f"    {printable(row.command)}", "busy")]] if hints else []


def _section(heading: str, lines: list[Line], more: int) -> list[Line]:
    rest: list[Line] = [[(f"  … and {more:,} more", "faint")]] if more else []
    return [[(heading, "strong")], *lines, *rest] if lines else []

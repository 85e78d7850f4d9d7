"""The closing summary of a run, and what `lanes status` says of the board when no run has ended."""

from msgspec.structs import replace

from lanes.model.events import AgentState, StopReason
from lanes.model.overview import Overview
from lanes.model.review import Need
from lanes.model.tasks import DoneHow, Status
from lanes.model.text import listed, one_line, printable
from lanes.report.failures import led_by_tests, name_of_test
from lanes.report.limits import share_sentences
from lanes.report.records.status import RunStatus
from lanes.report.terminal.board_sections import (
    board_sections,
    counts_line,
    differing_counts,
    task_and_reason,
    without_backlog,
)
from lanes.report.terminal.lines import DONE_WORDS, Line, Tone, about, named, parked_words
from lanes.report.terminal.next_steps import next_section, steps_after_run, steps_for_board
from lanes.report.wording import cost, counted, duration

STOP_WORDS = {
    StopReason.DRAINED: "Drained the board",
    StopReason.MAX_ITERATIONS: "Reached --max-iterations",
    StopReason.MAX_COST: "Reached --max-cost",
    StopReason.MAX_TIME: "Reached --max-time",
    StopReason.STOPPED: "Stopped as asked",
    StopReason.BASELINE_RED: "The checks fail on the target",
    StopReason.NO_AGENT: "No agent can work",
    StopReason.ERROR: "The run failed",
    StopReason.STALE: "Stale: too many tasks were parked in a row",
    StopReason.STUCK: "Stuck: what is left needs a person",
    StopReason.INTERRUPTED: "Interrupted",
}
_MOST_LISTED = 20
_KNOWN_LISTED = 5


def headline(status: RunStatus) -> str:
    if status.state == "died":
        return f"The run died (process {status.pid} is gone)"
    if status.stop_reason is StopReason.DRAINED and not _drained_the_board(status):
        return "Finished this run's tasks" if status.attempts or status.done else "Found nothing to run"
    return STOP_WORDS[status.stop_reason] if status.stop_reason else "Still running"


def _drained_the_board(status: RunStatus) -> bool:
    """Whether the run had every task, and only pull requests are left of them."""
    if (counts := status.board_counts) is None:
        return False
    left = counts[Status.TODO] + counts[Status.IN_PROGRESS] + counts[Status.PARKED]
    had_all = without_backlog(counts) == without_backlog(status.counts)
    return had_all and left == status.review_counts.get(Need.IN_REVIEW, 0)


def facts(status: RunStatus) -> str:
    found = [f"{number:,} {DONE_WORDS[how]}" for how, number in status.done.items()]
    found += [] if found or status.in_review_count else ["nothing landed"]
    found += (text for text, _ in parked_words(status.counts[Status.PARKED], status.questions))
    if status.in_review_count:
        found.append(f"{status.in_review_count:,} in review")
    if left := status.counts[Status.TODO] + status.counts[Status.IN_PROGRESS] - status.in_review_count:
        found.append(f"{left:,} left")
    took = duration((status.updated_at - status.started_at).total_seconds())
    spent = cost(status.total_cost_usd, status.estimated_cost_usd, status.unknown_cost_passes)
    return " · ".join([*found, counted(status.attempts, "attempt"), took, spent])


def summary(status: RunStatus, *, hints: bool = True) -> list[Line]:
    """Of a run that has ended: what landed, what did not and why, what it cost, and what to type next."""
    tone: Tone = "good" if status.exit_code == 0 else "bad" if status.exit_code == 1 else "warn"
    lines: list[Line] = [[(f"{headline(status)}.", tone)]]
    lines += ([(f"  {text}", "plain")] for text in printable(status.detail).splitlines())
    lines.append([(facts(status), "plain")])
    lines += differing_counts(status)
    if status.attempts:
        lines += ([(sentence, "faint")] for sentence in share_sentences(status.limits))
    cautions: list[Line] = [[(note, "warn")] for note in notes(status)]
    return lines + _spaced(
        _done_section(status),
        *board_sections(status, hints=hints),
        _recorded_needs(status),
        _look_section(status),
        _flaky_section(status),
        cautions,
        next_section(steps_after_run(status) if hints else []),
    )


def beside_a_live_run(status: RunStatus) -> list[Line]:
    """What follows the panel."""
    counts = without_backlog(status.board_counts or status.counts)
    # The run's own counts trail the board by a moment, so only their total is compared.
    has_others = sum(counts.values()) != sum(without_backlog(status.counts).values())
    return _spaced(
        [counts_line(counts)] if has_others else [],
        *board_sections(status),
        _recorded_needs(status),
        next_section(steps_for_board(status, running=True)),
    )


def before_any_run(board: Overview, *, starting: bool) -> list[Line]:
    counts = (
        [counts_line(board.board_counts)] if board.board_counts and any(board.board_counts.values()) else []
    )
    if starting:  # It is not known yet which tasks the run takes.
        board = replace(board, queued=(), run_queued=None)
    return counts + _spaced(*board_sections(board), next_section(steps_for_board(board, running=False)))


def _spaced(*sections: list[Line]) -> list[Line]:
    return [line for section in sections if section for line in ([], *section)]


def _done_section(status: RunStatus) -> list[Line]:
    moved = (
        f", {one_line(status.target)} {status.base[:8]}..{status.tip[:8]}"
        if status.tip != status.base
        else ""
    )
    lines: list[Line] = [[("Done", "strong"), (moved, "plain")]]
    if earlier := sum(status.done.values()) - len(status.last_done):
        lines.append([(f"  … {earlier:,} before these", "faint")])
    for task in status.last_done:
        mark = one_line(task.commit)[:8] if task.commit else DONE_WORDS[task.done_how or DoneHow.MARKED]
        lines.append([(f"  {mark:<8}  ", "faint"), (named(task.task_id, task.title), "plain")])
    return lines if status.last_done else []


def _recorded_needs(status: RunStatus) -> list[Line]:
    """What the run itself knew, for when the board cannot be read."""
    if status.board_counts is not None or not status.needs_person:
        return []
    lines: list[Line] = [[("Needs you", "strong"), (", as the run recorded it", "plain")]]
    for task_id, why in list(status.needs_person.items())[:_MOST_LISTED]:
        lines += task_and_reason(task_id, led_by_tests(why, status.failed_tests.get(task_id, ())), "bad")
    if status.needs_person_count > _MOST_LISTED:
        lines.append([(f"  … and {status.needs_person_count - _MOST_LISTED:,} more", "faint")])
    return lines


def _look_section(status: RunStatus) -> list[Line]:
    lines: list[Line] = [[("Worth a look", "strong")]]
    for task_id, remarks in list(status.worth_a_look.items())[:_MOST_LISTED]:
        lines.append(
            [(f"  {one_line(task_id, 80)}", "warn"), (f": {one_line('; '.join(remarks), 500)}", "plain")]
        )
    if status.worth_a_look_count > _MOST_LISTED:
        lines.append([(f"  … and {status.worth_a_look_count - _MOST_LISTED:,} more in the report", "faint")])
    return lines if status.worth_a_look else []


def _flaky_section(status: RunStatus) -> list[Line]:
    lines: list[Line] = [[("Flaky tests", "strong")]]
    for test_id, times in list(status.flaky_tests.items())[:_MOST_LISTED]:
        lines.append([(f"  {name_of_test(test_id)}", "plain"), (f"  {counted(times, 'time')}", "faint")])
    if len(status.flaky_tests) > _MOST_LISTED:
        lines.append([("  … and more in the report", "faint")])
    return lines if status.flaky_tests else []


def notes(status: RunStatus) -> list[str]:
    found = [f"Flaky check: {one_line(command)}" for command in status.flaky_checks]
    if status.known_failures == 1:
        found.append("1 test fails on the target and does not count.")
    elif status.known_failures:
        found.append(f"{status.known_failures:,} tests fail on the target and do not count.")
    if names := [name_of_test(test) for test in status.known_tests[:_KNOWN_LISTED]]:
        more = status.known_failures - len(names)
        found.append(f"Known to fail: {', '.join(names)}" + (f" and {more:,} more" if more else ""))
    for name, agent in status.agents.items():
        if agent.state is AgentState.DROPPED and agent.reason not in status.detail:
            found.append(about(f"Dropped {name}", agent.reason))
    if status.parked_earlier and status.board_counts is None:
        found.append(f"Parked earlier: {listed(status.parked_earlier)}")
    return found

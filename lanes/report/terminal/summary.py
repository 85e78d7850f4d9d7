"""The closing summary of a run."""

from lanes.model.events import AgentState, StopReason
from lanes.model.hints import UNKNOWN_RUN, Hint, id_argument
from lanes.model.tasks import DoneHow, Status
from lanes.model.text import listed, one_line, printable
from lanes.report.failures import led_by_tests, name_of_test
from lanes.report.limits import share_sentences
from lanes.report.records.status import RunStatus
from lanes.report.terminal.lines import DONE_WORDS, Line, Tone, about, named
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
_WIDEST_COLUMN = 50


def headline(status: RunStatus) -> str:
    if status.state == "died":
        return f"The run died (process {status.pid} is gone)"
    return STOP_WORDS[status.stop_reason] if status.stop_reason else "Still running"


def facts(status: RunStatus) -> str:
    found = [f"{number:,} {DONE_WORDS[how]}" for how, number in status.done.items()]
    found += [] if found or status.in_review_count else ["nothing landed"]
    if parked := status.counts[Status.PARKED]:
        found.append(f"{parked:,} parked")
    if status.in_review_count:
        found.append(f"{status.in_review_count:,} in review")
    if left := status.counts[Status.TODO] + status.counts[Status.IN_PROGRESS] - status.in_review_count:
        found.append(f"{left:,} left")
    took = duration((status.updated_at - status.started_at).total_seconds())
    spent = cost(status.total_cost_usd, status.unknown_cost_passes)
    return " · ".join([*found, counted(status.attempts, "attempt"), took, spent])


def summary(status: RunStatus, *, hints: bool = True) -> list[Line]:
    """Of a run that has ended: what landed, what did not and why, what it cost, and what to type next."""
    tone: Tone = "good" if status.exit_code == 0 else "bad" if status.exit_code == 1 else "warn"
    lines: list[Line] = [[(f"{headline(status)}.", tone)]]
    lines += ([(f"  {text}", "plain")] for text in printable(status.detail).splitlines())
    lines.append([(facts(status), "plain")])
    if status.attempts:
        lines += ([(sentence, "faint")] for sentence in share_sentences(status.limits))
    cautions: list[Line] = [[(note, "warn")] for note in notes(status)]
    steps = _next_steps(status) if hints else []
    for section in (
        _done_section(status),
        _review_section(status),
        needs_person_section(status),
        _look_section(status),
        _flaky_section(status),
        cautions,
        steps,
    ):
        lines += [[], *section] if section else []
    return lines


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


def _review_section(status: RunStatus) -> list[Line]:
    lines: list[Line] = [[("In review", "strong")]]
    for task_id, where in list(status.in_review.items())[:_MOST_LISTED]:
        lines.append([(f"  {one_line(task_id, 80)}", "plain"), (f"  {one_line(where, 300)}", "faint")])
    if status.in_review_count > _MOST_LISTED:
        lines.append([(f"  … and {status.in_review_count - _MOST_LISTED:,} more", "faint")])
    return lines if status.in_review else []


def needs_person_section(status: RunStatus) -> list[Line]:
    lines: list[Line] = [[("Needs you", "strong")]]
    for task_id, why in list(status.needs_person.items())[:_MOST_LISTED]:
        first, *rest = reason_lines(status, task_id, why)
        lines.append([(f"  {one_line(task_id, 80)}", "bad"), (f": {one_line(first, 500)}", "plain")])
        lines += ([(f"    {one_line(text, 500)}", "plain")] for text in rest)
    if status.needs_person_count > _MOST_LISTED:
        lines.append([(f"  … and {status.needs_person_count - _MOST_LISTED:,} more in the report", "faint")])
    return lines if status.needs_person else []


def reason_lines(status: RunStatus, task_id: str, why: str) -> list[str]:
    """Why a task needs a person, with its failed tests first."""
    return led_by_tests(why, status.failed_tests.get(task_id, ()))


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
    if status.parked_earlier:
        found.append(f"Parked earlier: {listed(status.parked_earlier)}")
    return found


def _next_steps(status: RunStatus) -> list[Line]:
    steps = []
    if status.parked:
        steps.append((f"lanes logs {id_argument(status.parked[0])}", "see what the agent did"))
        steps.append(
            (f"lanes task retry {id_argument(status.parked[0])}", "queue it again; --note TEXT gives a hint")
        )
        if status.parked[1:]:
            steps.append(("lanes task retry --parked", "queue them all"))
    elif status.needs_person:
        steps.append((f"lanes task show {id_argument(next(iter(status.needs_person)))}", "see why it waits"))
    if rerun := rerun_hint(status):
        steps.append((rerun.command, _why_rerun(status)))
    if status.in_review:
        steps.append(("lanes sync", "see what has been merged; a run also answers the reviews"))
    if DoneHow.BRANCHED in status.done:
        steps.append(("git branch --list 'lanes/*'", "see the tasks' branches"))
    if status.attempts or status.done:
        steps.append(("lanes report", "see each diff, the timeline and the cost"))
    elif status.exit_code == 0 and not any(status.counts.values()):
        steps.append(("lanes task create TITLE", "put a task on the board"))
    # A long command must not push the other explanations off the screen.
    width = max((len(command) for command, _ in steps if len(command) <= _WIDEST_COLUMN), default=0)
    lines: list[Line] = []
    for command, why in steps:
        lines.append([(f"  {command:<{width}}  ", "plain"), (why, "faint")])
        if rerun and rerun.remark and command == rerun.command:
            lines.append([(f"    {rerun.remark}", "warn")])
    return [[("Next", "strong")], *lines] if steps else []


def rerun_hint(status: RunStatus) -> Hint | None:
    """None if the run is still going on, or has left nothing to carry on."""
    if status.state == "running" or status.stop_reason is StopReason.DRAINED:
        return None
    return status.rerun or UNKNOWN_RUN


def _why_rerun(status: RunStatus) -> str:
    nothing_to_mend = status.exit_code in (0, 130) or status.state == "died"
    return "carry on" if nothing_to_mend else "carry on, once that is put right"

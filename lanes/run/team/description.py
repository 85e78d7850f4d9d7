"""What a pull request says of a task."""

from bisect import bisect
from collections.abc import Iterator, Sequence
from itertools import accumulate

from lanes.forge.text import as_line, as_text
from lanes.model.attempts import Attempt, Gate, Purpose, Verdict, Work
from lanes.model.reports import names_of
from lanes.model.tasks import Task
from lanes.report.wording import counted, duration
from lanes.run.team import redaction
from lanes.run.team.redaction import Redact

MOST_CHARACTERS = 59_000  # GitHub takes 65,536, and a caller adds its marker.
_CHECKS = (Gate.CHECK, Gate.TASK_CHECK, Gate.HELD_OUT)
_LINE = 400


def title_of(task: Task, work: Work, redact: Redact = redaction.redact) -> str:
    return as_line(redact(work.message.strip().partition("\n")[0] or task.label or task.id), 240)


def describe(
    task: Task,
    response: str,
    attempts: Sequence[Attempt],
    *,
    remarks: Sequence[str] = (),
    redact: Redact = redaction.redact,
    limit: int = MOST_CHARACTERS,
) -> str:
    """`remarks` are ready Markdown. With little room, the task's text gives way first, then the account."""
    verdicts = _verdicts(attempts)
    lead = [*remarks, *filter(None, [closing_line(task)])]
    cautions = [f"- {as_line(redact(each), _LINE)}" for each in cautions_of(task, attempts)]
    gates = [f"- {as_line(redact(each), _LINE)}" for each in _gate_lines(verdicts)]
    room = limit - sum(len(each) + 2 for each in lead) - 250  # The headings take the rest.
    look, gated = fitting(cautions, room // 4), fitting(gates, room // 4)
    room -= len(look) + len(gated)
    asked = redact(f"{task.title}\n\n{task.body}")
    account = as_text(redact(response), max(room * 2 // 3, room - 2 * len(asked) - 10))
    agent = f" ({as_line(attempts[-1].agent, 40)})" if attempts else ""
    sections = {
        f"Task {as_line(task.id, 80)}": as_text(asked, room - len(account)),
        f"The agent's account{agent}": account,
        "Worth a look": look,
        "Gates": gated,
    }
    return "\n\n".join([*lead, *(f"### {name}\n\n{text}" for name, text in sections.items() if text)])


def closing_line(task: Task) -> str:
    return f"Closes #{task.forge_issue}" if task.forge_issue else ""


def cautions_of(task: Task, attempts: Sequence[Attempt]) -> list[str]:
    """What a reviewer should look at, as plain text."""
    verdicts, found = _verdicts(attempts), []
    if not (task.checked or any(each.gate in _CHECKS for each in verdicts)):
        found.append("No check ran on this change.")
    for each in verdicts:
        found += each.remarks
        if each.gate is Gate.CONFLICT and each.passed:
            found.append(each.detail)
        if each.gate is Gate.HELD_OUT:  # Agents may read a pull request, and must not learn these names.
            continue
        if each.flaky or each.flaky_tests:
            found.append(f"Flaky: {names_of(each.flaky_tests) or each.command} failed, and then passed.")
        if each.known_failures:
            known = f"{counted(each.known_failures, 'test')} failed with and without this change"
            found.append(f"{known}: {names_of(each.known_tests)}")
    if any(each.purpose is Purpose.CONFLICT for each in attempts):
        paths = (
            each.failure.paths for each in attempts if each.failure and each.failure.gate is Gate.CONFLICT
        )
        where = ", ".join(dict.fromkeys(path for some in paths for path in some))
        found.append(f"An agent resolved a conflict{where and ' in '}{where}.")
    if failures := [
        each.failure for each in attempts if each.failure and each.failure.gate is not Gate.CONFLICT
    ]:
        gates = ", ".join(dict.fromkeys(each.gate for each in failures))
        found.append(f"{counted(len(failures), 'earlier attempt')} failed, at: {gates}.")
    if task.allow_test_changes:
        found.append("This task was allowed to delete or skip tests.")
    return list(dict.fromkeys(found))


def _verdicts(attempts: Sequence[Attempt]) -> list[Verdict]:
    """The last verdict of each gate. A remembered one has no details, so an earlier pass is preferred."""
    last: dict[tuple[Gate, str | None], Verdict] = {}
    for each in next((attempt.gates for attempt in reversed(attempts) if attempt.gates), ()):
        before = last.get(key := (each.gate, each.command))
        last[key] = before if before and before.passed and each.remembered else each
    return list(last.values())


def _gate_lines(verdicts: list[Verdict]) -> Iterator[str]:
    quick = []
    for each in verdicts:
        result = "Passed" if each.passed else "Failed"
        if each.gate in _CHECKS:
            command = f" `{each.command}`" if each.command and each.gate is not Gate.HELD_OUT else ""
            tests = f", {counted(each.test_count, 'test')}" if each.test_count else ""
            took = "earlier, on the same files" if each.remembered else duration(each.seconds)
            yield f"{result}: {each.gate}{command} ({took}{tests})"
        elif each.gate is Gate.JUDGE or not each.passed:
            yield f"{result}: {each.gate}. {each.detail}"
        elif each.gate is not Gate.CONFLICT:
            quick.append(each.gate)
    if quick:
        yield f"Passed: {', '.join(quick)}"


def fitting(lines: list[str], room: int) -> str:
    """As many of the lines as fit, and the number of the rest."""
    shown = lines[: bisect(list(accumulate(len(line) + 1 for line in lines)), room - 20)]
    return "\n".join(shown if shown == lines else [*shown, f"- … and {len(lines) - len(shown):,} more"])

"""The report as Markdown, short enough for a pull request's description."""

from collections.abc import Sequence
from textwrap import indent

from lanes.model.tasks import Status
from lanes.report.failures import name_of_test
from lanes.report.page.digest import Digest, TaskDigest
from lanes.report.page.findings import cautions, why_that_long
from lanes.report.tables import markdown_header, markdown_row, markdown_text
from lanes.report.terminal.lines import DONE_WORDS
from lanes.report.terminal.summary import facts, headline, reason_lines, rerun_hint
from lanes.report.wording import cost, duration

_TABLE_SIZE = 18_000  # characters; GitHub takes 65,536 in all
_SMALL_TABLE_SIZE = 5_000
_MOST_CAUTIONS = 10


def _table(
    title: str, heading: Sequence[str], rows: Sequence[Sequence[str]], most: int = _TABLE_SIZE
) -> list[str]:
    if not rows:
        return []
    lines = [markdown_header(heading)]
    size = 0
    for shown, row in enumerate(rows):
        if size > most:
            lines.append(f"\n… and {len(rows) - shown:,} more.")
            break
        lines.append(markdown_row(row))
        size += len(lines[-1])
    return [f"### {title}", "\n".join(lines)]


def _done_row(task: TaskDigest) -> tuple[str, ...]:
    result = task.commit[:10] if task.commit else DONE_WORDS[task.done_how] if task.done_how else "done"
    agent = task.attempts[-1].agent if task.attempts else ""
    return (
        markdown_text(task.id, 80),
        markdown_text(task.title),
        result,
        markdown_text(agent),
        str(len(task.attempts)),
    )


def render_markdown(digest: Digest) -> str:
    status = digest.status
    blocks = [f"## {headline(status)}", facts(status)]
    if status.detail:
        blocks.append(f"Cause: {markdown_text(status.detail, 2000)}")
    needs = [
        (
            markdown_text(task_id, 80),
            "; ".join(markdown_text(line, 500) for line in reason_lines(status, task_id, why)),
        )
        for task_id, why in digest.needs_person.items()
    ]
    blocks += _table("Needs a person", ("Task", "Why"), needs)
    if rerun := rerun_hint(status):
        # An indented block has no closing mark that the command could hold.
        blocks += ["To carry on, from the top of the checkout:", indent(rerun.command, "    ")]
        blocks.append(markdown_text(rerun.remark, 500))
    blocks += (f"**Note:** {markdown_text(caution, 500)}" for caution in cautions(digest)[:_MOST_CAUTIONS])
    remarks = [
        (markdown_text(task_id, 80), markdown_text(remark, 500))
        for task_id, of_task in digest.worth_a_look.items()
        for remark in of_task
    ]
    blocks += _table("Worth a look", ("Task", "What"), remarks, _SMALL_TABLE_SIZE)
    flaky = [(markdown_text(name_of_test(test)), f"{times:,}") for test, times in digest.flaky_tests.items()]
    blocks += _table("Flaky tests", ("Test", "Times"), flaky, _SMALL_TABLE_SIZE)
    done = [_done_row(task) for task in digest.tasks if task.status is Status.DONE]
    blocks += _table("Done", ("Task", "Title", "Commit", "Agent", "Passes"), done)
    if status.checks:
        blocks.append(f"Checks: {'; '.join(map(markdown_text, status.checks))}")
    agents = [
        (
            markdown_text(name),
            f"{totals.passed:,} of {totals.passed + totals.failed:,}",
            duration(totals.agent_seconds),
            cost(totals.total_cost_usd, totals.unknown_cost_passes),
        )
        for name, totals in digest.agents.items()
    ]
    blocks += _table("Agents", ("Agent", "Passed", "Time", "Cost"), agents)
    return "\n\n".join(filter(None, [*blocks, why_that_long(digest)])) + "\n"

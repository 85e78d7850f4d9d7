"""The report as Markdown, short enough for a pull request's description."""

import re
from collections.abc import Sequence
from textwrap import indent

from lanes.model.tasks import Status
from lanes.model.text import listed
from lanes.report.failures import name_of_test
from lanes.report.page import findings
from lanes.report.page.digest import Digest, RunDigest
from lanes.report.page.local_paths import LocalPaths
from lanes.report.page.needs import NeedRow, need_rows
from lanes.report.page.task_digest import TaskDigest
from lanes.report.records.per_landed import PerLandedTask
from lanes.report.tables import markdown_header, markdown_row, markdown_text
from lanes.report.terminal.lines import DONE_WORDS
from lanes.report.terminal.summary import facts
from lanes.report.wording import cost, counted, dollars, duration

_TABLE_SIZE = 16_000  # characters; GitHub takes 65,536 in all
_SMALL_TABLE_SIZE = 4_000
_MOST_CAUTIONS = 10
_LONGEST_SAID = 1000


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


def _code(command: str) -> str:
    """For a table's cell. Escaped as text, a command could not be copied."""
    fence = "`" * (max(map(len, re.findall("`+", command)), default=0) + 1)
    padding = " " * (len(fence) > 1)
    return fence + padding + command.replace("|", "\\|") + padding + fence


def _cost(total_cost_usd: float | None, estimated: float, unknown_passes: int) -> str:
    if unknown_passes and total_cost_usd is not None:
        return f"at least {dollars(total_cost_usd, estimated)}"
    return cost(total_cost_usd, estimated, unknown_passes)


def _per_landed(each: PerLandedTask | None) -> tuple[str, str, str]:
    if not each or each.seconds is None:
        return "0", "", ""
    spent = _cost(each.cost_usd, each.estimated_cost_usd, each.unknown_cost_passes)
    return f"{each.landed:,}", duration(each.seconds), spent


def _need_row(row: NeedRow) -> tuple[str, ...]:
    why = "; ".join(markdown_text(line, 500) for line in row.reasons)
    if said := " ".join(row.said.split()):
        # A long response comes to its point at the end.
        why += " " + markdown_text(said if len(said) <= _LONGEST_SAID else f"…{said[-_LONGEST_SAID:]}", 2000)
    if row.waiting:
        why += f" (waiting for it: {markdown_text(listed(row.waiting), 500)})"
    return markdown_text(row.task_id, 80), why, markdown_text(row.title), _code(row.command)


def _done_row(task: TaskDigest) -> tuple[str, ...]:
    result = task.commit[:10] if task.commit else DONE_WORDS[task.done_how] if task.done_how else "done"
    agent = "none" if task.without_agent else task.attempts[-1].agent if task.attempts else ""
    return (
        markdown_text(task.id, 80),
        markdown_text(task.title),
        result,
        markdown_text(agent),
        str(len(task.attempts)),
    )


def _agents_table(digest: Digest) -> list[str]:
    rows = [
        (
            markdown_text(name),
            f"{totals.passed:,} of {totals.passed + totals.failed:,}",
            duration(totals.agent_seconds),
            _cost(totals.total_cost_usd, totals.estimated_cost_usd, totals.unknown_cost_passes),
            *_per_landed(digest.per_landed_task.get(name)),
        )
        for name, totals in digest.agents_with_lost_passes().items()
    ]
    return _table("Agents", ("Agent", "Passed", "Time", "Cost", "Landed", "Time each", "Cost each"), rows)


def _runs_table(title: str, runs: Sequence[RunDigest]) -> list[str]:
    rows = [
        (
            run.run_id,
            f"{run.started_at.astimezone():%b %d, %H:%M}",
            duration(run.seconds),
            findings.ending(run),
            f"{run.done:,}",
            f"{run.parked:,}",
            _cost(run.total_cost_usd, run.estimated_cost_usd, run.unknown_cost_passes),
        )
        for run in reversed(runs)
    ]
    return _table(title, ("Run", "Started", "Took", "End", "Done", "Parked", "Cost"), rows, _SMALL_TABLE_SIZE)


def _facts(digest: Digest) -> str:
    status = digest.status
    if not digest.since:
        return facts(status)
    done = [f"{number:,} {DONE_WORDS[how]}" for how, number in status.done.items()] or ["nothing landed"]
    spent = cost(status.total_cost_usd, status.estimated_cost_usd, status.unknown_cost_passes)
    return " · ".join([*done, counted(status.attempts, "attempt"), duration(digest.seconds), spent])


def render_markdown(digest: Digest, paths: LocalPaths, notice: str) -> str:
    status = digest.status
    blocks = [f"## {findings.title(digest)}", markdown_text(paths.reason(notice), 1000), _facts(digest)]
    blocks.append(markdown_text(findings.whole_board(digest), 1000))
    if status.detail:
        blocks.append(f"Cause: {markdown_text(paths.reason(status.detail), 2000)}")
    needs = list(map(_need_row, need_rows(digest, paths)))
    blocks += _table("Needs you", ("Task", "Why", "Title", "Next"), needs)
    for lead, rerun in digest.commands():
        # An indented block has no closing mark that the command could hold.
        blocks += [lead, indent(paths.command(rerun.command), "    ")]
        blocks.append(markdown_text(rerun.remark, 500))
    cautions = findings.cautions(digest)[:_MOST_CAUTIONS]
    blocks += (f"**Note:** {markdown_text(paths.reason(caution), 500)}" for caution in cautions)
    remarks = [
        (markdown_text(task_id, 80), markdown_text(paths.text(remark), 500))
        for task_id, of_task in digest.worth_a_look.items()
        for remark in of_task
    ]
    blocks += _table("Worth a look", ("Task", "What"), remarks, _SMALL_TABLE_SIZE)
    flaky = [
        (markdown_text(paths.text(name_of_test(test))), f"{times:,}")
        for test, times in digest.flaky_tests.items()
    ]
    blocks += _table("Flaky tests", ("Test", "Times"), flaky, _SMALL_TABLE_SIZE)
    done = [_done_row(task) for task in digest.tasks if task.status is Status.DONE]
    blocks += _table("Done", ("Task", "Title", "Commit", "Agent", "Passes"), done)
    if status.checks:
        blocks.append(f"Checks: {'; '.join(markdown_text(paths.text(check)) for check in status.checks)}")
    blocks += _agents_table(digest)
    blocks.append(findings.why_that_long(digest))
    if digest.since:
        blocks += _runs_table("Runs", digest.runs)
    if digest.other_runs:
        blocks += _runs_table("Other runs", digest.other_runs)
        blocks.append(f"For one report on them all: `{findings.covering_command(digest)}`")
    return "\n\n".join(filter(None, blocks)) + "\n"

"""`lanes bench --compare`."""

import os
import sys
from contextlib import AbstractContextManager
from typing import Any

import click

from lanes.bench.compare import AgentComparison, Score
from lanes.bench.tables import shown
from lanes.board.access import board_to_change
from lanes.board.selection import Selection
from lanes.cli.bench.shared import print_results
from lanes.cli.output import say
from lanes.model.errors import UsageError
from lanes.model.events import Listener, StopReason
from lanes.model.text import one_line
from lanes.report.tables import table
from lanes.report.terminal.view import open_view
from lanes.report.wording import dollars, duration
from lanes.settings.resolve import load_settings


def run_comparison(options: dict[str, Any], lane_counts: tuple[int, ...] | None, as_json: bool) -> int:
    if lane_counts and len(lane_counts) > 1:
        raise UsageError("--compare takes one number of lanes.")
    flags = {name: options[name] for name in ("check", "max_cost", "ray") if options[name]}
    flags |= {"lanes": lane_counts[0]} if lane_counts else {}
    selection = Selection(file=options["file"], ids=options["ids"], tags=options["tags"])
    with board_to_change() as board:
        settings = load_settings(board.layout, flags, os.environ)
        comparison = AgentComparison(board, settings, selection, options["contenders"])

    def view(contender: str) -> AbstractContextManager[Listener]:
        click.echo(f"Running {one_line(contender)} from {comparison.base[:10]}", err=True)
        return open_view(sys.stderr, hints=False)

    scores: list[Score] = []
    try:
        for score in comparison.scores(view):
            scores.append(score)
    finally:  # The scores that were paid for are shown, whatever stopped the next one.
        if as_json:
            print_results(base=comparison.base, scores=scores)
        elif scores:
            _show_scores(scores)
    codes = (score.stop_reason.exit_code for score in scores)
    return max((code for code in codes if code != StopReason.STUCK.exit_code), default=0)


def _show_scores(scores: list[Score]) -> None:
    header = ("agent", "stop", "done", "pass", "first try", "time", "agent/done", "tokens/done", "cost/done")
    rows = [
        (
            one_line(score.contender),
            score.stop_reason.value,
            f"{score.done}/{score.tasks}",
            f"{score.pass_rate:.0%}",
            f"{score.first_try_rate:.0%}",
            duration(score.wall_time_seconds),
            "-" if score.agent_seconds_per_done_task is None else duration(score.agent_seconds_per_done_task),
            shown(score.tokens_per_done_task, ",.0f"),
            "-"
            if score.cost_usd_per_done_task is None
            else dollars(score.cost_usd_per_done_task, score.estimated_cost_usd),
        )
        for score in scores
    ]
    say(f"\n{table(header, rows, left=2)}\n")
    for score in scores:
        say(f"{one_line(score.contender)}: branch {score.branch}, records in {score.records}")

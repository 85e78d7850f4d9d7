"""`lanes session`, `logs` and `diff`: what each pass of an agent was, did and changed."""

import sys

import click
import msgspec

from lanes.actions.diff import diff
from lanes.actions.status import how_to_start
from lanes.board.access import board_to_read
from lanes.board.lookup import full_id
from lanes.cli.output import json_option, print_json, say
from lanes.git.discover import find_layout
from lanes.model.attempts import Attempt, Outcome
from lanes.model.errors import UsageError
from lanes.model.text import one_line
from lanes.report import diffs
from lanes.report.records.lookup import find_attempt
from lanes.report.records.task_record import attempt_record
from lanes.report.terminal import sessions

_id_argument = click.argument("any_id", metavar="ID")


def _as_json(attempt: Attempt) -> object:
    names = {"subagent": attempt.agent, "status": sessions.state(attempt)}
    return msgspec.to_builtins(attempt_record(attempt)) | names


@click.group()
def session_command() -> None:
    """List agents' sessions: one for each pass of an agent on a task."""


@session_command.command("list")
@click.option("-s", "--subagent", "--agent", "agent", metavar="NAME", help="Only this agent's.")
@click.option("--task", "task_id", metavar="ID", help="Only this task's.")
@click.option(
    "--status",
    type=click.Choice([sessions.RUNNING, *(outcome.value for outcome in Outcome)], case_sensitive=False),
    help="Only those that ended so.",
)
@click.option("-n", "--limit", type=click.IntRange(1), metavar="N", help="Only the newest N.")
@json_option
def list_sessions(
    agent: str | None, task_id: str | None, status: str | None, limit: int | None, as_json: bool
) -> None:
    """List sessions, newest first."""
    with board_to_read() as board:
        attempts = board.attempts(None if task_id is None else board.task(full_id(board, task_id)).id)
    wanted = [
        attempt
        for attempt in reversed(attempts)
        if agent in (None, attempt.agent) and status in (None, sessions.state(attempt))
    ][:limit]
    if as_json:
        print_json([_as_json(attempt) for attempt in wanted])
    elif wanted:
        say(sessions.table(wanted))
    elif attempts or task_id:
        say("No session matches.")
    else:
        say(f"No sessions yet: no run has started an agent. {how_to_start(board.layout)}")


@session_command.command("info")
@_id_argument
@json_option
def session_info(any_id: str, as_json: bool) -> None:
    """Show one session. ID is a session's, an attempt's, or a task's for its newest."""
    with board_to_read() as board:
        attempt = find_attempt(board, any_id)
    if as_json:
        print_json(_as_json(attempt))
    else:
        say(sessions.description(attempt))


@click.command()
@_id_argument
@click.option("-f", "--follow", "following", is_flag=True, help="Keep printing until the agent has ended.")
@click.option("--prompt", is_flag=True, help="Show what the agent was told instead.")
@json_option
def logs_command(any_id: str, following: bool, prompt: bool, as_json: bool) -> None:
    """Show what an agent did, and what failed.

    ID is a session's, an attempt's, or a task's for its newest.
    """
    from lanes.actions.logs import log_lines

    if following and as_json:
        raise UsageError("--json prints one whole document, so it cannot go with --follow.")
    with board_to_read() as board:
        attempt = find_attempt(board, any_id)
        _name_task(any_id, attempt.task_id)
        lines = log_lines(board, attempt, prompt=prompt, following=following)
        if as_json:
            print_json({"attempt_id": attempt.id, "task_id": attempt.task_id, "lines": list(lines)})
            return
        silent = True
        for line in lines:
            say(line)
            silent = False
        if silent:
            click.echo("The agent has printed nothing.", err=True)
        if not prompt and (failure := sessions.failure_lines(board.attempt(attempt.id) or attempt)):
            say("\n".join(["", *failure]))


@click.command()
@_id_argument
@click.option("--stat", is_flag=True, help="Show only how much each file changed.")
@json_option
def diff_command(any_id: str, stat: bool, as_json: bool) -> None:
    """Show what a task changed, whether or not it landed. ID is a task's, an attempt's or a session's."""
    task_id, commit, change, pending = diff(find_layout(), any_id, stat=stat)
    _name_task(any_id, task_id)
    if as_json:
        print_json({"task_id": task_id, "commit": commit, "diff": change.decode(errors="replace")})
    elif pending:
        click.echo(
            f"{one_line(task_id)} is still being worked on. Its diff comes when the pass ends.", err=True
        )
    elif not change:
        click.echo(f"{one_line(any_id)} has changed no file.", err=True)
    elif sys.stdout.isatty():
        _show_patch(change.decode(errors="replace"))
    else:
        click.echo(change, nl=False)  # byte for byte, for `git apply`


def _name_task(typed: str, task_id: str) -> None:
    """A log or a patch does not say whose it is."""
    if typed != task_id and task_id.startswith(typed):
        say(f"Took {one_line(typed)} to mean {one_line(task_id)}.", err=True)


def _show_patch(patch: str) -> None:
    from lanes.report.terminal.screen import Screen

    screen = Screen(sys.stdout.fileno())
    click.echo(screen.redraw(diffs.toned(patch), []), nl=False, color=True)

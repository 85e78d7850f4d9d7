"""`lanes loop`."""

import os
from functools import partial
from pathlib import Path

import click

from lanes.assist.loop import Loop, LoopRunner, OnError, Step
from lanes.cli.output import json_option, print_json, say
from lanes.model.errors import UsageError
from lanes.process.signals import cancel_on_signals
from lanes.report.wording import counted
from lanes.settings.values import BadValue, read_seconds

_EACH = "Give it once, or once for each step."


@click.command("loop")
@click.option(
    "-n", "--iterations", type=click.IntRange(1), required=True, metavar="N", help="The most rounds."
)
@click.option(
    "--step", "commands", multiple=True, required=True, metavar="CMD", help="A shell command. Repeats."
)
@click.option(
    "--on-error",
    "policies",
    type=click.Choice([policy.value for policy in OnError], case_sensitive=False),
    multiple=True,
    default=["continue"],
    help=f"After a failed step: the next iteration, the next step, or the end. {_EACH} [default: continue]",
)
@click.option(
    "--timeout",
    "timeouts",
    multiple=True,
    default=["30m"],
    metavar="TIME",
    help=f"A step's deadline. {_EACH} [default: 30m]",
)
@click.option("--until", metavar="CMD", help="Stop after the first iteration on which this check passes.")
@click.option("--check-timeout", default="10m", metavar="TIME", help="That check's deadline. [default: 10m]")
@click.option("--marker", metavar="TEXT", help="With --until: a step must have printed this too.")
@click.option(
    "--until-unchanged",
    "unchanged",
    type=click.IntRange(1),
    is_flag=False,
    flag_value=1,
    metavar="[N]",
    help="Stop once an iteration, or N in a row, changed no file.",
)
@json_option
def loop_command(
    iterations: int,
    commands: tuple[str, ...],
    policies: tuple[str, ...],
    timeouts: tuple[str, ...],
    until: str | None,
    check_timeout: str,
    marker: str | None,
    unchanged: int | None,
    as_json: bool,
) -> int:
    """Repeat a list of shell steps, here in your checkout."""
    if any(text is not None and not text.strip() for text in (*commands, until, marker)):
        raise UsageError("--step, --until and --marker cannot be empty.")
    if marker and not until:
        raise UsageError("--marker needs --until CMD: an agent's word alone does not show that work is done.")
    steps = map(
        Step,
        commands,
        [_seconds("--timeout", text) for text in _per_step("--timeout", timeouts, len(commands))],
        map(OnError, _per_step("--on-error", policies, len(commands))),
    )
    check = Step(until, _seconds("--check-timeout", check_timeout)) if until else None
    loop = Loop(iterations=iterations, steps=tuple(steps), until=check, marker=marker, unchanged=unchanged)
    output, tell = partial(click.echo, nl=False, err=as_json), partial(say, err=True)
    with cancel_on_signals() as cancel:
        result = LoopRunner(loop, Path.cwd(), os.environ, output, tell, cancel).run()
    if as_json:
        print_json(result)
    else:
        tell(
            f"Loop {result.loop_id} ended at iteration {result.iterations} of {iterations}: "
            f"{result.stop_reason.replace('_', ' ')}. Failed steps: {result.failed_steps}."
            + (" The --until condition was never met." if result.exit_code == 2 else "")
        )
    return result.exit_code


def _per_step(flag: str, values: tuple[str, ...], steps: int) -> tuple[str, ...]:
    if len(values) not in (1, steps):
        raise UsageError(f"{flag} is given {len(values)} times for {counted(steps, 'step')}. {_EACH}")
    return values * (steps // len(values))


def _seconds(flag: str, text: str) -> float:
    try:
        return read_seconds(text)
    except BadValue as error:
        raise UsageError(f"{flag} {error}") from None

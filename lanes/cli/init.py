"""`lanes init`."""

import sys

import click
from msgspec.structs import replace

from lanes.actions.create import create_unless_queued
from lanes.assist.init import survey, write_settings
from lanes.assist.skills import SKILL_FOLDERS, install_skills, missing_skills
from lanes.cli.output import say, warn
from lanes.git.discover import find_layout
from lanes.model.errors import LanesError, UsageError
from lanes.model.settings import SETTINGS_FILE
from lanes.settings.resolve import parse_mix

_FOLDERS = ", ".join(SKILL_FOLDERS)


@click.command("init")
@click.option("--task", metavar="TEXT", help="Put a first task on the board.")
@click.option("-s", "--subagent", metavar="NAME", help="The agent to use. [default: the first one installed]")
@click.option(
    "--skills/--no-skills",
    default=None,
    help=f"Install two skills into {_FOLDERS}. [default: ask, on a terminal]",
)
def init_command(task: str | None, subagent: str | None, skills: bool | None) -> None:
    """Write a lanes.toml that fits this project. Nothing is ever overwritten."""
    _check_flags(task, subagent)
    layout = find_layout()
    surveyed = survey(layout, subagent)
    can_ask = sys.stdin.isatty() and sys.stdout.isatty()
    if surveyed.ci_checks and not (layout.checkout / SETTINGS_FILE).exists():
        say("\n  ".join(("Your CI runs these commands, which could be checks too:", *surveyed.ci_checks)))
        surveyed = replace(surveyed, takes_ci_checks=can_ask and click.confirm("Must every task pass them?"))
    if write_settings(layout, surveyed):
        kinds = " and ".join(recipe.kind for recipe in surveyed.recipes) or "a project of no known kind"
        say(f"Wrote {SETTINGS_FILE} for {kinds}, with {surveyed.service} as the agent.")
        if surveyed.ci_checks and not surveyed.takes_ci_checks:
            say("The commands of your CI are under `check`, as comments.")
        say("The sandbox is off: the file says why." if surveyed.no_sandbox else "The sandbox is on.")
        for warning in surveyed.warnings():
            warn(warning)
    else:
        say(f"{SETTINGS_FILE} is there already, and stays as it is.")
        if subagent:
            warn(f"--subagent changed nothing. Set `service` in {SETTINGS_FILE}.")
    if task:
        say(f"Task {create_unless_queued(layout, task).id} is on the board.")
    if skills is None and can_ask and missing_skills(layout.checkout):
        skills = click.confirm(f"Install two short skills for agents into {_FOLDERS}?")
    if skills and install_skills(layout.checkout):
        say(f"Installed skills into {_FOLDERS}. Commit them, so that the lanes have them too.")
    adding = "" if task else ' add work with `lanes task create "TITLE"`,'
    say(f"Next: prove the set-up with `lanes doctor`,{adding} then `lanes run`.")


def _check_flags(task: str | None, subagent: str | None) -> None:
    if task is not None and not task.strip():
        raise UsageError("--task is empty. Say in it what is to be done.")
    if subagent is None:
        return
    if not subagent.isprintable():
        raise UsageError("--subagent must be an agent's name, such as claude.")
    try:
        parse_mix(subagent)
    except LanesError as error:
        raise UsageError(f"--subagent {error}") from None

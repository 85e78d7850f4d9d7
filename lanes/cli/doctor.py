"""`lanes doctor`."""

import os
from collections.abc import Iterator
from typing import Any

import click

from lanes.assist.doctor import examine, proven_run
from lanes.assist.findings import Finding, refusal
from lanes.cli.flags import pop_flags, settings_options
from lanes.cli.help_sections import SectionedCommand
from lanes.cli.output import json_option, print_json, say
from lanes.git.discover import find_layout
from lanes.model.errors import LanesError, UsageError
from lanes.process.signals import treat_as_ctrl_c
from lanes.report.records.folder import SCHEMA_VERSION
from lanes.report.wording import counted
from lanes.settings.resolve import load_settings


@click.command("doctor", cls=SectionedCommand)
@click.option("--quick", is_flag=True, help="Leave out the real lane, with its set-up and checks.")
@settings_options
@json_option
def doctor_command(quick: bool, as_json: bool, **options: Any) -> int:
    """Prove the set-up without paying for an agent.

    It looks at git, the disk and each agent, runs the set-up, the commit hooks and the checks in a real lane,
    and then breaks that lane's code to see the checks fail. It takes the settings of `lanes run`, and exits 1
    if anything failed.
    """
    treat_as_ctrl_c()
    flags, findings = pop_flags(options), []
    for finding in _findings(flags, quick=quick):
        findings.append(finding)
        if not as_json:
            say(f"{finding.status:<8}{finding.topic:<10} {finding.detail}")
            if finding.fix:
                say(f"{'':<19}{finding.fix}")
    failed = sum(finding.status == "failed" for finding in findings)
    if as_json:
        print_json({"schema_version": SCHEMA_VERSION, "ok": not failed, "findings": findings})
    elif failed:
        say(f"\n{counted(failed, 'thing')} to fix.")
    else:
        hint = proven_run(find_layout(), flags)
        say(f"\nReady for `{hint.command}`. {hint.remark}".rstrip())
    return 1 if failed else 0


def _findings(flags: dict[str, object], *, quick: bool) -> Iterator[Finding]:
    topic = "git"
    try:
        layout, topic = find_layout(), "settings"
        settings = load_settings(layout, flags, os.environ)
    except UsageError:
        raise
    except LanesError as error:
        yield refusal(topic, error)
        return
    yield from examine(layout, settings, quick=quick)

"""`lanes publish`."""

from typing import Any

import click
from msgspec.structs import asdict

from lanes.actions.publish import publish
from lanes.cli.flags import pop_flags, some_settings_options
from lanes.cli.output import json_option, print_json, say
from lanes.git.discover import find_layout
from lanes.report.records.folder import SCHEMA_VERSION


@click.command()
@some_settings_options("target", "base")
@json_option
def publish_command(as_json: bool, **options: Any) -> int:
    """Push the target, and open or update one pull request for all of it.

    The target and the base are those of the last run, unless a flag says otherwise. A target that is the
    base's own branch is pushed to lanes/TARGET. No push is forced. With no forge, this pushes and exits 2.
    """
    result = publish(find_layout(), pop_flags(options))
    if as_json:
        print_json({"schema_version": SCHEMA_VERSION} | asdict(result))
    else:
        say("\n".join((*result.notes, result.detail)))
    return 2 if result.outcome == "pushed" else 0

"""The variables that everything in a lane runs with."""

import os
from pathlib import Path

from lanes.git.command import without_git_variables
from lanes.model.events import FIRST_CHECKER
from lanes.model.jobs import LaneConfig, Site
from lanes.model.layout import Layout

PORTS_PER_LANE = 20
_FIRST_LANE_PORT = 20_000
_FIRST_CHECKER_PORT = 12_000
_LANE_PROGRAMS = (".venv/bin", "node_modules/.bin")
_OF_AN_OUTER_RUN = ("LANES_TASK_ID", "LANES_ATTEMPT", "LANES_BASE_SHA", "ASSIGNED_TASK_ID", "OLDPWD")


def lane_environment(
    config: LaneConfig, site: Site, number: int, worktree: Path, temp: Path
) -> dict[str, str]:
    env = without_git_variables(os.environ) | config.settings.env
    for name in _OF_AN_OUTER_RUN:
        env.pop(name, None)
    checkout = Path(site.checkout)
    if "PYTHONPATH" in env:
        env["PYTHONPATH"] = os.pathsep.join(
            str(worktree / Path(entry).relative_to(checkout))
            if Path(entry).is_relative_to(checkout)
            else entry
            for entry in env["PYTHONPATH"].split(os.pathsep)
        )
    if config.settings.setup and Path(env.get("VIRTUAL_ENV", "")).is_relative_to(checkout):
        del env["VIRTUAL_ENV"]  # or `setup` would install the lane into the user's own
    own_programs = [str(worktree / folder) for folder in _LANE_PROGRAMS]
    first, index = (
        (_FIRST_LANE_PORT, number - 1)
        if number < FIRST_CHECKER
        else (_FIRST_CHECKER_PORT, number - FIRST_CHECKER)
    )
    return env | {
        "PATH": os.pathsep.join([*own_programs, env.get("PATH", os.defpath)]),
        "PWD": str(worktree),
        "TMPDIR": str(temp),
        "LANES_RUN_ID": config.run_id,
        "LANES_LANE": str(number),
        "LANES_LANE_BOARD": str(Layout(checkout, Path(site.git_dir)).state),
        "LANES_PORT_BASE": str(first + index * PORTS_PER_LANE),
        "LANES_PORT_COUNT": str(PORTS_PER_LANE),
    }


def task_variables(task_id: str, number: int | None = None) -> dict[str, str]:
    variables = dict.fromkeys(("LANES_TASK_ID", "ASSIGNED_TASK_ID"), task_id.replace("\0", ""))
    return variables | {"LANES_ATTEMPT": str(number)} if number else variables

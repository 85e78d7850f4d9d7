"""The variables that everything in a lane runs with."""

import os
import re
from pathlib import Path

from lanes.git.command import without_git_variables
from lanes.lane.environment.committer import with_lane_committer
from lanes.lane.environment.run_tokens import without_run_tokens
from lanes.model.jobs import LaneConfig
from lanes.model.layout import Layout
from lanes.model.workers import Role, Worker

PORTS_PER_LANE = 20
PYTHON_LAYER = "python"  # among a worktree's notes
_FIRST_LANE_PORT = 20_000
_FIRST_CHECKER_PORT = 12_000
_OF_AN_OUTER_RUN = (
    *("LANES_TASK_ID", "LANES_ATTEMPT", "LANES_BASE_SHA", "ASSIGNED_TASK_ID", "OLDPWD"),
    *("LANES_JUNIT", "LANES_TESTS", "LANES_ADAPTER"),
)
# With one of these, every lane would install or build into one folder, which is the user's.
_SHARED_OUTPUTS = (
    *("VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT", "UV_SYSTEM_PYTHON", "POETRY_ACTIVE", "PIPENV_ACTIVE"),
    *("PIP_PREFIX", "PIP_PYTHON", "PIP_TARGET", "PIP_USER", "CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR"),
)
_SOURCE_PATHS = (
    *("PYTHONPATH", "MYPYPATH", "NODE_PATH", "RUBYLIB", "PERL5LIB", "CLASSPATH", "CPATH", "GOWORK"),
    *("BUNDLE_GEMFILE", "PIPENV_PIPFILE", "UV_PROJECT", "INIT_CWD", "npm_config_local_prefix"),
)


class PathMap:
    """Finds the place in a lane that matches one in the user's checkout."""

    def __init__(self, layout: Layout, worktree: Path) -> None:
        main = (layout.git_dir.parent,) if layout.git_dir.name == ".git" else ()
        self._checkouts = (layout.checkout, *main)
        self._worktree = worktree

    def is_own(self, path: str) -> bool:
        return path.startswith(f"{self._worktree.parent}/")

    def find(self, path: str) -> str | None:
        if not os.path.isabs(path) or self.is_own(path):
            return None
        real = Path(os.path.realpath(path))
        top = next((top for top in self._checkouts if real.is_relative_to(top)), None)
        return str(self._worktree / real.relative_to(top)) if top else None


def lane_environment(
    config: LaneConfig, layout: Layout, number: int, worktree: Path, notes: Path, temp: Path
) -> dict[str, str]:
    env = without_git_variables(without_run_tokens(os.environ, config.settings))
    for name in (*_OF_AN_OUTER_RUN, *_SHARED_OUTPUTS):
        env.pop(name, None)
    env["COMPOSE_PROJECT_NAME"] = _compose_project(env.get("COMPOSE_PROJECT_NAME", ""), worktree)
    env |= config.settings.env
    path_map = PathMap(layout, worktree)
    for name in env.keys() & _SOURCE_PATHS:
        env[name] = os.pathsep.join(path_map.find(each) or each for each in env[name].split(os.pathsep))
    # A folder in the user's checkout stays on PATH, after the lane's own, for programs that only it has.
    given = env.get("PATH", os.defpath).split(os.pathsep)
    own = (worktree / ".venv/bin", worktree / "node_modules/.bin", *filter(None, map(path_map.find, given)))
    worker = Worker.from_number(number)
    first, index = _FIRST_LANE_PORT if worker.role is Role.LANE else _FIRST_CHECKER_PORT, worker.ordinal - 1
    return with_lane_committer(env, layout, worker) | {
        "PATH": os.pathsep.join(dict.fromkeys(map(str, (*own, notes / PYTHON_LAYER / "bin", *given)))),
        "PWD": str(worktree),
        "TMPDIR": str(temp),
        "LANES_RUN_ID": config.run_id,
        "LANES_LANE": str(number),
        "LANES_LANE_BOARD": str(layout.state),
        "LANES_PORT_BASE": str(first + index * PORTS_PER_LANE),
        "LANES_PORT_COUNT": str(PORTS_PER_LANE),
    }


def _compose_project(inherited: str, worktree: Path) -> str:
    """Compose would go by the folder's name, which is the same in every repository's first lane."""
    name = f"{inherited[:30]}-{worktree.parent.name}-{worktree.name}".lower()
    return re.sub(r"[^a-z0-9]+", "-", name).strip("-")


def task_variables(task_id: str, number: int | None = None) -> dict[str, str]:
    variables = dict.fromkeys(("LANES_TASK_ID", "ASSIGNED_TASK_ID"), task_id.replace("\0", ""))
    return variables | {"LANES_ATTEMPT": str(number)} if number else variables

"""Asks one agent one question about this repository, in a worktree that is then thrown away."""

import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from msgspec.structs import replace

from lanes.agents import catalog
from lanes.agents.passes import AgentPass, run_pass
from lanes.git.command import Git, without_git_variables
from lanes.git.objects import Objects
from lanes.lane.environment.run_tokens import has_forge_login, lane_settings, without_run_tokens
from lanes.lane.environment.secrets import find_secrets
from lanes.lane.sandbox.policy import build_sandbox, for_agent
from lanes.lane.sandbox.trial import require_sandbox, require_sandbox_settings
from lanes.lane.worktree.private.config import withheld_settings
from lanes.lane.worktree.private.repository import PrivateRepository
from lanes.model.agents import AgentReport, Ending
from lanes.model.layout import Layout
from lanes.model.settings import Settings
from lanes.process.cancel import Cancel
from lanes.process.files import private_dir
from lanes.process.log import CappedLog, Mask
from lanes.run.prices import with_estimate
from lanes.run.startup.repository import find_tip
from lanes.settings.resolve import parse_mix


def ask(layout: Layout, settings: Settings, prompt: str, cancel: Cancel | None = None) -> AgentReport:
    """Runs one read-only pass of the first agent in the mix, on the target's tip. Its log is kept."""
    require_sandbox_settings(settings, layout)
    require_sandbox(settings, layout)
    name = next(iter(parse_mix(settings.service)))
    spec = catalog.as_chosen(name, lane_settings(settings), layout.checkout, in_mix=True)
    git = Git(layout.checkout)
    commit = find_tip(git, settings.target or "HEAD", create=False)
    env = without_git_variables(os.environ) | settings.env | {"LANES_LANE_BOARD": str(layout.state)}
    mask = Mask(find_secrets(env | spec.env, (), git, commit))
    path = private_dir(layout.state / "questions") / f"{time.strftime('%Y%m%d_%H%M%S')}-{os.getpid()}.log"
    with (
        _worktree(layout, commit, settings) as (directory, private),
        CappedLog(path, settings.max_log_mb << 20, mask) as log,
    ):
        sandbox = build_sandbox(settings, layout, directory.parent / "caches", reads=(directory.parent,))
        request = AgentPass(
            spec=spec,
            model=catalog.model_for(spec, None),
            prompt=prompt,
            directory=directory,
            scratch=private_dir(directory.parent / "scratch"),
            env=without_run_tokens(env, settings) | private.variables | {"PWD": str(directory)},
            timeout=settings.timeout,
            idle_timeout=settings.idle_timeout,
            max_turns=settings.max_turns,
            max_cost=settings.max_attempt_cost,
            read_only=True,
            sandbox=for_agent(sandbox, spec),
        )
        report = with_estimate(run_pass(request, log, cancel), spec.price)
    return (
        report
        if report.ending is Ending.FINISHED
        else replace(report, detail=f"{report.detail} (log: {path})")
    )


@contextmanager
def _worktree(layout: Layout, commit: str, settings: Settings) -> Iterator[tuple[Path, PrivateRepository]]:
    """The user's repository is never told of it."""
    folder = Path(tempfile.mkdtemp(prefix="lanes-ask-")).resolve()
    directory = private_dir(folder / "question")
    try:
        with closing(Objects(layout.git_dir)) as objects:
            withheld = withheld_settings(sandbox=settings.sandbox, forge=has_forge_login(settings))
            private = PrivateRepository(layout, directory, folder / "notes", objects, None, withheld)
            private.renew(commit, layout.git_dir, with_index=False)
        Git(directory)("reset", "--hard", "--quiet", "--no-recurse-submodules")
        yield directory, private
    finally:
        shutil.rmtree(folder, ignore_errors=True)

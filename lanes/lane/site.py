"""Lays out where one machine's workers keep their things."""

import hashlib
import os
import shutil
from pathlib import Path

from lanes.git.command import Git
from lanes.lane.environment.agent_files import is_instruction
from lanes.lane.environment.run_tokens import has_forge_login
from lanes.lane.environment.secrets import find_secrets
from lanes.lane.worktree.registration import remove_broken_worktrees
from lanes.model.errors import LanesError
from lanes.model.jobs import LaneConfig, Site
from lanes.model.layout import Layout
from lanes.model.text import safe_name
from lanes.model.workers import Worker
from lanes.process.files import private_dir


def worktrees_folder(layout: Layout) -> Path:
    """Outside the repository, so that no agent wanders up into it, and no tool scans the lanes."""
    state = Path(os.getenv("XDG_STATE_HOME") or os.path.expanduser("~/.local/state"))
    project = layout.git_dir.parent if layout.git_dir.name == ".git" else layout.git_dir
    digest = hashlib.sha256(os.fsencode(layout.git_dir)).hexdigest()[:10]
    return state.resolve() / "lanes" / f"{safe_name(project.name)[:30]}-{digest}"


def layout_of(site: Site) -> Layout:
    return Layout(Path(site.checkout), Path(site.git_dir))


def worker_name(number: int) -> str:
    return Worker.from_number(number).name


def run_secrets(layout: Layout, config: LaneConfig, tip: str) -> dict[bytes, str]:
    settings = config.settings
    git = Git(layout.checkout)
    names = (*config.copied, *(name for name in config.agent_files if not is_instruction(name)))
    secrets = find_secrets(os.environ, [layout.checkout / name for name in names], git, tip)
    # One at a time: two agents may have different keys under one name.
    for env in (settings.env, *(spec.env for spec in settings.agents.values())):
        secrets |= find_secrets(env, (), git, tip)
    return secrets


def local_site(layout: Layout, config: LaneConfig, tip: str) -> Site:
    settings, worktrees = config.settings, worktrees_folder(layout)
    try:
        private_dir(worktrees.parent)
        private_dir(worktrees)
    except OSError as error:
        raise LanesError(
            f"Cannot make lanes in {worktrees}: {error.strerror}. Set XDG_STATE_HOME to a folder of yours."
        ) from error
    remove_broken_worktrees(layout)  # git cannot list the worktrees while one of them is broken.
    return Site(
        git_dir=str(layout.git_dir),
        checkout=str(layout.checkout),
        worktrees=str(worktrees),
        logs=config.logs,
        secrets=tuple(run_secrets(layout, config, tip).items()),
        has_forge_login=has_forge_login(settings),
        held_out=str(layout.checkout / settings.held_out_dir) if settings.held_out_dir else None,
    )


def lack_of_space(folders: tuple[str, ...], min_free_mb: int) -> str | None:
    for folder in filter(os.path.isdir, folders):
        if (free := shutil.disk_usage(folder).free >> 20) < min_free_mb:
            return (
                f"The disk of {folder} has {free} MB free, under the min_free_mb of {min_free_mb}. "
                "Free some space (`lanes clean` helps), then run again: no work was lost."
            )
    return None

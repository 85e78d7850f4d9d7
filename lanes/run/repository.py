"""What a run needs of the repository, found out before anything is paid for."""

import os
import re
from pathlib import Path

from lanes.git.command import Git, split_paths
from lanes.git.identity import Identity
from lanes.lane.message import check_template
from lanes.model.errors import LanesError
from lanes.model.globs import literal, matcher
from lanes.model.jobs import LaneConfig
from lanes.model.layout import Layout
from lanes.model.settings import SETTINGS_FILE, Settings
from lanes.model.text import one_line

_OLDEST_GIT = (2, 38)


def require_git(git: Git) -> None:
    version = git("version")
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < _OLDEST_GIT:
        raise LanesError(
            f"lanes needs git {'.'.join(map(str, _OLDEST_GIT))} or newer, and this is {version}."
        )


def find_target(git: Git, wanted: str | None) -> str:
    if wanted:
        name = wanted.removeprefix("refs/heads/")
        if (
            name.startswith("-")
            or name == "HEAD"
            or git.ask("check-ref-format", f"refs/heads/{name}") is None
        ):
            raise LanesError(f"{one_line(wanted)!r} cannot be a branch's name. Give --target another.")
        return name
    if current := git.ask("symbolic-ref", "-q", "HEAD"):
        return current.removeprefix("refs/heads/")
    raise LanesError(
        "HEAD is detached, so there is no branch to land on. Switch to one, or pass --target BRANCH."
    )


def find_tip(git: Git, target: str, *, create: bool) -> str:
    """A target that does not exist yet starts at HEAD."""
    if tip := git.ask("rev-parse", "-q", "--verify", f"refs/heads/{target}^{{commit}}"):
        return tip
    if not (head := git.ask("rev-parse", "-q", "--verify", "HEAD^{commit}")):
        raise LanesError(
            "This repository has no commit for the lanes to start from. "
            "Make one: git commit --allow-empty -m Start"
        )
    if create:
        git("update-ref", "-m", "lanes: created from HEAD", f"refs/heads/{target}", head, "")
    return head


def check_settings(layout: Layout, settings: Settings, tip: str) -> None:
    check_template(settings.commit_message)
    for patterns in (settings.protect, settings.keep, settings.setup_inputs, tuple(settings.regenerate)):
        matcher(patterns)
    if settings.prompt and not (layout.checkout / settings.prompt).is_file():
        raise LanesError(f"The prompt file {settings.prompt} is missing. Create it, or change `prompt`.")
    if not settings.held_out_dir:
        return
    folder = layout.checkout / settings.held_out_dir
    if not settings.held_out_check:
        raise LanesError("held_out_dir needs held_out_check: the command that runs $LANES_HELD_OUT_DIR.")
    if not folder.is_dir():
        raise LanesError(f"The held_out_dir {folder} is not a folder.")
    inside = _inside(layout, folder)
    if inside and Git(layout.checkout)("ls-tree", "--name-only", tip, "--", inside):
        raise LanesError(
            f"The held_out_dir {inside} is committed, so every lane would hold it. "
            "Move it out of the repository."
        )


def lane_config(
    layout: Layout, settings: Settings, folder: Path, identity: Identity, own_files: tuple[str, ...] = ()
) -> LaneConfig:
    always = (SETTINGS_FILE, settings.prompt and _inside(layout, layout.checkout / settings.prompt))
    return LaneConfig(
        run_id=folder.name,
        settings=settings,
        logs=str(folder / "logs"),
        author=identity.author,
        protected=(*settings.protect, *(literal(name) for name in always if name)),
        copied=files_to_copy(layout, settings),
        own_files=own_files,
    )


def files_to_copy(layout: Layout, settings: Settings) -> tuple[str, ...]:
    rules = [f"--exclude={pattern.removeprefix('./')}" for pattern in settings.copy]
    if (layout.checkout / ".worktreeinclude").is_file():
        rules.append("--exclude-from=.worktreeinclude")
    if not rules:
        return ()
    names = split_paths(Git(layout.checkout).raw("ls-files", "-z", "--others", "--ignored", *rules))
    held_out = settings.held_out_dir and _inside(layout, layout.checkout / settings.held_out_dir)
    never = (".lanes/", f"{held_out}/") if held_out else (".lanes/",)
    return tuple(
        name for name in names if not name.startswith(never) and name[-1] != "/" and name.isprintable()
    )


def _inside(layout: Layout, path: Path) -> str | None:
    path = Path(os.path.realpath(path.parent), path.name)
    return str(path.relative_to(layout.checkout)) if path.is_relative_to(layout.checkout) else None

"""What a run needs of the repository, found out before anything is paid for."""

import os
import re
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from lanes.board.encoding import recognise
from lanes.board.formats.reading import read_bytes
from lanes.git.command import Git, GitError, split_paths
from lanes.git.identity import Identity
from lanes.lane.environment.agent_files import find_agent_files
from lanes.lane.environment.copies import copy_patterns, find_copies, list_untracked
from lanes.lane.environment.run_tokens import lane_settings
from lanes.lane.environment.task_paths import checkout_spellings
from lanes.lane.message import check_templates
from lanes.model.errors import LanesError
from lanes.model.globs import literal, matcher
from lanes.model.jobs import LaneConfig
from lanes.model.layout import Layout
from lanes.model.settings import SETTINGS_FILE, Settings
from lanes.model.text import listed, one_line

_OLDEST_GIT = (2, 38)
_SIGNING_TIMEOUT = 60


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
        _require_text(current, "The branch", "Rename it: git branch -m NAME")
        return current.removeprefix("refs/heads/")
    raise LanesError(
        "HEAD is detached, so there is no branch to land on. Switch to one, or give --target BRANCH."
    )


def _require_text(name: str, what: str, fix: str) -> None:
    """The name is written to JSON records, which hold only UTF-8."""
    if (shown := name.encode(errors="replace").decode()) != name:
        raise LanesError(f"{what} {shown} is not valid UTF-8. {fix}")


def find_tip(git: Git, target: str, *, create: bool, start: str = "HEAD") -> str:
    """The target's commit. A target that does not exist begins at `start`, and `create` makes it."""
    if tip := git.resolve(f"refs/heads/{target}^{{commit}}"):
        return tip
    if not (head := git.resolve(f"{start}^{{commit}}")):
        raise LanesError(
            "This repository has no commit for the lanes to start from. "
            "Make one: git commit --allow-empty -m Start"
        )
    for other in git("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads").splitlines():
        if other.startswith(f"{target}/") or target.startswith(f"{other}/"):
            raise LanesError(
                f"git cannot have both the branches {other} and {target}. Give --target another."
            )
    if create:
        # A later run compares the target with this branch.
        source = git.ask("symbolic-ref", "-q", start) or start
        git("update-ref", "-m", f"lanes: created from {source}", f"refs/heads/{target}", head, "")
    return head


def check_settings(layout: Layout, settings: Settings, tip: str) -> None:
    for folder in (layout.checkout, layout.git_dir):
        _require_text(str(folder), "The path", "Move the repository, or rename that folder.")
    check_templates(settings)
    _check_commands(layout, settings)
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


def encoding_warnings(layout: Layout, settings: Settings) -> Iterator[str]:
    """Raises LanesError for a prompt file that is not text, since agents would run without it."""
    for name in filter(None, (SETTINGS_FILE, settings.prompt)):
        path = layout.checkout / name
        if path.is_file() and recognise(read_bytes(path), name)[1].codec == "cp1252":
            yield f"{name} is not UTF-8, so its accents may be misread. Save it as UTF-8."


def lane_config(
    layout: Layout, settings: Settings, folder: Path, identity: Identity, own_files: tuple[str, ...] = ()
) -> LaneConfig:
    always = (SETTINGS_FILE, settings.prompt and _inside(layout, layout.checkout / settings.prompt))
    top, never = layout.checkout, _never_copied(layout, settings)
    untracked, patterns = list_untracked(top), copy_patterns(top, settings.copy)
    return LaneConfig(
        run_id=folder.name,
        settings=lane_settings(settings),
        logs=str(folder / "logs"),
        author=identity.author,
        protected=(*settings.protect, *(literal(name) for name in always if name)),
        copied=find_copies(top, untracked, patterns, never),
        own_files=own_files,
        agent_files=tuple(find_agent_files(top, untracked, patterns, never)),
        checkout_spellings=checkout_spellings(layout),
    )


def files_to_copy(layout: Layout, settings: Settings) -> tuple[str, ...]:
    top = layout.checkout
    patterns = copy_patterns(top, settings.copy)
    return find_copies(
        top, list_untracked(top) if patterns else [], patterns, _never_copied(layout, settings)
    )


def _never_copied(layout: Layout, settings: Settings) -> tuple[str, ...]:
    folders = (".lanes", settings.held_out_dir, settings.output_dir)
    inside = (_inside(layout, layout.checkout / folder) for folder in folders if folder)
    return tuple(f"{name}/" for name in inside if name)


def check_signing(git: Git, identity: Identity) -> None:
    """Signs an empty commit in a temporary object store, so that the repository gains nothing."""
    if not identity.signs:
        return
    try:
        tree = git("hash-object", "-t", "tree", os.devnull)
        args = ("commit-tree", "-S", "-m", "lanes: a test of the signing key", tree)
        with tempfile.TemporaryDirectory(prefix="lanes-signing-") as store:
            done = git.run(*args, env={"GIT_OBJECT_DIRECTORY": store}, timeout=_SIGNING_TIMEOUT)
        if not done.returncode:
            return
        stderr = done.stderr.decode(errors="replace")
    except GitError as error:
        stderr = error.stderr
    raise LanesError(
        f"commit.gpgsign is set, and git cannot sign without asking: {one_line(stderr, 300).rstrip('.')}. "
        "Unlock the key in gpg-agent or ssh-agent, or turn it off here: git config commit.gpgsign false"
    )


def unseen_edits(layout: Layout, config: LaneConfig) -> str | None:
    """Warns of uncommitted edits. Untracked files are left out, since finding them is slow."""
    options = ("--porcelain", "-z", "-uno", "--no-renames", "--ignore-submodules=all")
    changed = (line[3:] for line in split_paths(Git(layout.checkout).run("status", *options).stdout))
    return describe_unseen_edits(changed, config)


def describe_unseen_edits(changed: Iterable[str], config: LaneConfig) -> str | None:
    read_here = (SETTINGS_FILE, config.settings.prompt, *config.own_files)
    if paths := [path for path in changed if path not in read_here]:
        return f"Lanes start from the last commit, so they will not see your edits to {listed(paths)}."
    return None


def _check_commands(layout: Layout, settings: Settings) -> None:
    top = re.escape(str(layout.checkout))
    for command in (*settings.setup, *(check.command for check in settings.check)):
        if re.search(
            rf"""(\bcd|\s-C|--prefix|--directory|--manifest-path)[ =]+["']?{top}(?![^/"'\s;&])""", command
        ):
            raise LanesError(
                f"`{one_line(command)}` works in your checkout, and not in the lane that holds a task's "
                "work. It starts at the top of the lane: make its paths relative."
            )
    for command in settings.setup:
        if re.search(
            rf"""({top}|~)/[^;&|]*bin/(activate|pip[\d.]*["']? install|python[\d.]*["']? -m pip)""", command
        ):
            raise LanesError(
                f"The set-up `{one_line(command)}` would install a lane into your own environment. "
                "Use plain `pip`, which installs into the lane."
            )


def _inside(layout: Layout, path: Path) -> str | None:
    """The path relative to the checkout, or None if it lies outside."""
    path = Path(os.path.realpath(path.parent), path.name)
    return str(path.relative_to(layout.checkout)) if path.is_relative_to(layout.checkout) else None

"""Proves a set-up without paying: the repository, the machine and the agents, and then a real lane."""

import os
import shutil
from collections.abc import Iterator

from lanes.agents import probe
from lanes.assist.findings import Finding, refusal
from lanes.assist.lane_test import try_a_lane
from lanes.board.store import Board
from lanes.git.command import Git
from lanes.git.identity import find_identity
from lanes.lane.site import lack_of_space, worktrees_folder
from lanes.lane.worktree.submodules import is_filled, pinned
from lanes.model.errors import LanesError
from lanes.model.globs import matcher
from lanes.model.jobs import LaneConfig
from lanes.model.layout import Layout
from lanes.model.settings import Settings
from lanes.model.text import listed
from lanes.process.files import is_locked
from lanes.report.wording import counted
from lanes.run.agent_set import AgentSet
from lanes.run.startup import repository
from lanes.settings.resolve import parse_mix


def examine(layout: Layout, settings: Settings, *, quick: bool = False) -> Iterator[Finding]:
    """`quick` leaves out the real lane."""
    yield from _agents(layout, settings)
    yield _disk(layout, settings)
    yield from _board(layout)
    git, topic = Git(layout.checkout), "git"
    try:
        repository.require_git(git)
        yield Finding(topic, "ok", git("version").removeprefix("git "))
        topic = "identity"
        identity = find_identity(git)
        yield Finding(topic, "ok", identity.author)
        topic = "target"
        target = repository.find_target(git, settings.target)
        tip = repository.find_tip(git, target, create=False)
        yield Finding(topic, "ok", f"{target} at {tip[:10]}")
        topic = "settings"
        repository.check_settings(layout, settings, tip)
        config = repository.lane_config(layout, settings, layout.state / "doctor", identity)
    except LanesError as error:
        yield refusal(topic, error)
        return
    if identity.signs:
        try:
            repository.check_signing(git, identity, tip)
            yield Finding("signing", "ok", "git signs without asking")
        except LanesError as error:
            yield refusal("signing", error)
    yield from _checkout(git, layout, config)
    if not settings.check:
        yield Finding(
            "check", "warning", "There is none, so work lands untested", "Set `check` in lanes.toml."
        )
    if quick:
        return
    if is_locked(layout.run_lock):
        yield Finding(
            "lane", "warning", "Not tried, since a run has the lanes", "Ask again when it has ended."
        )
    else:
        yield from try_a_lane(layout, config, tip)


def _board(layout: Layout) -> Iterator[Finding]:
    if not layout.board.exists():
        return
    try:
        with Board(layout) as board:
            yield Finding("board", "ok", counted(len(board.tasks()), "task"))
    except LanesError as error:
        yield refusal("board", error)


def _agents(layout: Layout, settings: Settings) -> Iterator[Finding]:
    try:
        agent_set = AgentSet(layout, settings)
    except LanesError as error:
        yield refusal("agent", error)
        return
    env = os.environ | settings.env
    for name in dict.fromkeys((*agent_set.mix, *(parse_mix(settings.judge) if settings.judge else ()))):
        spec = agent_set.spec(name)
        if fault := probe.cannot_start(spec, env):
            yield refusal("agent", f"{name}: {fault}")
            continue
        version, login = probe.version(spec, env), probe.login(spec, env)
        program = " ".join(filter(None, (shutil.which(spec.command[0]) or spec.command[0], version)))
        detail = f"{name}: " + "; ".join(filter(None, (program, login, probe.confinement(spec, env))))
        if login and not version:
            yield Finding("agent", "warning", detail, "It does not tell its version. See that it starts.")
        else:
            yield Finding("agent", "ok", detail)


def _disk(layout: Layout, settings: Settings) -> Finding:
    lanes = worktrees_folder(layout)
    nearest = next(folder for folder in (lanes, *lanes.parents) if folder.exists())
    if lack := lack_of_space((str(layout.git_dir), str(nearest)), settings.min_free_mb):
        return refusal("disk", lack)
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        return Finding(
            "disk", "failed", f"{lanes} cannot be made", "Set XDG_STATE_HOME to a folder of yours."
        )
    return Finding("disk", "ok", f"{shutil.disk_usage(nearest).free / 2**30:.1f} GB free for {lanes}")


def _checkout(git: Git, layout: Layout, config: LaneConfig) -> Iterator[Finding]:
    """Where a lane will differ from what the user sees, or expects."""
    top = layout.checkout
    if edits := repository.unseen_edits(layout, config):
        yield Finding("checkout", "warning", edits.rstrip("."), "Commit those that the tasks need.")
    if empty := [path for path in pinned(top) if not is_filled(top / path)]:
        detail = f"{listed(empty)} will be empty in the lanes, as here"
        yield Finding("submodule", "warning", detail, "Run: git submodule update --init --recursive")
    attributes = git.ask("cat-file", "blob", "HEAD:.gitattributes") or ""
    if "filter=lfs" in attributes and not (shutil.which("git-lfs") and git.ask("config", "filter.lfs.clean")):
        detail = "Git LFS is not set up, so the lanes would hold pointers and commit large files whole"
        yield Finding("lfs", "warning", detail, "Install git-lfs, and run: git lfs install")
    if git.ask("config", "--type=bool", "core.sparseCheckout") == "true":
        yield Finding(
            "checkout", "ok", "It is sparse. After you change its cone, `lanes clean` renews the lanes"
        )
    if config.copied:
        yield Finding("copy", "ok", listed(config.copied))
    for pattern in config.settings.copy:
        if not (pattern.startswith("!") or any(map(matcher((pattern,)), config.copied))):
            yield Finding(
                "copy", "warning", f"No untracked file matches {pattern}", "Correct it, or take it out."
            )
    if (top / ".env").is_file() and ".env" not in config.copied and not git("ls-files", ".env"):
        yield Finding("copy", "warning", "The lanes will have no .env", 'If they need it: copy = [".env"]')

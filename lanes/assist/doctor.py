"""Proves a set-up without paying: the repository, the machine and the agents, and then a real lane."""

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import closing

from msgspec.structs import replace

from lanes.agents import probe
from lanes.agents.state import NO_LOGIN
from lanes.assist.findings import Finding, refusal
from lanes.assist.lane_trial import try_a_lane
from lanes.assist.sandbox_trial import try_the_sandbox
from lanes.board.selection import Selection
from lanes.board.store import Board
from lanes.git.command import Git
from lanes.lane.environment.run_tokens import lane_variables
from lanes.lane.sandbox.trial import trial_sandbox
from lanes.lane.site import worktrees_folder
from lanes.lane.worktree.submodules import is_filled, pinned
from lanes.model.errors import LanesError
from lanes.model.globs import matcher
from lanes.model.hints import Hint
from lanes.model.jobs import LaneConfig
from lanes.model.layout import Layout
from lanes.model.settings import Settings
from lanes.model.text import listed
from lanes.process.cancel import Cancel
from lanes.process.child import Sandbox
from lanes.report.wording import counted
from lanes.run.agent_set import AgentSet
from lanes.run.command_line import command_line
from lanes.run.driver.flakes import remembered_flakes
from lanes.run.startup import preflight, repository
from lanes.run.startup.folders import nearest_existing
from lanes.run.startup.saved_flags import overrides, standing_settings
from lanes.run.startup.startup import Startup, other_run_error
from lanes.run.startup.weak_checks import weak_checks_warning
from lanes.run.team.team import Team
from lanes.settings.resolve import load_settings
from lanes.settings.selection import with_settings

# Without these there is no commit or configuration from which to make a lane.
_NEEDED_FOR_A_LANE = {"run", "git", "identity", "target", "settings", "sandbox"}


def examine(layout: Layout, settings: Settings, *, quick: bool = False) -> Iterator[Finding]:
    """`quick` leaves out the real lane. A fault that several steps meet is reported once."""
    reported = set()
    with closing(Startup(layout, settings, with_settings(Selection(), settings, layout.checkout))) as startup:
        for finding in _findings(startup, quick=quick):
            if finding.status != "failed" or finding.detail not in reported:
                reported.add(finding.detail)
                yield finding


def proven_run(layout: Layout, flags: Mapping[str, object]) -> Hint:
    """The command of a run with the settings that `examine` was given."""
    settings = load_settings(layout, flags, os.environ)
    return command_line(layout, settings, ["run"], overrides(settings, standing_settings(layout)))


def _findings(startup: Startup, *, quick: bool) -> Iterator[Finding]:
    layout, settings, git = startup.layout, startup.settings, startup.git
    failed = set()
    for topic, check, _ in startup.all_requirements():
        try:
            check()
        except LanesError as error:
            failed.add(topic)
            yield refusal(topic, error)
    if "agent" not in failed:
        yield from _agents(startup.agent_set, settings, trial_sandbox(settings, layout))
    if "disk" not in failed:
        lanes = worktrees_folder(layout)
        free = shutil.disk_usage(nearest_existing(lanes)).free
        yield Finding("disk", "ok", f"{free / 2**30:.1f} GB free for {lanes}")
    if "git" not in failed:
        yield Finding("git", "ok", git("version").removeprefix("git "))
    if "identity" not in failed:
        yield Finding("identity", "ok", startup.identity.author)
    if settings.notify and "notify" not in failed:
        yield Finding("notify", "ok", f"{', '.join(startup.notified_services)}; nothing was sent")
    if failed & _NEEDED_FOR_A_LANE:
        return
    if "remote" not in failed:
        yield from _remote(startup.team)
    tip = startup.find_tip()
    yield Finding("target", "ok", f"{startup.target} at {tip[:10]}")
    try:
        config = repository.lane_config(layout, settings, layout.state / "doctor", startup.identity)
    except LanesError as error:
        yield refusal("settings", error)
        return
    yield from try_the_sandbox(layout, settings)
    yield from _signing(startup)
    yield from _board(startup)
    yield from _checkout(git, layout, config)
    if not settings.check:
        yield Finding(
            "check", "warning", "There is none, so work lands untested", "Set `check` in lanes.toml."
        )
    if other_run := other_run_error(layout):
        yield replace(refusal("run", other_run), status="warning")
    if quick:
        return
    if other_run:
        yield Finding(
            "lane", "warning", "Not tried, since a run has the lanes", "Ask again when it has ended."
        )
    else:
        yield from try_a_lane(layout, config, tip)


def _signing(startup: Startup) -> Iterator[Finding]:
    """A run tries the key only if it has work to do. The doctor always does."""
    if fault := startup.signing_fault:
        yield refusal("signing", fault)
    elif startup.identity.signs:
        yield Finding("signing", "ok", "git signs without asking")


def _board(startup: Startup) -> Iterator[Finding]:
    try:
        with Board(startup.layout) as board, startup.preview(board) as prepared:
            tasks, flakes = len(board.tasks(long_answers=False)), remembered_flakes(board)
    except LanesError as error:
        yield refusal("board", error)
        return
    yield Finding("board", "ok", counted(tasks, "task"))
    if flakes:
        names = [f"{flake.name} ({counted(flake.count, 'time')})" for flake in flakes]
        yield Finding(
            "flaky", "warning", listed(names, 10), "They failed and then passed. Each costs a rerun."
        )
    unworked = preflight.needing_an_agent(prepared.entries)
    if weak := weak_checks_warning(unworked, startup.settings):
        yield replace(refusal("escalate", weak), status="warning")
    if prepared.stop:  # A task may name an agent that is not in the mix.
        for name, fault in startup.agent_set.faults.items():
            yield refusal("agent", f"{name} cannot start: {fault}")
    elif startup.settings.max_cost:
        for unseen in startup.agent_set.cost_warnings(unworked):
            yield replace(refusal("cost", unseen), status="warning")


def _agents(agent_set: AgentSet, settings: Settings, sandbox: Sandbox | None) -> Iterator[Finding]:
    env = lane_variables(settings)
    for name in agent_set.names:
        spec = agent_set.spec(name)
        if fault := probe.cannot_start(spec, env, sandboxed=settings.sandbox):
            who = name if name in agent_set.mix | agent_set.escalation else f"The judge {name}"
            yield refusal("agent", f"{who} cannot start: {fault}")
            continue
        version, login = probe.version(spec, env), probe.login(spec, env)
        program = " ".join(filter(None, (shutil.which(spec.command[0]) or spec.command[0], version)))
        detail = f"{name}: " + "; ".join(
            filter(None, (program, login, probe.confinement(spec, env, sandbox)))
        )
        if login and not version:
            yield Finding("agent", "warning", detail, "It does not tell its version. See that it starts.")
        elif login and login.startswith(NO_LOGIN):
            yield Finding("agent", "warning", detail, "Unless it has a login elsewhere, a run will drop it.")
        else:
            yield Finding("agent", "ok", detail)


def _checkout(git: Git, layout: Layout, config: LaneConfig) -> Iterator[Finding]:
    """Where a lane will differ from what the user sees, or expects."""
    top = layout.checkout
    if edits := repository.unseen_edits(layout, config):
        yield Finding("checkout", "warning", edits.rstrip("."), "Commit those that the tasks need.")
    if empty := [path for path in pinned(git) if not is_filled(top / path)]:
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


def _remote(team: Team) -> Iterator[Finding]:
    try:
        team.reach(Cancel())
    except LanesError as error:
        yield refusal("remote", error)
        return
    if team.trouble:
        yield Finding(
            "remote", "warning", team.trouble, "A run goes on, and keeps its work until it can send it."
        )
    elif team.branches:
        yield Finding("remote", "ok", listed([str(each) for each in team.branches]))

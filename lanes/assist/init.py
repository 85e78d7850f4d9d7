"""Writes a first lanes.toml from what the project and the machine have."""

import json
import shutil
import textwrap
from collections.abc import Iterable

from msgspec import Struct

from lanes.agents.catalog import PROGRAMS, resolve
from lanes.agents.request import CUSTOM
from lanes.assist.ci_checks import ci_checks
from lanes.assist.projects import Recipe, lints_commit_messages, recognise
from lanes.assist.workflows import read_scripts
from lanes.git.command import Git, split_paths
from lanes.git.remote import upstream_of
from lanes.lane.sandbox.trial import why_no_sandbox
from lanes.model.errors import LanesError
from lanes.model.layout import Layout
from lanes.model.settings import SETTINGS_FILE
from lanes.model.text import listed
from lanes.process.child import Sandbox
from lanes.settings.resolve import DEFAULT_LANES, FILE_VERSION, parse_mix

_LOCAL_FILES = (".env", ".env.local", ".env.test", ".env.test.local", ".npmrc")
# Unrelated programs have these names too, so one of them on PATH does not show that its agent is installed.
_AMBIGUOUS_PROGRAMS = ("goose", "pool", "dim")


class Survey(Struct, frozen=True):
    recipes: list[Recipe]
    installed: list[str]  # agents
    maybe_installed: list[str]  # agents whose program is on PATH, but has an ambiguous name
    script_agents: list[str]  # those that were asked for, and found as the user's own scripts
    service: str
    copy: list[str]
    conventional_commits: bool
    no_sandbox: str | None  # why it cannot start here
    ci_checks: list[str]  # those that the recipes lack
    unread_workflows: list[str]
    base: str | None  # a remote's branch
    takes_ci_checks: bool = False

    @property
    def checks(self) -> list[str]:
        own = [step for recipe in self.recipes for step in recipe.check]
        return own + self.ci_checks if self.takes_ci_checks else own

    def warnings(self) -> list[str]:
        found = [
            f"{recipe.program} is not on PATH, and the set-up and checks for {recipe.kind} need it."
            for recipe in self.recipes
            if not shutil.which(recipe.program)
        ]
        found += [
            f"{PROGRAMS[name]} is not on PATH. Install it, or change `service` in {SETTINGS_FILE}."
            for name in parse_mix(self.service)
            if name in PROGRAMS and name not in (*self.installed, *self.script_agents)
        ]
        found += [
            f"{PROGRAMS[name]} is on PATH, but other programs have that name too. "
            f'If it is the agent, set service = "{name}" in {SETTINGS_FILE}.'
            for name in self.maybe_installed
            if not (self.installed or self.script_agents)
        ]
        found += [
            f"{name} is not a built-in agent. Give its `command` under [agents.{name}] in {SETTINGS_FILE}."
            for name in parse_mix(self.service)
            if name not in (*PROGRAMS, *self.script_agents)
        ]
        if unread := listed(self.unread_workflows):
            found.append(f"These are too large or not valid, so their checks are not offered: {unread}.")
        if not self.checks:
            found.append(f"No tests were found. Set `check` in {SETTINGS_FILE}, or work will land unchecked.")
        return found


def survey(layout: Layout, service: str | None = None) -> Survey:
    git = Git(layout.checkout)
    tracked = split_paths(git.raw("ls-files", "-z"))
    untracked = split_paths(git.raw("ls-files", "-z", "--others", "--exclude-standard"))
    asked_for = list(parse_mix(service)) if service else []
    on_path = [name for name, program in PROGRAMS.items() if shutil.which(program)]
    installed = [name for name in on_path if name in asked_for or PROGRAMS[name] not in _AMBIGUOUS_PROGRAMS]
    recipes = recognise(layout.checkout, tracked + untracked)
    scripts, unread = read_scripts(layout.checkout, tracked + untracked)
    return Survey(
        recipes=recipes,
        installed=installed,
        maybe_installed=[name for name in on_path if name not in installed],
        script_agents=[name for name in asked_for if _is_script(name, layout)],
        service=service or next(iter(installed or PROGRAMS)),
        copy=[name for name in _LOCAL_FILES if (layout.checkout / name).is_file() and name not in tracked],
        conventional_commits=lints_commit_messages(layout.checkout, tracked),
        no_sandbox=why_no_sandbox(Sandbox()),
        ci_checks=ci_checks(scripts, (step for recipe in recipes for step in recipe.check)),
        unread_workflows=unread,
        base=git.ask("rev-parse", "--abbrev-ref", "origin/HEAD") or _upstream(git),
    )


def _upstream(git: Git) -> str | None:
    """The current branch on its remote, or else on the first one."""
    branch, remotes = git.ask("symbolic-ref", "--short", "-q", "HEAD"), git("remote").split()
    return str(upstream_of(git, branch) or f"{remotes[0]}/{branch}") if branch and remotes else None


def _is_script(agent: str, layout: Layout) -> bool:
    try:
        return resolve(agent, {}, layout.checkout).program == CUSTOM
    except LanesError:
        return False


def write_settings(layout: Layout, surveyed: Survey) -> bool:
    """False if there is a file already, which then stays as it is."""
    try:
        with (layout.checkout / SETTINGS_FILE).open("x", encoding="utf-8") as file:
            file.write(_render(surveyed))
    except FileExistsError:
        return False
    return True


def _render(surveyed: Survey) -> str:
    recipes = surveyed.recipes
    mix = "claude:4,codex:2"
    if len(surveyed.installed) > 1:
        mix = ",".join(f"{name}:2" for name in surveyed.installed)
    lines = [
        "# Settings for lanes. The flags of `lanes run` go under [run], with underscores.",
        f"version = {FILE_VERSION}",
        "",
        "[run]",
        f'# One agent, or a mix with caps such as "{mix}".',
        f"service = {_quoted(surveyed.service)}",
        f"# lanes = {DEFAULT_LANES}",
        "# max_cost = 20",
        "",
        "# Prepares each lane's worktree, once, and again when a manifest or lock file changes.",
        _entry("setup", (step for recipe in recipes for step in recipe.setup), "./install-dependencies"),
        "# Must pass before any agent starts, and on the merged work before it lands.",
        *_check_entry(surveyed),
        "# Untracked files that each lane needs. They are never committed.",
        _entry("copy", surveyed.copy, ".env"),
    ]
    if keep := [path for recipe in recipes for path in recipe.keep]:
        lines += ["# Stays warm in a lane between tasks.", _entry("keep", keep, "")]
    if surveyed.conventional_commits:
        lines += ["# To suit the project's commit linter.", 'commit_message = "chore: {title_lower}"']
    lines += ["# Paths that no task may change.", _entry("protect", (), "tests/acceptance/**")]
    if surveyed.base:
        lines += [
            "",
            "# Keep up with the remote, then push what lands, or else open a pull request for each task.",
            f"# base = {_quoted(surveyed.base)}",
            "# push = true",
            '# land = "pr"',
        ]
    lines += ["", "# Confines agents, set-up, checks and commit hooks to their lane."]
    if surveyed.no_sandbox:
        lines += [f"# {line}" for line in textwrap.wrap(surveyed.no_sandbox, 100)] + ["# sandbox = true"]
    else:
        lines += [
            "sandbox = true",
            "# More paths that they may write.",
            _entry("sandbox_allow", (), "~/.cache/tool"),
        ]
    return "\n".join(lines) + "\n"


def _check_entry(surveyed: Survey) -> list[str]:
    if surveyed.takes_ci_checks or not surveyed.ci_checks:
        return [_entry("check", surveyed.checks, "make test")]
    return [
        "check = [",
        *(f"    {_quoted(command)}," for command in surveyed.checks),
        "    # Your CI also runs these. For each one that you take, `setup` must install its tools.",
        *(f"    # {_quoted(command)}," for command in surveyed.ci_checks),
        "]",
    ]


def _entry(key: str, values: Iterable[str], example: str) -> str:
    items = [_quoted(value) for value in values]
    if not items:
        return f"# {key} = [{_quoted(example)}]"
    if len(line := f"{key} = [{', '.join(items)}]") <= 100:
        return line
    return f"{key} = [\n" + "".join(f"    {item},\n" for item in items) + "]"


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)  # a JSON string is a TOML string

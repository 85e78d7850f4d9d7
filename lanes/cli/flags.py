"""The flags that stand for settings. Their values stay text: `load_settings` parses and checks them."""

import os
from collections.abc import Callable
from typing import Any, NamedTuple

import click
import msgspec

from lanes.cli.options import F, stacked
from lanes.model.errors import UsageError
from lanes.model.settings import Settings
from lanes.settings.values import BadValue, read_words


class _Flag(NamedTuple):
    key: str
    metavar: str  # empty for a switch
    help: str
    unset: str = ""  # What it means to have no value, if that needs saying.
    names: tuple[str, ...] = ()  # when they are not just the key, with dashes


_FLAGS = (
    _Flag(
        "lanes",
        "N",
        "How many agents work at once.",
        "4, or the sum of the caps in -s",
        ("-j", "--lanes", "--parallel"),
    ),
    _Flag(
        "service",
        "MIX",
        "One agent, or a mix with optional caps: claude:4,codex:2,pi.",
        names=("-s", "--service"),
    ),
    _Flag("escalate", "MIX", "Agents, in order, that get a task which those before them could not do."),
    _Flag(
        "model", "MODEL", "A model or shorthand; AGENT=MODEL in a mix.", "the agent's own", ("-m", "--model")
    ),
    _Flag("subagent_args", "TEXT", "More arguments for the agent's program, split as by a shell."),
    _Flag(
        "env",
        "KEY=VALUE|FILE",
        "A variable, a file of them, or a KEY of this shell, for agents, checks and hooks.",
    ),
    _Flag("prompt_budget", "BYTES", "An instruction file larger than this opens a task; 0 is no limit."),
    _Flag("issues", "LABEL", "Take the tasks from the repository's open issues with this label."),
    _Flag("check", "CMD", "A command, such as your tests, that must pass before work lands."),
    _Flag("allow_red", "", "Start on a target that fails the checks; the first task to land must fix it."),
    _Flag("check_jobs", "N", "Checks that may run at once.", "as many as the CPUs allow, up to the lanes"),
    _Flag("check_retries", "N", "Reruns of a failed check, to tell a flaky one from a red one."),
    _Flag("check_alone", "", "Check each task by itself before it joins a batch."),
    _Flag("known_failures", "", "Do not count the tests that already fail on the target."),
    _Flag("protect", "GLOB", "Paths that no task may change."),
    _Flag("max_file_mb", "MB", "The largest file that a task may add."),
    _Flag("held_out_dir", "DIR", "A folder of tests that agents never see."),
    _Flag("held_out_check", "CMD", "The command that runs the held-out tests."),
    _Flag("judge", "MIX", "Agents, in order of choice, that review work which passed its checks."),
    _Flag("setup", "CMD", "Prepares a lane. It runs again when a manifest or lock file changes."),
    _Flag("setup_inputs", "GLOB", "More files whose change runs the set-up again."),
    _Flag("copy", "GLOB", "Untracked files, such as .env, to copy into each lane."),
    _Flag("keep", "GLOB", "Ignored paths that stay in a lane between tasks, beside the usual caches."),
    _Flag("sandbox", "", "Confine agents, set-up, checks and commit hooks to their lane."),
    _Flag("sandbox_allow", "PATH", "One more path that may be read and written in the sandbox."),
    _Flag("sandbox_command", "CMD", "A wrapper that confines the command after it.", "bubblewrap"),
    _Flag("check_network", "", "Let checks in the sandbox reach the network."),
    _Flag("target", "BRANCH", "Where work lands; created from HEAD if new.", "the current branch"),
    _Flag("land", "target|branch|pr", "Land on the target, or give each task a branch or a pull request."),
    _Flag("base", "REMOTE/BRANCH", "Fetch this branch, and keep the target up to date with it."),
    _Flag("push", "", "Push what lands, never by force."),
    _Flag("remote_timeout", "TIME", "End a fetch, a push or a call of the forge that is silent this long."),
    _Flag("max_open_prs", "N", "Pull requests that may be open at once. Further work waits, and is kept."),
    _Flag("review_repairs", "N", "Times that reviews and failed CI may send one pull request to an agent."),
    _Flag("wait_for_review", "", "Go on until every pull request is merged or closed."),
    _Flag("auto_merge", "", "Merge a pull request once the forge reports it as approved and green."),
    _Flag("merge_method", "merge|squash|rebase", "How --auto-merge merges."),
    _Flag("check_every_commit", "", "Check each commit as merged, not only the last of a batch."),
    _Flag("max_batch", "N", "Tasks that may land on one run of the checks."),
    _Flag("queue_depth", "N", "Batches that may be checked at once.", "check_jobs"),
    _Flag("commit_message", "TEMPLATE", "The message of a task's commit."),
    _Flag("commit_body", "TEMPLATE", "What follows that message; {response} is the agent's account."),
    _Flag("commit_ticks", "", "Tick each task in its file as part of its own commit. Implies --write-back."),
    _Flag("commit_hooks", "", "Run the repository's pre-commit and commit-msg hooks as gates."),
    _Flag("repairs", "N", "Further attempts that start from the failed work, and get its log."),
    _Flag("resamples", "N", "Further attempts that start clean."),
    _Flag("conflicts", "N", "Further attempts after a merge conflict."),
    _Flag("keep_both", "", "Where two sides only added lines at one place, keep both, with no agent."),
    _Flag(
        "continue_sessions", "", "A repair resumes the failed attempt's conversation.", names=("--continue",)
    ),
    _Flag("live", "", "Run one pi lane in pi's own interface."),
    _Flag("timeout", "TIME", "The deadline of one agent pass: seconds, or 90s, 5m, 2h."),
    _Flag("idle_timeout", "TIME", "End an agent that prints nothing for this long."),
    _Flag("check_timeout", "TIME", "The deadline of one check."),
    _Flag("setup_timeout", "TIME", "The deadline of one set-up command."),
    _Flag("hook_timeout", "TIME", "The deadline of one hook."),
    _Flag("max_turns", "N", "The most turns of the model in one attempt."),
    _Flag("max_attempt_cost", "USD", "The most that one attempt may cost, by estimate."),
    _Flag("max_iterations", "N", "The most attempts in the whole run."),
    _Flag(
        "max_cost",
        "USD",
        "Start no attempt once the spend, running ones included, may reach this.",
    ),
    _Flag("max_time", "TIME", "Start no attempt after this long, such as 8h."),
    _Flag("calls_per_hour", "N", "Agent passes that may start in an hour."),
    _Flag("stale_threshold", "N", "Stop once this many tasks were parked since an attempt passed; 0 is off."),
    _Flag("max_log_mb", "MB", "The largest size of one log."),
    _Flag("min_free_mb", "MB", "Free disk space that the run needs."),
    _Flag("output_dir", "DIR", "Where the run's folder of records goes.", ".lanes/runs"),
    _Flag("notify", "ADDRESS", "Send questions, parked tasks and the run's end to this chat or webhook."),
    _Flag("ray", "ADDRESS", "Run the lanes on this Ray cluster.", "local processes"),
    _Flag("ray_resources", "NAME=AMOUNT", "What each lane reserves on its node.", "CPU=1"),
    _Flag("ray_copy", "", "Let the files that --copy names go to the cluster's nodes."),
    _Flag("ray_wait", "TIME", "How long to wait for a cluster that has room for no lane."),
)
GATE_KEYS = (  # of continue and revert
    *("env", "check", "protect", "setup", "target", "land", "base", "push", "commit_hooks"),
    *("sandbox", "sandbox_allow", "sandbox_command", "check_network"),
)
_FOLDERS = ("held_out_dir", "output_dir")


def settings_options(command: F) -> F:
    """Gives a command a flag for each setting. It takes them as `**options`, for `pop_flags`."""
    defaults = msgspec.structs.asdict(Settings())
    options = [_option(flag, defaults[flag.key]) for flag in _FLAGS]
    options += [
        click.option("--no-stale-check", is_flag=True, help="The same as --stale-threshold 0."),
        click.option(
            "-i",
            metavar="1",
            expose_value=False,
            callback=_only_one_iteration,
            help="Accepted, and changes nothing: an attempt is always one iteration.",
        ),
    ]
    return stacked(*options)(command)


def some_settings_options(*keys: str) -> Callable[[F], F]:
    """As `settings_options`, for only these settings, in a command that has defaults of its own."""
    defaults = msgspec.structs.asdict(Settings())
    chosen = (flag for flag in _FLAGS if flag.key in keys)
    return stacked(*(_option(flag, defaults[flag.key], show_default=False) for flag in chosen))


def pop_flags(options: dict[str, Any]) -> dict[str, object]:
    """Removes the settings' flags from a command's keyword arguments, and returns those that were given."""
    flags = {flag.key: options.pop(flag.key, None) for flag in _FLAGS}
    flags = {key: value for key, value in flags.items() if value not in (None, ())}
    if options.pop("no_stale_check", False):
        flags["no_stale_check"] = True
    if "subagent_args" in flags:
        try:
            flags["subagent_args"] = [word for text in flags["subagent_args"] for word in read_words(text)]
        except BadValue as error:
            raise UsageError(f"--subagent-args {error}") from None
    # In the settings a path starts at the top of the checkout; on a command line, where it was typed.
    if "sandbox_allow" in flags:
        typed = flags["sandbox_allow"]
        flags["sandbox_allow"] = [each if each[:1] in "~" else os.path.abspath(each) for each in typed]
    return flags | {
        key: os.path.abspath(os.path.expanduser(flags[key])) for key in _FOLDERS if flags.get(key)
    }


def _option(flag: _Flag, default: object, *, show_default: bool = True) -> Callable[[F], F]:
    names = flag.names or ("--" + flag.key.replace("_", "-"),)
    if not flag.metavar:
        switch, state = f"{names[0]}/--no-{names[0][2:]}", "on" if default else "off"
        text = f"{flag.help} [default: {state}]" if show_default else flag.help
        return click.option(switch, flag.key, default=None, help=text)
    repeats = isinstance(default, tuple | dict) and flag.key != "sandbox_command"
    if default is None or isinstance(default, tuple | dict):
        shown = flag.unset
    elif flag.metavar == "TIME" and isinstance(default, int | float):
        shown = f"{default / 60:g}m"
    else:
        shown = str(default)
    text = f"{flag.help} Repeats." if repeats else flag.help
    if show_default and shown:
        text += f" [default: {shown}]"
    return click.option(*names, flag.key, metavar=flag.metavar, multiple=repeats, help=text)


def _only_one_iteration(_context: click.Context, _option: click.Parameter, value: str | None) -> None:
    if value not in (None, "1"):
        raise click.BadParameter(
            "an attempt is always one iteration, so only 1 is accepted. "
            "Use --repairs for more attempts on a task, or --max-iterations to cap the run."
        )

"""Saves the flags under which a run checked and landed work, for later commands about one of its tasks."""

import os
from collections.abc import Mapping
from typing import Any

from msgspec.structs import asdict, replace

from lanes.board.store import Board
from lanes.model.layout import Layout
from lanes.model.settings import Settings
from lanes.settings.resolve import load_settings

# Every setting is in exactly one of these four groups, and a test fails for one that is in none.

# These decide how a task's work is prepared, checked and landed, so later work on that task inherits them.
INHERITED = (
    *("check", "check_jobs", "check_retries", "check_timeout", "check_every_commit", "protect"),
    *("check_alone", "known_failures", "keep_both"),
    *("max_file_mb", "held_out_dir", "held_out_check", "judge", "commit_hooks", "commit_message"),
    *("setup", "setup_inputs", "setup_timeout", "copy", "keep", "regenerate", "min_free_mb"),
    *("target", "land", "service", "escalate", "prompt", "commit_body", "commit_ticks"),
    *("base", "remote_timeout", "max_open_prs", "review_repairs", "merge_method", "forge"),
    *("sandbox", "sandbox_allow", "sandbox_command", "check_network"),
)
# These size, limit and observe one run. Another command has its own.
PER_RUN = (
    *("lanes", "model", "prompt_budget", "allow_red", "max_batch", "queue_depth", "repairs", "resamples"),
    *("conflicts", "continue_sessions", "live", "timeout", "idle_timeout", "hook_timeout", "max_turns"),
    *("max_attempt_cost", "max_iterations", "max_cost", "max_time", "calls_per_hour", "stale_threshold"),
    *("max_log_mb", "output_dir", "ray", "ray_resources", "ray_copy", "ray_wait"),
    *("push", "wait_for_review", "auto_merge"),
)
# These choose a run's tasks.
SELECTING = ("file", "format", "map", "independent", "include_backlog", "write_back", "issues", "id", "tag")
# These may hold secrets, so their values are never stored or shown.
SECRET = ("env", "subagent_args", "agents", "hooks", "notify")


def standing_settings(layout: Layout) -> tuple[Settings, Settings]:
    """What a command with no flags gets: in another shell, and under the LANES_* variables of this one."""
    return load_settings(layout, {}, {}), load_settings(layout, {}, os.environ)


def overrides(settings: Settings, standing: tuple[Settings, ...]) -> dict[str, Any]:
    """The settings that a later command must be given in order to get the same, in either shell."""
    return {
        key: value
        for key, value in asdict(settings).items()
        if any(value != getattr(each, key) for each in standing)
    }


def save_flags(board: Board, run_id: str, overridden: Mapping[str, object], target: str) -> None:
    inherited = {key: value for key, value in overridden.items() if key in INHERITED}
    board.set_note(_note_key(run_id), inherited | {"target": target})


def inherited_settings(board: Board, task_id: str, flags: Mapping[str, object]) -> Settings:
    """`flags` win over the saved flags of the task's last run, which win over today's settings."""
    attempts = board.attempts(task_id, last=1) or board.attempts(last=1)
    return settings_of_run(board, attempts[0].run_id if attempts else "", flags)


def settings_of_run(board: Board, run_id: str, flags: Mapping[str, object]) -> Settings:
    settings, note = load_settings(board.layout, flags, os.environ), _note_key(run_id)
    saved, earlier = board.note(note, dict[str, Any]) or {}, board.note(note, Settings)
    inherited = {key: getattr(earlier, key) for key in saved if key not in flags}
    # A person is at the terminal for these commands, and needs no message.
    return replace(settings, **inherited, live=False, wait_for_review=False, notify=())


def target_of_run(board: Board, run_id: str) -> str | None:
    saved = board.note(_note_key(run_id), Settings)
    return saved.target if saved else None


def _note_key(run_id: str) -> str:
    return f"terms:{run_id}"  # Existing boards use this prefix.

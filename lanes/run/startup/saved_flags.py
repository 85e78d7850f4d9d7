"""Remembers the flags under which a run judged and landed work, so that rework is held to the same."""

import os
from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec.structs import replace

from lanes.board.store import Board
from lanes.model.settings import Settings
from lanes.settings.resolve import load_settings

# Not `env` or `subagent_args`, which may hold secrets.
_TERMS = (
    *("check", "check_retries", "check_timeout", "protect", "max_file_mb", "held_out_dir", "held_out_check"),
    *("judge", "setup", "setup_inputs", "setup_timeout", "copy", "keep", "land", "commit_message", "service"),
)


def remember_terms(board: Board, run_id: str, settings: Settings, target: str) -> None:
    standing = load_settings(board.layout, {}, os.environ)
    flagged = {key: value for key in _TERMS if (value := getattr(settings, key)) != getattr(standing, key)}
    board.set_note(f"terms:{run_id}", flagged | {"target": target})


def settings_for_rework(board: Board, task_id: str, flags: Mapping[str, object]) -> Settings:
    """Today's settings, under the flags of the task's last run, under these flags."""
    settings = load_settings(board.layout, flags, os.environ)
    attempts = board.attempts(task_id, last=1) or board.attempts(last=1)
    terms = board.note(f"terms:{attempts[0].run_id}", dict[str, Any]) if attempts else None
    kept = {key: value for key, value in (terms or {}).items() if key not in flags}
    earlier = msgspec.convert(kept, Settings)
    return replace(settings, **{key: getattr(earlier, key) for key in kept}, live=False)

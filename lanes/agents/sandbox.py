"""Finds out whether a sandbox starts on this machine, before a pass is paid for that depends on it."""

import os
from functools import cache
from pathlib import Path

from lanes.model.text import one_line
from lanes.process.child import AS_THE_USER, Child, TimedOut, capture


def bubblewrap_failure(command: tuple[str, ...], env: dict[str, str]) -> str | None:
    """Runs a command that starts bubblewrap, once a process, and returns bubblewrap's complaint."""
    return _try_to_start(command, env.get("PATH", os.defpath), env.get("HOME", ""), env.get("CODEX_HOME", ""))


@cache
def _try_to_start(command: tuple[str, ...], path: str, home: str, codex_home: str) -> str | None:
    env = {"PATH": path, "HOME": home} | ({"CODEX_HOME": codex_home} if codex_home else {})
    probe = Child(argv=command, env=env, directory=Path("/"), timeout=30, access=AS_THE_USER, foreground=True)
    try:
        done = capture(probe)
    except (OSError, TimedOut):
        return None  # the pass itself will say what is wrong
    said = done.stderr.decode(errors="replace").splitlines()
    complaints = [line for line in said if line.startswith("bwrap:")]
    return one_line(complaints[0], 200) if done.returncode and complaints else None

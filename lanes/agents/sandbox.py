"""Finds out whether a sandbox starts on this machine, before a pass is paid for that depends on it."""

import os
import subprocess
from functools import cache

from lanes.model.text import one_line


def bubblewrap_failure(command: tuple[str, ...], env: dict[str, str]) -> str | None:
    """Runs a command that starts bubblewrap, once a process, and returns bubblewrap's complaint."""
    return _trial(command, env.get("PATH", os.defpath), env.get("HOME", ""), env.get("CODEX_HOME", ""))


@cache
def _trial(command: tuple[str, ...], path: str, home: str, codex_home: str) -> str | None:
    env = {"PATH": path, "HOME": home} | ({"CODEX_HOME": codex_home} if codex_home else {})
    try:
        done = subprocess.run(command, env=env, cwd="/", input=b"", capture_output=True, timeout=30)
    except (OSError, subprocess.TimeoutExpired):
        return None  # the pass itself will say what is wrong
    said = done.stderr.decode(errors="replace").splitlines()
    complaints = [line for line in said if line.startswith("bwrap:")]
    return one_line(complaints[0], 200) if done.returncode and complaints else None

"""Lets a test that runs as root start a command as a user with no rights."""

import os
import subprocess
import sys
from pathlib import Path

from tests.agents.real.sealed import AGENTS, TOP

UID = 54321  # No account has it.


def as_ordinary_user(folder):
    """Gives the test's `folder` to that user, and returns the prefix for a command."""
    subprocess.run(["chown", "-R", f"{UID}:{UID}", folder], check=True)
    # Python or the test's folder may be under one that only root can enter. So the mounts are new.
    view, covered = [], set()
    for path in map(Path.resolve, (Path(sys.base_prefix), Path(sys.prefix), TOP, AGENTS, folder)):
        if closed := next((up for up in reversed(path.parents) if not up.stat().st_mode & 0o001), None):
            view += [] if closed in covered else ["--tmpfs", closed]
            view += [word for up in reversed(path.parents) for word in ("--dir", up)]
            view += ["--bind", path, path]
            covered.add(closed)
    user = ["setpriv", f"--reuid={UID}", f"--regid={UID}", "--clear-groups"]
    return ["bwrap", "--dev-bind", "/", "/", *map(os.fspath, view), *user]

"""Makes sure that an agent can run `lanes`, which its prompt tells it to file tasks with."""

import os
import shlex
import shutil
import sys
from pathlib import Path

from lanes.process.files import private_dir, write_anew


def path_with_lanes(path: str, temp: Path) -> str:
    """Adding the folder of this Python would also hand the agent its `pip` and `python`."""
    if shutil.which("lanes", path=path):
        return path
    script = private_dir(temp / f"bin-{os.urandom(4).hex()}") / "lanes"
    write_anew(script, os.fsencode(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -P -m lanes "$@"\n'))
    script.chmod(0o700)
    return f"{path}{os.pathsep}{script.parent}"

"""Readies a child for its sandbox: its variables, its folders, and the user's wrapper if there is one."""

import errno
import os
import shutil
from contextlib import suppress
from fnmatch import fnmatchcase

from msgspec.structs import replace

from lanes.process.child import SANDBOXED, Child, Sandbox, SandboxError
from lanes.process.view import Mode, view_of

_LISTS = {
    Mode.WRITE: "LANES_SANDBOX_WRITABLE",
    Mode.READ: "LANES_SANDBOX_READABLE",
    Mode.HIDE: "LANES_SANDBOX_HIDDEN",
}


def prepared(child: Child, sandbox: Sandbox) -> Child:
    """It raises OSError for a missing program or directory, as starting the child without a sandbox would."""
    _require_program(child)
    for path in child.access.writes:
        # Only what exists can be made writable. An empty file might not be valid, so none is made.
        if not path.suffix and not os.path.lexists(path):
            with suppress(OSError):
                path.mkdir(mode=0o700, parents=True)
    login = child.access.login
    withheld = {name for name in sandbox.withheld if not any(fnmatchcase(name, each) for each in login)}
    env = {name: value for name, value in child.env.items() if name not in withheld}
    return replace(child, env=sandbox.variables | env | {SANDBOXED: "1"})


def wrapped(child: Child, sandbox: Sandbox) -> Child:
    # Not the child's PATH, which starts with folders that an agent can write.
    if not (program := shutil.which(sandbox.wrapper[0])):
        raise SandboxError(
            f"The sandbox_command {sandbox.wrapper[0]} is not a program that can be run. "
            "Correct its path, or make it executable."
        )
    modes = view_of(child, replace(sandbox, private=())).modes
    rules = {name: "\n".join(path for path in modes if modes[path] is mode) for mode, name in _LISTS.items()}
    rules["LANES_SANDBOX_NETWORK"] = str(int(sandbox.network))
    argv = [os.path.abspath(program), *sandbox.wrapper[1:], *child.argv]
    return replace(child, argv=argv, env={**child.env, **rules})


def _require_program(child: Child) -> None:
    name, folders = child.argv[0], child.env.get("PATH", os.defpath).split(os.pathsep)
    os.stat(child.directory)
    places = (os.path.join(child.directory, folder, name) for folder in ([""] if "/" in name else folders))
    if not any(map(os.path.exists, places)):
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT))

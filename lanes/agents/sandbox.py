"""Finds out whether a program's own sandbox starts where its passes will run, before one is paid for."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

from lanes.model.text import one_line
from lanes.process.child import AS_THE_USER, Access, Child, Sandbox, SandboxError, TimedOut, capture

_complaints: dict[object, str | None] = {}


def bubblewrap_failure(
    command: tuple[str, ...],
    env: dict[str, str],
    sandbox: Sandbox | None,
    *,
    reads: tuple[Path, ...] = (),
    writes: tuple[Path, ...] = (),
) -> str | None:
    """Runs a command that starts bubblewrap, once a process, and returns bubblewrap's complaint."""
    env = {"PATH": os.defpath} | {name: env[name] for name in ("PATH", "HOME", "CODEX_HOME") if env.get(name)}
    key = command, *env.items(), sandbox and sandbox.wrapper
    if key not in _complaints:
        # A pass has a temporary folder of its own too. Without one, codex refuses a home under /tmp.
        with TemporaryDirectory(prefix="lanes-") as temp:
            confined = Access(writes=(Path(temp), *writes), read_only=reads, sandbox=sandbox)
            probe = Child(
                argv=command,
                env=env | {"TMPDIR": temp},
                directory=Path("/"),
                timeout=30,
                access=confined if sandbox else AS_THE_USER,
                foreground=True,
            )
            _complaints[key] = _complaint(probe)
    return _complaints[key]


def _complaint(probe: Child) -> str | None:
    try:
        done = capture(probe)
    except (OSError, SandboxError, TimedOut):
        return None  # the pass itself will say what is wrong
    said = done.stderr.decode(errors="replace").splitlines()
    complaints = [line for line in said if line.startswith("bwrap:")]
    return one_line(complaints[0], 200) if done.returncode and complaints else None


def stands_in(sandbox: Sandbox | None) -> bool:
    """Whether the sandbox of lanes may replace a program's own. A wrapper may not: it could allow all."""
    return bool(sandbox and not sandbox.wrapper)

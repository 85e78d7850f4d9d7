"""Shell lines that try things from inside a sandbox. They aim only at what the test has made."""

import json

import pytest

from lanes.lane.sandbox.trial import why_no_sandbox
from lanes.process.child import Sandbox

_WHY_NOT = why_no_sandbox(Sandbox())
needs_sandbox = pytest.mark.skipif(bool(_WHY_NOT), reason=_WHY_NOT or "")


def confined(project, agent, **settings):
    """$SCRATCH is allowed, so that scripts can still leave evidence there."""
    settings = {"sandbox": True, "sandbox_allow": [str(project.scratch)], "repairs": 0} | settings
    project.agent(agent, "\n".join(f"{key} = {json.dumps(value)}" for key, value in settings.items()))


def trying(commands, who):
    """Each writes a line to $SCRATCH/WHO: its name, and whether it worked."""
    return "\n".join(
        f'if ({command}) > /dev/null 2>&1; then r=yes; else r=no; fi; echo "{name} $r" >> $SCRATCH/{who}'
        for name, command in commands.items()
    )


def worked(project, who, commands):
    lines = [line.split() for line in project.lines(who)]
    assert {name for name, _ in lines} == set(commands), who
    return {name for name, result in lines if result == "yes"}


def put(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def connect(path):
    """A relative name, since a socket's whole path may be too long."""
    return f"cd {path.parent} && perl -MIO::Socket::UNIX -e 'IO::Socket::UNIX->new(\"{path.name}\") or die'"

"""What a process's exit says of a pass, whichever program it was."""

import os

from lanes.agents.request import AgentPass
from lanes.model.agents import Ending
from lanes.model.text import one_line, without_colours
from lanes.process.supervisor import Exit, Stopped


def cut_short(exit: Exit, request: AgentPass) -> tuple[Ending, str] | None:
    """The ending of a pass that never started, or that its supervisor stopped."""
    if exit.stopped is Stopped.CANCELLED:
        return Ending.INTERRUPTED, "it was interrupted"
    if exit.stopped is Stopped.TIMEOUT:
        return Ending.TIMEOUT, f"it was still running after {request.timeout:g} s (--timeout)"
    if exit.stopped is Stopped.IDLE:
        return Ending.TIMEOUT, f"it printed nothing for {request.idle_timeout:g} s (--idle-timeout)"
    if exit.code in (126, 127) and exit.output.startswith(f"cannot start {request.spec.command[0]}: "):
        program = request.spec.command[0]
        runnable = "/" in program and os.path.isfile(program) and os.access(program, os.X_OK)
        hint = " (check the #! line at its top)" if runnable else ""
        return Ending.UNUSABLE, one_line(exit.output, 300) + hint
    return None


def describe_exit(exit: Exit) -> str:
    """How it exited, with the end of its stderr."""
    said = one_line(" ".join(without_colours(exit.stderr).strip().splitlines()[-3:]), 400)
    return f"it {exit.describe()}: {said}" if said else f"it {exit.describe()}"

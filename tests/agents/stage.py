"""Runs single passes in which a shell script, or a recording, plays the agent's program."""

from pathlib import Path

from lanes.agents.catalog import resolve
from lanes.agents.passes import AgentPass, run_pass
from lanes.model.agents import AgentSpec
from lanes.process.log import CappedLog, Mask

RECORDINGS = Path(__file__).parent / "recordings"  # made by tests/agents/real/record.py


def recording(program, name):
    """The exit code, and the lines of both streams."""
    first, *lines = (RECORDINGS / program / f"{name}.log").read_bytes().splitlines(keepends=True)
    return int(first.split()[1]), lines


class Stage:
    def __init__(self, root):
        self.root = root
        self.lane, self.scratch, self.log = root / "lane", root / "scratch", root / "agent.log"
        self.env = {"PATH": f"{root}:/usr/bin:/bin", "HOME": str(root)}
        self.actions = []
        self.lane.mkdir()
        self.scratch.mkdir()
        self.script("bwrap", "echo 'bwrap: No permissions to create a namespace' >&2; exit 1")

    def script(self, name, body):
        path = self.root / name
        path.write_text(f"#!/bin/sh\n{body}\n")
        path.chmod(0o755)
        return str(path)

    def request(self, name, settings=None, **options):
        """`settings` are the agent's, and `options` the pass's."""
        spec = AgentSpec(**{"command": (str(self.root / "program"),)} | (settings or {}))
        usual = {"prompt": "Do it.", "model": None, "timeout": 60, "max_turns": 20, "env": self.env}
        return AgentPass(
            spec=resolve(name, {name: spec}, self.root),
            directory=self.lane,
            scratch=self.scratch,
            **usual | options,
        )

    def run(self, name, body, secrets=(), cancel=None, **options):
        # codex is first asked whether its sandbox starts.
        self.script("program", f'[ "$1" = sandbox ] && exit\n{body}')
        with CappedLog(self.log, mask=Mask(secrets)) as log:
            return run_pass(self.request(name, **options), log, cancel, self.actions.append)

    def play(self, program, code, lines, then="", **options):
        (self.root / "out").write_bytes(b"".join(line for line in lines if line.startswith(b'{"')))
        (self.root / "err").write_bytes(b"".join(line for line in lines if not line.startswith(b'{"')))
        return self.run(program, f"cat ~/err >&2; cat ~/out\n{then}\nexit {code}", **options)

    def replay(self, program, name, **options):
        return self.play(program, *recording(program, name), **options)

"""A stand-in for a lane, in which tests run single passes of the real programs."""

import subprocess
import sys
import tempfile
from pathlib import Path

import msgspec

from lanes.agents.catalog import resolve
from lanes.agents.passes import AgentPass
from lanes.git.discover import OWNER_FILE
from lanes.model.agents import AgentReport, AgentSpec
from tests.agents.real.script import script
from tests.agents.real.sealed import TOP, VARIABLES


class Lane:
    def __init__(self, project, sealed, name="lane"):
        self.project, self.sealed = project, sealed
        self.path = project.root / name
        self._temporary = tempfile.TemporaryDirectory()  # short, as a lane's is: claude puts sockets in it
        self.scratch = Path(self._temporary.name)
        self.log = project.root / f"{name}.log"
        self.repository = project.root / f"{name}-git"  # A lane has one of its own.
        project.git("clone", "--quiet", "--bare", "--shared", ".", self.repository)
        project.git("-C", self.repository, "worktree", "add", "--detach", self.path)
        (self.repository / OWNER_FILE).write_text(f"{project.path}\0{project.path}/.git")

    def start(self, program, *steps, settings=None, env=None, **options):
        """`settings` are the agent's, and `options` the pass's. A variable that is None in `env` is unset."""
        env = self.project.env | VARIABLES | {"TMPDIR": str(self.scratch)} | (env or {})
        request = AgentPass(
            spec=resolve(program, {program: AgentSpec(**settings or {})}, self.path),
            directory=self.path,
            scratch=self.scratch,
            also_writes=(self.repository,),
            env={name: value for name, value in env.items() if value is not None},
            **{"prompt": script(*steps), "model": None, "timeout": 120, "max_turns": 20} | options,
        )
        self.log.unlink(missing_ok=True)
        order = self.project.root / f"{self.path.name}.json"
        order.write_bytes(msgspec.json.encode(request, enc_hook=str))
        command = [*self.sealed.prefix, sys.executable, "-m", "tests.agents.real.one_pass", self.log]
        with order.open() as stdin:
            self.process = subprocess.Popen(
                command, cwd=TOP, env=self.project.env, stdin=stdin, stdout=subprocess.PIPE
            )
        self.project.started.append(self.process)

    def report(self):
        return msgspec.json.decode(self.process.communicate()[0], type=AgentReport)

    def run(self, *args, **options):
        self.start(*args, **options)
        return self.report()

    def changes(self):
        return self.project.git("-C", self.path, "status", "--porcelain", "-uall").splitlines()

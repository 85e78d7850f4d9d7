"""A throwaway repository, and the real `lanes` command to run in it."""

import json
import os
import select
import shutil
import subprocess
import sys
from pathlib import Path

from tests import warm

_PLAIN = (sys.executable, "-m", "lanes")
LANES = list(_PLAIN)
_SYSTEM_PATH = "/usr/local/sbin:/usr/sbin:/usr/bin:/sbin:/bin"
GIT = os.environ.get("LANES_TEST_GIT") or shutil.which("git", path=_SYSTEM_PATH)


class Project:
    def __init__(self, root, name="repo", init_args=()):
        self.root = Path(root)
        self.path = self.root / name
        self.scratch = self.root / "scratch"  # $SCRATCH: where scripted agents leave their evidence
        self.started = []
        for folder in (self.path, self.scratch, self.root / "home"):
            folder.mkdir(parents=True, exist_ok=True)
        # Built from nothing, so that no test can reach this machine's agents or credentials.
        self.env = {
            "PATH": f"{Path(sys.executable).parent}:{_SYSTEM_PATH}",
            "HOME": str(self.root / "home"),
            "XDG_STATE_HOME": str(self.root / "state"),
            "SCRATCH": str(self.scratch),
            "LANG": "C.UTF-8",
            "GIT_CONFIG_NOSYSTEM": "1",
        }
        if "LANES_TEST_GIT" in os.environ:  # Its own folder may hold other programs.
            (self.root / "given-git").mkdir(exist_ok=True)
            if not (link := self.root / "given-git/git").exists():
                link.symlink_to(GIT)
            self.env["PATH"] = f"{link.parent}:{self.env['PATH']}"
        if ref_format := os.environ.get("LANES_TEST_REF_FORMAT"):
            init_args = (f"--ref-format={ref_format}", *init_args)
        self.git("init", "-q", "-b", "main", *init_args)
        self.git("config", "user.name", "Test")
        self.git("config", "user.email", "test@example.invalid")
        self.commit({"README": "start\n"}, "Start")

    def git(self, *args):
        done = subprocess.run(["git", *args], cwd=self.path, env=self.env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.rstrip("\n")

    def write(self, files):
        for name, text in files.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_text(text)

    def commit(self, files, message="Edit"):
        self.write(files)
        self.git("add", "--", *files)
        self.git("commit", "-q", "-m", message, "--", *files)

    def lanes(self, *args, code=0, stdin="", env=None, cwd=None):
        """Runs the command, and insists on that exit code (None: any) and on no traceback."""
        args, cwd, env = list(map(str, args)), cwd or self.path, self.env | (env or {})
        # A test that has put a prefix before the command, to seal it off from the network, must get that.
        done = (tuple(LANES) == _PLAIN and warm.run(args, cwd, env, stdin)) or subprocess.run(
            [*LANES, *args], cwd=cwd, env=env, input=stdin, capture_output=True, text=True
        )
        said = done.stdout + done.stderr
        assert "Traceback" not in said, said
        assert code is None or done.returncode == code, f"exit {done.returncode}, not {code}:\n{said}"
        return done

    def start(self, *args, env=None):
        """Starts the command in the background, with both its streams in `.stdout`."""
        process = subprocess.Popen(
            [*LANES, *map(str, args)],
            cwd=self.path,
            env=self.env | (env or {}),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )
        self.started.append(process)
        return process

    def json(self, *args, **options):
        return json.loads(self.lanes(*args, "--json", **options).stdout)

    def board(self, *tasks):
        """Imports tasks, given as dicts. A missing title is the ID."""
        path = self.root / "board.jsonl"
        path.write_text("".join(json.dumps({"title": task.get("id"), **task}) + "\n" for task in tasks))
        self.lanes("import", path)

    def script(self, name, body):
        path = self.root / name
        path.write_text(f"#!/bin/sh\n{body}\n")
        path.chmod(0o755)
        return path

    def agent(self, body, settings=""):
        """Makes a shell script the run's agent, named `script`. `settings` go on from `[run]`."""
        command = json.dumps([str(self.script("agent.sh", body))])
        self.write(
            {"lanes.toml": f'[agents.script]\ncommand = {command}\n[run]\nservice = "script"\n{settings}\n'}
        )

    def signal(self, name):
        """A named pipe at $SCRATCH/name, on which a script and the test can wait for each other."""
        return Signal(self.scratch / name)

    def tasks(self):
        return {task["id"]: task for task in self.json("task", "list")}

    def statuses(self):
        return {task_id: task["status"] for task_id, task in self.tasks().items()}

    def record(self, name):
        """A JSON file of the newest run, by its name without the ending."""
        return json.loads((self.path / ".lanes/latest" / f"{name}.json").read_text())

    def events(self, kind=None):
        events = map(json.loads, (self.path / ".lanes/latest/events.jsonl").read_text().splitlines())
        return [event for event in events if kind in (None, event["event"])]

    def landed(self, branch="main"):
        """The IDs of the tasks on a branch, oldest first."""
        trailers = self.git("log", "--reverse", "--format=%(trailers:key=Lanes-Task,valueonly)", branch)
        return [line for line in trailers.splitlines() if line]

    def lines(self, name):
        path = self.scratch / name
        return path.read_text().splitlines() if path.exists() else []


class Signal:
    """A script sends with `echo WORD > $SCRATCH/name`, and waits with `read word < $SCRATCH/name`."""

    def __init__(self, path):
        os.mkfifo(path)
        self.fd = os.open(path, os.O_RDWR)

    def send(self, times=1):
        os.write(self.fd, b"\n" * times)

    def wait(self, timeout=90):
        line = b""
        while not line.endswith(b"\n"):
            assert select.select([self.fd], [], [], timeout)[0], "no signal came"
            line += os.read(self.fd, 1)
        return line.decode().strip()

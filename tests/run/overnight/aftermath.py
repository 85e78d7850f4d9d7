"""Finds and kills a project's own processes, and says what must hold once its board has drained."""

import json
import os
import signal
import time
from collections import Counter
from contextlib import suppress

import psutil


def processes(project):
    """Those that this project started: each has inherited its $SCRATCH, which is unique."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if process.environ().get("SCRATCH") == str(project.scratch) and is_alive(process.pid):
                found.append(process)
    return found


def is_alive(pid):
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def _fork_server_processes(project, *, leaders):
    found = []
    for process in processes(project):
        with suppress(psutil.Error, OSError):
            leads = os.getsid(process.pid) == process.pid
            if "lanes.executors.local.fork_server" in process.cmdline() and leads == leaders:
                found.append(process)
    return found


def fork_servers(project):
    return _fork_server_processes(project, leaders=True)


def workers(project):
    return _fork_server_processes(project, leaders=False)


def gits(project):
    found = []
    for process in processes(project):
        with suppress(psutil.Error):
            if process.name() == "git":
                found.append(process)
    return found


def send(victims, number):
    for process in victims:
        with suppress(psutil.Error):
            process.send_signal(number)


def kill(victims):
    send(victims, signal.SIGKILL)
    until(lambda: not any(is_alive(process.pid) for process in victims))


def freeze(project):
    frozen = set()
    while moving := set(processes(project)) - frozen:
        send(moving, signal.SIGSTOP)
        frozen |= moving
    return frozen


def kill_everything(project):
    """As at one instant: no process gets to see another die."""
    while frozen := freeze(project):
        kill(frozen)


def until(condition, timeout=90):
    """For what gives no signal, such as the end of a process that is not our child."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return value


def finish(run, code=0):
    """Waits for a run that `project.start` started, and returns what it said."""
    said = run.stdout.read()
    assert "Traceback" not in said, said
    assert run.wait() == code, f"exit {run.returncode}, not {code}:\n{said}"
    return said


def assert_no_strays(project):
    # The idle processes of a killed run leave by themselves, and nothing waits for them.
    with suppress(AssertionError):
        until(lambda: not processes(project), timeout=10)
    assert not [process.cmdline() for process in processes(project)]


def assert_drained(project, *, on_branches=False):
    """For tasks whose agent writes its task's ID to a file of that name."""
    tasks = project.tasks()
    assert {name: task["status"] for name, task in tasks.items()} == dict.fromkeys(tasks, "done")
    form = "--format=%H %(trailers:key=Lanes-Task,valueonly,separator=%x20)"
    log = project.git("log", form, "--branches" if on_branches else "main").splitlines()
    commits = [tuple(words) for words in map(str.split, log) if len(words) > 1]
    assert Counter(commits) == Counter((task["commit"], name) for name, task in tasks.items())
    if on_branches:
        assert len(project.git("branch", "--list", "lanes/*").splitlines()) == len(tasks)
    else:
        assert {name: (project.path / name).read_text() for name in tasks} == {n: f"{n}\n" for n in tasks}
    assert project.git("status", "--porcelain", "--", ":!lanes.toml") == ""
    assert not list((project.path / ".git").glob("*.lock"))
    project.git("fsck", "--strict", "--no-dangling")
    project.lanes("task", "verify")
    for path in (project.path / ".lanes").rglob("*.json"):
        assert json.loads(path.read_bytes())["schema_version"], path
    for path in (project.path / ".lanes/runs").glob("*/logs/workers.log"):
        assert "Traceback" not in path.read_text(), path.read_text()
    assert_no_strays(project)
    return tasks

"""Processes that stop answering, and healthy ones that must not be taken for them."""

import signal

import psutil
import pytest

from tests.injection import injecting
from tests.run.overnight import aftermath
from tests.run.overnight.aftermath import assert_drained, finish, is_alive
from tests.run.overnight.scripts import WAIT, WORK, named

# The first pass does the work and then hangs. The second must find that work.
HANGS_ONCE = f"[ -e a ] || {{ {WORK}; echo $$ $PPID > $SCRATCH/here; exec sleep 600; }}"


def quick_clock(project, more=""):
    code = f"import lanes.process.frozen as frozen\nfrozen.TICK = frozen.BEAT_INTERVAL = 0.1\n{more}"
    return injecting(project, code)


def freeze_the_worker(here):
    agent, worker = map(int, here.wait().split())
    psutil.Process(worker).suspend()
    return agent, worker


@pytest.mark.parametrize("also", ["nothing", "the fork server is frozen", "the run is killed"])
def test_a_frozen_worker_is_ended_with_its_agent_and_its_work_is_salvaged(project, also):
    here, env = project.signal("here"), quick_clock(project)
    project.agent(HANGS_ONCE)
    project.board(*named("a"))
    run = project.start("run", env={} if also == "the run is killed" else env)
    frozen = freeze_the_worker(here)
    if also == "the fork server is frozen":
        aftermath.send(aftermath.fork_servers(project), signal.SIGSTOP)
    elif also == "the run is killed":
        run.kill(), run.wait()
        run = project.start("run", env=env)
    finish(run)
    assert not any(map(is_alive, frozen))
    assert (assert_drained(project)["a"]["attempts"], project.lines("starts")) == (1, ["a"])


def test_an_interruption_ends_a_run_whose_worker_is_stuck_in_the_kernel(project):
    here = project.signal("here")
    # Like a worker on a dead disk, this one sleeps and runs no handler.
    stuck = """
import os, signal, time
from lanes.lane.finish import AttemptFinisher
def finish(*_):
    signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    open(os.environ["SCRATCH"] + "/here", "w").write("stuck\\n")
    time.sleep(600)
AttemptFinisher.finish = finish"""
    project.agent(WORK)
    project.board(*named("a"))
    run = project.start("run", env=quick_clock(project, stuck))
    here.wait()
    run.terminate()
    finish(run, 130)
    aftermath.assert_no_strays(project)
    project.lanes("run")
    assert (project.landed(), project.lines("starts")) == (["a"], ["a"])


def test_neither_a_silent_agent_nor_a_suspension_of_everything_ends_a_worker(project):
    here, go = project.signal("here"), project.signal("go")
    project.agent(f"{WORK}; {WAIT}; sleep 3")
    project.board(*named("a"))
    run = project.start("run", env=quick_clock(project, "frozen._ANY = 25"))
    here.wait()
    everything = aftermath.freeze(project)
    with pytest.raises(psutil.TimeoutExpired):
        psutil.Process(run.pid).wait(1.5)
    aftermath.send(sorted(everything, key=lambda process: process.pid), signal.SIGCONT)
    go.send()
    assert "Warning" not in finish(run)
    assert project.lines("starts") == ["a"]

"""A shutdown signals every process, and may reach the run last."""

import shutil
import signal
import sys

import psutil
import pytest

from tests.injection import injecting
from tests.run.overnight import aftermath
from tests.run.overnight.aftermath import assert_drained, finish, is_alive, until
from tests.run.overnight.scripts import WORK, named, stop_reason

AGENTS = {
    "dies": "hold",
    "exits-0": "trap 'exit 0' TERM HUP; hold",
    "exits-1": "trap 'exit 1' TERM HUP; hold",
}


def with_grace(project, seconds):
    return injecting(project, f"import lanes.process.shutdown as s; s.SHUTDOWN_GRACE = {seconds}")


def signal_and_wait(pids, number):
    aftermath.send(map(psutil.Process, pids), number)
    until(lambda: not any(map(is_alive, pids)))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux shows a process's handlers")
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_children_that_are_signalled_before_their_run_cost_nothing(project, number):
    here = project.signal("here")
    hold = "hold() { [ -e $SCRATCH/up ] || { sleep 600 & echo $$ > $SCRATCH/here; wait; }; }"
    cases = "".join(f"{name}) [ -e $SCRATCH/up ] || {{ {body}; }};; " for name, body in AGENTS.items())
    project.agent(f"{hold}; echo half > $LANES_TASK_ID; case $LANES_TASK_ID in {cases} esac; {WORK}")
    project.script("repo/.git/hooks/pre-commit", f"{hold}; [ ! -e in-hook ] || hold")
    check = project.script(
        "check", f"{hold}; echo >> $SCRATCH/checks; [ -e $SCRATCH/up ] || trap 'exit 0' TERM HUP; hold"
    )
    project.board(*named(*AGENTS, "in-hook"), {"id": "in-check", "checks": [f"exec {check}"]})
    run = project.start("run", "-j", 5, env=with_grace(project, 120))
    signal_and_wait([int(here.wait()) for _ in range(5)], number)
    aftermath.send([*aftermath.workers(project), *aftermath.fork_servers(project)], number)
    project.lanes("status")  # The run has time to act on whatever it was told.
    run.send_signal(number)
    assert "died" not in finish(run, 130)
    assert (stop_reason(project), project.landed()) == ("interrupted", [])
    assert [each for each in project.events("gate_finished") if "check" in each["verdict"]["gate"]] == []
    assert len(project.events("attempt_started")) == 5
    (project.scratch / "up").touch()
    project.lanes("run")
    assert {task["attempts"] for task in assert_drained(project).values()} == {1}
    assert len(project.lines("checks")) > 1


def test_a_task_that_sends_term_by_itself_every_time_is_at_fault(project):
    project.agent(f"{WORK}; [ $LANES_TASK_ID != agent ] || kill $$", "repairs = 0\nstale_threshold = 0")
    project.board(
        {"id": "agent"},
        {"id": "check", "checks": ["kill $$"]},
        {"id": "worker", "checks": ["kill $PPID; sleep 600"]},
    )
    project.lanes("run", env=with_grace(project, 0.05), code=2)
    tasks = project.tasks()
    assert "signal 15" in tasks["agent"]["reason"] and "signal 15" in tasks["check"]["reason"]
    assert "killing their worker" in tasks["worker"]["reason"]


def test_a_git_of_the_start_up_that_is_signalled_before_its_run_is_no_error(project):
    here = project.signal("here")
    (project.root / "bin").mkdir()
    # The start-up does not wait for the thread that looks at the checkout, so that one's gits are let by.
    project.script(
        "bin/git",
        f"""case "$*" in *--batch*|*" status "*|*"--verify HEAD") ;; *)
            rm $SCRATCH/starting 2> /dev/null && echo $$ > $SCRATCH/here && exec sleep 600
        esac; exec {shutil.which("git")} "$@" """,
    )
    project.agent(WORK, '[hooks]\nPRE_RUN = ["touch $SCRATCH/starting"]')
    project.board(*named("a"))
    path = {"PATH": f"{project.root / 'bin'}:{project.env['PATH']}"}
    run = project.start("run", env=with_grace(project, 120) | path)
    signal_and_wait([int(here.wait())], signal.SIGTERM)
    project.lanes("status")
    run.terminate()
    finish(run, 130)
    assert stop_reason(project) == "interrupted"
    project.lanes("run")
    assert (project.landed(), project.lines("starts")) == (["a"], ["a"])

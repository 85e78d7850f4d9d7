"""A confined child starts, ends and is counted as any other."""

import shutil
import signal
import subprocess
import sys

import psutil

from tests.injection import injecting
from tests.lane.sandbox.probes import confined, needs_sandbox
from tests.run.overnight import aftermath
from tests.terminal import Terminal

pytestmark = needs_sandbox


def below(process, name):
    return [each for each in psutil.Process(process.pid).children(recursive=True) if each.name() == name]


def test_exit_codes_signals_timeouts_and_strays(project):
    on_term = 'trap "echo stray >> $SCRATCH/ended; exit" TERM'
    stray = f"setsid sh -c '{on_term}; echo > $TMPDIR/up; sleep 600 & wait' &"
    agent = f"""case $LANES_TASK_ID in
code) exit 3;;
signal) kill -9 $$;;
slow) trap 'sleep 0.1; echo slow >> $SCRATCH/ended; exit 4' TERM; sleep 600 & wait;;
stray) mkfifo $TMPDIR/up; {stray} read up < $TMPDIR/up; touch stray;;
esac"""
    confined(project, agent, timeout=2, stale_threshold=0)
    project.board(*({"id": name} for name in ("code", "signal", "slow", "stray")))
    project.lanes("run", code=2)
    tasks = project.tasks()
    assert "exited 3" in tasks["code"]["reason"] and "signal 9" in tasks["signal"]["reason"]
    assert "still running" in tasks["slow"]["reason"]
    assert (project.landed(), sorted(project.lines("ended"))) == (["stray"], ["slow", "stray"])


def test_a_program_that_cannot_start_is_named(project):
    confined(project, "")
    (project.root / "agent.sh").write_text("#!/no/such/shell\n")
    project.board({"id": "a"})
    done = project.lanes("run", code=None)
    assert "check the #! line" in " ".join((done.stdout + done.stderr).split())
    assert project.statuses() == {"a": "todo"}


def test_a_sandbox_that_stops_starting_is_charged_to_no_task(project):
    (project.root / "bin").mkdir()
    breaks = '[ ! -e $SCRATCH/broken ] || set -- --bind /no/such/folder /mnt "$@"'
    project.script("bin/bwrap", f'{breaks}\nexec {shutil.which("bwrap")} "$@"')
    path = {"PATH": f"{project.root / 'bin'}:{project.env['PATH']}"}
    confined(project, "touch $LANES_TASK_ID; [ $LANES_TASK_ID != a ] || touch $SCRATCH/broken")
    project.board({"id": "a"}, {"id": "b", "blocked_by": ["a"]})
    done = project.lanes("run", env=path, code=None)
    assert done.returncode and "The sandbox cannot start: bwrap:" in done.stdout + done.stderr
    (project.scratch / "broken").unlink()
    project.lanes("run", env=path)
    assert (project.landed(), project.tasks()["b"]["attempts"]) == (["a", "b"], 1)


def test_a_killed_worker_leaves_nothing_running_and_costs_no_attempt(project):
    here = project.signal("here")
    confined(project, "touch work; if mkdir $SCRATCH/once; then echo > $SCRATCH/here; exec sleep 600; fi")
    project.board({"id": "a"})
    run = project.start("run")
    here.wait()
    inside = [each for monitor in below(run, "bwrap") for each in (monitor, *monitor.children())]
    inside[0].parent().kill()
    aftermath.finish(run, 0)
    assert not any(aftermath.is_alive(each.pid) for each in inside)
    assert (project.landed(), project.tasks()["a"]["attempts"]) == (["a"], 1)


def test_an_attempt_outlives_a_killed_run_and_is_paid_for_once(project):
    here, go = project.signal("here"), project.signal("go")
    confined(project, "echo >> $SCRATCH/starts; echo > $SCRATCH/here; read go < $SCRATCH/go; touch work")
    project.board({"id": "a"})
    run = project.start("run")
    here.wait()
    run.kill()
    run.wait()
    go.send()
    project.lanes("run")
    assert (project.landed(), len(project.lines("starts"))) == (["a"], 1)


def test_a_shutdown_that_reaches_the_agent_first_is_not_its_result(project):
    here = project.signal("here")
    confined(project, "touch half; trap 'exit 0' TERM; sleep 0.5; echo > $SCRATCH/here; sleep 600 & wait")
    project.board({"id": "a"})
    run = project.start(
        "run", env=injecting(project, "import lanes.process.shutdown as s; s.SHUTDOWN_GRACE = 120")
    )
    here.wait()
    (agent,) = (each for each in below(run, "agent.sh") if each.parent().name() == "bwrap")
    monitor = agent.parent().parent()
    agent.terminate()
    aftermath.until(lambda: not aftermath.is_alive(monitor.pid))
    project.lanes("status")  # The run has time to act on whatever it was told.
    run.send_signal(signal.SIGTERM)
    aftermath.finish(run, 130)
    assert project.landed() == []


def test_the_cpu_time_of_a_confined_child_is_counted(tmp_path):
    script = """
import resource, sys
from pathlib import Path
from lanes.process import child, log, supervisor, tree
tree.adopt_orphans()
burn = [sys.executable, "-c", "import time\\nwhile time.process_time() < 0.2: pass"]
access = child.Access(writes=(), sandbox=child.Sandbox(reads=(Path(sys.prefix),)))
with log.CappedLog(Path("log"), 1000, log.Mask(())) as file:
    burner = child.Child(argv=burn, env={}, directory=Path("/"), timeout=60, access=access)
    assert supervisor.supervise(burner, file).ok
print(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]))
"""
    assert float(subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path)) >= 0.19


def test_continue_on_a_terminal_stays_confined(project):
    talk = 'echo Ask me; read answer; echo "$answer" > answer; touch ~/out 2>> answer'
    confined(project, f"[ -t 0 ] || exit 1; {talk}; true")
    project.board({"id": "a"})
    project.lanes("run", code=2)
    with Terminal() as terminal:
        process = terminal.start(project, "continue", "a")
        terminal.wait_for("Ask me")
        terminal.type("typed\n")
        terminal.wait_for("Drained the board")
        assert process.wait() == 0
    answer, refusal = project.git("show", "main:answer").splitlines()
    assert answer == "typed" and "Read-only file system" in refusal

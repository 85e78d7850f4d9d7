"""An attempt's time, processes, memory and log."""

import signal
import sys
import time
from pathlib import Path

import pytest

from tests.run.overnight import aftermath
from tests.run.overnight.aftermath import assert_drained, finish, is_alive
from tests.run.overnight.scripts import WAIT, WORK, named, stop_reason

# One child leaves the session, and one is orphaned as well. Both hold the pipes open.
LEAVE_CHILDREN = (
    "setsid sleep 600 & echo $! >> $SCRATCH/children; (setsid sleep 600 & echo $! >> $SCRATCH/children)"
)


@pytest.mark.parametrize("env", [{}, {"LANES_PORTABLE": "1"}], ids=["native", "portable"])
def test_deadlines_end_agents_and_checks_with_their_detached_children(project, env):
    project.agent(
        f"{WORK}; {LEAVE_CHILDREN}; [ $LANES_TASK_ID != slow-agent ] || sleep 600",
        "repairs = 0\ncheck_retries = 0\ncheck_alone = true\ntimeout = 1.5\ncheck_timeout = 1",
    )
    project.board(
        *named("slow-agent", "quick"), {"id": "slow-check", "checks": [f"{LEAVE_CHILDREN}; sleep 600"]}
    )
    project.lanes("run", code=2, env=env)
    children, tasks = project.lines("children"), project.tasks()
    assert len(children) == 8
    assert not any(map(is_alive, children))
    assert "--timeout" in tasks["slow-agent"]["reason"]
    assert "timed out" in tasks["slow-check"]["reason"]
    assert project.landed() == ["quick"]
    assert project.git("show", f"{project.record('slow-agent')['attempts'][0]['ref']}:slow-agent")


def test_time_spent_suspended_counts_toward_no_deadline(project):
    here, go = project.signal("here"), project.signal("go")
    project.agent(
        f"{WORK}; [ $LANES_TASK_ID != in-agent ] || {{ {WAIT}; }}", "repairs = 0\ncheck_retries = 0"
    )
    project.board(
        {"id": "in-check", "checks": [f"[ -e $SCRATCH/woke ] || {{ {WAIT}; }}"]},
        {"id": "in-agent"},
        {"id": "later", "blocked_by": ["in-agent", "in-check"]},
    )
    run = project.start("run", "--timeout", 4, "--idle-timeout", 4, "--check-timeout", 4, "--max-time", 4)
    here.wait(), here.wait()
    frozen = aftermath.freeze(project)
    time.sleep(4.2)  # the suspension itself
    (project.scratch / "woke").touch()
    aftermath.send(frozen, signal.SIGCONT)
    time.sleep(0.3)  # in which a supervisor that counted it would strike
    go.send(2)
    finish(run)
    assert stop_reason(project) == "drained"
    assert_drained(project)


PLAIN = """case $LANES_TASK_ID in
    flood) yes 'a line of output, over and over' | head -c 1073741824;;
    line) head -c 20971520 /dev/zero | tr '\\0' '\\377';;
esac; echo; echo the end"""
# A script that speaks claude's events, so that the output goes through the reader of JSON lines.
EVENTS = """call='{"type":"assistant","message":{"content":['
call=$call'{"type":"tool_use","name":"Bash","input":{"command":"'
text() { head -c $1 /dev/zero | tr '\\0' x; }
case $LANES_TASK_ID in
    flood) yes "$call$(text 60000)\\"}}]}}" | head -c 209715200;;
    line) printf %s "$call"; text 20971520; printf '"}}]}}';;
esac; echo; echo '{"type":"result","subtype":"success","is_error":false,"result":"the end"}'"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads the worker's peak memory from /proc")
@pytest.mark.parametrize(("name", "output"), [("script", PLAIN), ("claude", EVENTS)], ids=["plain", "events"])
def test_a_flood_and_a_huge_line_leave_the_worker_small_and_the_log_capped(project, name, output):
    here, go = project.signal("here"), project.signal("go")
    wait = "[ $LANES_TASK_ID != last ] || { echo $PPID > $SCRATCH/here; read _ < $SCRATCH/go; }"
    script = project.script("flood.sh", f"{WORK}; {wait}\n{output}")
    project.write({"lanes.toml": f'[agents.{name}]\ncommand = ["{script}"]\n'})
    project.board(*named("flood", "line", "last"))
    run = project.start("run", "-s", name, "-j", 1, "--max-log-mb", 8)
    status = Path(f"/proc/{here.wait()}/status").read_text()
    go.send()
    finish(run)
    peak_mb = int(status.partition("VmHWM:")[2].split()[0]) / 1024
    print(f"The worker's peak: {peak_mb:.0f} MB")
    assert peak_mb < 150
    for task_id in ("flood", "line"):
        record = project.record(task_id)
        log = Path(record["attempts"][0]["log"]).read_bytes()
        assert 7 << 20 < len(log) <= 8 << 20
        assert b"the end" in log[-20:]
        assert record["response"].endswith("the end")
    assert len(project.events()) < 1000
    assert_drained(project)

"""Drives a project through several runs and a kill, so that it holds a task in every kind of state."""

import json
import os
import signal
import time

import msgspec
import psutil

import lanes

# The scripts wait only while the pipes exist, so in a restored project they run straight through.
_WAIT = """wait_at() {
    [ -p $SCRATCH/here ] || return 0
    echo $1 $PPID $$ > $SCRATCH/here; read _ < $SCRATCH/$1
}"""
_AGENT = r"""id=$LANES_TASK_ID
echo $id $LANES_RESUME_SESSION >> $SCRATCH/starts
echo "{\"session_id\": \"talk-$id\", \"total_cost_usd\": 0.25}" > $LANES_RESULT_FILE
case $id in
    item-*) [ $LANES_ATTEMPT = 1 ] && echo No block. || printf '```csv\nname\n%s\n```\n' $id; exit;;
    cut) [ -e half ] && echo found > cut || { echo begun > half; wait_at cut; }; exit;;
    journal) wait_at journal;;
esac
echo $id >> $id; echo Did $id."""
_JUDGE = """echo $LANES_TASK_ID >> $SCRATCH/judged
echo '{"total_cost_usd": 0.125}' > $LANES_RESULT_FILE
echo '{"verdict": "pass", "reason": "It does what was asked."}'"""
_CHECK = """[ -e queued ] || exit 0
if [ -e by-hand ]; then wait_at in-queue; else wait_at in-lane; fi"""
_SETTINGS = """version = 1

[run]
service = "script"
judge = "judge"
check = ["../check.sh"]
repairs = 1

[agents.script]
command = ["../agent.sh"]

[agents.judge]
command = ["../judge.sh"]
"""
ITEMS = ("--items", "ash", "elm", "--prompt", "Name {{item}}", "--file-format", "csv", "--strict")


def play(project):
    project.script("agent.sh", f"{_WAIT}\n{_AGENT}")
    project.script("judge.sh", _JUDGE)
    project.script("check.sh", f"{_WAIT}\n{_CHECK}")
    project.write({"lanes.toml": _SETTINGS.replace("../", f"{project.root}/")})
    _finish_some(project)
    project.lanes("run", *ITEMS, "-j", 1, "--max-iterations", 2)
    _hold_some(project)
    _kill_a_run(project)


def answers(project):
    """What each command that only reads says of the project, by its words."""
    first, *_, killed = sorted(path.name for path in project.path.glob(".lanes/runs/*"))
    commands = (
        *("task list", "task verify", "session list", "session info parked", "status"),
        *(f"report {first}", f"report {killed}", "logs parked", "diff parked", "diff done"),
    )
    said = {command: project.json(*command.split(), code=None) for command in commands}
    return said | {"Board.attempts": as_json(lanes.open_board(project.path).attempts())}


def as_json(structs):
    return json.loads(msgspec.json.encode(structs))


def _add(project, name, *tasks):
    project.write({name: "".join(json.dumps({"title": task["id"], **task}) + "\n" for task in tasks)})
    project.lanes("import", name)


def _finish_some(project):
    _add(
        project,
        "first.jsonl",
        {"id": "done", "body": "It's naïve.", "checks": ["test -e done"], "scope": ["done*"], "size": "S"},
        {"id": "undone", "blocked_by": ["done"], "tags": ["old"], "locks": ["db"], "priority": 1},
        {"id": "regretted"},
        {"id": "parked", "checks": ["test -e $SCRATCH/mended"]},
        {"id": "someday", "status": "backlog"},
    )
    project.lanes("run", "-j", 2, "--commit-message", "Old terms: {title}", code=2)
    project.lanes("continue", "done", "Once more.")
    project.lanes("revert", "undone")


def _hold_some(project):
    """The user's own edits are in the way of a task and of a revert."""
    project.write({"held": "mine\n", "regretted": "mine\n"})
    project.lanes("task", "create", "held", "--id", "held")
    project.lanes("run", "--id", "held", code=2)
    project.lanes("revert", "regretted", code=2)


def _kill_a_run(project):
    _add(
        project,
        "second.jsonl",
        *({"id": name, "tags": ["night"]} for name in ("journal", "cut", "queued")),
        {"id": "waiting", "blocked_by": ["journal", "cut"], "extra": {"estimate_seconds": 4321}},
    )
    pipes = {name: project.signal(name) for name in ("here", "journal", "cut", "in-lane", "in-queue")}
    run = project.start("run", "-j", 3, "--tag", "night")
    waiting = {name: pids for name, *pids in (pipes["here"].wait().split() for _ in range(3))}
    # The target moves, so the queue has a new tree to check.
    project.commit({"by-hand": "mine\n"}, "Commit by hand")
    pipes["in-lane"].send()
    assert pipes["here"].wait().startswith("in-queue")
    # The status file lags, and no event tells when it is written.
    while not project.record("parallel_runner_status")["queue"]["checking"]:
        time.sleep(0.05)
    children = psutil.Process(run.pid).children(recursive=True)
    run.kill()
    run.wait()
    for pid in waiting["cut"]:
        os.kill(int(pid), signal.SIGKILL)
    pipes["journal"].send()
    _, alive = psutil.wait_procs(children, timeout=10)
    assert all(child.status() == psutil.STATUS_ZOMBIE for child in alive)

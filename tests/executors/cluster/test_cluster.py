"""What only a cluster can show. All agents here are scripts."""

import json
import os
import platform
from contextlib import suppress

import psutil
import pytest

from lanes.executors.ray.release import release
from tests.executors.cluster.cluster import until
from tests.executors.stories import Lifeline, attempts, mixed_board, script_agent
from tests.injection import injecting
from tests.lane.sandbox.probes import needs_sandbox, put, trying, worked
from tests.project import Project

pytestmark = pytest.mark.cluster

WAITS_ONCE = """
if [ $LANES_TASK_ID = a ] && mkdir "$SCRATCH/once"; then
    exec 9> "$SCRATCH/lifeline"; touch half; uname -n > "$SCRATCH/began"; sleep 600
fi
touch $LANES_TASK_ID
"""


def named(machine, program):
    found = []
    for process in machine.processes():
        with suppress(psutil.NoSuchProcess):
            if any(os.path.basename(word).startswith(program) for word in process.cmdline()[:1]):
                found.append(process)
    return found


def test_the_compose_services_drain_a_board_to_the_same_tree_as_local_lanes(cluster, tmp_path):
    here, there = Project(tmp_path / "here"), Project(tmp_path / "there")
    there.scratch = cluster.evidence
    for project in (here, there):
        mixed_board(project)
    here.lanes("run")
    container = cluster.machine("container")
    done = cluster.run_service(container, project=there)

    assert done.returncode == 0, done.stdout + done.stderr
    assert there.git("rev-parse", "main^{tree}") == here.git("rev-parse", "main^{tree}")
    made = [each for name in there.landed() for each in attempts(there, name)]
    assert {each["node"] for each in made} == set(cluster.workers)
    assert {gate["node"] for each in made for gate in each["gates"] if gate["log"]} <= set(cluster.workers)
    for name, worker in cluster.workers.items():
        hidden = [there.path, *map(cluster.home, cluster.workers)]
        worker.shell('for folder; do test ! -e "$folder"; done', *hidden)
        assert list(
            cluster.home(name).glob(".local/state/lanes/mirrors-v1/*/repo/.git/refs/lanes/attempts/*")
        )
        until(lambda worker=worker: not named(worker, "ray::LaneActor"), "the actors' end")


def test_a_node_has_its_own_agents_and_keys_and_gets_only_what_it_needs(cluster, remote):
    name = max(cluster.workers)
    (cluster.home(name) / "bin").mkdir(exist_ok=True)
    (cluster.home(name) / "bin/rare").write_text("#!/bin/sh\nenv; ls -a; touch $LANES_TASK_ID\n")
    (cluster.home(name) / "bin/rare").chmod(0o755)
    (remote.path / "large").write_bytes(os.urandom(10 << 20))
    remote.git("add", "large")
    remote.git("commit", "-qm", "Grow")
    remote.write(
        {".env": "A=1\n", "lanes.toml": '[agents.rare]\ncommand = ["rare"]\n[run]\ncopy = [".env"]\n'}
    )
    remote.board({"id": "a"}, {"id": "b", "blocked_by": ["a"]})
    said = remote.lanes("run", "-s", "rare", "-j", 3, env={"USERS_OWN": "stays-at-home"}).stdout

    assert "gets no lane: rare cannot start" in said and "room for 2 of 3 lanes" in said
    assert "lack .env: only --ray-copy" in said
    (attempt,) = attempts(remote, "b")
    log = (remote.path / attempt["log"]).read_text()
    assert attempt["node"] == name and "NODE_API_KEY=[masked]" in log
    assert not any(word in log for word in ("USERS_OWN", "RAY_AUTH_TOKEN", ".env"))
    assert not any(file.read_text() == "A=1\n" for file in cluster.top.glob("machines/**/.env"))
    sizes = sorted(pack_sizes(remote))
    assert sizes[-2] > 10 << 20 and sizes[-3] < 2000  # once for each node

    remote.board({"id": "c"})
    remote.lanes("run", "-s", "rare", "-j", 1)
    assert max(pack_sizes(remote)) < 2000


def test_a_forges_token_reaches_no_node(remote):
    token = "0a1b2c3d4e5f6a7b8c9d"
    script_agent(remote, "env | rev > variables")
    remote.board({"id": "a"})
    remote.lanes("run", "--env", "PLAIN", "--env", "KEPT=1", env={"LANES_FORGE_TOKEN": token, "PLAIN": token})

    seen = remote.git("show", "main:variables")[::-1]
    assert "KEPT=1" in seen and token not in seen


def pack_sizes(project):
    lines = (project.path / ".lanes/latest/logs/packs.jsonl").read_text().splitlines()
    return [json.loads(line)["bytes"] for line in lines]


@pytest.mark.parametrize("fault", ["kill", "freeze"])
def test_a_killed_or_frozen_actor_takes_its_agent_along_and_its_files_are_carried_on(cluster, remote, fault):
    began, lifeline = remote.signal("began"), Lifeline(remote)
    script_agent(remote, WAITS_ONCE)
    remote.board({"id": "a"})
    # The run would wait two minutes for a silent actor.
    impatient = injecting(remote, "from lanes.process import frozen; frozen._ANY = 10")
    run = remote.start("run", "-j", 1, env=impatient)
    for actor in named(cluster.workers[began.wait()], "ray::LaneActor"):
        if fault == "kill":
            actor.kill()
        elif actor.children():  # It is the lane's, not the node's own.
            actor.suspend()

    assert lifeline.breaks()
    assert run.wait() == 0, run.stdout.read()
    assert remote.git("ls-tree", "--name-only", "main").split() == ["README", "a", "half"]
    assert [each["outcome"] for each in attempts(remote, "a")] == ["interrupted", "landed"]
    assert remote.tasks()["a"]["attempts"] == 1


def test_a_killed_node_costs_only_its_attempts_and_one_that_joins_is_used(cluster, remote):
    began, lifeline = remote.signal("began"), Lifeline(remote)
    # `b` keeps the other node's one lane until `a` is done, which so needs the new node.
    os.mkfifo(remote.scratch / "turn")
    turn = 'case $LANES_TASK_ID in a) echo > "$SCRATCH/turn" ;; b) cat "$SCRATCH/turn" ;; esac'
    script_agent(remote, WAITS_ONCE + turn, 'check = ["true"]')
    remote.board({"id": "a"}, {"id": "b"}, *({"id": name, "blocked_by": ["a"]} for name in "cd"))
    run = remote.start("run", "-j", 2, "--ray-resources", "CPU=2")
    # First Ray alone: the end of the machine would take the agent along, whatever lanes did.
    (raylet,) = named(cluster.workers[lost := began.wait()], "raylet")
    raylet.kill()
    assert lifeline.breaks()
    cluster.remove_worker(lost)
    cluster.add_worker("worker-3")
    cluster.await_health()

    said = run.communicate()[0]
    assert run.returncode == 0 and f"Node {lost} is gone" in said, said
    assert sorted(remote.landed()) == ["a", "b", "c", "d"]
    story = [(each["node"], each["outcome"]) for each in attempts(remote, "a")]
    assert story == [(lost, "interrupted"), ("worker-3", "landed")]
    assert {task["attempts"] for task in remote.tasks().values()} == {1}


@pytest.mark.parametrize(
    ("args", "env", "words"),
    [
        (["--ray", "head:6390"], {}, "No Ray cluster answers at head:6390"),
        ([], {"RAY_AUTH_TOKEN": "0" * 64}, "refused this machine's token"),
        (
            ["--ray-resources", "GPU=1", "--ray-wait", "1s"],
            {},
            "no room for a lane, which needs CPU=1, GPU=1",
        ),
    ],
    ids=["unreachable", "wrong token", "no room"],
)
def test_a_cluster_that_cannot_be_used_is_a_clear_error(remote, args, env, words):
    script_agent(remote, "touch a")
    remote.board({"id": "a"})
    done = remote.lanes("run", *args, env=env, code=1)

    assert words in " ".join((done.stdout + done.stderr).split())
    assert remote.statuses() == {"a": "todo"}


def test_another_python_is_named(remote):
    script_agent(remote, "touch a")
    other_python = injecting(remote, "import platform; platform.python_version = lambda: '3.99.0'")
    done = remote.lanes("run", env=other_python, code=1)

    assert f"has Python {platform.python_version()}, and this is 3.99.0" in done.stderr


def test_another_release_of_lanes_is_named(remote):
    script_agent(remote, "touch a")
    remote.write({"../site/lanes_executor-99.dist-info/METADATA": "Name: lanes-executor\nVersion: 99\n"})
    done = remote.lanes("run", env={"PYTHONPATH": str(remote.root / "site")}, code=1)

    assert f"it has lanes {release()}, and this is 99" in done.stderr


def test_a_machine_outside_the_cluster_is_told_how_to_join(cluster, project):
    script_agent(project, "touch a")
    done = cluster.machine("outsider").run(["lanes", "run"], cluster.env("lanes") | project.env, project.path)

    assert done.returncode == 1 and "ray start --address head:6379 --num-cpus 0" in done.stderr


@needs_sandbox
def test_each_node_confines_its_lanes_and_one_that_cannot_is_refused(cluster, remote):
    able, unable = min(cluster.workers), max(cluster.workers)
    put(cluster.home(able), {".ssh/id": "made-up"})
    put(cluster.home(unable), {"bin/bwrap": "#!/bin/sh\necho 'bwrap: No permissions' >&2; exit 1\n"})
    (cluster.home(unable) / "bin/bwrap").chmod(0o755)
    tries = {
        "own": "touch work $TMPDIR/x && git status",
        "home": "touch ~/new",
        "key": "cat ~/.ssh/id",
        "variable": 'test -n "$NODE_API_KEY"',
        "held-out": "find ~ -name secret.sh | grep .",
    }
    remote.write({"held/secret.sh": "test -e work"})
    settings = {"sandbox": True, "sandbox_allow": [str(remote.scratch)], "service": "script"}
    settings |= {"held_out_dir": "held", "held_out_check": "sh $LANES_HELD_OUT_DIR/secret.sh"}
    command = json.dumps(["sh", "-c", f"SCRATCH={remote.scratch}\n{trying(tries, 'agent')}"])
    run = "".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items())
    remote.write({"lanes.toml": f"[run]\n{run}[agents.script]\ncommand = {command}\n"})
    remote.board({"id": "a"})
    try:
        said = " ".join(remote.lanes("run", "-j", 1).stdout.split())
    finally:
        (cluster.home(unable) / "bin/bwrap").unlink()
    assert f"{unable} gets no lane: The sandbox cannot start" in said
    assert (remote.landed(), worked(remote, "agent", tries)) == (["a"], {"own"})

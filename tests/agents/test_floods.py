"""However much an agent prints, its worker stays small and its log capped."""

import json
import sys

import pytest

from tests.agents.stage import RECORDINGS

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it reads the peak from /proc")

FLOODS = {
    "1 GB of lines": "yes | head -c 1000000000",
    "a 20 MB event": """printf '{"type":"item.completed","item":{"type":"agent_message","text":"'
        head -c 20000000 /dev/zero | tr '\\0' x; echo '"}}'""",
}


@pytest.mark.parametrize(("program", "flood"), [("custom", "1 GB of lines"), ("codex", "a 20 MB event")])
def test_a_flood_leaves_the_worker_under_150_mb_and_the_log_capped(project, program, flood):
    body = f"""[ "$1" = sandbox ] && exit
        echo $PPID > $SCRATCH/worker; touch made
        {FLOODS[flood]}
        tail -n +2 {RECORDINGS}/codex/success.log"""
    command = json.dumps([str(project.script("flood", body))])
    project.write({"lanes.toml": f'[agents.flood]\nprogram = "{program}"\ncommand = {command}\n'})
    peak = "grep VmHWM /proc/$(cat $SCRATCH/worker)/status > $SCRATCH/peak"
    project.board({"id": "a", "checks": [peak]})

    project.lanes("run", "-s", "flood", "--max-log-mb", 4)

    assert project.landed() == ["a"]
    assert int(project.lines("peak")[0].split()[1]) < 150_000
    log = project.path / project.record("a")["attempts"][0]["log"]
    assert log.stat().st_size <= 4 << 20
    assert b"turn.completed" in log.read_bytes()[-500:]

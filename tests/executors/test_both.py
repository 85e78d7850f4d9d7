"""What every executor must do. All agents here are scripts."""

import signal

import pytest

from tests.executors.cluster.cluster import until
from tests.executors.stories import Lifeline, attempts, mixed_board, script_agent, the_run


@pytest.fixture(params=["project", pytest.param("remote", marks=pytest.mark.cluster)], ids=["local", "ray"])
def anywhere(request):
    return request.getfixturevalue(request.param)


def test_it_drains_dependencies_a_repair_and_a_conflict(anywhere):
    mixed_board(anywhere)
    anywhere.lanes("run")

    assert sorted(anywhere.landed()) == ["faulty", "last", "left", "right"]
    assert anywhere.git("show", "main:last") == "both\ndraft\nmended"
    assert [each["outcome"] for each in attempts(anywhere, "faulty")] == ["failed", "landed"]
    assert "conflict" in [each["outcome"] for name in ("left", "right") for each in attempts(anywhere, name)]
    assert anywhere.record("last")["response"].strip() == "did last"
    failed = attempts(anywhere, "faulty")[0]
    assert anywhere.git("show", f"{failed['ref']}:faulty") == "draft"
    assert all((anywhere.path / gate["log"]).is_file() for gate in failed["gates"] if gate.get("log"))
    anywhere.git("fsck", "--strict")


def test_logs_come_as_they_grow_and_an_interruption_keeps_the_files(anywhere):
    script_agent(anywhere, "test -e half && touch whole && exit; touch half; echo halfway; sleep 600")
    anywhere.board({"id": "a"})
    run = anywhere.start("run", "-j", 1)
    logs = anywhere.path / ".lanes/latest/logs"
    until(lambda: any("halfway" in log.read_text() for log in logs.glob("a-*.log")), "the agent's output")

    the_run(run).send_signal(signal.SIGINT)
    assert run.wait() == 130
    anywhere.lanes("run", "-j", 1)

    assert anywhere.git("ls-tree", "--name-only", "main").split() == ["README", "half", "whole"]
    assert anywhere.tasks()["a"]["attempts"] == 1


def test_a_dead_worker_takes_its_agent_along_and_costs_no_attempt(anywhere):
    lifeline = Lifeline(anywhere)
    script_agent(
        anywhere,
        "test -e half && touch whole && exit\n"
        'exec 9> "$SCRATCH/lifeline"; touch half; kill -9 $PPID; sleep 600',
    )
    anywhere.board({"id": "a"})
    anywhere.lanes("run", "-j", 1)

    assert lifeline.breaks()
    assert [each["outcome"] for each in attempts(anywhere, "a")] == ["interrupted", "landed"]
    assert anywhere.tasks()["a"]["attempts"] == 1


def test_work_in_hand_when_the_scheduler_is_killed_is_not_paid_for_again(anywhere):
    began, go = anywhere.signal("began"), anywhere.signal("go")
    script_agent(
        anywhere,
        'echo paid >> "$SCRATCH/bill"; echo > "$SCRATCH/began"\n'
        'read _ < "$SCRATCH/go"; touch done; echo said',
        'check = ["true"]',
    )
    anywhere.board({"id": "a"})
    killed = anywhere.start("run", "-j", 1)
    began.wait()
    left_behind = the_run(killed).children(recursive=True)
    the_run(killed).kill()
    killed.wait()

    again = anywhere.start("run", "-j", 1)
    until(lambda: len(list(anywhere.path.glob(".lanes/runs/*/events.jsonl"))) == 2, "the second run")
    go.send()

    assert again.wait() == 0, again.stdout.read()
    assert (anywhere.landed(), anywhere.lines("bill")) == (["a"], ["paid"])
    assert "said" in (anywhere.path / attempts(anywhere, "a")[0]["log"]).read_text()
    until(lambda: not any(each.is_running() and each.status() != "zombie" for each in left_behind), "its end")


def test_every_gate_and_rule_of_the_repository_applies(anywhere):
    anywhere.commit({"tools/word": "beside"})
    anywhere.write(
        {
            ".env": "DATABASE_PASSWORD=correct-horse-battery\n",
            ".git/info/exclude": "*.scratch\n",
            ".git/hooks/pre-commit": "#!/bin/sh\ntest ! -e unhooked\n",
            "../exam/test.sh": "test -e studied\n",
            "tools/judge.sh": "#!/bin/sh\n"
            """echo '{"verdict": "pass", "reason": "'$(cat "${0%/*}/word")'"}'\n""",
        }
    )
    for name in (".git/hooks/pre-commit", "tools/judge.sh"):
        (anywhere.path / name).chmod(0o755)
    script_agent(
        anywhere,
        """
        cat .env; touch notes.scratch
        case $LANES_ATTEMPT in
            1) touch unhooked ;;
            2) rm unhooked; touch work; git add work; git commit -qm "Its own" --no-verify ;;
            3) touch studied ;;
        esac
        """,
        """
        copy = [".env"]
        ray_copy = true
        judge = "critic"
        held_out_dir = "../exam"
        held_out_check = "sh $LANES_HELD_OUT_DIR/test.sh"
        [agents.critic]
        command = ["tools/judge.sh"]
        """,
    )
    anywhere.board({"id": "a"})
    anywhere.lanes("run", "-j", 1)

    made = attempts(anywhere, "a")
    refused = [[gate["gate"] for gate in each["gates"] if not gate["passed"]] for each in made]
    assert refused == [["pre-commit"], ["held-out"], []]
    assert [gate["detail"] for gate in made[2]["gates"] if gate["gate"] == "judge"] == ["beside"]
    assert anywhere.git("ls-tree", "--name-only", "main").split() == ["README", "studied", "tools", "work"]
    assert anywhere.git("log", "-1", "--format=%s", made[1]["ref"].replace("attempts", "heads")) == "Its own"
    assert "DATABASE_PASSWORD=[masked]" in (anywhere.path / made[0]["log"]).read_text()

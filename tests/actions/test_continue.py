"""`lanes continue`, and the other ways to take work up again."""

import shutil

from tests.actions.conftest import prompt
from tests.terminal import Terminal


def park(project, *flags):
    project.board({"id": "a", "body": "do: echo draft > a", "checks": ["grep final a"]})
    project.lanes("run", "--repairs", 0, *flags, code=2)


def test_a_parked_task_goes_on_in_its_own_lane_conversation_and_files_though_the_lane_was_deleted(obedient):
    project = obedient
    project.board(
        {"id": "first", "body": "do: touch first", "priority": 0},
        {"id": "a", "body": "do: pwd > a", "checks": ["test $(wc -l < a) = 2"]},
    )
    project.lanes("run", "--repairs", 0, code=2)
    shutil.rmtree(project.root / "state")

    said = project.lanes("continue", "a", "do: pwd >> a; echo Mended.").stdout

    before, after = project.git("show", "main:a").splitlines()
    assert before == after and before.endswith("lane-2")
    assert project.lines("passes")[-1] == "a talk-a-1 resumed"
    assert prompt(project).startswith("do: pwd >> a; echo Mended.\n\n## The last attempt failed")
    assert said.endswith("script said:\nMended.\n")
    assert [each["purpose"] for each in project.record("a")["attempts"]] == ["first", "continue"]
    assert project.landed() == ["first", "a"]


def test_the_result_meets_the_gates_of_its_run_and_a_failure_starts_no_repair(obedient):
    project = obedient
    park(project, "--check", "test ! -f junk", "--protect", "README", "--target", "work")

    red = project.json("continue", "a", "-p", "do: echo final > a; touch junk", code=2)
    protected = project.json("continue", "talk-a-1", "do: rm junk; echo >> README", code=2)

    assert (red["status"], protected["status"]) == ("parked", "parked")
    assert "test ! -f junk" in red["reason"] and "protected paths: README" in protected["reason"]
    assert len(project.lines("passes")) == 3

    second = project.json("session", "list", "--task", "a")[1]["id"]
    project.lanes("continue", second, "--prompt", "-", stdin="do: rm junk")
    assert (project.landed(), project.landed("work")) == ([], ["a"])
    assert project.git("diff", "--name-only", "main", "work") == "a"


def test_a_done_task_gets_a_follow_up_that_may_answer_fail_or_land(obedient):
    project = obedient
    project.board({"id": "a", "body": "do: echo one > a", "scope": ["a"]})
    project.lanes("run")
    done = project.tasks()["a"]

    answer = project.json("continue", "a", "do: cat a")
    failed = project.json("continue", "a", "do: echo two >> a; touch b", code=2)
    landed = project.json("continue", "a", "do: rm b")

    assert (answer["id"], answer["done_how"], answer["response"].strip()) == ("a-2", "answered", "one")
    assert (failed["id"], landed["id"], landed["done_how"]) == ("a-3", "a-3", "landed")
    assert "left its scope" in failed["reason"]
    assert {line.split()[1] for line in project.lines("passes")} == {"talk-a-1"}
    assert (project.git("show", "main:a"), project.landed()) == ("one\ntwo", ["a", "a-3"])
    assert project.tasks()["a"] == done
    assert project.git("log", "-1", "--format=%s") == "a (follow-up 2)"


def test_a_follow_up_that_finds_nothing_to_do_has_answered(obedient):
    project = obedient
    project.board({"id": "a", "body": "do: echo one > a"})
    project.lanes("run")
    answer = project.json("continue", "a", "do: echo It has that.; echo OUTCOME: already_done")
    assert (answer["done_how"], answer["response"]) == ("answered", "It has that.")


def test_a_reverted_task_gets_its_files_back(obedient):
    project = obedient
    project.board({"id": "a", "body": "do: echo one > a"})
    project.lanes("run")
    project.lanes("revert", "a")

    project.lanes("continue", "a", "do: echo two >> a")

    assert (project.git("show", "main:a"), project.landed()) == ("one\ntwo", ["a", "revert-a", "a"])


def test_without_a_prompt_the_person_talks_to_the_agent(project):
    project.agent(
        """word=draft
        test -t 0 && echo "Back in $LANES_RESUME_SESSION with $(cat a)[$LANES_FIRST_MESSAGE]" && read word
        echo $word > a
        echo '{"session_id": "talk"}' > $LANES_RESULT_FILE"""
    )
    park(project)
    assert "Give a prompt" in project.lanes("continue", "a", code=64).stderr

    with Terminal() as terminal:
        process = terminal.start(project, "continue", "a")
        terminal.wait_for("Back in talk with draft[]")
        terminal.type("final\n")
        assert process.wait() == 0

    assert project.git("show", "main:a") == "final"


def test_an_agent_with_no_session_gets_the_task_the_files_and_the_prompt(project):
    project.agent("cat > $SCRATCH/prompt; test -f a && echo final >> a || echo draft > a")
    park(project)

    assert "starts a new one" in project.lanes("continue", "a", "Say", "final.").stderr

    assert "# Task a" in prompt(project) and "Say final." in prompt(project)
    assert project.git("show", "main:a") == "draft\nfinal"


def test_a_continuation_that_cannot_start_leaves_the_task_as_it_was(obedient):
    project = obedient
    park(project)
    parked = project.tasks()["a"]
    project.lanes("continue", "a", "do: true", "--check", "false", code=1)
    assert project.tasks()["a"] == parked

    started, go = project.signal("started"), project.signal("go")
    project.lanes(
        "task", "create", "b", "--body", "do: echo > $SCRATCH/started; read _ < $SCRATCH/go; touch b"
    )
    assert "No agent has worked on task b" in project.lanes("continue", "b", "Hello", code=1).stderr
    run = project.start("run")
    started.wait()
    assert "Leave out --check" in project.lanes("continue", "a", "Hello", "--check", "true", code=1).stderr
    assert "The run is working on b" in project.lanes("continue", "b", "Hello", code=1).stderr
    go.send()
    assert (run.wait(), project.tasks()["a"]) == (0, parked)


def test_a_live_run_of_other_tasks_and_agents_carries_a_conversation_on(project):
    project.agent(
        """word=draft
        test -t 0 && echo "Back in $LANES_RESUME_SESSION" && read word
        test -t 0 || case $(cat) in Again*) word="final again";; esac
        echo $word > a
        echo '{"session_id": "talk"}' > $LANES_RESULT_FILE"""
    )
    park(project)
    started, go = project.signal("started"), project.signal("go")
    project.write({".lanes-agents/slow": "#!/bin/sh\necho > $SCRATCH/started; read _ < $SCRATCH/go; touch b"})
    (project.path / ".lanes-agents/slow").chmod(0o755)
    project.lanes("task", "create", "b")
    run = project.start("run", "--id", "b", "-s", "slow")
    started.wait()

    with Terminal() as terminal:
        process = terminal.start(project, "continue", "a")
        terminal.wait_for("Back in talk")
        terminal.type("final\n")
        assert process.wait() == 0
    project.lanes("continue", "a", "Again")

    assert (project.git("show", "main:a"), run.poll()) == ("final again", None)
    go.send()
    assert (run.wait(), project.landed()) == (0, ["a", "a-2", "b"])


def test_a_repair_resumes_the_conversation_only_with_continue(obedient):
    project = obedient
    for name, flags in (("fresh", ()), ("kept", ("--continue",))):
        project.board({"id": name, "body": f"do: echo $LANES_ATTEMPT > {name}", "checks": [f"grep 2 {name}"]})
        project.lanes("run", *flags)
    assert project.lines("passes") == [
        *("fresh talk-fresh-1", "fresh talk-fresh-2"),
        *("kept talk-kept-1", "kept talk-kept-1 resumed"),
    ]


def test_retry_hands_a_note_to_every_parked_task(obedient):
    project = obedient
    project.board({"id": "a"}, {"id": "b"}, {"id": "c", "status": "backlog"})
    project.lanes("run", "--repairs", 0, code=2)

    project.lanes("task", "retry", "--parked", "--note", "do: touch $LANES_TASK_ID")
    project.lanes("run")

    assert sorted(project.landed()) == ["a", "b"]


def test_live_is_refused_before_dispatch_for_another_agent_or_without_a_terminal(obedient):
    project = obedient
    project.board({"id": "a"})
    for mix in ("script", "claude", "pi,script"):
        assert "only works with pi" in project.lanes("run", "--live", "-s", mix, code=64).stderr
    assert "needs a terminal" in project.lanes("run", "--live", "-s", "pi", code=64).stderr
    assert (project.statuses(), project.lines("passes")) == ({"a": "todo"}, [])

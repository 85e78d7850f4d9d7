"""A note to a task that is under way reaches an agent before the work lands, or is refused."""

import pytest

WAIT = "test -e $SCRATCH/waited || { touch $SCRATCH/waited; echo > $SCRATCH/started; read _ < $SCRATCH/go; }"
NOTE = "do: echo noted >> a"


@pytest.mark.parametrize(
    ("script", "check"),
    [(WAIT, "true"), (f"{WAIT}; echo OUTCOME: gave_up", "true"), ("true", WAIT)],
    ids=["during the pass", "during a pass that fails", "during the check"],
)
def test_a_note_is_delivered_in_the_same_conversation(obedient, script, check):
    project = obedient
    started, go = project.signal("started"), project.signal("go")
    project.board({"id": "a", "body": f"do: echo first > a; {script}", "checks": [check]})
    run = project.start("run", "--repairs", 0)
    started.wait()

    project.lanes("task", "retry", "a", "--note", NOTE)
    go.send()

    assert run.wait() == 0
    assert project.git("show", "main:a") == "first\nnoted"
    assert project.lines("passes") == ["a talk-a-1", "a talk-a-1 resumed"]
    assert "too late" in project.lanes("task", "retry", "a", "--note", "More", code=1).stderr


def test_a_note_outlasts_a_stop(obedient):
    project = obedient
    started, go = project.signal("started"), project.signal("go")
    project.board({"id": "a", "body": f"do: echo first > a; {WAIT}"})
    run = project.start("run")
    started.wait()
    project.lanes("task", "edit", "a", "--note", NOTE)
    project.lanes("stop")
    go.send()
    assert (run.wait(), project.landed()) == (0, [])

    assert "No agent has read your note" in project.lanes("accept", "a", code=1).stderr
    project.lanes("run")
    assert project.git("show", "main:a") == "first\nnoted"


def test_a_note_to_a_task_that_is_landing_is_refused(obedient):
    project = obedient
    started, go = project.signal("started"), project.signal("go")
    project.commit({".gitattributes": "a filter=slow\n"})
    wait = f'test "$(pwd -P)" != {project.path} || {WAIT}; cat'
    project.git("config", "filter.slow.smudge", str(project.script("smudge", wait)))
    project.board({"id": "a", "body": "do: echo first > a"})
    run = project.start("run")
    started.wait()

    said = project.lanes("task", "retry", "a", "--note", NOTE, code=1).stderr
    go.send()

    assert "too late" in said and "lanes continue a TEXT" in said
    assert (run.wait(), project.tasks()["a"]["note"], project.landed()) == (0, None, ["a"])


def test_notes_add_up_and_an_old_answer_never_meets_a_new_question(obedient):
    project = obedient
    started, go = project.signal("started"), project.signal("go")
    project.board({"id": "a", "body": "do: echo May I add a file?; echo OUTCOME: question"})
    project.lanes("run", code=2)
    project.lanes("answer", "a", f"do: {WAIT}; echo May I drop the table?; echo OUTCOME: question")
    run = project.start("run")
    started.wait()
    for word in ("one", "two"):
        project.lanes("task", "retry", "a", "--note", f"do: echo {word} >> a")
    go.send()

    assert run.wait() == 2
    assert [row["said"] for row in project.json("review")] == ["May I drop the table?"]
    project.lanes("answer", "a", "No.")
    project.lanes("run")
    assert project.git("show", "main:a") == "one\ntwo"


def test_a_note_reaches_a_conversation_that_waits_for_a_lane(obedient):
    project = obedient
    started, go = project.signal("started"), project.signal("go")
    project.board({"id": "a", "body": "do: echo first > a; exit 1"})
    project.lanes("run", "--repairs", 0, code=2)
    project.board({"id": "slow", "body": f"do: {WAIT}; touch slow"})
    run = project.start("run", "--lanes", 1)
    started.wait()
    talk = project.start("continue", "a", "Finish it.")
    while project.statuses()["a"] == "parked":
        assert talk.poll() is None

    project.lanes("task", "retry", "a", "--note", NOTE)
    go.send()

    assert (talk.wait(), run.wait(), project.git("show", "main:a")) == (0, 0, "first\nnoted")

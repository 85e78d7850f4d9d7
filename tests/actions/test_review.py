"""`lanes review`, as a list and on a real pseudo-terminal."""

import shlex

from msgspec.structs import replace

from lanes.board.store import Board
from lanes.git.discover import find_layout
from tests.actions.conftest import task
from tests.terminal import Terminal

TESTS = {
    "test_kept.py": "def test_kept():\n    assert True\n",
    "test_old.py": "def test_old():\n    assert 1 + 1 == 2\n",
}


def press(terminal, key, *after):
    """Waits until the screen ends with a menu, below those texts."""
    while not terminal.wait_for(*after).endswith(("[q] quit", "`lanes run`", "back to the item")):
        assert terminal.read(60), terminal.text
    shown = terminal.text
    terminal.screen.reset()
    terminal.type(key)
    return shown


def enter(terminal, prompt, line):
    while prompt not in terminal.text:
        assert terminal.read(60), terminal.text
    terminal.type(f"{line}\n")


def test_a_night_of_three_runs_is_cleared_and_only_the_answer_is_paid_for(obedient):
    project = obedient
    project.commit(TESTS)
    follow_up = "lanes task create 'Rename the \x1b[2Jthing' --id rename"
    project.board(
        task("port", "touch port; echo 'Which port: 80 or 8080?'; echo OUTCOME: question"),
        task("tidy", "rm -f test_old.py"),
        task("sum", "echo 2 + 2 = 5 > sum", checks=["grep '= 4' sum"]),
        task("good", f"touch good; {follow_up}"),
    )
    for names, code in ((["port", "tidy"], 2), (["sum"], 2), (["good"], 0)):
        project.lanes("run", "--check", "test -f README", *(f"--id={name}" for name in names), code=code)
    paid = project.lines("passes")

    with Terminal() as terminal:
        process = terminal.start(project, "review", env={"SHELL": "/bin/sh", "PS1": "mend> ", "PAGER": "cat"})
        press(terminal, "a", "1 of 4  port", "Which port: 80 or 8080?")
        enter(terminal, ">", "do: echo 8080 > port")
        shown = press(terminal, "y", "2 of 4  tidy", "weakened the tests", "-def test_old():")
        assert "[y] accept, waiving tests" in shown
        press(terminal, "v", "3 of 4  sum", "grep '= 4' sum", "+2 + 2 = 5")
        press(terminal, "e", "The task", "3 of 4  sum")
        enter(terminal, "mend>", "sed -i s/5/4/ sum; mkdir __pycache__; touch __pycache__/x new; exit")
        press(terminal, "y", "fixed by hand", "+2 + 2 = 4")
        press(terminal, "d", "4 of 4  rename  Rename the \\x1b[2Jthing", "filed by the agent of good")
        assert project.landed() == ["good"]
        press(terminal, "y", "Start an agent on port now?")
        terminal.wait_for("Nothing needs a person.")
        assert process.wait() == 0

    assert project.lines("passes") == [*paid, "port talk-port-1 resumed"]
    assert sorted(project.landed()) == ["good", "port", "sum", "tidy"]
    assert [project.git("show", f"main:{name}") for name in ("port", "sum")] == ["8080", "2 + 2 = 4"]
    assert project.git("ls-files").split() == ["README", "good", "new", "port", "sum", "test_kept.py"]
    assert (project.statuses()["rename"], project.json("review")) == ("cancelled", [])
    assert "by-hand" not in project.git("worktree", "list")


def test_a_conflict_is_opened_by_hand_on_the_newest_target_and_quitting_loses_nothing(obedient):
    project = obedient
    project.board(task("a", "echo agent > README; echo OUTCOME: gave_up"), task("b", "exit 1"))
    project.lanes("run", "--repairs", 0, code=2)
    project.commit({"README": "team\n"})

    with Terminal() as terminal:
        process = terminal.start(project, "review", env={"SHELL": "/bin/sh", "PS1": "mend> "})
        press(terminal, "e", "1 of 2  a")
        enter(terminal, "mend>", "exit")
        press(terminal, "e", "These conflict with newer work: README", "No file was changed.")
        enter(terminal, "mend>", "echo both > README; git commit -qam Mine; exit")
        press(terminal, "s", "+both")
        press(terminal, "r", "2 of 2  b")
        enter(terminal, ">", "Try harder")
        press(terminal, "n", "Start an agent on b now?")
        assert process.wait() == 0

    assert (project.tasks()["b"]["note"], project.statuses()["b"]) == ("Try harder", "todo")
    assert "\n  lanes accept a\n" in project.lanes("review").stdout
    project.lanes("accept", "a")
    assert (project.git("show", "main:README"), len(project.lines("passes"))) == ("both", 2)


def test_what_only_waits_is_folded_under_its_cause_and_each_command_works(obedient):
    project = obedient
    assert project.lanes("review").stdout == "Nothing needs a person.\n"
    project.board(
        task("-it's", "exit 1"),
        {"id": "idea", "status": "backlog"},
        {"id": "unwanted", "status": "backlog"},
        {"id": "gone", "status": "cancelled"},
        {"id": "one", "blocked_by": ["-it's", "idea"]},
        {"id": "two", "blocked_by": ["one"]},
        {"id": "three", "blocked_by": ["gone"]},
        {"id": "orphan", "blocked_by": ["three"]},
    )
    with Board(find_layout(project.path)) as board:  # Only a restore from damage leaves such a task.
        board.put(replace(board.task("orphan"), blocked_by=("nowhere", "three")))
    project.lanes("run", "--repairs", 0, code=2)

    rows = project.json("review")
    assert {row["task_id"]: row["waiting"] for row in rows} == {
        "-it's": ["one", "two"],
        "idea": [],
        "gone": ["three"],
        "orphan": [],
    }
    for row in rows:
        project.lanes(*shlex.split(row["command"])[1:])
    assert (project.json("review"), project.tasks()["orphan"]["blocked_by"]) == ([], ["three"])


def test_each_answered_task_keeps_its_own_model(obedient):
    project = obedient
    project.board(*(task(name, "echo OUTCOME: question") for name in ("cheap", "dear")))
    for name in ("cheap", "dear"):
        project.lanes("run", "--id", name, "--model", name, code=2)

    with Terminal() as terminal:
        process = terminal.start(project, "review")
        for name in ("cheap", "dear"):
            press(terminal, "a", f"of 2  {name}")
            enter(terminal, ">", "do: echo $LANES_MODEL > $LANES_TASK_ID")
        press(terminal, "y", "Start an agent")
        terminal.wait_for("Nothing needs a person.")
        assert process.wait() == 0

    assert [project.git("show", f"main:{name}") for name in ("cheap", "dear")] == ["cheap", "dear"]

"""`revert`, `clean` and dependents find a task's work after a squash or a rebase."""

import pytest
from msgspec.structs import replace

from lanes.board.store import Board
from lanes.git.discover import find_layout
from lanes.landing.trailers import marks_in
from lanes.model.tasks import DoneHow
from tests.landing.team import OBEY, add_remote, collect, contents, does, run, squash, stored


def refs(project, kind):
    return project.git("for-each-ref", "--format=%(refname:lstrip=3)", f"refs/lanes/{kind}").split()


@pytest.mark.parametrize(
    "message",
    [
        "Lanes-Task: a\nLanes-Attempt: 1\n\n    Lanes-Task: b c\n    Lanes-Attempt: 2\r\n",
        "Lanes-Task: a Lanes-Attempt: 1 Lanes-Task: b c, Lanes-Attempt: 2",
        "Lanes-Task: a\nLanes-Task: b c\nLanes-Attempt: 1\nLanes-Attempt: 2\nSee Lanes-Attempt: 3",
    ],
)
def test_trailers_are_read_however_a_squash_joins_them(message):
    marks = marks_in("c", 0, f"All\n\n{message}")
    assert [(mark.task_id, mark.attempt_id) for mark in marks] == [("a", "1"), ("b c", "2")]


@pytest.mark.parametrize(
    ("message", "deleted"), [("a (#12)", False), (None, True)], ids=["title", "trailers"]
)
def test_a_squash_with_a_reviewers_edit(project, message, deleted):
    project.agent(OBEY, 'land = "branch"')
    run(project, does("a", "echo two > a"), does("b", after="a"))
    squash(project, "lanes/a", message, {"a": "two (reviewed)\n", "test_a": "added\n"})
    if deleted:
        project.git("branch", "-D", "lanes/a")

    run(project, does("on-a", after="a"), does("on-b", after="b"))
    assert project.git("rev-parse", "lanes/on-a^") == project.git("rev-parse", "main")
    assert contents(project, "lanes/on-b") == {**contents(project), "b": "b", "on-b": "on-b"}
    assert "is done already" in project.lanes("task", "cancel", "a", code=1).stderr
    project.lanes("revert", "a", "--land", "target")
    assert contents(project) == {}


@pytest.mark.parametrize("message", ["b (#3)", None])
def test_a_nights_squash_outlasts_clean_and_gc(project, message):
    project.commit({"f": "1\n2\n3\n4\n5\n6\n"})
    project.agent(OBEY)
    run(
        project,
        does("a", "sed -i s/1/a/ f; echo a > a"),
        does("b", "sed -i s/6/b/ f; echo b > b", after="a"),
        does("c", "echo c > a", after="b"),
        flags="--target nightly",
    )
    squash(project, "nightly", message)
    if message:
        project.lanes("clean")
    project.git("branch", "-D", "nightly")
    assert project.json("clean")["kept"] == refs(project, "attempts") == []
    collect(project)

    run(project, does("d", after="a b c"), flags="--target nightly")
    project.lanes("revert", "b")
    assert contents(project, "nightly") == {"a": "c", "d": "d", "f": "a\n2\n3\n4\n5\n6"}


def test_a_rebase_is_merged_and_other_work_under_the_same_title_is_not(project):
    project.agent(OBEY, 'land = "branch"')
    run(project, does("rebased"), does("open", "echo mine >> README"))
    project.commit({"README": "start\ntheirs\n"}, "open (#1)")
    project.git("cherry-pick", "lanes/rebased")
    project.git("branch", "-D", "lanes/rebased", "lanes/open")
    assert [item["unlanded"] for item in project.json("clean")["kept"]] == [
        "work of open that is on no branch"
    ]
    collect(project)

    said = run(project, does("x", after="rebased"), does("y", after="open"), flags="--land target")
    assert "open is done on lanes/open" in said and "rebased is done on" not in said
    assert "lanes task cancel open" in project.lanes("revert", "open", code=1).stderr
    project.lanes("revert", "rebased", "--land", "target")
    assert contents(project) == {"x": "x", "y": "y"}


def test_a_squash_that_lists_a_task_and_lacks_its_files_has_lost_it(project):
    project.agent(OBEY)
    run(project, does("a"), does("b"), flags="--target nightly")
    project.git("merge", "-q", "--squash", "nightly")
    project.git("rm", "-qf", "a")
    project.git("commit", "-q", "--no-edit")
    project.git("branch", "-f", "nightly", "main")
    project.lanes("run", "--target", "nightly", code=2)
    assert [stored(project)[name].status for name in "ab"] == ["parked", "done"]


def test_work_that_only_the_remote_has_is_found(project):
    add_remote(project)
    project.agent(OBEY, 'land = "branch"')
    run(project, does("a"))
    squash(project, "lanes/a", "Something else")
    project.git("push", "-q")
    project.git("reset", "-q", "--hard", "main~")
    project.git("branch", "-D", "lanes/a")
    assert project.json("clean")["kept"] == []
    run(project, does("b", after="a"))
    assert project.git("rev-parse", "lanes/b^") == project.git("rev-parse", "origin/main")


def test_work_that_only_the_base_has_is_not_lost_and_can_be_reverted(project):
    add_remote(project)
    project.agent(OBEY, 'base = "origin/main"\ntarget = "nightly"')
    run(project, does("a"), does("b"))
    squash(project, "nightly", "Last night")
    project.git("push", "-q")
    project.git("reset", "-q", "--hard", "main~")
    project.commit({"mine": "1"})
    project.git("branch", "-f", "nightly", "main")
    project.lanes("revert", "a")
    assert contents(project, "nightly") == {"b": "b", "mine": "1"}
    assert stored(project)["b"].status == "done"


def test_a_pull_request_that_was_rebased_is_reverted_whole(project):
    add_remote(project)
    project.agent(OBEY)
    run(project, does("a"), flags="--land branch")
    base = project.git("rev-parse", "main")
    project.git("switch", "-q", "lanes/a")
    project.commit({"review": "1\n"})
    head = project.git("rev-parse", "HEAD")
    project.git("switch", "-q", "main")
    project.commit({"theirs": "1\n"})
    project.git("cherry-pick", f"{base}..{head}")
    project.git("push", "-q")
    project.git("branch", "-D", "lanes/a")
    for name, commit in (("lanes/a", head), ("lanes/open", "main")):
        project.git("update-ref", f"refs/lanes/pulls/{name}", commit)
    with Board(find_layout(project.path)) as board:
        merged = {
            "done_how": DoneHow.MERGED,
            "branch": "origin/main",
            "commit": project.git("rev-parse", "main"),
        }
        board.put(replace(board.task("a"), **merged))
        board.set_note("merged:a", [base, head])

    project.lanes("clean", "--unlanded")
    collect(project)
    assert (refs(project, "attempts"), refs(project, "pulls")) == ([], ["lanes/a", "lanes/open"])
    project.lanes("revert", "a", "--land", "target")
    assert contents(project) == {"theirs": "1"}
    project.lanes("clean")
    assert refs(project, "pulls") == ["lanes/open"]

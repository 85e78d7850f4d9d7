"""A review branch is rejected, deleted or continued."""

import re
import shlex
from pathlib import Path

import pytest

from tests.landing.team import OBEY, contents, does, run, squash, stored


@pytest.fixture
def project(project):
    project.agent(OBEY, 'land = "branch"')
    run(project, does("a"))
    return project


def branches(project):
    return project.git("for-each-ref", "--format=%(refname:short)", "refs/heads/lanes").split()


def test_a_rejected_branch_stays_and_its_task_can_be_redone(project):
    run(project, does("stacked", after="a"))
    head = project.git("rev-parse", "lanes/a")

    said = project.lanes("task", "cancel", "a").stderr
    assert "git branch -D lanes/a" in said and "cancel them too: stacked." in said
    run(project, does("later", after="a"), code=2)
    project.lanes("task", "edit", "a", "--body", "do: echo better > a")
    project.lanes("task", "retry", "a")
    project.lanes("run")
    assert contents(project, "lanes/later") == {"a": "better", "later": "later"}
    assert project.git("rev-parse", "lanes/a") == head


def test_a_branch_that_was_deleted_unmerged_holds_its_dependents(project):
    project.git("branch", "-D", "lanes/a")
    run(project, does("b", after="a"), code=2)
    reason = stored(project)["b"].reason
    assert "lanes/a of its blocker a was deleted" in reason and "`lanes task cancel a`" in reason
    assert project.lines("passes") == ["a"]
    project.git(*shlex.split(re.findall("`git (.*?)`", reason)[0]))
    project.lanes("task", "retry", "b")
    project.lanes("run")
    assert project.landed("lanes/b") == ["a", "b"]


def test_a_person_names_a_merge_that_is_past_recognition(project):
    squash(project, "lanes/a", "Other words", {"a": "other lines\n"})
    run(project, does("b", after="a"), code=2)
    assert re.search("lanes/a.*mark done", stored(project)["b"].reason)
    project.lanes(
        "task",
        "mark",
        "done",
        "--id",
        "a",
        "--commit",
        project.git("rev-parse", "main")[:9],
        "--response",
        "Merged",
    )
    project.lanes("task", "retry", "b")
    project.lanes("run")
    assert contents(project, "lanes/b") == {"a": "other lines", "b": "b"}


def test_continue_adds_to_the_branch_until_it_is_merged(project):
    project.commit({"theirs": "1\n"})
    review = project.root / "review"
    project.git("worktree", "add", "-q", review, "lanes/a")
    commit = f"git -C {review} commit -q --allow-empty -m"
    project.git(*commit.split()[1:], "Before")
    project.lanes("continue", "a", f"do: echo more >> a; env -i {commit} Meanwhile")
    assert project.git("log", "--format=%s", "-n2", "lanes/a~").split() == ["Meanwhile", "Before"]
    assert (review / "a").read_text() == "a\nmore\n"

    (review / "a").write_text("mine\n")
    refused = project.lanes("continue", "a", "do: echo last >> a", code=1)
    assert "lanes run --land branch --id a-3" in refused.stdout + refused.stderr
    assert (review / "a").read_text() == "mine\n"
    project.git("-C", review, "checkout", "a")
    project.lanes("continue", "a", "do: echo last >> a")
    assert (branches(project), project.landed("lanes/a")) == (["lanes/a"], ["a", "a-2", "a-3"])
    assert project.lines("passes") == ["a", "a-2", "a-3"]

    squash(project, "lanes/a", "All")
    project.lanes("continue", "a", "do: touch new")
    assert project.git("rev-parse", "lanes/a-4^") == project.git("rev-parse", "main")


def test_a_kill_after_the_branch_moved_adds_no_second_commit(project):
    # This holds the step for the task whose commit names it.
    step, steps = "after-BranchLander.land", Path(__file__).parents[1] / "run/overnight/steps"
    (project.scratch / "next").mkdir()
    project.signal(f"next/{step}")
    reached = project.signal("reached")
    env = {"STEPS": step, "PYTHONPATH": str(steps)}
    command = ("continue", "a", f"do: echo more >> a; echo {step}")
    killed = project.start(*command, env=env)
    reached.wait()
    killed.kill()
    killed.wait()
    project.lanes(*command)
    assert project.lines("passes") == ["a", "a-2"]
    assert (branches(project), project.landed("lanes/a")) == (["lanes/a"], ["a", "a-2"])
    assert [task.status for task in stored(project).values()] == ["done", "done"]

"""`lanes revert`."""


def writes(name, text="x", file=None, **fields):
    return {"id": name, "body": f"do: echo {text} > {file or name}", **fields}


def files(project, branch="main"):
    return project.git("ls-tree", "--name-only", branch).split()


def test_a_revert_lands_with_no_agent_names_the_dependents_and_cancels_the_task(obedient):
    project = obedient
    project.board(
        writes("a", file="test_a.py"),
        writes("built", blocked_by=["a"]),
        writes("later", blocked_by=["built"], status="backlog"),
        writes("apart"),
    )
    project.lanes("run")
    passes = project.lines("passes")

    said = project.lanes("revert", "a").stdout

    assert "Built on a, and staying as they are: built." in said
    assert "Depending on a, and not done yet: later." in said
    assert files(project) == ["README", "apart", "built"]
    assert not (project.path / "test_a.py").exists()
    assert project.git("log", "-1", "--format=%s") == 'Revert "a"'
    assert project.lines("passes") == passes
    tasks = project.tasks()
    assert (tasks["a"]["status"], tasks["a"]["reason"]) == ("cancelled", "reverted by revert-a")
    assert (tasks["revert-a"]["status"], tasks["revert-a"]["commit"]) == (
        "done",
        project.git("rev-parse", "main"),
    )
    assert "reverted by revert-a" in project.lanes("revert", "a", code=1).stderr

    project.lanes("run", project.root / "board.jsonl", code=None)
    assert project.lines("passes") == passes, "its file does not bring it back"

    project.lanes("revert", "revert-a")
    assert "test_a.py" in files(project)
    assert (project.statuses()["a"], project.statuses()["revert-a"]) == ("done", "cancelled")
    project.lanes("task", "verify")


def test_a_revert_that_conflicts_is_parked_until_a_person_gives_it_to_an_agent(obedient):
    project = obedient
    project.board(writes("a", "one", "shared"), writes("b", "two", "shared", blocked_by=["a"]))
    project.lanes("run")
    tip = project.git("rev-parse", "main")

    revert = project.json("revert", "a", code=2)
    project.lanes("run")

    assert (revert["status"], revert["dependents"]) == ("parked", [{"id": "b", "status": "done"}])
    assert "shared" in revert["reason"]
    assert (project.git("rev-parse", "main"), project.statuses()["a"]) == (tip, "done")
    assert len(project.lines("passes")) == 2

    project.lanes("task", "retry", "revert-a", "--note", "do: rm shared")
    assert "was given to an agent" in project.lanes("revert", "a", code=1).stderr
    project.lanes("run")
    assert (files(project), project.statuses()["a"]) == (["README"], "cancelled")


def test_a_revert_meets_the_checks_that_the_run_was_given_and_can_be_asked_for_again(obedient):
    project = obedient
    project.board(writes("lib"), writes("app", blocked_by=["lib"]))
    project.lanes("run", "--check", "test ! -f app || test -f lib")

    said = project.lanes("revert", "lib", code=2).stdout

    assert "lib was not reverted, and stays done" in said
    assert "lanes task retry revert-lib" in said and "lanes logs" not in said
    assert files(project) == ["README", "app", "lib"]
    project.lanes("revert", "app")
    project.lanes("revert", "lib")
    assert project.landed() == ["lib", "app", "revert-app", "revert-lib"]
    assert len(project.lines("passes")) == 2


def test_a_revert_mends_a_red_target_that_was_rebased_and_is_not_checked_out(obedient):
    project = obedient
    project.board(writes("bad"))
    project.lanes("run", "--target", "work")
    project.commit({"other": "x\n"})
    project.git("rebase", "-q", "main", "work")
    project.git("switch", "-q", "main")

    project.lanes("revert", "bad", "--check", "test ! -f bad")

    assert files(project, "work") == ["README", "other"]
    assert project.landed("work") == ["bad", "revert-bad"]


def test_a_run_that_is_going_on_lands_the_revert_and_does_not_start_the_dependents(obedient):
    project = obedient
    started, go = project.signal("started"), project.signal("go")
    slow = {"id": "slow", "body": "do: echo > $SCRATCH/started; read _ < $SCRATCH/go; touch slow"}
    project.board(writes("a"), slow, writes("next", blocked_by=["a", "slow"]))
    project.lanes("run", "--id", "a")
    run = project.start("run", "--id", "next")
    started.wait()

    assert "for the run that is going on" in project.lanes("revert", "a").stdout
    go.send()

    assert run.wait() == 2
    assert "a: cancelled, and others wait for it\n    1 waits for it: next\n" in run.stdout.read()
    assert project.landed() == ["a", "revert-a", "slow"]


def test_what_has_not_landed_cannot_be_reverted(project):
    project.board(
        {"id": "a"}, {"id": "b", "status": "done"}, {"id": "c", "status": "done", "commit": "--all"}
    )
    for name, complaint in zip(
        "abcd", ("a is not done (todo)", "b has no commit", "not have c's commit", "no task d"), strict=True
    ):
        assert complaint in project.lanes("revert", name, code=1).stderr
    assert len(project.tasks()) == 3


def test_a_commit_made_by_hand_is_reverted_where_no_agent_is_installed(project):
    project.commit({"a": "x\n"})
    project.board({"id": "a", "status": "done", "commit": project.git("rev-parse", "--short", "HEAD")})
    assert "dropped" not in project.lanes("revert", "a").stdout
    assert (files(project), project.statuses()["a"]) == (["README"], "cancelled")

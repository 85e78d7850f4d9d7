import subprocess

import pytest

from tests.landing.scripts import KEEP_PROMPT, NOT_BOTH, WRITE, together


def positions(project):
    return project.git("reflog", "--format=%H", "main").split()


def passes(project, commit, check):
    project.git("worktree", "add", "-q", "--force", "--detach", folder := project.root / commit, commit)
    return subprocess.run(check, shell=True, cwd=folder, capture_output=True).returncode == 0


def test_of_two_tasks_that_pass_alone_and_fail_together_only_one_lands(project):
    wait, release = together(project, 2)
    project.agent(f"{KEEP_PROMPT}; {wait}; {WRITE}")
    project.board({"id": "a"}, {"id": "b"})
    run = project.start("run", "--check", NOT_BOTH)
    release()
    assert run.wait() == 2
    (winner,) = project.landed()
    loser = "b" if winner == "a" else "a"
    repair = (project.scratch / f"{loser}-2.prompt").read_text()
    assert "    a and b clash" in repair and f"keep working: {winner}" in repair
    assert project.statuses()[loser] == "parked"


def test_a_red_batch_is_bisected_the_innocent_land_and_the_target_stays_green(project):
    # No task's check ends before all have begun, so each passes alone and they meet in the queue.
    arrived, go = project.signal("arrived"), project.signal("go")
    gate = 'case $LANES_ATTEMPT in 1) echo > "$SCRATCH/arrived"; head -c1 "$SCRATCH/go";; esac'
    names = ["t1", "a", "t2", "t3", "t4", "b", "t5", "t6"]
    project.agent(WRITE)
    project.board(*({"id": name} for name in names))
    run = project.start("run", "-j", 8, "--repairs", 0, "--check", f"{gate}; {NOT_BOTH}")
    for _ in names:
        arrived.wait()
    go.send(1000)
    assert run.wait() == 2
    assert set(names) - set(project.landed()) in ({"a"}, {"b"})
    assert sorted(project.lines("ran")) == sorted(names)
    assert all(passes(project, commit, NOT_BOTH) for commit in positions(project))
    assert any(
        event["lane"] > 1000 and not event["verdict"]["passed"] for event in project.events("gate_finished")
    )


@pytest.mark.parametrize("strict", [False, True])
def test_each_position_of_the_target_was_checked_and_in_strict_mode_each_commit(project, strict):
    arrived, go = project.signal("arrived"), project.signal("go")
    in_lane = '[ -z "$LANES_TASK_ID" ] || { echo > "$SCRATCH/arrived"; head -c1 "$SCRATCH/go"; }'
    check = project.script("check.sh", f'git rev-parse HEAD^{{tree}} >> "$SCRATCH/trees"; {in_lane}')
    project.agent(WRITE)
    project.board(*({"id": f"t{number}"} for number in range(6)))
    run = project.start("run", "-j", 6, "--check", check, "--check-alone", *["--check-every-commit"] * strict)
    for _ in range(6):
        arrived.wait()
    go.send(6)
    assert run.wait() == 0
    trees, checked = project.git("log", "--format=%T", "main").split(), set(project.lines("trees"))
    assert {project.git("rev-parse", f"{commit}^{{tree}}") for commit in positions(project)} <= checked
    if strict:
        assert set(trees) <= checked
    assert len(project.landed()) == 6


def test_the_merged_tree_must_pass_the_checks_of_every_task_in_the_batch(project):
    arrived, go = project.signal("arrived"), project.signal("go")
    once = 'mkdir "$SCRATCH/$LANES_TASK_ID" 2> /dev/null'
    gate = f'! {once} || {{ echo > "$SCRATCH/arrived"; head -c1 "$SCRATCH/go"; }}'
    project.agent(WRITE)
    tasks = [{"id": name, "checks": [f"{gate}; {NOT_BOTH}"]} for name in "ab"]
    project.board(*tasks)
    run = project.start("run", "--repairs", 0, "--check-alone", "--check-jobs", 2)
    arrived.wait(), arrived.wait()
    go.send(100)
    assert run.wait() == 2
    assert len(project.landed()) == 1


def test_a_pass_is_remembered_so_a_chain_pays_for_each_check_once(project):
    project.agent(WRITE)
    project.board(*({"id": f"t{n}", "blocked_by": [f"t{n - 1}"] * bool(n)} for n in range(5)))
    project.lanes("run", "--check", 'git rev-parse HEAD^{tree} >> "$SCRATCH/checks"')
    # An agent may outrun a check, and then its task shares the next one. Each position had exactly one.
    checked = project.lines("checks")
    positions = set(project.git("log", "--walk-reflogs", "--format=%T", "main").split())
    assert len(checked) == len(set(checked))
    assert positions <= set(checked) <= set(project.git("log", "--format=%T").split())
    assert project.landed() == [f"t{n}" for n in range(5)]


def test_a_dependent_starts_on_its_blockers_candidate_and_lands_only_after_it(project):
    started, go = project.signal("started"), project.signal("go")
    project.agent(f'{WRITE}; [ $LANES_TASK_ID = a ] || ls a.txt > "$SCRATCH/started"')
    project.board({"id": "a"}, {"id": "b", "blocked_by": ["a"]})
    # Its mention of the task keeps the queue from reusing the lane's pass.
    check = '[ -n "$LANES_TASK_ID" ] || [ ! -f a.txt ] || head -c1 "$SCRATCH/go"'
    run = project.start("run", "--check", check)
    assert started.wait() == "a.txt"
    assert project.landed() == []
    go.send(10)
    assert run.wait() == 0
    assert project.landed() == ["a", "b"]


@pytest.mark.parametrize("flags", [["--check-alone"], []], ids=["alone", "in the queue"])
def test_a_flaky_check_is_rerun_and_reported_and_parks_nobody(project, flags):
    project.agent(WRITE)
    project.board({"id": "a"})
    check = '! { [ -f a.txt ] && mkdir "$SCRATCH/once"; }'
    status = project.json("run", "--check", check, "--repairs", 0, *flags)
    assert (project.landed(), project.lines("ran")) == (["a"], ["a"])
    assert status["flaky_checks"] == [check]


def test_a_commit_that_a_person_makes_mid_run_is_merged_with_and_checked(project):
    started, go = project.signal("started"), project.signal("go")
    project.agent(f'echo > "$SCRATCH/started"; head -c1 "$SCRATCH/go"; {WRITE}')
    project.board({"id": "a"})
    run = project.start("run", "--check", 'echo *.txt >> "$SCRATCH/seen"')
    started.wait()
    project.commit({"mine.txt": "mine\n"}, "Mine")
    go.send()
    assert run.wait() == 0
    assert project.git("log", "--format=%s").splitlines() == ["a", "Mine", "Start"]
    assert "a.txt mine.txt" in project.lines("seen")


def test_a_person_who_breaks_the_target_gets_no_task_blamed(project):
    started, go = project.signal("started"), project.signal("go")
    project.agent(f'echo > "$SCRATCH/started"; head -c1 "$SCRATCH/go"; {WRITE}')
    project.board({"id": "a"})
    run = project.start("run", "--check", "test ! -f broken", "--check-timeout", "2s")
    started.wait()
    project.commit({"broken": ""})
    go.send()
    assert run.wait() == 1
    project.git("revert", "--no-edit", "HEAD")
    project.lanes("run", "--check", "test ! -f broken")
    assert (project.landed(), project.lines("ran")) == (["a"], ["a"])


def test_tasks_that_share_a_lock_never_run_together(project):
    project.agent(f'mkdir "$SCRATCH/db" || exit 1; {WRITE}; sleep 0.1; rmdir "$SCRATCH/db"')
    project.board(*({"id": name, "locks": ["db"]} for name in "abcd"))
    project.lanes("run", "--repairs", 0)
    assert project.landed() == list("abcd")


def test_land_branch_stacks_each_task_on_its_blockers_and_leaves_the_target(project):
    project.agent(WRITE)
    project.board(
        {"id": "a"}, {"id": "b"}, {"id": "c", "blocked_by": ["a", "b"]}, {"id": "d", "blocked_by": ["a"]}
    )
    project.git("branch", "lanes/b")
    project.lanes("run", "--land", "branch", "--check", "true")
    assert project.landed() == project.landed("lanes/b") == []
    assert (project.landed("lanes/b-2"), project.landed("lanes/d")) == (["b"], ["a", "d"])
    assert project.git("ls-tree", "--name-only", "lanes/c").split() == ["README", "a.txt", "b.txt", "c.txt"]
    assert project.record("c")["branch"] == "lanes/c"


def test_a_check_with_paths_runs_only_for_them_and_is_told_which_changed(project):
    check = '{ command = "cat $LANES_CHANGED_FILES >> $SCRATCH/told", paths = ["a.*"] }'
    project.agent(f"{WRITE}; touch other-$LANES_TASK_ID", f"check = [{check}]")
    project.board({"id": "a"}, {"id": "b"})
    project.lanes("run", "-j", 1)
    assert set(project.lines("told")) == {"a.txt"}


def test_a_remembered_check_runs_again_when_a_later_one_needs_its_output(project):
    project.commit({".gitignore": "out\n"})
    project.agent(WRITE)
    project.board({"id": "a"})
    checks = ("--check", "touch out", "--check", "test -f out && : $LANES_TASK_ID")
    project.lanes("run", *checks, "--check-alone", "--repairs", 0)
    assert all(event["verdict"]["passed"] for event in project.events("gate_finished"))


def test_the_runs_check_cannot_pass_on_what_a_tasks_check_left(project):
    project.commit({".gitignore": "out\n"})
    project.agent(WRITE)
    project.board({"id": "a", "checks": ["touch out"]})
    project.lanes("run", "--check", "test ! -f a.txt || test -f out", code=2)
    assert project.landed() == []


def test_a_dependent_sees_the_work_that_a_person_did_for_its_blocker(project):
    started, go = project.signal("started"), project.signal("go")
    wait = '[ $LANES_TASK_ID = b ] || { echo > "$SCRATCH/started"; head -c1 "$SCRATCH/go"; }'
    project.agent(f"{wait}; cp a.txt b.txt")
    project.board({"id": "a"}, {"id": "b", "blocked_by": ["a"]})
    run = project.start("run", "--check", "true")
    started.wait()
    project.commit({"a.txt": "by hand\n"})
    project.lanes("task", "mark", "done", "--id", "a", "--response", "I did it")
    assert run.wait() == 0
    go.send()
    assert project.git("show", "main:b.txt") == "by hand"


@pytest.mark.parametrize(("code", "flags"), [(127, []), (1, []), (1, ["--check-alone"])])
def test_an_environment_that_breaks_mid_run_stops_it_and_costs_no_repair(project, code, flags):
    project.agent(f'touch "$SCRATCH/down"; {WRITE}', "check_timeout = 1")
    project.board(*({"id": name} for name in "abcd"))
    check = f'[ ! -f "$SCRATCH/down" ] || exit {code}'
    assert project.json("run", "--check", check, *flags, code=1)["stop_reason"] == "baseline_red"
    (project.scratch / "down").unlink()
    project.lanes("run", "--check", check)
    assert sorted(project.lines("ran")) == sorted(project.landed()) == list("abcd")


def test_saved_work_is_judged_by_the_checks_as_they_are_now(project):
    project.agent(WRITE)
    project.board({"id": "a"})
    project.lanes("run", "--check", "test ! -f a.txt", "--max-iterations", 1)
    project.lanes("run", "--check", "true")
    assert project.landed() == ["a"]


def test_a_stack_follows_what_reviewers_did_to_the_blockers(project):
    project.agent(WRITE)
    project.board({"id": "a"}, {"id": "b"})
    project.lanes("run", "--land", "branch")
    project.git("merge", "--squash", "lanes/a")
    project.git("commit", "-q", "--no-edit")
    project.commit({"a.txt": "edited since\n"})
    project.git("switch", "-q", "lanes/b")
    project.commit({"b.txt": "reviewed\n"})
    project.git("switch", "-q", "main")
    project.lanes("task", "create", "c", "--id", "c", "--blocked-by", "a", "--blocked-by", "b")
    project.lanes("run", "--land", "branch")
    assert [project.git("show", f"lanes/c:{name}.txt") for name in "ab"] == ["edited since", "reviewed"]


def test_a_branch_named_lanes_is_found_before_paying(project):
    project.agent(WRITE)
    project.board({"id": "a"})
    project.git("branch", "lanes")
    assert "git branch -m lanes" in project.lanes("run", "--land", "branch", code=1).stderr
    assert project.lines("ran") == []


def test_a_script_that_tasks_share_runs_for_each_of_them(project):
    script = project.script("verify.sh", 'echo "$LANES_TASK_ID $(echo *.txt)" >> "$SCRATCH/verified"')
    wait, release = together(project, 4)
    project.agent(f"{wait}; {WRITE}")
    project.board(*({"id": name, "checks": [str(script)]} for name in "abcd"))
    run = project.start("run")
    release()
    assert run.wait() == 0
    for move in project.events("target_advanced"):
        files = " ".join(project.git("ls-tree", "--name-only", move["new"]).split()[1:])
        assert all(f"{name} {files}" in project.lines("verified") for name in move["task_ids"])


def test_held_work_meets_the_gates_of_the_run_that_lands_it(project):
    project.agent("echo theirs > README")
    project.board({"id": "a"})
    project.write({"README": "mine\n"})
    project.lanes("run", "--check-timeout", "0.1", code=2)
    project.git("checkout", "README")
    project.lanes("run", "--protect", "README", code=2)
    assert (project.landed(), project.statuses()["a"]) == ([], "parked")


def test_on_a_red_target_no_check_is_left_out_for_its_paths(project):
    project.agent(WRITE, 'check = [{ command = "test -f fix.txt", paths = ["fix.*"] }]')
    project.board({"id": "docs"}, {"id": "fix"})
    project.lanes("run", "-j", 1, "--allow-red")
    assert project.landed() == ["fix", "docs"]


def test_a_prompt_has_the_answers_behind_a_container(project):
    project.agent(f"{KEEP_PROMPT}; {WRITE}; echo answer of $LANES_TASK_ID")
    box = {"id": "box", "kind": "container", "blocked_by": ["q"]}
    project.board({"id": "q", "kind": "response"}, box, {"id": "b", "blocked_by": ["box"]})
    project.lanes("run")
    assert "answer of q" in (project.scratch / "b-1.prompt").read_text()


@pytest.mark.parametrize(("later", "passes", "code"), [("it is wrong", 3, 0), ("timed out after 2 s", 2, 2)])
def test_a_repair_that_changed_nothing_is_repeated_only_for_another_failure(project, later, passes, code):
    (project.scratch / "says").write_text("timed out after 1 s")
    steps = f"1) touch bad;; 2) echo {later} > $SCRATCH/says;; 3) rm bad;;"
    project.agent(f"{WRITE}; case $LANES_ATTEMPT in {steps} esac")
    project.board({"id": "a"})
    project.lanes("run", "--check", "test ! -e bad || ! cat $SCRATCH/says", code=code)
    assert len(project.lines("ran")) == passes

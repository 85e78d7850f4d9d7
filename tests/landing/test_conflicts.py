import pytest

from tests.landing.scripts import KEEP_PROMPT, WRITE, together, wait_for_event
from tests.run.overnight.aftermath import until

DROP_MARKERS = "sed -i '/^[<=>]\\{7\\}/d'"
COUNT = 'echo "$LANES_TASK_ID" >> "$SCRATCH/ran"'


def run_together(project, body, *flags, names="ab", settings="", code=0):
    wait, release = together(project, len(names))
    project.agent(f"{KEEP_PROMPT}; {COUNT}; {wait}; {body}", settings)
    project.board(*({"id": name} for name in names))
    run = project.start("run", *flags)
    release()
    assert run.wait() == code, run.stdout.read()


def attempts(project, name, field):
    return [attempt[field] for attempt in project.record(name)["attempts"]]


def test_a_conflict_is_a_repair_that_sees_both_sides_and_markers_fail(project):
    wait, release = together(project, 2)
    steps = "1) echo $LANES_TASK_ID > README;; 2) cp README $SCRATCH/merged; touch x;; "
    steps += "3) sed -i '/^[<=>]/d' README;;"
    project.agent(f"{KEEP_PROMPT}; {wait}; case $LANES_ATTEMPT in {steps} esac")
    project.board({"id": "a", "title": "Title of a"}, {"id": "b", "title": "Title of b"})
    run = project.start("run")
    release()
    assert run.wait() == 0
    first, second = project.landed()
    assert [line[:7] for line in project.lines("merged")] == ["<<<<<<<", first, "=======", second, ">>>>>>>"]
    assert f"Title of {first}" in (project.scratch / f"{second}-2.prompt").read_text()
    failures = [attempt["failure"] for attempt in project.record(second)["attempts"]]
    assert [each and each["gate"] for each in failures] == ["conflict", "markers", None]
    assert failures[0]["clashed_with"] == [first]
    assert (project.path / "README").read_text() == f"{first}\n{second}\n"


@pytest.mark.parametrize(
    ("files", "settings", "edit"),
    [
        ({".gitattributes": "list merge=union\n"}, "", "echo $LANES_TASK_ID.txt >> list"),
        ({}, '[regenerate]\nlist = "ls *.txt > list"', "ls *.txt > list"),
    ],
    ids=["merge attributes", "regenerated files"],
)
def test_some_conflicts_need_no_agent(project, files, settings, edit):
    wait, release = together(project, 4)
    project.commit({"list": "", **files})
    project.agent(f"{wait}; {WRITE}; {edit}", settings)
    project.board(*({"id": name} for name in "abcd"))
    run = project.start("run")
    release()
    assert run.wait() == 0
    assert sorted((project.path / "list").read_text().split()) == [f"{name}.txt" for name in "abcd"]
    assert sorted(project.lines("ran")) == list("abcd")


def test_a_file_that_lost_its_name_to_a_folder_does_not_land_under_gits_name_for_it(project):
    wait, release = together(project, 2)
    first = "case $LANES_TASK_ID in a) echo a > d;; b) mkdir d; echo b > d/x;; esac"
    project.agent(f"{wait}; [ $LANES_ATTEMPT != 1 ] || {first}")
    project.board({"id": "a"}, {"id": "b"})
    run = project.start("run")
    release()
    assert run.wait() == 2
    assert "~" not in project.git("ls-tree", "-r", "--name-only", "main")


def test_a_regeneration_that_is_interrupted_is_done_by_the_next_run(project):
    wait, release = together(project, 2)
    begun = project.signal("begun")
    once = 'if mkdir "$SCRATCH/once"; then echo > "$SCRATCH/begun"; sleep 100; fi'
    regenerate = project.script("regenerate.sh", f"{once}; ls *.txt > list")
    project.commit({"list": ""})
    project.agent(f"{wait}; {WRITE}; ls *.txt > list", f'[regenerate]\nlist = "{regenerate}"')
    project.board({"id": "a"}, {"id": "b"})
    run = project.start("run")
    release()
    begun.wait()
    run.terminate()
    assert run.wait() == 130
    project.lanes("run")
    assert (project.path / "list").read_text().split() == ["a.txt", "b.txt"]


def test_30_tasks_that_append_to_one_file_take_one_pass_each(project):
    project.commit({"registry.py": "start\n"})
    project.agent(f"{COUNT}; echo $LANES_TASK_ID >> registry.py")
    names = [f"t{number}" for number in range(30)]
    project.board(*({"id": name} for name in names))
    project.lanes("run", "-j", 8, "--check", "true")
    assert (project.path / "registry.py").read_text().split() == ["start", *project.landed()]
    assert sorted(project.lines("ran")) == sorted(project.landed()) == sorted(names)
    gates = [gate for name in names for gate in attempts(project, name, "gates")[0]]
    assert "Both sides added lines to registry.py, and both were kept" in [gate["detail"] for gate in gates]


@pytest.mark.parametrize(
    ("name", "flags", "passes"),
    [("NEWS.md", [], 2), ("app.py", [], 3), ("NEWS.md", ["--no-keep-both"], 3)],
    ids=["prose", "code with no check", "turned off"],
)
def test_with_no_check_both_sides_are_kept_only_in_prose_and_lists(project, name, flags, passes):
    project.commit({name: "start\n"})
    body = f"[ $LANES_ATTEMPT = 1 ] && echo $LANES_TASK_ID >> {name}; {DROP_MARKERS} {name}"
    run_together(project, body, *flags)
    assert (project.path / name).read_text().split() == ["start", *project.landed()]
    assert len(project.lines("ran")) == passes


def test_both_sides_that_fail_the_checks_become_a_conflict_and_cost_no_repair(project):
    project.commit({"app.py": "start\n"})
    first, second = (
        "echo $LANES_TASK_ID >> app.py",
        "cp app.py $SCRATCH/merged; printf 'start\\na b\\n' > app.py",
    )
    check = "[ $(wc -l < app.py) -le 2 ] || { echo too long; false; }"
    body = f"if [ $LANES_ATTEMPT = 1 ]; then {first}; else {second}; fi"
    run_together(project, body, "--check", check, "--repairs", 0)
    winner, loser = project.landed()
    assert attempts(project, loser, "purpose") == ["first", "conflict"]
    assert [line[:7] for line in project.lines("merged")][1:] == [
        "<<<<<<<",
        winner,
        "=======",
        loser,
        ">>>>>>>",
    ]
    assert "    too long" in (project.scratch / f"{loser}-2.prompt").read_text()


def test_work_that_is_wrong_by_itself_gets_a_repair_with_both_sides_kept(project):
    project.commit({"app.py": "start\n"})
    landed = "until git log --format=%s main | grep -qx a; do sleep 0.05; done"
    first = f"[ $LANES_TASK_ID = a ] || {{ touch bad; {landed}; }}; echo $LANES_TASK_ID >> app.py"
    body = f"if [ $LANES_ATTEMPT = 1 ]; then {first}; else rm bad; fi"
    run_together(project, body, "--check", "test ! -e bad")
    assert attempts(project, "b", "purpose") == ["first", "repair"]
    assert (project.path / "app.py").read_text() == "start\na\nb\n"
    assert "both added lines to app.py" in (project.scratch / "b-2.prompt").read_text()


def test_saved_work_that_a_later_run_merges_with_both_sides_fails_as_a_conflict(project):
    project.commit({"app.py": "start\n"})
    project.agent("if [ $LANES_ATTEMPT = 1 ]; then echo a >> app.py; else echo both > app.py; fi")
    project.board({"id": "a"})
    project.write({"app.py": "start\nmine\n"})
    project.lanes("run", "--check-timeout", "0.1", code=2)
    project.git("commit", "-qam", "Mine")
    project.lanes("run", "--check", "[ $(wc -l < app.py) -le 2 ]", "--repairs", 0)
    assert attempts(project, "a", "purpose") == ["first", "conflict"]


def test_a_dependents_line_stays_when_the_line_of_its_blocker_is_repaired(project):
    project.commit({"NEWS": "start\n"})
    built_on = project.signal("built-on")
    steps = "a1) echo wrong >> NEWS;; a2) sed -i s/wrong/right/ NEWS;; b1) echo b >> NEWS;;"
    project.agent(f"{COUNT}; case $LANES_TASK_ID$LANES_ATTEMPT in {steps} esac")
    project.board({"id": "a"}, {"id": "b", "blocked_by": ["a"]})
    run = project.start("run", "--check", "! grep wrong NEWS || ! head -c1 $SCRATCH/built-on")
    until(lambda: project.lines("ran") == ["a", "b"])
    built_on.send(100)
    assert run.wait() == 0
    assert (project.path / "NEWS").read_text().split() == ["start", "right", "b"]
    assert project.lines("ran") == ["a", "b", "a"]


def test_a_generated_file_and_a_changelog_that_both_conflict_need_no_agent(project):
    project.commit({"list": "", "CHANGELOG.md": "start\n"})
    body = "touch $LANES_TASK_ID.txt; ls *.txt > list; echo $LANES_TASK_ID >> CHANGELOG.md"
    run_together(project, body, settings='[regenerate]\nlist = "ls *.txt > list"')
    assert (project.path / "list").read_text() == "a.txt\nb.txt\n"
    assert (project.path / "CHANGELOG.md").read_text().split() == ["start", *project.landed()]
    assert len(project.lines("ran")) == 2


def test_two_tasks_whose_new_names_differ_only_by_case_do_not_both_land(project):
    body = "case $LANES_TASK_ID in a) echo a > util.py;; b) echo b > Util.py;; esac"
    run_together(project, body, "--repairs", 0, code=2)
    assert len(project.landed()) == 1
    assert "differ only by case" in "".join(task["reason"] or "" for task in project.tasks().values())


def test_a_task_that_resolves_a_conflict_is_not_overtaken_and_others_go_on(project):
    resolving, go = project.signal("resolving"), project.signal("go")
    late = project.signal("late")
    landed = "until git log --format=%s main | grep -qx a; do sleep 0.05; done"
    steps = f"""a1) echo a > README;; slow1) {landed}; echo slow > README;;
        slow2) echo > $SCRATCH/resolving; head -c1 $SCRATCH/go; touch markers-left;;
        slow3) echo a slow > README;;
        late1) head -c1 $SCRATCH/late; echo late > README;; late2) echo a slow late > README;;
        *) echo > $SCRATCH/resolving; touch apart;;"""
    project.agent(f"{COUNT}; case $LANES_TASK_ID$LANES_ATTEMPT in {steps} esac")
    project.board({"id": "a"}, {"id": "slow"}, {"id": "late", "blocked_by": ["a"]})
    run = project.start("run", "-j", 3, "--conflicts", 1)
    resolving.wait()
    late.send()
    wait_for_event(project, "agent_finished", lambda event: event["attempt"]["task_id"] == "late")
    project.lanes("task", "create", "apart", "--id", "apart")
    wait_for_event(project, "target_advanced", lambda event: "apart" in event["task_ids"])
    wait_for_event(project, "limit_changed", lambda event: event["waits_for"] == "slow to resolve a conflict")
    go.send()
    assert run.wait() == 0
    assert project.landed() == ["a", "apart", "slow", "late"]
    assert project.lines("ran").count("slow") == 3


def test_an_idle_lane_says_what_it_waits_for(project):
    go = project.signal("go")
    project.agent(f"head -c1 $SCRATCH/go; {WRITE}")
    project.board({"id": "a", "locks": ["db"]}, {"id": "b", "locks": ["db"]})
    run = project.start("run", "-j", 2)
    while "2 idle, waiting for the lock db, held by a" not in project.lanes("status", code=None).stdout:
        assert run.poll() is None
    go.send(2)
    assert run.wait() == 0

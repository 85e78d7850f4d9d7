"""What a run makes of an agent that asks, finds nothing to do, splits its task or gives up."""

import pytest

from tests.actions.conftest import prompt, task


def passes(project):
    return sorted(line.split()[0] for line in project.lines("passes"))


def part(name, script=None, *flags):
    return f"lanes task create {name} --id {name} --body 'do: {script or f'touch {name}'}' {' '.join(flags)}"


SPLIT = "echo OUTCOME: split"
# A part's prompt quotes the whole task, whose script is not for it.
ONLY = "test $LANES_TASK_ID = {} || exit 0"
ASK_ONCE = (
    "test $LANES_ATTEMPT != 1 || { echo draft > $LANES_TASK_ID; echo 'Which port?\\nOUTCOME: question'; }"
)


def test_each_outcome_costs_one_pass_keeps_its_files_and_lands_nothing(obedient):
    project = obedient
    project.board(
        task("ask", "touch draft; echo Which port?; echo OUTCOME: question"),
        task("stale", """echo See app.py.; echo '{"outcome": "already_done"}' > $LANES_RESULT_FILE"""),
        task("hard", "echo plan > PLAN.md; echo I could not do this.; echo OUTCOME: gave_up; exit 1"),
        task("docs", "touch docs; echo OUTCOME: gave_up; echo is the line that I documented."),
        task("reply", "echo Which year?; echo OUTCOME: question", kind="response"),
    )

    project.lanes("run", code=2)

    assert (passes(project), project.landed()) == (["ask", "docs", "hard", "reply", "stale"], ["docs"])
    rows = {row["task_id"]: row for row in project.json("review")}
    assert {name: (row["reason"], row["command"]) for name, row in rows.items()} == {
        "ask": ("The agent asks: Which port?", "lanes answer ask TEXT"),
        "reply": ("The agent asks: Which year?", "lanes answer reply TEXT"),
        "stale": ("The agent says that it is done already: See app.py", "lanes accept stale"),
        "hard": ("The agent gave up: I could not do this", "lanes task retry hard"),
    }
    assert project.git("show", f"{rows['hard']['commit']}:PLAN.md") == "plan"
    outcomes = [project.record(name)["attempts"][0]["outcome"] for name in ("ask", "stale", "hard")]
    assert outcomes == ["question", "already_done", "gave_up"]
    assert all(f"OUTCOME: {word}\n" in prompt(project) for word in ("question", "already_done", "gave_up"))


def test_giving_up_skips_the_repairs_and_goes_to_the_next_resample(obedient):
    project = obedient
    project.board(task("a", "touch $LANES_ATTEMPT; test $LANES_ATTEMPT = 2 || echo OUTCOME: gave_up"))
    project.lanes("run", "--resamples", 1)
    assert [each["purpose"] for each in project.record("a")["attempts"]] == ["first", "resample"]
    assert project.git("ls-files").split() == ["2", "README"]


def test_questions_are_not_stale_and_an_answer_resumes_with_the_files_and_lasts_through_a_repair(obedient):
    project = obedient
    asking = [task(name, ASK_ONCE, checks=[f"grep 8080 {name}"]) for name in "abc"]
    project.board(*asking, task("last", "touch last"))
    project.lanes("run", "--lanes", 1, "--stale-threshold", 2, code=2)
    assert project.landed() == ["last"]

    assert "is empty" in project.lanes("answer", "a", " ", code=64).stderr
    assert "no open question" in project.lanes("answer", "last", "Yes", code=1).stderr
    assert "lanes run" in project.lanes("answer", "a", "-", stdin="do: echo 8080 >> a").stdout
    project.lanes("run", "--id", "a")
    assert project.git("show", "main:a") == "draft\n8080"
    assert project.lines("passes")[-1] == "a talk-a-1 resumed"
    assert "OUTCOME" not in project.git("log", "-1") and "# Task" not in prompt(project)

    project.lanes("answer", "b", "--port", "is fine")
    project.lanes("run", "--id", "b", "--repairs", 1, code=2)
    assert "> Which port?\n\nThe answer:\n\n--port is fine" in prompt(project)
    assert "The last attempt failed" in prompt(project)


def test_a_live_run_takes_up_an_answer(obedient):
    project = obedient
    started, go, answered = map(project.signal, ("started", "go", "answered"))
    project.board(task("ask", ASK_ONCE))
    project.lanes("run", code=2)
    project.board(task("slow", "echo > $SCRATCH/started; read _ < $SCRATCH/go; touch slow"))
    run = project.start("run", "--id", "slow")
    started.wait()

    assert "takes it up" in project.lanes("answer", "as", "do: echo > $SCRATCH/answered").stdout
    answered.wait()
    go.send()

    assert (run.wait(), sorted(project.landed())) == (0, ["ask", "slow"])
    assert "ask talk-ask-1 resumed" in project.lines("passes")


def test_an_answer_does_not_join_a_run_onto_another_target(obedient):
    project = obedient
    started, go = map(project.signal, ("started", "go"))
    project.board(task("ask", ASK_ONCE))
    project.lanes("run", code=2)
    project.board(task("slow", "echo > $SCRATCH/started; read _ < $SCRATCH/go; touch slow"))
    run = project.start("run", "--id", "slow", "--target", "other")
    started.wait()

    assert "Afterwards: lanes run --target main" in project.lanes("answer", "ask", "Yes").stdout
    go.send()

    assert (run.wait(), project.landed("other"), project.statuses()["ask"]) == (0, ["slow"], "todo")


def test_the_parts_of_a_split_join_the_run_within_its_scope_and_its_checks_decide(obedient):
    project = obedient
    parts = [part("one"), part("two", "cp one two", "--blocked-by one --blocked-by big --kind container")]
    script = f"{ONLY.format('big')}; touch junk; {'; '.join(parts)}; {SPLIT}"
    project.board(
        task("big", script, checks=["test -f two"], scope=["one", "two"]),
        task("after", "cp two after", blocked_by=["big"]),
    )

    project.lanes("run", project.root / "board.jsonl", env={"PATH": "/usr/bin:/bin"})
    project.lanes("run", project.root / "board.jsonl")

    tasks = project.tasks()
    assert (project.landed(), passes(project)) == (["one", "two", "after"], ["after", "big", "one", "two"])
    assert (tasks["big"]["done_how"], tasks["big"]["checked"]) == ("children", True)
    assert (tasks["two"]["scope"], tasks["two"]["blocked_by"]) == (["one", "two"], ["one"])
    assert "junk" not in project.git("ls-files")
    project.lanes("task", "verify")


def test_a_split_cannot_get_round_the_tasks_own_checks(obedient):
    project = obedient
    project.board(task("big", f"{ONLY.format('big')}; {part('one')}; {SPLIT}", checks=["test -f two"]))
    project.lanes("run", code=2)
    assert passes(project) == ["big", "big", "one"]
    assert "test -f two" in prompt(project) and "\nOUTCOME: split\n" not in prompt(project)
    assert "it has been split before" in project.tasks()["big"]["reason"]


@pytest.mark.parametrize(
    ("count", "cause", "paid"),
    [(0, "filed no parts", 1), (11, "filed 11 parts", 1), (1, "part of a part", 3)],
)
def test_splitting_is_bounded(project, count, cause, paid):
    line = """echo "{\\"title\\": \\"$LANES_TASK_ID $n\\"}" >> $LANES_FOLLOW_UPS"""
    project.agent(f"echo x >> $SCRATCH/passes; for n in $(seq {count}); do {line}; done; {SPLIT}")
    project.board({"id": "big"})
    project.lanes("run", code=2)
    parked, *follow_ups = project.json("review")
    assert (cause in parked["reason"], len(project.lines("passes"))) == (True, paid)
    assert [row["need"] for row in follow_ups] == ["follow_up"] * count
    assert len(parked["waiting"]) == paid - 1


def test_a_rule_that_is_broken_again_in_the_same_way_gets_no_second_repair(obedient):
    project = obedient
    project.commit({"lib/core": "1\n"})
    project.board(
        task("a", "echo $LANES_ATTEMPT >> README"),
        task("b", "true", scope=["lib/core", "lib/**"]),
        task("c", "mkdir src; touch src/c.py", scope=["src/**/*.py"]),
    )
    project.lanes(
        "run", *(f"--protect={each}" for each in ("README", "lib/", "src/*/*.py")), "--repairs", 5, code=2
    )
    assert (passes(project), project.landed()) == (["a", "a", "c"], ["c"])
    assert "no agent was paid" in project.tasks()["b"]["reason"]


def test_the_prompt_names_the_set_up_and_a_package_that_was_removed(obedient):
    project = obedient
    project.commit({".gitignore": "node_modules\n"})
    install = "mkdir -p node_modules/left-pad node_modules/@me/kept; echo '\"@me/kept\": 1' > package.json"
    project.board(task("a", install, checks=["test -d node_modules/left-pad"]))
    project.lanes("run", "--setup", "mkdir -p node_modules/own", "--repairs", 1, code=2)
    assert "\n    mkdir -p node_modules/own\n" in prompt(project)
    assert "An earlier pass installed left-pad. No manifest declares" in prompt(project)


def test_a_split_cannot_get_round_the_judge_or_a_check_that_names_the_task(obedient):
    project = obedient
    verdict = 'case $(cat) in *"# Task big"*"+a plan"*) word=fail;; *) word=pass;; esac'
    judge = project.script("judge.sh", f"""{verdict}; printf '{{"verdict": "%s"}}' $word""")
    with (project.path / "lanes.toml").open("a") as file:
        file.write(f'[agents.judge]\ncommand = ["{judge}"]\n')
    project.board(
        task("big", f"{ONLY.format('big')}; {part('plan', 'echo a plan > PLAN')}; {SPLIT}"),
        task("spec", f"{ONLY.format('spec')}; {part('other')}; {SPLIT}"),
    )

    project.lanes(
        "run", "--judge", "judge", "--check", 'test "$LANES_TASK_ID" != spec', "--repairs", 0, code=2
    )

    rows = {row["task_id"]: row for row in project.json("review")}
    assert {name: row["gate"] for name, row in rows.items()} == {"big": "judge", "spec": "check"}
    assert project.json(*rows["big"]["command"].split()[1:])["done_how"] == "children"
    assert "Revert its parts, the last first: plan" in project.lanes("revert", "big", code=1).stderr


def test_parts_outlast_a_pass_that_is_cut_short_and_a_dropped_one_leaves_the_work_to_an_agent(obedient):
    project = obedient
    limit = """echo '{"retry_after": 0}' > $LANES_RESULT_FILE; exit 75"""
    first = f"if mkdir $SCRATCH/once; then {part('one')}; {limit}; fi"
    second = f"{part('two', None, '--blocked-by one')}; {SPLIT}"
    script = f"{ONLY.format('big')}; {first}; if [ $LANES_ATTEMPT = 1 ]; then {second}; else touch big; fi"
    project.board(task("big", script))
    project.lanes("run", "--max-iterations", 1)
    tasks = project.tasks()
    assert (tasks["big"]["blocked_by"], tasks["two"]["blocked_by"]) == (["one", "two"], ["one"])

    project.lanes("task", "edit", "big", "--blocked-by", "one")
    project.lanes("run", "--id", "big")

    assert project.landed() == ["one", "big"]


def test_cancelling_a_split_task_cancels_its_parts(obedient):
    project = obedient
    project.board(task("big", f"{part('one')}; {part('two')}; {SPLIT}"))
    project.lanes("run", "--max-iterations", 1)
    assert "cancelled too: one, two" in project.lanes("task", "cancel", "big").stderr
    assert set(project.statuses().values()) == {"cancelled"}


def test_an_answer_restores_the_repairs_and_an_edit_after_it_is_seen(obedient):
    project = obedient
    ask = "echo $LANES_ATTEMPT > a; test $LANES_ATTEMPT != 2 || echo OUTCOME: question"
    project.board(task("a", ask, checks=["grep 4 a"]))
    project.lanes("run", "--repairs", 1, code=2)
    project.lanes("task", "retry", "--parked")
    project.lanes("answer", "a", "See the new text.")
    project.lanes("task", "edit", "a", "--body", "do: echo $LANES_ATTEMPT > a; touch new")

    project.lanes("run", "--repairs", 1)

    assert project.git("ls-files").split() == ["README", "a", "new"]


def test_a_question_on_a_later_attempt_gets_no_full_stop_after_it(project):
    project.agent('[ "$LANES_ATTEMPT" = 1 ] && exit 1; echo "Which port?"; echo OUTCOME: question')
    project.board({"id": "a"})
    project.lanes("run", code=2)
    assert "Which port? 2 attempts by script" in project.json("task", "show", "a")["reason"]

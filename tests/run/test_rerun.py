"""A suggested command repeats the run's file, selection, target and gates, and none of its secrets."""

import json
import re
import subprocess

import pytest

# Every task fails until $SCRATCH/mended exists.
AGENT = """echo "$LANES_TASK_ID" >> $SCRATCH/ran; cat > $SCRATCH/prompt
[ ! -e $SCRATCH/mended ] || touch "$LANES_TASK_ID" """
SETTINGS = "repairs = 0\nstale_threshold = 0\n"
CHECK = """echo "it's checked" >> "$SCRATCH/checked"\n\ttrue"""


@pytest.fixture
def failing(project):
    project.agent(AGENT, SETTINGS)
    project.board({"id": "stranger", "tags": ["ok"]})
    return project


def jsonl(*names, **fields):
    return "".join(json.dumps({"id": name, "title": name, **fields}) + "\n" for name in names)


def hint_in(summary):
    return re.search(r"^  ((?:LANES_\w+=|lanes run).*?)  +carry on", summary, re.M | re.S)[1]


def shell(project, command, code=0, cwd=None):
    done = subprocess.run(command, shell=True, cwd=cwd or project.path, env=project.env, capture_output=True)
    assert done.returncode == code, done


def follow(project, command, cwd=None):
    """Returns the tasks that the command gave to an agent."""
    (project.scratch / "mended").touch()
    (project.scratch / "ran").unlink()
    project.lanes("task", "retry", "--parked")
    shell(project, command, cwd=cwd)
    return sorted(project.lines("ran"))


@pytest.mark.parametrize("source", ["flags", "variables"])
def test_a_run_from_a_subfolder_is_carried_on_from_anywhere(failing, source):
    project = failing
    project.write({"my plans/it's.jsonl": jsonl("a", tags=["ok"]) + jsonl("unapproved")})
    flags = ("it's.jsonl", "--tag", "ok", "--target", "night", "--check", CHECK)
    variables = {"LANES_FILE": "my plans/it's.jsonl", "LANES_TAG": "ok", "LANES_TARGET": "night"}
    args, env = (flags, None) if source == "flags" else ((), variables | {"LANES_CHECK": CHECK})

    hint = hint_in(project.lanes("run", *args, env=env, cwd=project.path / "my plans", code=2).stdout)

    assert hint_in(project.lanes("status").stdout) == hint == project.json("status")["rerun"]["command"]
    assert hint in project.lanes("pause", code=1).stderr
    assert follow(project, hint) == ["a"]
    assert (project.landed("night"), project.landed()) == (["a"], [])
    assert project.json("status")["checks"] == [CHECK]


def test_the_default_target_is_named_because_the_branch_may_change(failing):
    failing.git("switch", "-qc", "feature")
    hint = hint_in(failing.lanes("run", code=2).stdout)
    failing.git("switch", "-q", "main")
    follow(failing, hint)
    assert (failing.landed("feature"), failing.landed()) == (["stranger"], [])


@pytest.mark.parametrize(("count", "settings"), [(1, ""), (11, ""), (1, 'file = "usual.jsonl"')])
def test_a_piped_board_is_carried_on_by_its_ids(failing, count, settings):
    project, names = failing, [f"t{number:02}" for number in range(count)]
    project.agent(AGENT, SETTINGS + settings)
    project.write({"usual.jsonl": jsonl("usual", tags=["ok"])})
    piped = jsonl(*names, tags=["ok"]) + jsonl("unapproved")
    said = project.lanes("run", "-", "--tag", "ok", "--land", "branch", stdin=piped, code=2).stdout

    assert follow(project, hint_in(said)) == names
    assert (project.landed(), project.landed("lanes/t00")) == ([], ["t00"])


def test_a_task_set_must_exist_and_stand_alone(failing):
    assert "no task set abc" in failing.lanes("run", "--task-set", "abc", code=1).stderr
    assert "give no FILE" in failing.lanes("run", "--task-set", "abc", "--tag", "ok", code=64).stderr


def test_piped_items_are_carried_on(failing):
    said = failing.lanes("run", "--items-file", "-", "--prompt", "Do {{item}}", stdin="x\ny\n", code=2).stdout
    assert follow(failing, hint_in(said)) == ["item-001", "item-002"]


@pytest.mark.parametrize("how", [("--prompt", "-"), ("--prompt-file", "rules.md"), ("--prompt", "Use tabs.")])
def test_the_prompt_and_a_kanban_filter_are_repeated(failing, how):
    failing.board({"id": "a", "tags": ["mine"]}, {"id": "b", "tags": ["mine"]})
    failing.write({"rules.md": "Use tabs.\n"})
    choice = ("--kanban-filter", "ready --status backlog todo --tag mine")
    said = failing.lanes("run", *how, *choice, stdin="Use tabs.\nAlways.\n", code=2).stdout
    assert follow(failing, hint_in(said)) == ["a", "b"]
    assert "Use tabs." in (failing.scratch / "prompt").read_text()


def test_a_limit_does_not_choose_afresh(failing):
    failing.board({"id": "later"})
    said = failing.lanes("run", "--kanban-filter", "--status todo --limit 1", code=2).stdout
    failing.lanes("task", "cancel", "stranger")
    shell(failing, hint_in(said))
    assert failing.lines("ran") == ["stranger"]


def test_a_selection_that_was_emptied_stays_empty(failing):
    failing.agent(AGENT, SETTINGS + 'tag = ["ok"]')
    failing.board({"id": "untagged"})
    said = failing.lanes("run", env={"LANES_TAG": "[]"}, code=2).stdout
    assert follow(failing, hint_in(said)) == ["stranger", "untagged"]


def test_no_secret_is_shown_or_stored_in_the_hint(failing):
    token = "tok-0123456789abcdef"
    flags = ("--env", "PLAIN=hunter2", "--subagent-args", "--key sesame", "--setup", f"true {token}")
    said = failing.lanes("run", *flags, env={"MY_TOKEN": token}, code=2).stdout
    assert "lacks --subagent-args and --env and what is masked" in said
    stored = json.dumps([failing.events("run_started"), failing.json("status")])
    for secret in ("hunter2", "sesame", token):
        assert secret not in said + stored


def test_the_reports_give_the_command_without_this_machines_paths(failing):
    failing.write({"plans/tasks.jsonl": jsonl("a")})
    failing.lanes("run", "tasks.jsonl", "--target", "night", cwd=failing.path / "plans", code=2)
    command = "lanes run ./plans/tasks.jsonl --target night"
    assert f"\n    {command}\n" in failing.lanes("report", "--markdown").stdout
    page = failing.lanes("report", "-o", "-").stdout
    assert f'"command":"{command}"' in page and f"{failing.path}/plans" not in page
    assert follow(failing, command) == ["a"]
    markdown = failing.lanes("report", "--markdown").stdout
    assert re.findall("lanes run .*", markdown) == ["lanes run --target night --id stranger"]


def test_records_of_release_0_1_open_and_suggest_no_bare_run(failing):
    failing.lanes("run", "--target", "night", code=2)
    status, events = failing.record("parallel_runner_status"), failing.events()
    del status["rerun"], events[0]["rerun"]
    failing.write({".lanes/latest/parallel_runner_status.json": json.dumps(status)})
    failing.write({".lanes/latest/events.jsonl": "".join(json.dumps(event) + "\n" for event in events)})

    hint = hint_in(failing.lanes("status").stdout)

    assert hint in failing.lanes("report", "--markdown").stdout
    shell(failing, hint, code=1)
    assert failing.lines("ran") == ["stranger"]


def test_a_parked_revert_is_given_to_an_agent_under_the_same_target_and_checks(project):
    project.agent("case $LANES_TASK_ID in revert-*) rm shared;; *) echo $LANES_TASK_ID > shared;; esac")
    project.board({"id": "a"}, {"id": "b", "blocked_by": ["a"]}, {"id": "stranger"})
    project.lanes("run", "--id", "b", "--target", "night", "--check", "test -f README")

    shell(project, project.lanes("revert", "a", code=2).stdout.partition("To have an agent do it: ")[2])

    assert (project.landed("night"), project.landed()) == (["a", "b", "revert-a"], [])
    assert project.json("status")["checks"] == ["test -f README"]


def test_continue_names_the_command_of_the_run_that_died(project):
    started, go = project.signal("started"), project.signal("go")
    project.agent("echo > $SCRATCH/started; read _ < $SCRATCH/go; touch a")
    project.board({"id": "a"}, {"id": "stranger"})
    run = project.start("run", "--id", "a", "--target", "night")
    started.wait()
    run.kill()
    run.wait()
    go.send()

    shell(project, project.lanes("continue", "a", "More", code=1).stderr.partition("Recover that first: ")[2])

    assert (project.landed("night"), project.statuses()["stranger"]) == (["a"], "todo")


def test_the_doctor_and_continue_repeat_their_own_flags(failing):
    said = failing.lanes("doctor", "--quick", "--target", "night", "--check", "make test").stdout
    assert "Ready for `lanes run --check 'make test' --target night`" in said
    failing.lanes("run", code=2)
    said = failing.lanes("continue", "stranger", "--check", "make test", code=64).stderr
    assert "lanes continue --check 'make test' stranger TEXT" in said


def test_an_interrupted_revert_is_asked_for_again_with_its_own_flags(project):
    project.agent("touch a")
    project.board({"id": "a"})
    project.lanes("run")
    started = project.signal("started")
    check = "test -f $SCRATCH/quick || { echo > $SCRATCH/started; sleep 600; }"
    revert = project.start("revert", "a", "--check", check)
    started.wait()
    revert.terminate()
    hint = revert.communicate()[0].partition("To try again: ")[2]
    (project.scratch / "quick").touch()

    shell(project, hint)

    assert (project.landed(), project.json("status")["checks"]) == (["a", "revert-a"], [check])


def test_a_time_is_repeated_in_its_largest_whole_unit(project):
    project.agent("exit 1", "repairs = 0")
    project.board({"id": "a"})
    project.lanes(
        "run", "--max-time", "8h", "--timeout", "90m", "--hook-timeout", "90", "--max-cost", "60", code=2
    )
    command = project.json("status")["rerun"]["command"]
    for words in ("--max-time 8h ", "--timeout 90m ", "--hook-timeout 90 ", "--max-cost 60 "):
        assert words in f"{command} "

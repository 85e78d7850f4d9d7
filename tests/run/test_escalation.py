"""`escalate`, with scripted agents."""

import json
import os
import signal

import pytest

from lanes.model.attempts import Check
from lanes.model.settings import Settings
from lanes.model.tasks import Kind, Task
from lanes.run.startup.weak_checks import weak_checks_warning
from tests.run.overnight.aftermath import finish
from tests.run.overnight.scripts import WAIT, named

RIGHT, WRONG = "echo right > $LANES_TASK_ID.txt", "echo wrong > $LANES_TASK_ID.txt; echo I tried the obvious"
CHECK = "! grep -H wrong *.txt"


def ladder(project, settings="repairs = 0", **bodies):
    """The first agent is the service. Each notes its calls, and keeps its last prompt."""
    first, *others = bodies
    lines = [f'[run]\nservice = "{first}"\nescalate = {json.dumps(others)}\ncheck = ["{CHECK}"]\n{settings}']
    for name, body in bodies.items():
        noting = f"echo {name} >> $SCRATCH/calls-$LANES_TASK_ID; cat > $SCRATCH/{name}-$LANES_TASK_ID"
        script = project.script(name, f"{noting}\n{body}")
        lines.append(f"[agents.{name}]\ncommand = {json.dumps([str(script)])}")
    project.write({"lanes.toml": "\n".join(lines)})


def costs(dollars):
    return f"""echo '{{"total_cost_usd": {dollars}}}' > $LANES_RESULT_FILE"""


def test_each_task_goes_as_far_up_as_it_needs_with_what_was_learnt(project):
    cheap = f"""{costs(0.25)}; case $LANES_TASK_ID in
        easy) {RIGHT};;
        asks) echo 'Which one?'; echo OUTCOME: question;;
        quits) echo 'The parser beats me.'; echo OUTCOME: gave_up;;
        *) {WRONG}; echo $LANES_ATTEMPT > junk-$LANES_TASK_ID;;
    esac"""
    look = "git show $(grep -oE '[0-9a-f]{40}' $SCRATCH/strong-hard) > $SCRATCH/seen"
    strong = f"{costs(2)}; case $LANES_TASK_ID in hard) {look}; {RIGHT};; quits) {RIGHT};; *) {WRONG};; esac"
    ladder(project, "repairs = 1\nstale_threshold = 0", cheap=cheap, strong=strong)
    project.board(*named("easy", "hard", "asks", "quits", "hopeless"), *named("pinned", agent="cheap"))
    assert "escalated   hard" in project.lanes("run", code=2).stdout
    expected = {
        "easy": "cheap",
        "hard": "cheap cheap strong",
        "asks": "cheap",
        "quits": "cheap strong",
        "hopeless": "cheap cheap strong strong",
        "pinned": "cheap cheap",
    }
    assert {name: " ".join(project.lines(f"calls-{name}")) for name in expected} == expected
    assert sorted(project.landed()) == ["easy", "hard", "quits"]
    assert "junk" not in project.git("ls-tree", "main")
    assert "4 attempts by cheap, strong" in project.tasks()["hopeless"]["reason"]
    assert [each["purpose"] for each in project.record("hard")["attempts"]] == ["first", "repair", "escalate"]
    told = "\n".join(project.lines("strong-hard"))
    assert "hard.txt:wrong" in told and "I tried the obvious" in told and "+wrong" in project.lines("seen")
    assert "    The parser beats me." in project.lines("strong-quits")

    recorded = project.json("plan")["pace"]["per_landed_task"]
    assert recorded == project.json("report")["per_landed_task"]
    figures = {name: (each["tried"], each["landed"], each["cost_usd"]) for name, each in recorded.items()}
    assert figures == {"cheap": (6, 1, 9 * 0.25), "strong": (3, 2, 4 * 2 / 2)}
    assert "2 of 3" in project.lanes("plan").stdout

    project.lanes("task", "retry", "hopeless")
    project.lanes("run", "--repairs", 0, code=2)
    assert project.lines("calls-hopeless")[4:] == ["cheap", "strong"]


def test_an_escalated_task_stays_with_its_agent_through_a_kill_and_a_question(project):
    here, go = project.signal("here"), project.signal("go")
    asks = f"{WAIT}; echo 'Which one?'; echo OUTCOME: question"
    ladder(project, cheap=WRONG, strong=f"if [ $LANES_ATTEMPT = 2 ]; then {asks}; else {RIGHT}; fi")
    project.board(*named("a"))
    run = project.start("run")
    here.wait()
    os.kill(run.pid, signal.SIGKILL)
    run.wait()
    run = project.start("run")
    go.send()
    finish(run, 2)
    project.lanes("answer", "a", "The first.")
    project.lanes("run")
    assert (project.lines("calls-a"), project.landed()) == (["cheap", "strong", "strong"], ["a"])
    assert "    I tried the obvious" in project.lines("strong-a")


def test_a_dropped_agent_is_passed_over_and_with_none_left_the_task_waits_for_the_next_run(project):
    ladder(project, cheap=WRONG, keyless="exit 77", strong=f"[ -e $SCRATCH/key ] || exit 77; {RIGHT}")
    project.board(*named("a"))
    project.lanes("run", code=2)
    (item,) = project.json("review")
    assert "escalated to an agent that was dropped" in item["reason"]
    (project.scratch / "key").touch()
    project.lanes("run")
    assert (project.lines("calls-a"), project.landed()) == (["cheap", "keyless", "strong", "strong"], ["a"])
    assert project.tasks()["a"]["attempts"] == 2
    assert list(project.json("plan")["pace"]["per_landed_task"]) == ["cheap", "strong"]


def test_a_task_that_waits_for_its_next_agent_follows_changes_to_the_list_and_to_itself(project):
    ladder(
        project, cheap=f"[ -e $SCRATCH/easy ] && {RIGHT} || {{ {WRONG}; }}", keyless="exit 77", other=RIGHT
    )
    project.board(*named("a", "b"))
    project.lanes("run", "--escalate", "keyless", code=2)
    project.lanes("task", "edit", "b", "--model", "one-of-cheaps")
    (project.scratch / "easy").touch()
    project.lanes("run", "--escalate", "other")
    for name, last in (("a", "other"), ("b", "cheap")):
        assert [agent for agent in project.lines(f"calls-{name}") if agent != "keyless"] == ["cheap", last]


def test_nothing_is_paid_if_an_agent_to_escalate_to_cannot_start(project):
    ladder(project, cheap=RIGHT, strong=RIGHT)
    project.board(*named("a"))
    (project.root / "strong").unlink()
    for command in (("run",), ("doctor", "--quick")):
        done = project.lanes(*command, code=1)
        assert "strong cannot start" in done.stdout + done.stderr
    assert "There is no agent named 'nobody'" in project.lanes("run", "--escalate", "nobody", code=1).stderr
    assert not project.lines("calls-a")


def test_every_look_ahead_warns_of_weak_checks(project):
    ladder(project, cheap=RIGHT, strong=RIGHT)
    project.board(*named("a"))
    for command in (("plan",), ("doctor", "--quick"), ("run",)):
        done = project.lanes(*command, env={"LANES_CHECK": "true"})
        assert (
            "cheap goes first, and there is no check that runs tests for 1 task" in done.stdout + done.stderr
        )


@pytest.mark.parametrize(
    ("checks", "settings", "task", "lack"),
    [
        ((), {}, {}, "no check for"),
        (("pytest",), {}, {"kind": Kind.RESPONSE}, "no check for"),
        (("uv run ruff check . && mypy", "npm run lint", "cargo build"), {}, {}, "no check that runs tests"),
        (("ruff check && pytest",), {}, {}, None),
        (("./ci.sh",), {}, {}, None),
        (("make lint test",), {}, {}, None),
        (("tsc",), {}, {"checks": ("node test.js",)}, None),
        ((), {"judge": "codex"}, {}, None),
        ((), {"held_out_check": "pytest hidden"}, {}, None),
        ((), {"service": "strong"}, {}, None),
        ((), {"escalate": ()}, {}, None),
        ((), {}, {"agent": "strong"}, None),
    ],
)
def test_checks_are_weak_if_none_can_run_a_test(checks, settings, task, lack):
    given = {"service": "cheap", "escalate": ("strong",), "check": [Check(command=each) for each in checks]}
    warning = weak_checks_warning([Task(id="a", **task)], Settings(**given | settings))
    assert lack in warning if lack else warning is None


def test_only_a_run_that_could_escalate_is_carried_on_with_the_list_turned_off(project):
    ladder(project, cheap=WRONG, strong=RIGHT)
    project.board(*named("a"))

    project.lanes("run", env={"LANES_ESCALATE": "[]"}, code=2)
    assert project.json("status")["rerun"]["command"].startswith("LANES_ESCALATE='[]' lanes run")

    project.lanes("continue", "a", "Try again.", code=2)
    assert project.json("status")["rerun"]["command"].startswith("lanes run --id a")
    assert set(project.lines("calls-a")) == {"cheap"}

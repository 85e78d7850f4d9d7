"""Any command as an agent."""

import time

import pytest

from lanes.agents.response import RESPONSE_LIMIT
from lanes.model.agents import Ending, Session
from lanes.process.cancel import Cancel


def result(text):
    return f"printf '%s' '{text}' > $LANES_RESULT_FILE"


def test_the_prompt_comes_on_stdin_and_stdout_is_the_response(stage):
    prompt = "é" * 200_000  # too long for an argument
    report = stage.run(
        "mine", 'cat > got; echo aside >&2; echo "$1"', prompt=prompt, settings={"args": ("a b",)}
    )
    assert (stage.lane / "got").read_text() == prompt
    assert (report.ending, report.response) == (Ending.FINISHED, "a b")
    assert (report.session, report.cost_usd) == (None, None)
    assert "aside" in stage.log.read_text()


def test_it_is_told_of_its_own_pass_and_not_of_an_outer_one(stage):
    stage.env["LANES_READ_ONLY"] = "1"
    report = stage.run(
        "mine",
        "echo $LANES_MODEL $LANES_MAX_TURNS $LANES_MAX_ATTEMPT_COST"
        " $LANES_RESUME_SESSION $OWN $LANES_READ_ONLY",
        model="large",
        max_cost=0.5,
        resume=Session(id="s1", agent="mine", directory=str(stage.lane)),
        settings={"env": {"OWN": "own"}},
    )
    assert (report.response, report.session.id) == ("large 20 0.5 s1 own", "s1")


@pytest.mark.parametrize(
    ("ending", "body"),
    [
        (Ending.FAILED, "exit 1"),
        (Ending.FAILED, "exit 127"),
        (Ending.FAILED, "kill -9 $$"),
        (Ending.LIMITED, "exit 75"),
        (Ending.UNUSABLE, "exit 77"),
    ],
)
def test_only_the_exit_code_gives_the_ending(stage, ending, body):
    report = stage.run("mine", f"echo '429 rate limit' >&2; {body}")
    assert report.ending is ending
    assert report.detail.endswith(": 429 rate limit")


def test_the_result_file_gives_session_cost_and_reset(stage):
    before = time.time()
    report = stage.run(
        "mine", result('{"session_id":"s1","total_cost_usd":0.25,"retry_after":60}') + "; exit 75"
    )
    assert (report.session.id, report.cost_usd) == ("s1", 0.25)
    assert before + 60 <= report.retry_at <= time.time() + 60
    assert stage.run("mine", "true").cost_usd is None


@pytest.mark.parametrize(
    "body",
    [
        result("{"),
        result("[1]"),
        result('{"session_id":7,"total_cost_usd":-1}'),
        result('{"session_id":"a\\nb","total_cost_usd":true}'),
        result('{"total_cost_usd":1e999}'),
        "mkfifo $LANES_RESULT_FILE",
    ],
)
def test_a_result_file_that_makes_no_sense_is_ignored(stage, body):
    report = stage.run("mine", body)
    assert (report.ending, report.session, report.cost_usd) == (Ending.FINISHED, None, None)


def test_a_flood_keeps_its_start_and_end(stage):
    report = stage.run("mine", "echo first; yes | head -c 5000000; echo last")
    assert (report.response[:5], report.response[-4:]) == ("first", "last")
    assert "bytes left out" in report.response
    assert len(report.response) < RESPONSE_LIMIT + 100


def test_secrets_are_masked_in_all_that_is_reported(stage):
    report = stage.run("mine", "echo hunter2222; echo hunter2222 >&2; exit 1", secrets=[b"hunter2222"])
    assert (report.response, report.detail) == ("[masked]", "it exited 1: [masked]")


@pytest.mark.parametrize(
    ("option", "flag"), [("timeout", "(--timeout)"), ("idle_timeout", "(--idle-timeout)")]
)
def test_a_deadline_is_reported_with_its_flag(stage, option, flag):
    report = stage.run("mine", "exec sleep 600", **{option: 0.1})
    assert report.ending is Ending.TIMEOUT
    assert flag in report.detail


def test_an_interruption_costs_no_attempt(stage):
    cancel = Cancel()
    cancel.request()
    ending = stage.run("mine", "exec sleep 600", cancel=cancel).ending
    assert (ending, ending.charged) == (Ending.INTERRUPTED, False)


def test_a_command_that_cannot_start_is_not_the_tasks_fault(stage):
    report = stage.run("mine", "", settings={"command": ("no-such-program",)})
    assert report.ending is Ending.UNUSABLE
    assert "no-such-program" in report.detail

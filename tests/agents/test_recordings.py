"""What the real programs printed against the mock API, played back through a whole pass."""

import json
import re
import time

import pytest

from lanes.agents.catalog import BUILT_IN
from lanes.agents.transcript import render
from lanes.model.agents import Ending, Session, Tokens
from tests.agents.stage import RECORDINGS, recording

PRICE = 0.00321  # of one reply of the mock's
PRICED = ("claude", "pi")
TROUBLE = {
    "auth": Ending.UNUSABLE,
    "auth_retried": Ending.UNUSABLE,
    "no_key": Ending.UNUSABLE,
    "credit": Ending.UNUSABLE,
    "model": Ending.UNUSABLE,
    "bad_flag": Ending.UNUSABLE,
    "rate_limit": Ending.LIMITED,
    "usage_limit": Ending.LIMITED,
    "overload": Ending.OVERLOADED,
    "unreachable": Ending.OVERLOADED,
    "context": Ending.FAILED,
}


def recorded(*names):
    return [(path.parent.name, name) for name in names for path in sorted(RECORDINGS.glob(f"*/{name}.log"))]


def replies(count):
    return Tokens(input=800 * count, output=50 * count, cache_read=200 * count)


def session_in(program, name):
    lines = b"".join(recording(program, name)[1]).decode()
    return re.search(r'"(?:session_id|thread_id|id)":"([0-9a-f-]{36})"', lines)[1]


@pytest.mark.parametrize("program", BUILT_IN)
def test_a_success_yields_response_session_tokens_and_cost(stage, program):
    report = stage.replay(program, "success")
    # Words such as these in an answer pause nothing.
    assert (report.ending, report.response) == (Ending.FINISHED, "Fixed the 429 rate limit bug.")
    assert (report.session.id, report.session.agent) == (session_in(program, "success"), program)
    assert report.tokens == replies(3)
    assert report.cost_usd == (pytest.approx(3 * PRICE) if program in PRICED else None)
    assert (report.retry_at, report.denied) == (None, None)
    assert ["a.txt" in action for action in stage.actions] == [True, True]


@pytest.mark.parametrize("program", BUILT_IN)
def test_a_resumed_pass_counts_only_its_own_reply(stage, program):
    earlier = Session(
        id=session_in(program, "resumed"),
        agent=program,
        directory=str(stage.lane),
        tokens=replies(3),
        cost_usd=3 * PRICE if program in PRICED else None,
    )
    report = stage.replay(program, "resumed", resume=earlier)
    assert (report.response, report.tokens, report.session.tokens) == ("Prompt 2.", replies(1), replies(4))
    assert report.cost_usd == (pytest.approx(PRICE) if program in PRICED else None)


@pytest.mark.parametrize(("program", "name"), recorded(*TROUBLE))
def test_each_failure_is_told_apart_whatever_the_exit_code(stage, program, name):
    report = stage.replay(program, name)
    assert (report.ending, report.response) == (TROUBLE[name], "")
    assert report.detail
    assert not report.unexplained
    assert "\n" not in report.detail


@pytest.mark.parametrize(("program", "name"), recorded("auth", "no_key"))
def test_bad_credentials_come_with_the_way_to_log_in(stage, program, name):
    assert f"`{program}" in stage.replay(program, name).detail


@pytest.mark.parametrize("program", ["claude", "pi"])
def test_a_reset_given_as_a_unix_time_is_kept(stage, program):
    lines = b"".join(recording(program, "usage_limit")[1]).decode()
    stated = re.search(r'(?:resetsAt"|resets_at\\"):(\d+)', lines)[1]
    assert stage.replay(program, "usage_limit").retry_at == int(stated)


@pytest.mark.parametrize(
    ("program", "name", "wait"), [("gemini", "usage_limit", 7200), ("pi", "rate_limit", 20)]
)
def test_a_reset_given_as_a_wait_counts_from_now(stage, program, name, wait):
    before = time.time()
    assert before + wait <= stage.replay(program, name).retry_at <= time.time() + wait


def test_claude_is_stopped_when_it_keeps_retrying_a_bad_key(stage):
    assert stage.replay("claude", "auth_retried", then="exec sleep 600").exit_code == -15


@pytest.mark.parametrize(("program", "name"), recorded("turn_cap", "cost_cap"))
def test_a_cap_is_reported_with_its_flag(stage, program, name):
    cap, flag = ({"max_turns": 2}, "turns") if name == "turn_cap" else ({"max_cost": 0.005}, "attempt-cost")
    # Only claude stops by itself.
    report = stage.replay(program, name, then="" if program == "claude" else "exec sleep 600", **cap)
    assert report.ending is Ending.CAPPED
    assert f"--max-{flag}" in report.detail
    assert report.session.id == session_in(program, name)


@pytest.mark.parametrize("program", ["pi", "gemini"])
def test_an_answer_after_the_last_allowed_turn_still_counts(stage, program):
    assert stage.replay(program, "success", max_turns=2).ending is Ending.FINISHED


@pytest.mark.parametrize(("program", "name"), recorded("session_gone"))
def test_a_lost_conversation_fails_the_pass_and_keeps_the_agent(stage, program, name):
    report = stage.replay(program, name, resume=Session(id="gone", agent=program, directory=str(stage.lane)))
    assert (report.ending, report.session) == (Ending.FAILED, None)
    assert "no longer has the conversation gone" in report.detail


@pytest.mark.parametrize(("program", "name"), recorded("denied_command", "denied_path"))
def test_a_denial_names_the_setting_to_add(stage, program, name):
    entry = "make" if name == "denied_command" else "/opt/elsewhere/"
    assert f'add allow = ["{entry}"] under [agents.{program}]' in stage.replay(program, name).denied


@pytest.mark.parametrize("program", BUILT_IN)
def test_an_empty_answer_is_no_response(stage, program):
    report = stage.replay(program, "empty")
    ending = Ending.OVERLOADED if program == "gemini" else Ending.FINISHED  # gemini calls it a passing error
    assert (report.ending, report.response) == (ending, "")


@pytest.mark.parametrize("program", BUILT_IN)
def test_exit_0_without_the_final_event_is_a_failure(stage, program):
    lines = recording(program, "success")[1]
    report = stage.play(program, 0, lines[:-1])
    assert (report.ending, report.detail) == (Ending.FAILED, "it exited without a result")


@pytest.mark.parametrize("program", BUILT_IN)
def test_junk_between_the_events_changes_nothing(stage, program):
    junk = [b'{"type":"new_in_the_next_version"}\n', b'{"type":7}\n', b'{"cut\n', b'{"type":"\xff\\ud800"}\n']
    lines = [each for line in recording(program, "success")[1] for each in (*junk, line)]
    report = stage.play(program, 0, lines)
    assert (report.ending, report.response) == (Ending.FINISHED, "Fixed the 429 rate limit bug.")
    assert report.tokens == replies(3)


def test_an_answer_on_a_20_mb_line_keeps_its_start_and_end(stage):
    answer = json.dumps("first " + 'é"\\' * 2_000_000 + " last").encode()
    lines = recording("codex", "success")[1]
    report = stage.play(
        "codex", 0, [line.replace(b'"Fixed the 429 rate limit bug."', answer) for line in lines]
    )
    assert report.ending is Ending.FINISHED
    assert (report.response[:6], report.response[-5:]) == ("first ", " last")
    assert len(report.response.encode()) < 1_100_000


def test_a_program_that_lingers_after_its_result_has_finished(stage, monkeypatch):
    monkeypatch.setattr("lanes.process.supervisor.LINGER_GRACE", 0.05)
    assert stage.replay("claude", "success", then="exec sleep 600").ending is Ending.FINISHED


@pytest.mark.parametrize("program", BUILT_IN)
def test_every_log_reads_alike(program):
    lines = list(render(program, recording(program, "success")[1]))
    assert any(line.startswith(f"[session {session_in(program, 'success')}") for line in lines)
    assert re.fullmatch(r"> .*cat a\.txt'?", lines[-3])
    assert lines[-2:] == ["  | one", "Fixed the 429 rate limit bug."]


def test_a_log_shows_terminal_escapes_as_text():
    event = rb'{"type":"item.completed","item":{"type":"agent_message","text":"\u001b[2J"}}'
    assert list(render("codex", [event, b"\x1b[31m\xff\n"])) == ["\\x1b[2J", "\\x1b[31m\ufffd"]

"""Whose fault a failure is, and what a pass used. Scripts play the programs."""

import json
import time
from datetime import UTC, datetime, timedelta

import pytest

from lanes.agents.catalog import BUILT_IN
from lanes.model.agents import Ending, Session, Tokens

BEGIN = {
    "claude": {"type": "system", "subtype": "init", "session_id": "s"},
    "codex": {"type": "thread.started", "thread_id": "s"},
    "pi": {"type": "session", "id": "s"},
    "gemini": {"type": "init", "session_id": "s", "model": "auto"},
}
WORK = {
    "claude": {"type": "assistant", "message": {"id": "m", "content": [{"type": "thinking"}]}},
    "codex": {"type": "item.completed", "item": {"type": "reasoning"}},
    "pi": {"type": "message_end", "message": {"role": "assistant", "stopReason": "toolUse"}},
    "gemini": {"type": "message", "role": "assistant", "content": "Let me see."},
}


def error(program, text="Zork.", code="unknown", **more):
    if program == "claude":
        reply = {"type": "assistant", "error": code, "message": {"content": text}}
        return [reply, {"type": "result", "is_error": True, "result": text, **more}]
    if program == "codex":
        return [{"type": "turn.failed", "error": {"message": text}}]
    if program == "pi":
        reply = {"role": "assistant", "stopReason": "error", "errorMessage": text, **more}
        return [{"type": "message_end", "message": reply}, {"type": "agent_settled"}]
    return [{"type": "result", "status": "error", "error": {"message": text}}]


def lines(*events):
    return [json.dumps(event).encode() + b"\n" for event in events]


def play(stage, program, *events, **options):
    return stage.play(program, 1, lines(BEGIN[program], *events), **options)


def save(stage, name, *entries):
    (stage.root / name).parent.mkdir(parents=True, exist_ok=True)
    (stage.root / name).write_bytes(b"".join(lines(*entries)))


def save_for_codex(stage, thread, *payloads):
    name = f".codex/sessions/2026/03/01/rollout-2026-03-01T12-00-00-{thread}.jsonl"
    save(stage, name, *({"payload": each} for each in payloads))


@pytest.mark.parametrize("program", BUILT_IN)
def test_an_unknown_error_costs_an_attempt_only_once_the_model_has_done_something(stage, program):
    before = play(stage, program, *error(program))
    assert (before.ending, before.unexplained, before.detail) == (Ending.OVERLOADED, True, "Zork.")
    after = play(stage, program, WORK[program], *error(program))
    assert (after.ending, after.unexplained) == (Ending.FAILED, False)


@pytest.mark.parametrize(
    ("program", "events", "ending"),
    [
        ("claude", error("claude", code="verification_required"), Ending.UNUSABLE),
        ("claude", error("claude", "You're out of usage credits", "rate_limit"), Ending.UNUSABLE),
        ("claude", error("claude", stop_reason="refusal"), Ending.FAILED),
        ("claude", error("claude", terminal_reason="prompt_too_long"), Ending.FAILED),
        ("claude", error("claude", startup_failure_reason="cli_version_too_old"), Ending.UNUSABLE),
        ("pi", error("pi", rawStopReason="refusal"), Ending.FAILED),
        ("pi", [WORK["pi"], {"type": "auto_retry_start"}, *error("pi")], Ending.OVERLOADED),
        ("codex", [{"type": "error", "message": "Reconnecting... 1/5"}, *error("codex")], Ending.OVERLOADED),
    ],
)
def test_a_programs_own_signal_decides_whatever_the_words(stage, program, events, ending):
    report = play(stage, program, *events)
    assert (report.ending, report.unexplained) == (ending, False)


@pytest.mark.parametrize(
    ("code", "text", "ending"),
    [
        ("cyber_policy", "Zork.", Ending.FAILED),
        ("usage_limit_exceeded", "Zork.", Ending.LIMITED),
        ("usage_limit_exceeded", "Your workspace is out of credits.", Ending.UNUSABLE),
        ({"http_connection_failed": {"http_status_code": 401}}, "unexpected status 401", Ending.UNUSABLE),
    ],
)
def test_codex_tells_an_errors_code_in_its_session_log(stage, code, text, ending):
    save_for_codex(
        stage, "s", {"type": "task_complete", "error": {"message": text, "codex_error_info": code}}
    )
    assert play(stage, "codex", *error("codex", text)).ending is ending


@pytest.mark.parametrize(
    ("script", "ending", "unexplained"),
    [
        ("echo 'Error: database is locked' >&2; exit 1", Ending.OVERLOADED, True),
        ("kill -KILL $$", Ending.OVERLOADED, True),
        ("echo 'Error loading config.toml:' >&2; exit 1", Ending.UNUSABLE, False),
        ("echo 'Error: piped stdin input exceeds 10MB.' >&2; exit 1", Ending.FAILED, False),
    ],
)
def test_a_program_that_ends_before_its_first_event(stage, script, ending, unexplained):
    report = stage.run("claude", script)
    assert (report.ending, report.unexplained) == (ending, unexplained)


@pytest.mark.parametrize("program", BUILT_IN)
def test_a_reset_is_read_in_the_agents_own_zone(stage, program):
    there = datetime.now(UTC) + timedelta(hours=8, minutes=10)
    text = there.strftime("You've hit your usage limit. Try again at %b %dth, %Y %I:%M %p.")
    report = play(stage, program, *error(program, text), settings={"env": {"TZ": "CST-8"}})
    assert report.retry_at - time.time() == pytest.approx(630, abs=200)


def test_a_gemini_that_gives_up_before_its_model_has_answered_costs_no_attempt(stage):
    events = '{"type": "error", "message": "Zork."}', '{"type": "result", "status": "error"}'
    report = stage.play("gemini", 0, [f"{event}\n".encode() for event in events])
    assert (report.ending, report.unexplained, report.detail) == (Ending.OVERLOADED, True, "Zork.")


def test_gemini_counts_its_thinking_and_names_the_model_that_did_the_work(stage):
    models = {"router": {"total_tokens": 100}, "worker": {"total_tokens": 1650}}
    stats = {"total_tokens": 1750, "input_tokens": 1000, "cached": 200, "output_tokens": 50, "models": models}
    report = play(stage, "gemini", {"type": "result", "status": "success", "stats": stats})
    assert (report.model, report.tokens) == ("worker", Tokens(800, 750, 200))


def test_a_gemini_that_was_cut_short_is_counted_from_its_files(stage):
    def reply(name):
        tokens = {"input": 1000, "cached": 200, "output": 50, "thoughts": 700}
        return {"id": name, "type": "gemini", "model": "worker", "tokens": tokens}

    own = ".gemini/tmp/lane/chats/session-2026-03-01T12-00-s.jsonl"
    save(stage, own, reply("earlier"))
    save(stage, "added", reply("new"), {"$set": {}}, reply("new"))
    save(stage, "subagent/other.jsonl", reply("a subagent's"))
    work = f"cat ~/added >> ~/{own}; mv ~/subagent ~/.gemini/tmp/lane/chats/s"
    report = play(stage, "gemini", then=work, resume=Session(id="s", agent="gemini", directory=""))
    assert (report.model, report.tokens) == ("worker", Tokens(1600, 1500, 400))


def test_codex_names_its_model_and_counts_each_subagents_reply_once(stage):
    usage = {"input_tokens": 1000, "cached_input_tokens": 200, "output_tokens": 50}
    usage["reasoning_output_tokens"] = 20  # These are among the 50.

    def reply(thread):
        return {
            "thread_id": thread,
            "model": f"model of {thread}",
            "usage": usage,
            "thread_token_usage": usage,
        }

    def starts(thread):
        return {"type": "item_completed", "item": {"agent_thread_id": thread}}

    save_for_codex(stage, "s", reply("s"), starts("child"))
    save_for_codex(stage, "child", reply("s"), reply("child"), starts("grandchild"), starts("s"))
    save_for_codex(stage, "grandchild", reply("grandchild"))
    for last in ({"type": "turn.completed", "usage": usage}, *error("codex")):
        report = play(stage, "codex", last)
        assert (report.model, report.tokens) == ("model of s", Tokens(2400, 150, 600))

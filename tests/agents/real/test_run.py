"""`lanes run` from start to end, with the real programs against the mock API."""

import re
import time

import pytest

from lanes.agents.program import load
from tests.agents.real.dialects import RESET_AFTER
from tests.agents.real.script import script
from tests.agents.real.sealed import PROGRAMS

pytestmark = pytest.mark.real_agents

SESSION_FILES = {
    "claude": ".claude/projects/*/{}.jsonl",
    "codex": ".codex/sessions/*/*/*/rollout-*-{}.jsonl",
    "pi": ".pi/agent/sessions/*/*_{}.jsonl",
    "gemini": ".gemini/tmp/*/chats/session-*-{:.8}.json*",
}


def task(name, *steps, **fields):
    return {"id": name, "body": script(*steps or [{"write": f"{name}.txt", "text": "done\n"}]), **fields}


def attempts(project):
    return [attempt for name in project.tasks() for attempt in project.record(name)["attempts"]]


def test_four_programs_drain_one_board_through_their_own_tools(project, real):
    project.commit({f"{name}.txt": "old\n" for name in PROGRAMS})
    project.write({"lanes.toml": '[agents.gemini]\nallow = ["sort"]\n'})
    tasks = [
        task(
            name,
            {"edit": f"{name}.txt", "old": "old\n", "new": f"z\n{name}\n"},
            {"run": f"sort {name}.txt > {name}.sorted"},
            {"say": f"Sorted by {name}."},
            agent=name,
            checks=[f"test -s {name}.sorted"],
        )
        for name in PROGRAMS
    ]
    project.board(*tasks, task("join", {"run": "sort -u *.sorted > all.txt"}, blocked_by=PROGRAMS))

    project.lanes("run", "-s", ",".join(PROGRAMS), "--check", "test -f README")

    assert sorted(project.landed()) == sorted([*PROGRAMS, "join"])
    assert project.git("show", "main:all.txt").split() == [*sorted(PROGRAMS), "z"]
    made = [f"{name}.{ending}" for name in PROGRAMS for ending in ("txt", "sorted")]
    assert sorted(project.git("ls-files").split()) == sorted(["README", "all.txt", *made])
    for name in project.landed():
        record = project.record(name)
        assert len(record["attempts"]) == 1
        assert name == "join" or (record["agent"], record["response"]) == (name, f"Sorted by {name}.")
        (stored,) = real.home.glob(SESSION_FILES[record["agent"]].format(record["session_id"]))
        assert record["session_id"] in stored.read_text()
        assert f"Lanes-Session: {record['session_id']}" in project.git("log", "-1", record["commit"])
        assert record["total_cost_usd"] > 0
        assert bool(record["estimated_cost_usd"]) == (record["agent"] in ("codex", "gemini"))


def changes_of(project, agent):
    return [event for event in project.events("agent_changed") if event["agent"] == agent]


def test_at_a_usage_limit_another_agent_drains_the_board_and_no_attempt_is_charged(project, real):
    limited = ("claude", "codex", "gemini")
    for program in limited:
        real.fail(program, "usage_limit")
    project.board(*(task(name) for name in "abcd"))
    subscriber = {"ANTHROPIC_API_KEY": "", "CLAUDE_CODE_OAUTH_TOKEN": "dummy-token-for-the-mock-api"}
    before = time.time()

    project.lanes("run", "-s", "claude:1,codex:1,gemini:1,pi:1", env=subscriber)

    assert sorted(project.landed()) == list("abcd")
    assert [each["attempts"] for each in project.tasks().values()] == [1] * 4
    passes = sorted((each["agent"], each["outcome"], each["charged"]) for each in attempts(project))
    assert passes == [(name, "limited", False) for name in limited] + [("pi", "landed", True)] * 4
    for program in limited:
        (pause,) = changes_of(project, program)
        assert pause["state"] == "paused"
        assert before - 1 <= pause["until"] - RESET_AFTER <= time.time() + 60  # codex states only the minute


def test_an_overload_lowers_the_cap_and_the_run_waits_it_out(project, real):
    real.fail("claude", "overload")
    project.board(task("a"), task("b"))
    run = project.start("run", "-s", "claude:2")
    assert any("Overloaded" in line for line in run.stdout)
    real.recover("claude")

    assert run.wait() == 0, run.stdout.read()
    assert {name: each["attempts"] for name, each in project.tasks().items()} == {"a": 1, "b": 1}
    assert {each["outcome"] for each in attempts(project)} == {"overloaded", "landed"}
    first, *_, last = changes_of(project, "claude")
    assert [(each["state"], each["cap"]) for each in (first, last)] == [("paused", 1), ("active", 2)]


@pytest.mark.parametrize("mix", ["claude", "codex:1,pi:1,gemini:1"])
def test_bad_credentials_start_at_most_one_agent_a_lane_and_exit_1(project, real, mix):
    for program in PROGRAMS:
        real.fail(program, "auth")
    project.board(*(task(f"t{number}") for number in range(100)))

    done = project.lanes("run", "-s", mix, "-j", 3, code=1)

    assert project.record("parallel_runner_status")["stop_reason"] == "no_agent"
    assert len(project.events("attempt_started")) <= 3
    assert {(each["status"], each["attempts"]) for each in project.tasks().values()} == {("todo", 0)}
    said = " ".join((done.stdout + done.stderr).split())
    assert all(load(program).log_in in said for program in PROGRAMS if program in mix)


def test_a_denial_names_the_setting_and_that_setting_lets_the_work_land(project, real):
    cached = {"run": f"touch {project.scratch}/$LANES_TASK_ID && touch $LANES_TASK_ID"}
    project.board(
        task("claude", cached, agent="claude"),
        task("codex", cached, agent="codex"),
        task("gemini", {"run": "touch gemini"}, agent="gemini"),
    )
    run = ("run", "-s", "claude,codex,gemini", "--repairs", 0)
    project.lanes(*run, code=2)

    reasons = (project.record(name)["reason"] for name in ("claude", "codex", "gemini"))
    advice = (re.search(r"add (allow = .*?) under (\[.*?\])", reason) for reason in reasons)
    project.write({"lanes.toml": "".join(f"{found[2]}\n{found[1]}\n" for found in advice)})
    project.lanes("task", "retry", "--parked")
    project.lanes(*run)
    assert project.git("ls-files").split() == ["README", "claude", "codex", "gemini"]


@pytest.mark.parametrize(("programs", "flags"), [(PROGRAMS, ["--continue"]), (["claude"], [])])
def test_a_repair_resumes_the_conversation_only_with_continue(project, real, programs, flags):
    project.write({"lanes.toml": '[agents.gemini]\nallow = ["printenv"]\n'})
    project.board(
        *(
            task(
                name,
                {"run": f"printenv LANES_ATTEMPT > {name}"},
                {"say": "Prompt {prompts}."},
                agent=name,
                checks=[f"grep -x 2 {name}"],
            )
            for name in programs
        )
    )

    project.lanes("run", "-s", ",".join(programs), *flags)

    for name in programs:
        first, repair = project.record(name)["attempts"]
        assert (repair["purpose"], repair["outcome"]) == ("repair", "landed")
        assert repair["response"] == ("Prompt 2." if flags else "Prompt 1.")
        assert (repair["session_id"] == first["session_id"]) == bool(flags)
        assert repair["tokens"] == first["tokens"]

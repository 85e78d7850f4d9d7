"""The real opencode, and gemini in its ACP mode, against the mock API."""

import pytest

from lanes.model.agents import Ending, Tokens
from tests.agents.real.script import script
from tests.agents.real.sealed import URL

pytestmark = pytest.mark.real_agents

PRICE = 0.00321  # of one reply of the mock's
ALL = ("claude", "codex", "gemini", "opencode", "pi")


def test_five_programs_drain_a_board_in_the_sandbox_and_gemini_resumes_for_a_repair(project, real):
    settings = (
        '[agents.gemini]\nprotocol = "acp"\nallow = ["printenv"]\n[agents.opencode]\nallow = ["printenv"]\n'
    )
    project.write({"lanes.toml": f"[run]\nsandbox = true\n{settings}"})
    attempts = dict.fromkeys(ALL, 1) | {"gemini": 2}
    project.board(
        *(
            {
                "id": name,
                "agent": name,
                "body": script(
                    {"write": f"{name}.txt", "text": "new\n"},
                    {"run": f"printenv LANES_ATTEMPT > {name}.attempt"},
                    {"say": "Prompt {prompts}."},
                ),
                "checks": [f"grep -x {attempts[name]} {name}.attempt"],
            }
            for name in ALL
        )
    )

    project.lanes("run", "-s", ",".join(ALL), "-j", 5, "--continue")

    assert sorted(project.landed()) == list(ALL)
    assert {name: project.record(name)["response"] for name in ALL} == {
        name: f"Prompt {count}." for name, count in attempts.items()
    }
    assert {project.git("show", f"main:{name}.txt") for name in ALL} == {"new"}
    assert project.record("opencode")["total_cost_usd"] == pytest.approx(3 * PRICE)
    first, repair = project.record("gemini")["attempts"]
    assert first["session_id"] == repair["session_id"]
    assert [repair["tokens"][kind] for kind in ("input", "output", "cache_read")] == [2400, 150, 600]


def test_opencode_goes_on_after_each_refusal_and_resumes_read_only_until_its_dollar_cap(project, lane):
    subagent = {"description": "Help", "subagent_type": "general", "prompt": script({"run": "touch sub"})}
    report = lane.run(
        "opencode",
        {"run": "touch refused"},
        {"write": f"{project.scratch}/outside", "text": "a\n"},
        {"tool": "task", "input": subagent},
        {"edit": "README", "old": "start\n", "new": "edited\n"},
        {"tool": "webfetch", "input": {"url": URL}},
        {"say": "{output}"},
        model="other-model",
    )
    assert (report.ending, report.model) == (Ending.FINISHED, "mock/other-model")
    assert (lane.changes(), list(project.scratch.iterdir())) == ([" M README"], [])
    assert (report.tokens, report.cost_usd) == (Tokens(4800, 300, 1200), pytest.approx(6 * PRICE))
    assert "rejected permission" in report.response
    assert 'allow = ["touch"] under [agents.opencode]' in report.denied

    steps = [
        {"write": "a.txt", "text": "a\n"},
        {"run": "touch b.txt"},
        {"run": "touch c.txt"},
        {"fail": "hang"},
    ]
    options = {"read_only": True, "resume": report.session, "max_cost": 1.5 * PRICE}
    resumed = lane.run("opencode", *steps, settings={"bypass": True}, **options)
    assert (resumed.ending, resumed.response, lane.changes()) == (Ending.CAPPED, "", [" M README"])
    assert resumed.session.id == report.session.id
    assert resumed.cost_usd in (pytest.approx(2 * PRICE), pytest.approx(3 * PRICE))  # if the last was counted

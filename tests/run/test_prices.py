"""Cost from tokens, and `--max-cost` on agents that report only those. The agents are scripts."""

import json

import pytest

from lanes.model.agents import AgentReport, Ending, Price, Tokens
from lanes.run.prices import list_price, with_estimate
from tests.run.overnight.scripts import WORK, named, numbered, stop_reason

TOKENS = Tokens(input=1_000_000, output=100_000, cache_read=2_000_000, cache_write=500_000)
PRICE = "[agents.script.price]\ninput = 1\noutput = 10"


def reports(tokens):
    return f"""echo '{{"tokens": {{"input": '{tokens}'}}}}' > $LANES_RESULT_FILE"""


@pytest.mark.parametrize(
    ("said", "price", "cost", "estimated"),
    [
        ({}, Price(input=1, output=10, cached_input=0.1, cache_write=2), 3.2, 3.2),
        ({"model": "gpt-5"}, Price(input=1, output=10), 4.5, 4.5),
        ({"model": "gpt-5"}, Price(input=0, output=0), 0, 0),
        ({"model": "gpt-5"}, None, 3.125, 3.125),
        ({"model": "gpt-5", "cost_usd": 7}, Price(input=1, output=10), 7, 0),
        ({"cost_usd": 7, "estimated_cost_usd": 7}, Price(input=1, output=10), 4.5, 4.5),
        ({"model": "gpt-5", "tokens": Tokens()}, None, None, 0),
        ({"model": "home-made"}, None, None, 0),
        ({}, None, None, 0),
    ],
)
def test_a_reported_cost_comes_first_then_the_agents_price_then_the_list(said, price, cost, estimated):
    report = with_estimate(AgentReport(**{"ending": Ending.FINISHED, "tokens": TOKENS} | said), price)
    assert (report.cost_usd, report.estimated_cost_usd) == (cost, estimated)


def test_a_model_is_found_behind_its_provider_and_at_the_rate_of_a_short_request():
    assert list_price("openai/gpt-5") == list_price("some-proxy/GPT-5") == list_price("gpt-5")
    assert list_price("claude-sonnet-4-5") == Price(input=3, output=15, cached_input=0.3, cache_write=3.75)


def test_eight_lanes_that_report_only_tokens_stop_within_one_attempt_of_the_cap(project):
    # An attempt costs $1, $1.25 or $1.50.
    project.agent(f"{WORK}; {reports('$((1000000 + ${LANES_TASK_ID#t} % 3 * 250000))')}", PRICE)
    project.board(*numbered(30))
    for _ in ("with no history", "with that of the first run"):
        before = len(project.lines("starts"))
        said = project.lanes("run", "-j", 8, "--max-cost", 12).stdout
        spent = sum(1 + int(name[1:]) % 3 / 4 for name in project.lines("starts")[before:])
        status = project.record("parallel_runner_status")
        assert stop_reason(project) == "max_cost" and 12 <= spent < 12 + 1.5
        assert status["total_cost_usd"] == status["estimated_cost_usd"] == spent
        assert f"${spent:.2f} (estimate)" in said and "--max-cost sees" not in said
        assert sorted(project.landed()) == sorted(project.lines("starts"))
    first_end = project.events("spent")[0]["at"]
    assert sum(event["at"] < first_end for event in project.events("attempt_started")) > 3
    assert "max_cost" in status["limits"]["shares"]
    for command in (("runs",), ("session", "list"), ("plan",), ("report", "--markdown")):
        assert "(estimate)" in project.lanes(*command).stdout, command


def test_cheap_passes_say_nothing_of_a_dearer_model_that_some_tasks_name(project):
    tokens = "$(case $LANES_TASK_ID in (t?) echo 10000;; (*) echo 4000000;; esac)"
    project.agent(f"{WORK}; {reports(tokens)}", PRICE)
    project.board(*numbered(2), *named(*"abcdefghi", model="dear", blocked_by=["t0", "t1"]))
    for spent in (12.02, 12):
        project.lanes("run", "-j", 8, "--max-cost", 9)
        assert project.record("parallel_runner_status")["total_cost_usd"] == spent
    # The second run knows that model: with $4 and its margin reserved, there is room for one pass at a time.
    assert project.events("attempt_started")[1]["at"] > project.events("spent")[0]["at"]


def test_a_judges_tokens_are_priced_by_its_model_and_an_unknown_model_is_named(project):
    critic = project.script("critic", f"""{reports(1_000_000)}; echo '{{"verdict": "pass"}}'""")
    table = f'[agents.critic]\ncommand = {json.dumps([str(critic)])}\nmodel = "gpt-5"'
    project.agent(f"{WORK}; {reports(5)}", f'judge = "critic"\nmodel = "home-made"\n{table}')
    project.board(*numbered(2))
    assert "the model home-made" in project.lanes("doctor", "--quick", env={"LANES_MAX_COST": "50"}).stdout
    project.lanes("run", "--max-cost", 50)
    at_the_start, after_a_pass = (
        each["text"] for each in project.events("notice") if "price" in each["text"]
    )
    for warning in (at_the_start, after_a_pass):
        assert "the model home-made" in warning and "[agents.script]" in warning and "price = {" in warning
    record = project.record("t0")
    assert (record["total_cost_usd"], record["estimated_cost_usd"], record["unknown_cost_passes"]) == (
        1.25,
        1.25,
        1,
    )
    assert record["attempts"][0]["judge_estimated_cost_usd"] == 1.25


@pytest.mark.parametrize(
    ("price", "complaint"),
    [
        ("3", "agents.script.price must be a table"),
        ("{ input = 1 }", "needs a `output`"),
        ("{ input = -1, output = 1 }", "price.input must be a number of zero or more"),
        ("{ input = 1, output = 1, cached = 1 }", "Did you mean `cached_input`?"),
    ],
)
def test_a_wrong_price_is_explained(project, price, complaint):
    project.write({"lanes.toml": f"[agents.script]\nprice = {price}"})
    assert complaint in project.lanes("plan", code=1).stderr

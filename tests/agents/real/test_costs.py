"""The cost of the real programs that report only tokens, against the mock API."""

import pytest

from lanes.run.prices import list_price
from tests.agents.real.script import script

pytestmark = pytest.mark.real_agents


@pytest.mark.parametrize(("program", "model"), [("codex", "gpt-6-sol"), ("gemini", "gemini-2.5-pro")])
def test_each_pass_of_a_conversation_is_priced_by_its_own_tokens(project, real, program, model):
    project.board({"id": "a", "body": script({"write": "a.txt", "text": "a\n"}), "checks": ["false"]})
    flags = ("-s", program, "-m", model, "--max-cost", 5, "--continue", "--repairs", 1)
    said = project.lanes("run", *flags, code=2).stdout
    assert "(estimate)" in said and "price" not in said
    first, repair = project.record("a")["attempts"]
    assert first["session_id"] == repair["session_id"]
    price = list_price(model)
    reply = (800 * price.input + 200 * price.cached_input + 50 * price.output) / 1e6
    # The mock plays its two replies again for the repair.
    assert [first["total_cost_usd"], repair["total_cost_usd"]] == pytest.approx([2 * reply] * 2)
    assert repair["estimated_cost_usd"] == repair["total_cost_usd"]

"""Turns the outcome that an agent gave into the failure that keeps its work from landing."""

from lanes.model.agents import AgentOutcome
from lanes.model.attempts import Failure, Gate
from lanes.model.text import one_line

_LEADS = {
    AgentOutcome.QUESTION: "The agent asks",
    AgentOutcome.ALREADY_DONE: "The agent says that it is done already",
    AgentOutcome.SPLIT: "The agent split it",
    AgentOutcome.GAVE_UP: "The agent gave up",
}
_LONGEST_SUMMARY = 400
_LONGEST_KEPT = 8000


def outcome_failure(outcome: AgentOutcome, response: str) -> Failure:
    if len(response) > _LONGEST_KEPT:
        response = f"[...]{response[-_LONGEST_KEPT:]}"
    lead = _LEADS[outcome]
    return Failure(
        gate=Gate(outcome),
        summary=f"{lead}: {_gist(outcome, response)}" if response else f"{lead}, and says no more",
        output=response,
        final=outcome in (AgentOutcome.QUESTION, AgentOutcome.ALREADY_DONE),
        beyond_repair=True,
    )


def _gist(outcome: AgentOutcome, response: str) -> str:
    """A long response comes to its point at the end, though a question may be followed by its options."""
    if len(response) > _LONGEST_SUMMARY:
        point = response.rfind("?") if outcome is AgentOutcome.QUESTION and "?" in response else len(response)
        response = response[max(0, response.rfind("\n\n", 0, point)) :]
    return one_line(response, _LONGEST_SUMMARY)

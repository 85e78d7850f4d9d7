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


def outcome_failure(outcome: AgentOutcome, said: str) -> Failure:
    said = said if len(said) <= _LONGEST_KEPT else f"[...]{said[-_LONGEST_KEPT:]}"
    return Failure(
        gate=Gate(outcome),
        summary=f"{_LEADS[outcome]}: {_gist(outcome, said)}"
        if said
        else f"{_LEADS[outcome]}, and says no more",
        output=said,
        final=outcome in (AgentOutcome.QUESTION, AgentOutcome.ALREADY_DONE),
        beyond_repair=True,
    )


def _gist(outcome: AgentOutcome, said: str) -> str:
    """A long response comes to its point at the end, though a question may be followed by its options."""
    if len(said) > _LONGEST_SUMMARY:
        point = said.rfind("?") if outcome is AgentOutcome.QUESTION and "?" in said else len(said)
        said = said[max(0, said.rfind("\n\n", 0, point)) :]
    return one_line(said, _LONGEST_SUMMARY)

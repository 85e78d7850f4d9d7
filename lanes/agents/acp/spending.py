"""What an ACP agent says that it has spent, in each of the ways that the protocol has had."""

import math
from contextlib import suppress

from acp.schema import AgentMessageChunk, CumulativeUsage, SessionUpdateTokenUsage, Usage, UsageUpdate
from acp.utils import validate_model
from pydantic import ValidationError

from lanes.agents import usage
from lanes.model.agents import Session, Tokens


class Spending:
    """Running totals cover the whole conversation, so what they were before this pass is taken off."""

    def __init__(self, resume: Session | None) -> None:
        self.total_cost = self._earlier_cost = resume.cost_usd if resume else None
        self.total_tokens = self._earlier_tokens = resume.tokens if resume else None
        self._of_replies: Tokens | None = None
        self._of_turns: Tokens | None = None

    def read(self, update: object) -> None:
        match update:
            case UsageUpdate(cost=cost, cumulative_usage=total):
                # An agent says 0 for a model whose price it does not know.
                if cost and cost.currency.upper() == "USD" and 0 < cost.amount < math.inf:
                    self.total_cost = cost.amount
                self.total_tokens = _tokens(total) if total else self.total_tokens
            case SessionUpdateTokenUsage(usage=counts) | AgentMessageChunk(field_meta={"usage": counts}):
                self._of_replies = _plus(self._of_replies, counts)  # The second way is qwen's.
            case _:
                pass

    def take_totals(self, spent: usage.Usage | None) -> None:
        if spent:
            self.total_cost, self.total_tokens = spent.cost or self.total_cost, spent.tokens

    def begin_pass(self) -> None:
        """What the agent has said so far was of earlier passes."""
        self._earlier_cost, self._earlier_tokens, self._of_replies = self.total_cost, self.total_tokens, None

    def add_turn(self, counts: object, *, includes_earlier: bool) -> None:
        """Takes the `usage` of a prompt's result, which the protocol has dropped and agents still send."""
        self._of_turns = _plus(None if includes_earlier else self._of_turns, counts)

    @property
    def cost(self) -> float | None:
        total, earlier = self.total_cost or 0, self._earlier_cost or 0
        # A total that shrank was started afresh.
        return round(total - earlier if total >= earlier else total, 10) or None

    @property
    def tokens(self) -> Tokens | None:
        if self.total_tokens and self.total_tokens != self._earlier_tokens:
            return usage.Usage(self.total_tokens).since(usage.Usage(self._earlier_tokens or Tokens())).tokens
        return self._of_replies or self._of_turns


def _plus(earlier: Tokens | None, counts: object) -> Tokens | None:
    with suppress(ValidationError):
        if tokens := _tokens(validate_model(counts, Usage)):
            return tokens + (earlier or Tokens())
    return earlier


def _tokens(counts: Usage | CumulativeUsage) -> Tokens | None:
    """Agents differ on whether input includes the cache, and output the thinking. The total tells."""
    if counts.input_tokens is None or counts.output_tokens is None:
        return None
    read, written = counts.cached_read_tokens or 0, counts.cached_write_tokens or 0
    cached, thought = read + written, counts.thought_tokens or 0
    apart = counts.total_tokens - counts.input_tokens - counts.output_tokens
    return Tokens(
        input=max(0, counts.input_tokens - (0 if apart in (cached, cached + thought) else cached)),
        output=counts.output_tokens + (thought if apart in (thought, cached + thought) else 0),
        cache_read=read,
        cache_write=written,
    )

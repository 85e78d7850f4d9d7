"""What an ACP agent says that it has spent, in each of the ways that the protocol has had."""

import math
from contextlib import suppress

from acp.schema import CumulativeUsage, SessionUpdateTokenUsage, Usage, UsageUpdate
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
        self._of_the_turn: Tokens | None = None

    def update(self, update: UsageUpdate | SessionUpdateTokenUsage) -> None:
        if isinstance(update, SessionUpdateTokenUsage):
            if tokens := _tokens(update.usage):
                self._of_replies = (self._of_replies or Tokens()) + tokens
            return
        # An agent says 0 for a model whose price it does not know.
        if update.cost and update.cost.currency.upper() == "USD" and 0 < update.cost.amount < math.inf:
            self.total_cost = update.cost.amount
        if update.cumulative_usage:
            self.total_tokens = _tokens(update.cumulative_usage)

    def begin_turn(self) -> None:
        """What the agent has said so far was of earlier passes."""
        self._earlier_cost, self._earlier_tokens, self._of_replies = self.total_cost, self.total_tokens, None

    def end_turn(self, reported: object) -> None:
        """Takes the `usage` of the prompt's result, which the protocol has dropped and agents still send."""
        with suppress(ValidationError):
            self._of_the_turn = _tokens(validate_model(reported, Usage))

    @property
    def cost(self) -> float | None:
        total, earlier = self.total_cost or 0, self._earlier_cost or 0
        # A total that shrank was started afresh.
        return round(total - earlier if total >= earlier else total, 10) or None

    @property
    def tokens(self) -> Tokens | None:
        if self.total_tokens and self.total_tokens != self._earlier_tokens:
            return usage.Usage(self.total_tokens).since(usage.Usage(self._earlier_tokens or Tokens())).tokens
        return self._of_replies or self._of_the_turn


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

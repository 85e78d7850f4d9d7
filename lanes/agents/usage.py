"""Tokens and dollars, either of which may be unknown."""

from msgspec import Struct
from msgspec.structs import astuple

from lanes.model.agents import Tokens


class Usage(Struct, frozen=True):
    tokens: Tokens = Tokens()
    cost: float | None = None

    def __add__(self, other: "Usage") -> "Usage":
        known = [cost for cost in (self.cost, other.cost) if cost is not None]
        return Usage(self.tokens + other.tokens, sum(known) if known else None)

    def since(self, earlier: "Usage") -> "Usage":
        """What a running total has gained. One that shrank was started afresh."""
        gained = [a - b for a, b in zip(astuple(self.tokens), astuple(earlier.tokens), strict=True)]
        if min(gained) < 0:
            return self
        return Usage(Tokens(*gained), None if self.cost is None else max(0, self.cost - (earlier.cost or 0)))

"""An agent as the user configured it, and what one pass of it reported."""

from enum import StrEnum
from operator import add
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import astuple

_Rate = Annotated[float, Meta(ge=0)]


class Price(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """Dollars a million tokens. Cached tokens that have no price of their own cost as much as `input`."""

    input: _Rate
    output: _Rate
    cached_input: _Rate | None = None
    cache_write: _Rate | None = None


class AgentSpec(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """One `[agents.NAME]` table. `lanes.agents.catalog.resolve` fills in what the user left out."""

    name: str = ""
    program: str | None = None  # the built-in adapter that speaks to it, or "custom"
    protocol: str | None = None  # "acp" for an agent that speaks the Agent Client Protocol
    command: tuple[str, ...] = ()
    args: tuple[str, ...] = ()
    model: str | None = None
    shorthands: dict[str, str] = {}
    family: str | None = None
    allow: tuple[str, ...] = ()
    network: bool = False
    bypass: bool = False
    env: dict[str, str] = {}
    calls_per_hour: int | None = None
    price: Price | None = None  # for the passes that report tokens and no cost


class Ending(StrEnum):
    """How a pass ended. It says nothing of the work: gates judge that."""

    FINISHED = "finished"
    FAILED = "failed"
    TIMEOUT = "timeout"
    CAPPED = "capped"  # its turn or dollar cap
    # The rest are not the task's fault, and cost no attempt.
    LIMITED = "limited"
    OVERLOADED = "overloaded"
    UNUSABLE = "unusable"  # bad credentials, no credit, an unknown model, or it cannot start
    INTERRUPTED = "interrupted"

    @property
    def charged(self) -> bool:
        return self in (Ending.FINISHED, Ending.FAILED, Ending.TIMEOUT, Ending.CAPPED)


class AgentOutcome(StrEnum):
    """What an agent may say in place of finishing. It can stop work from landing, and never land any."""

    QUESTION = "question"
    ALREADY_DONE = "already_done"
    SPLIT = "split"
    GAVE_UP = "gave_up"


class Tokens(Struct, frozen=True):
    input: int = 0  # without the cached ones
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0

    @property
    def total(self) -> int:
        return self.input + self.output + self.cache_read + self.cache_write

    def __add__(self, other: "Tokens") -> "Tokens":
        return Tokens(*map(add, astuple(self), astuple(other)))


class Session(Struct, frozen=True, kw_only=True):
    """A conversation that can be resumed, with the totals that some programs carry into the next pass."""

    id: str
    agent: str
    directory: str
    cost_usd: float | None = None
    tokens: Tokens | None = None


WORKER_DIED = "its worker died"  # the `detail` of a pass that was interrupted in that way


class AgentReport(Struct, frozen=True, kw_only=True, omit_defaults=True):
    ending: Ending
    detail: str = ""  # for any ending but FINISHED: the cause, and the fix where one is known
    response: str = ""
    session: Session | None = None
    model: str | None = None
    tokens: Tokens | None = None  # this pass alone
    cost_usd: float | None = None  # this pass alone; None is unknown, never 0
    estimated_cost_usd: float = 0.0  # all of `cost_usd` if that was worked out from `tokens`
    turns: int | None = None
    exit_code: int | None = None
    retry_at: float | None = None  # Unix time at which a limit resets
    unexplained: bool = False  # OVERLOADED only because an unknown error came before the model did anything
    denied: str | None = None  # what the program refused to do, and the setting that would allow it
    outcome: AgentOutcome | None = None
    installed: tuple[str, ...] = ()  # packages that the pass added to its lane

    @property
    def session_id(self) -> str | None:
        return self.session.id if self.session else None

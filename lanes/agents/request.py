"""What an agent is asked to do in one pass."""

from pathlib import Path

from msgspec import Struct

from lanes.model.agents import AgentSpec, Session
from lanes.process.child import Sandbox

CUSTOM = "custom"  # the `program` of an agent that lanes does not know
ACP = "acp"  # the `protocol` of an agent that speaks the Agent Client Protocol


class CannotResume(Exception):
    """The agent does not have the conversation, or cannot resume any. It has done nothing."""


class AgentPass(Struct, frozen=True, kw_only=True):
    spec: AgentSpec  # resolved
    model: str | None  # with any shorthand expanded
    prompt: str
    directory: Path
    scratch: Path  # private to the lane, and writable by the program
    also_writes: tuple[Path, ...] = ()  # What else a command in this worktree needs to write.
    env: dict[str, str]  # complete, but for the spec's own
    timeout: float
    idle_timeout: float | None = None
    max_turns: int
    max_cost: float | None = None
    checks: tuple[str, ...] = ()  # commands that the agent may run, whatever else it may not
    read_only: bool = False
    resume: Session | None = None
    terminal: str | None = None  # a tty's path: the program shows its own interface there
    sandbox: Sandbox | None = None

    @property
    def environment(self) -> dict[str, str]:
        return {**self.env, **self.spec.env}

    def cap_reached(self, turns: int, cost: float | None) -> str | None:
        """Which cap a pass has reached, as the detail of its report."""
        if turns > self.max_turns:
            return f"it reached its cap of {self.max_turns} turns (--max-turns)"
        if cost and self.max_cost and cost >= self.max_cost:
            return f"it reached its cap of ${self.max_cost:g} (--max-attempt-cost)"
        return None

"""What the run and its bridge tell each other, beside jobs and their answers."""

from msgspec import Struct

from lanes.model.agents import AgentSpec
from lanes.model.jobs import Job, LaneConfig
from lanes.model.layout import Layout


class Agents(Struct, frozen=True):
    mix: tuple[str, ...]
    judges: tuple[str, ...]
    specs: dict[str, AgentSpec]  # also those that only a task may name


class Start(Struct, frozen=True, kw_only=True):
    layout: Layout
    config: LaneConfig
    tip: str
    lanes: int
    needs: dict[str, float]  # of each lane
    agents: Agents


class Ready(Struct, frozen=True):
    """The lanes that fit are open."""


class Resize(Struct, frozen=True):
    lanes: int


class Submit(Struct, frozen=True):
    lane: int
    job: Job


class Close(Struct, frozen=True):
    """The run is over. A connection that ends without this was that of a run that died."""

"""What a run and its sending process say to each other, as one line of JSON each."""

from typing import Literal

from msgspec import Struct

LINGER = 30  # The seconds for which the sending process may outlive the run.


class Addresses(Struct, frozen=True):
    """The run's first line. They travel on a pipe, since any user of the machine can read a command line."""

    addresses: tuple[str, ...]


class Message(Struct, frozen=True, kw_only=True, tag=True):
    event: Literal["question", "parked", "run_finished", "run_died"]
    level: Literal["success", "warning", "failure"]
    project: str
    title: str
    body: str


class IfKilled(Struct, frozen=True, tag=True):
    """It is sent if the run's lines end without a `run_finished` message."""

    message: Message


class Checked(Struct, frozen=True, kw_only=True):
    """The first line of the answer. Each later one is a warning, as a string."""

    services: tuple[str, ...] = ()
    refusal: str | None = None

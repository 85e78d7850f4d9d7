"""Stops, pauses, resumes or resizes the run that is going on."""

import time

from lanes.actions.status import how_to_start, is_running
from lanes.board.access import in_lane
from lanes.board.control import Request, send
from lanes.model.errors import LanesError, UsageError
from lanes.model.layout import Layout
from lanes.model.workers import MOST_LANES
from lanes.process.deadline import Deadline

_ANSWER_TIMEOUT = 30.0


def stop(layout: Layout, *, now: bool = False) -> bool:
    """False if there is no run. With `now`, the agents are interrupted and not left to finish."""
    return _deliver(layout, Request("interrupt" if now else "stop"))


def pause(layout: Layout) -> None:
    _deliver_or_refuse(layout, Request("pause"))


def resume(layout: Layout) -> None:
    _deliver_or_refuse(layout, Request("resume"))


def resize(layout: Layout, lanes: int) -> None:
    if type(lanes) is not int or not 1 <= lanes <= MOST_LANES:
        raise UsageError(f"The number of lanes must be a whole number from 1 to {MOST_LANES}, not {lanes!r}.")
    _deliver_or_refuse(layout, Request("resize", lanes))


def _deliver_or_refuse(layout: Layout, request: Request) -> None:
    if not _deliver(layout, request):
        raise LanesError(f"No run is going on here. {how_to_start(layout)}")


def _deliver(layout: Layout, request: Request) -> bool:
    """False if there is no run. A run that is starting or ending holds its lock but does not listen."""
    if in_lane(layout):
        raise LanesError("The run cannot be steered from inside one of its lanes.")
    deadline = Deadline(_ANSWER_TIMEOUT)
    while not send(layout, request):
        if not is_running(layout):
            return False
        if not deadline.next_wait():
            raise LanesError("The run does not answer. `lanes status` names its process.")
        time.sleep(0.05)
    return True

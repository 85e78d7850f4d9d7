"""The hidden line by which lanes knows its own pull request, also after a crash or on a new board."""

import re
from typing import NamedTuple

from lanes.forge.protocol import PullRequest
from lanes.lane.message import request_digest
from lanes.model.tasks import Task

_MARKER = re.compile(r"<!-- lanes:task ([0-9a-f]{16}) ([0-9a-f]{40,64}) -->")


class Marker(NamedTuple):
    request: str
    first: str  # commit


def marker_for(task: Task, first: str) -> str:
    return f"<!-- lanes:task {request_digest(task)} {first} -->"


def marker_of(pull: PullRequest) -> Marker | None:
    found = not pull.from_fork and _MARKER.search(pull.body)
    return Marker(found[1], found[2]) if found else None

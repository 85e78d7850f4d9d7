"""Remembers which node each lane's attempt went to, for the run that comes after a kill."""

from contextlib import suppress

import msgspec

from lanes.executors.ray.bundle import state_folder
from lanes.model.layout import Layout
from lanes.process.files import write_whole


class NodeAssignment(msgspec.Struct, frozen=True, kw_only=True):
    version: int = 1
    job_id: str
    mirror_id: str
    node: str
    logs: str  # of the run that sent it


def note(layout: Layout, lane: int, assigned: NodeAssignment) -> None:
    write_whole(state_folder(layout) / f"lane-{lane}.json", msgspec.json.encode(assigned))


def find(layout: Layout, lane: int, job_id: str) -> NodeAssignment | None:
    with suppress(FileNotFoundError, msgspec.DecodeError):
        stored = (state_folder(layout) / f"lane-{lane}.json").read_bytes()
        if (assigned := msgspec.json.decode(stored, type=NodeAssignment)).job_id == job_id:
            return assigned
    return None

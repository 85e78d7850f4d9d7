"""Waits for an actor's answer. Ray notices an actor that dies, but not one that freezes."""

from typing import Any

import ray

from lanes.process.frozen import TICK, Silence

Actor = Any  # A handle on a LaneActor.


def answer_to(call: Any, actor: Actor) -> Any:
    """A call may take any time while its actor answers pings. Ending a silent actor makes the call fail."""
    silence, ping = Silence(), None
    while not _is_answered(call, TICK):
        if ping is None or _is_answered(ping, 0):
            silence.end()
            ping = actor.release.remote()
        elif silence.tick(None, in_a_hurry=False):
            ray.kill(actor)
    return ray.get(call)


def _is_answered(call: Any, timeout: float) -> bool:
    return bool(ray.wait([call], timeout=timeout)[0])

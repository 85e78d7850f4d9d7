"""Chooses the node for one more lane."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple


class Offer(NamedTuple):
    name: str
    agents: frozenset[str]
    lanes: int  # that it has already
    room: int


def room_for(needs: Mapping[str, float], resources: Mapping[str, float]) -> int:
    return min(int(resources.get(name, 0) / amount + 1e-6) for name, amount in needs.items())


def choose(offers: Sequence[Offer], mix: Collection[str]) -> int | None:
    """Returns the index of the best offer that has room.

    A node comes first if it has an agent of the mix that no lane has yet. Otherwise lanes are spread evenly.
    Names settle ties, so that the next run puts each lane on the node that already has its worktree.
    """
    served = {agent for offer in offers if offer.lanes for agent in offer.agents}

    def rank(at: int) -> tuple[int, bool, int, int, str]:
        offer = offers[at]
        of_the_mix = offer.agents.intersection(mix)
        return -len(of_the_mix - served), not of_the_mix, -len(offer.agents - served), offer.lanes, offer.name

    return min((at for at, offer in enumerate(offers) if offer.room > 0), key=rank, default=None)

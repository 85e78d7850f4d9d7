"""Finds the forge of a remote."""

from collections.abc import Mapping

from lanes.forge.protocol import Forge
from lanes.model.settings import Settings


def connect(settings: Settings, remote_url: str, env: Mapping[str, str]) -> Forge:
    """Sends nothing yet. Raises LanesError, with the fix, if the forge or the token is unknown."""
    raise NotImplementedError

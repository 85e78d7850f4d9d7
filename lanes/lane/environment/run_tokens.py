"""Keeps a forge's token and the addresses of `notify` from all that runs in a lane.

Only the run itself and the user's hooks have them.
"""

import os
from collections.abc import Mapping

from msgspec.structs import replace

from lanes.forge.tokens import OWN_VARIABLE, USUAL_VARIABLES
from lanes.model.settings import Settings

NOTIFY_VARIABLE = "LANES_NOTIFY"
_SHORTEST = 8  # A shorter value could be part of another by chance.


def has_forge_login(settings: Settings) -> bool:
    return settings.uses_forge or bool(os.getenv(OWN_VARIABLE))


def notify_addresses(settings: Settings) -> set[str]:
    """The variable's value counts even where a flag has replaced it."""
    return {each.strip() for each in (*settings.notify, os.getenv(NOTIFY_VARIABLE, "")) if "://" in each}


def without_run_tokens(env: Mapping[str, str], settings: Settings) -> dict[str, str]:
    """Leaves out their variables, and any other that holds the value of one."""
    names = {OWN_VARIABLE}.union(*(USUAL_VARIABLES.values() if settings.uses_forge else ()))
    tokens = {each.get(name, "").strip() for each in (os.environ, settings.env) for name in names} - {""}
    addresses = notify_addresses(settings)
    kept = {}
    for name, value in env.items():
        held = any(token in value if len(token) >= _SHORTEST else token == value for token in tokens)
        held = held or name == NOTIFY_VARIABLE or value.strip() in addresses
        if name.startswith(("GIT_CONFIG_KEY_", "GIT_CONFIG_VALUE_")):
            # git refuses to start if one of these is missing. A header holds the token in base64.
            is_header = value.lower().startswith("authorization:") and has_forge_login(settings)
            kept[name] = value if not (held or is_header) else "lanes.withheld" if "_KEY_" in name else ""
        elif not held and name not in names:
            kept[name] = value
    return kept


def lane_variables(settings: Settings) -> dict[str, str]:
    return without_run_tokens(os.environ | settings.env, settings)


def lane_settings(settings: Settings) -> Settings:
    """These go to the workers, into their journals and to other machines."""
    agents = {
        name: replace(spec, env=without_run_tokens(spec.env, settings))
        for name, spec in settings.agents.items()
    }
    return replace(settings, env=without_run_tokens(settings.env, settings), agents=agents, notify=())

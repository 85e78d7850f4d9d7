"""Finds the forge of a remote, and its token."""

import re
from collections.abc import Mapping

from lanes.forge.address import Address, find_address
from lanes.forge.protocol import Forge
from lanes.forge.tokens import OWN_VARIABLE, USUAL_VARIABLES
from lanes.model.errors import LanesError
from lanes.model.settings import Settings
from lanes.process.cancel import Cancel


def connect(
    settings: Settings, remote_url: str, env: Mapping[str, str], cancel: Cancel | None = None
) -> Forge:
    """Sends nothing yet. Raises LanesError, with the fix, if the forge or the token is unknown."""
    # These load httpx, which only a run with a forge should pay for.
    from lanes.forge.client import Client
    from lanes.forge.gitea import Gitea
    from lanes.forge.github import GitHub

    address = find_address(settings.forge, remote_url)
    dialect = GitHub if address.kind == "github" else Gitea
    variable, token = find_token(address, env, dialect.requirements.scopes)
    client = Client(
        address, dialect.requirements, variable, token, settings.remote_timeout, cancel or Cancel()
    )
    return dialect(address.repository, client)


def find_token(address: Address, env: Mapping[str, str], scopes: str) -> tuple[str, str]:
    usual = list(USUAL_VARIABLES[address.kind])
    if address.kind == "github":
        # GH_TOKEN and GITHUB_TOKEN are for github.com, except in a job of another host's Actions.
        plain = [name for name in usual if "ENTERPRISE" not in name]
        if address.host == "github.com":
            usual = plain
        elif env.get("GITHUB_SERVER_URL") != f"https://{address.host}":
            usual = [name for name in usual if name not in plain]
    for variable in (OWN_VARIABLE, *usual):
        if token := env.get(variable, "").strip():
            if not re.fullmatch("[!-~]+", token):
                raise LanesError(f"${variable} holds a space or an odd character. Set it to the token alone.")
            return variable, token
    raise LanesError(
        f"There is no token for {address.host}. Set ${OWN_VARIABLE} or ${usual[0]} to one with {scopes}."
    )

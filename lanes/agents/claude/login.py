"""Which login Claude Code will use, by its settings and its environment."""

import sys
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from lanes.agents import clouds, permissions
from lanes.agents.jsonlines import decode
from lanes.agents.state import Login

LOG_IN = "run `claude auth login`, or set ANTHROPIC_API_KEY"
_CLOUDS = {
    "BEDROCK": ("Amazon Bedrock", clouds.bedrock),
    "VERTEX": ("Google Vertex AI", clouds.vertex),
    "FOUNDRY": ("Microsoft Foundry", clouds.foundry),
}


class _Settings(Struct, rename="camel"):
    api_key_helper: str | None = None
    env: dict[str, str] = {}


def who_pays(env: dict[str, str]) -> str:
    settings = _user_settings(env)
    env = env | settings.env
    if cloud := _cloud(env):
        return f"your {_CLOUDS[cloud][0]} account pays (CLAUDE_CODE_USE_{cloud})"
    for name in ("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY"):
        if env.get(name):
            return f"the key in {name} pays by the token; unset it to use a subscription"
    if settings.api_key_helper:
        return "the key from apiKeyHelper in its settings pays by the token"
    if env.get("CLAUDE_CODE_OAUTH_TOKEN"):
        return "the subscription in CLAUDE_CODE_OAUTH_TOKEN pays"
    if sys.platform == "darwin" or (config_dir(env) / ".credentials.json").exists():
        return "the account that it is logged in to pays"
    return f"no login was found: {LOG_IN}"


def credentials(env: dict[str, str]) -> Login:
    env = env | _user_settings(env).env
    home = permissions.home(env)
    own = Login(("CLAUDE_CODE_*", "ANTHROPIC_CUSTOM_HEADERS", "MAX_*_TOKENS"), (home / ".claude.json",))
    if not (cloud := _cloud(env)):
        profiles = Path(env.get("XDG_CONFIG_HOME") or home / ".config", "anthropic")
        keys = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_IDENTITY_TOKEN*")
        return own + Login(keys, (profiles,))
    if _is_set(env, f"CLAUDE_CODE_SKIP_{cloud}_AUTH"):  # A gateway logs in to the cloud.
        return own + Login(("ANTHROPIC_AUTH_TOKEN",))
    return own + _CLOUDS[cloud][1](env)


def config_dir(env: dict[str, str]) -> Path:
    return Path(env.get("CLAUDE_CONFIG_DIR") or permissions.home(env) / ".claude")


def _user_settings(env: dict[str, str]) -> _Settings:
    with suppress(OSError):
        return decode((config_dir(env) / "settings.json").read_bytes(), _Settings) or _Settings()
    return _Settings()


def _is_set(env: dict[str, str], name: str) -> bool:
    return env.get(name, "") not in ("", "0", "false")


def _cloud(env: dict[str, str]) -> str | None:
    return next((cloud for cloud in _CLOUDS if _is_set(env, f"CLAUDE_CODE_USE_{cloud}")), None)

"""Which login Claude Code will use, by its settings and its environment."""

import sys
from pathlib import Path

from msgspec import Raw, Struct

from lanes.agents import clouds
from lanes.agents.jsonlines import read_json
from lanes.agents.state import NO_LOGIN, Login, home

LOG_IN = "run `claude auth login`, or set ANTHROPIC_API_KEY"
# In its own order of precedence. Each is chosen with CLAUDE_CODE_USE_, then its name.
_CLOUDS = {
    "BEDROCK": ("Amazon Bedrock", clouds.bedrock),
    "FOUNDRY": ("Microsoft Foundry", clouds.foundry),
    "ANTHROPIC_AWS": ("Claude Platform on AWS", clouds.anthropic_aws),
    "ANTHROPIC_GOOGLE_CLOUD": ("Google Cloud", clouds.vertex),
    "MANTLE": ("Amazon Bedrock", clouds.bedrock),
    "VERTEX": ("Google Vertex AI", clouds.vertex),
}


class _Settings(Struct, rename="camel"):
    api_key_helper: str | None = None
    env: dict[str, str | int | float | bool] = {}

    def over(self, env: dict[str, str]) -> dict[str, str]:
        return env | {name: str(value) for name, value in self.env.items()}


class _Project(Struct, rename="camel"):
    has_trust_dialog_accepted: bool = False


class _Record(Struct, rename="camel"):
    projects: dict[str, _Project] = {}
    primary_api_key: str | None = None


class _Stored(Struct, rename="camel"):
    claude_ai_oauth: dict[str, Raw] | None = None


def who_pays(env: dict[str, str]) -> str:
    settings = _user_settings(env)
    env = settings.over(env)
    if _uses_gateway(env):
        return "the gateway at ANTHROPIC_BASE_URL pays (CLAUDE_CODE_USE_GATEWAY)"
    if cloud := _cloud(env):
        return f"your {_CLOUDS[cloud][0]} account pays (CLAUDE_CODE_USE_{cloud})"
    for name in ("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY"):
        if env.get(name):
            return f"the key in {name} pays by the token; unset it to use a subscription"
    if settings.api_key_helper:
        return "the key from apiKeyHelper in its settings pays by the token"
    if env.get("CLAUDE_CODE_OAUTH_TOKEN"):
        return "the subscription in CLAUDE_CODE_OAUTH_TOKEN pays"
    if env.get("ANTHROPIC_PROFILE"):
        return "the Console profile in ANTHROPIC_PROFILE pays by the token"
    if env.get("ANTHROPIC_FEDERATION_RULE_ID") and env.get("ANTHROPIC_ORGANIZATION_ID"):
        return "the workload identity in ANTHROPIC_FEDERATION_RULE_ID pays by the token"
    return _stored_login(env)


def _stored_login(env: dict[str, str]) -> str:
    stored = config_dir(env) / ".credentials.json"
    if read_json(stored, _Stored).claude_ai_oauth:
        return "the Claude subscription that it is logged in to pays"
    if read_record(env).primary_api_key:
        return "the Console account that it is logged in to pays by the token"
    if sys.platform != "darwin" and any(_profiles(env).glob("configs/*.json")):
        return "the active Console profile pays by the token"
    if sys.platform == "darwin" or stored.exists():  # macOS keeps a login in its keychain.
        return "the account that it is logged in to pays"
    return f"{NO_LOGIN} was found: {LOG_IN}"


def credentials(env: dict[str, str]) -> Login:
    env = _user_settings(env).over(env)
    own = Login(("CLAUDE_CODE_*", "ANTHROPIC_CUSTOM_HEADERS", "MAX_*_TOKENS"), (home(env) / ".claude.json",))
    if _uses_gateway(env) or not (cloud := _cloud(env)):
        keys = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_IDENTITY_TOKEN*")
        return own + Login(keys, (_profiles(env),))
    if _is_set(env, f"CLAUDE_CODE_SKIP_{cloud}_AUTH"):  # A gateway logs in to the cloud.
        return own + Login(("ANTHROPIC_AUTH_TOKEN",))
    return own + _CLOUDS[cloud][1](env)


def config_dir(env: dict[str, str]) -> Path:
    return Path(env.get("CLAUDE_CONFIG_DIR") or home(env) / ".claude")


def read_record(env: dict[str, str]) -> _Record:
    return read_json(Path(env.get("CLAUDE_CONFIG_DIR") or home(env), ".claude.json"), _Record)


def _user_settings(env: dict[str, str]) -> _Settings:
    return read_json(config_dir(env) / "settings.json", _Settings)


def _profiles(env: dict[str, str]) -> Path:
    usual = Path(env.get("XDG_CONFIG_HOME") or home(env) / ".config", "anthropic")
    return Path(env.get("ANTHROPIC_CONFIG_DIR") or usual)


def _is_set(env: dict[str, str], name: str) -> bool:
    return env.get(name, "").strip().lower() in ("1", "true", "yes", "on")


def _uses_gateway(env: dict[str, str]) -> bool:
    needs = ("ANTHROPIC_BASE_URL", "ANTHROPIC_AUTH_TOKEN")
    return _is_set(env, "CLAUDE_CODE_USE_GATEWAY") and all(map(env.get, needs))


def _cloud(env: dict[str, str]) -> str | None:
    return next((cloud for cloud in _CLOUDS if _is_set(env, f"CLAUDE_CODE_USE_{cloud}")), None)

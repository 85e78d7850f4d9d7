"""Which login Codex will use, by its settings and its environment."""

import tomllib
from contextlib import suppress
from pathlib import Path

from msgspec import Struct, convert

from lanes.agents import clouds
from lanes.agents.jsonlines import read_json
from lanes.agents.state import NO_LOGIN, Login, home

LOG_IN = "run `codex login`, or set CODEX_API_KEY"
_OPENAI_LOGIN = ("CODEX_API_KEY", "CODEX_ACCESS_TOKEN", "OPENAI_API_KEY", "OPENAI_IDENTITY_TOKEN_*")
_BEDROCK = ("amazon-bedrock", "amazon-bedrock-runtime")
# In its own order of precedence.
_VARIABLES = {
    "OPENAI_FEDERATION_RULE_ID": "the workload identity in OPENAI_FEDERATION_RULE_ID pays",
    "CODEX_API_KEY": "the key in CODEX_API_KEY pays by the token; unset it to use a subscription",
    "CODEX_ACCESS_TOKEN": "the ChatGPT workspace of the token in CODEX_ACCESS_TOKEN pays",
}
# By the field of auth.json that holds each. A ChatGPT login may have an API key beside it.
_STORED = {
    "personal_access_token": "the ChatGPT workspace of its stored personal access token pays",
    "bedrock_api_key": "your Amazon Bedrock account pays, with its stored API key",
    "bedrock_access_keys": "your Amazon Bedrock account pays, with its stored access keys",
    "tokens": "its ChatGPT login pays",
    "agent_identity": "the ChatGPT workspace of its stored access token pays",
    "OPENAI_API_KEY": "its stored API key pays by the token",
}


class _Provider(Struct):
    env_key: str | None = None
    env_http_headers: dict[str, str] = {}
    requires_openai_auth: bool = False


class _Project(Struct):
    trust_level: str = ""


class _Config(Struct):
    projects: dict[str, _Project] = {}
    model_provider: str = "openai"
    model_providers: dict[str, _Provider] = {}


def who_pays(env: dict[str, str]) -> str:
    config = read_config(env)
    name, provider = config.model_provider, config.model_providers.get(config.model_provider, _Provider())
    if name in _BEDROCK:
        return "your Amazon Bedrock account pays (model_provider in its config.toml)"
    if name != "openai" and (provider.env_key or not provider.requires_openai_auth):
        key = f", with the key in {provider.env_key}" if provider.env_key else ""
        return f"the provider {name!r} in its config.toml pays{key}"
    if variable := next(filter(env.get, _VARIABLES), None):
        return _VARIABLES[variable]
    stored = read_json(codex_home(env) / "auth.json", dict[str, object])
    if stored.get("auth_mode") == "apikey":
        return _STORED["OPENAI_API_KEY"]
    if field := next((each for each in _STORED if stored.get(each) is not None), None):
        return _STORED[field]
    return f"{NO_LOGIN} was found, unless it is in the system's keyring: {LOG_IN}"


def credentials(env: dict[str, str]) -> Login:
    config = read_config(env)
    if config.model_provider in _BEDROCK:
        return clouds.bedrock(env)
    provider = config.model_providers.get(config.model_provider, _Provider(requires_openai_auth=True))
    named = filter(None, (provider.env_key, *provider.env_http_headers.values()))
    return Login((*named, *(_OPENAI_LOGIN if provider.requires_openai_auth else ())))


def codex_home(env: dict[str, str]) -> Path:
    return Path(env.get("CODEX_HOME") or home(env) / ".codex")


def read_config(env: dict[str, str]) -> _Config:
    with suppress(OSError, ValueError):
        return convert(tomllib.loads((codex_home(env) / "config.toml").read_text()), _Config)
    return _Config()

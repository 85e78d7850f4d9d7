"""Which login Codex will use, by its settings and its environment."""

import tomllib
from contextlib import suppress
from pathlib import Path

from msgspec import Raw, Struct, convert

from lanes.agents import clouds, permissions
from lanes.agents.jsonlines import decode
from lanes.agents.state import Login

LOG_IN = "run `codex login`, or set CODEX_API_KEY"
_OPENAI_LOGIN = ("CODEX_API_KEY", "CODEX_ACCESS_TOKEN", "OPENAI_API_KEY")


class _Auth(Struct):
    tokens: Raw = Raw(b"null")


class _Provider(Struct):
    env_key: str | None = None
    env_http_headers: dict[str, str] = {}
    requires_openai_auth: bool = False


class Project(Struct):
    trust_level: str = ""


class _Config(Struct):
    projects: dict[str, Project] = {}
    model_provider: str = "openai"
    model_providers: dict[str, _Provider] = {}


def who_pays(env: dict[str, str]) -> str:
    if (provider := read_config(env).model_provider) != "openai":
        return f"the provider {provider!r} in its config.toml pays"
    if env.get("CODEX_API_KEY"):
        return "the key in CODEX_API_KEY pays by the token; unset it to use a subscription"
    with suppress(OSError):
        auth = decode((codex_home(env) / "auth.json").read_bytes(), _Auth) or _Auth()
        return "its stored API key pays by the token" if auth == _Auth() else "its ChatGPT login pays"
    return f"no login was found, unless it is in the system's keyring: {LOG_IN}"


def credentials(env: dict[str, str]) -> Login:
    config = read_config(env)
    if config.model_provider == "amazon-bedrock":
        return clouds.bedrock(env)
    provider = config.model_providers.get(config.model_provider, _Provider(requires_openai_auth=True))
    named = filter(None, (provider.env_key, *provider.env_http_headers.values()))
    return Login((*named, *(_OPENAI_LOGIN if provider.requires_openai_auth else ())))


def codex_home(env: dict[str, str]) -> Path:
    return Path(env.get("CODEX_HOME") or permissions.home(env) / ".codex")


def read_config(env: dict[str, str]) -> _Config:
    with suppress(OSError, ValueError):
        return convert(tomllib.loads((codex_home(env) / "config.toml").read_text()), _Config)
    return _Config()

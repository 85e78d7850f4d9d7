"""Which login Gemini CLI will use, by its settings and its environment."""

import re
from contextlib import suppress
from pathlib import Path

from msgspec import Struct, field

from lanes.agents import clouds
from lanes.agents.jsonlines import decode
from lanes.agents.state import NO_LOGIN, Login, home

LOG_IN = "start `gemini` and sign in, or set GEMINI_API_KEY"
_LOGINS = {
    "oauth-personal": "its Google login pays",
    "vertex-ai": "your Google Vertex AI account pays",
    "gemini-api-key": "its Gemini API key pays by the token",
    "gateway": "the gateway at GOOGLE_GEMINI_BASE_URL pays",
    "compute-default-credentials": "this machine's Google Cloud account pays",
    "cloud-shell": "your Cloud Shell account pays",
}
# In its own order of precedence. Its switches are on only when they are exactly "true".
_LOGIN_VARIABLES = (
    ("GOOGLE_GENAI_USE_GCA", "true", "oauth-personal"),
    ("GOOGLE_GENAI_USE_VERTEXAI", "true", "vertex-ai"),
    ("GOOGLE_GEMINI_BASE_URL", ".+", "gateway"),
    ("GEMINI_API_KEY", ".+", "gemini-api-key"),
    ("CLOUD_SHELL", "true", "compute-default-credentials"),
    ("GEMINI_CLI_USE_COMPUTE_ADC", "true", "compute-default-credentials"),
)
_STRING_OR_COMMENT = re.compile(rb'("(?:[^"\\]|\\.)*")|//[^\n]*|/\*.*?\*/', re.DOTALL)


class _Auth(Struct, rename="camel"):
    selected_type: str = ""


class _Security(Struct):
    auth: _Auth = field(default_factory=_Auth)


class _Settings(Struct):
    security: _Security = field(default_factory=_Security)


def who_pays(env: dict[str, str]) -> str:
    env = _saved_variables(env) | env
    if not (chosen := _login_method(env)):
        return f"{NO_LOGIN} was found, unless it is in the project's .env file: {LOG_IN}"
    if chosen == "vertex-ai" and env.get("GOOGLE_API_KEY"):
        return f"{_LOGINS[chosen]}, with the key in GOOGLE_API_KEY"
    return _LOGINS.get(chosen, f"its {chosen} login pays")


def credentials(env: dict[str, str]) -> Login:
    own = Login(("GEMINI_CLI_*", "GEMINI_DEFAULT_AUTH_TYPE", "GEMINI_API_KEY_AUTH_MECHANISM"))
    match _login_method(env):
        case "vertex-ai":
            return own + (Login(("GOOGLE_API_KEY",)) if env.get("GOOGLE_API_KEY") else clouds.vertex(env))
        case "oauth-personal":
            return own + Login(("GOOGLE_CLOUD_ACCESS_TOKEN",))
        case _:
            return own + Login(("GEMINI_API_KEY", "GOOGLE_API_KEY"))


def gemini_home(env: dict[str, str]) -> Path:
    return Path(env.get("GEMINI_CLI_HOME") or home(env)) / ".gemini"


def _saved_variables(env: dict[str, str]) -> dict[str, str]:
    """An agent could write these files, so they never decide which secrets it gets."""
    from dotenv import dotenv_values

    for path in (gemini_home(env) / ".env", gemini_home(env).parent / ".env"):
        with suppress(OSError), path.open(errors="replace") as file:
            return {name: value or "" for name, value in dotenv_values(stream=file).items()}
    return {}


def _login_method(env: dict[str, str]) -> str:
    kinds = (kind for name, value, kind in _LOGIN_VARIABLES if re.fullmatch(value, env.get(name, "")))
    settings = None
    with suppress(OSError):
        text = (gemini_home(env) / "settings.json").read_bytes()
        settings = decode(_STRING_OR_COMMENT.sub(rb"\1", text), _Settings)  # It allows comments there.
    return (settings or _Settings()).security.auth.selected_type or next(kinds, "")

"""Which login Gemini CLI will use, by its settings and its environment."""

from contextlib import suppress
from pathlib import Path

from msgspec import Struct, field

from lanes.agents import clouds, permissions
from lanes.agents.jsonlines import decode
from lanes.agents.state import Login

LOG_IN = "start `gemini` and sign in, or set GEMINI_API_KEY"
_LOGINS = {
    "oauth-personal": "its Google login pays",
    "vertex-ai": "your Google Vertex AI account pays",
    "gemini-api-key": "its Gemini API key pays by the token",
}
_LOGIN_VARIABLES = {
    "GOOGLE_GENAI_USE_GCA": "oauth-personal",
    "GOOGLE_GENAI_USE_VERTEXAI": "vertex-ai",
    "GEMINI_API_KEY": "gemini-api-key",
}


class _Auth(Struct, rename="camel"):
    selected_type: str = ""


class _Security(Struct):
    auth: _Auth = field(default_factory=_Auth)


class _Settings(Struct):
    security: _Security = field(default_factory=_Security)


def who_pays(env: dict[str, str]) -> str:
    if not (chosen := _login_method(env)):
        return f"no login was found, unless it is in a .env file: {LOG_IN}"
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
    return Path(env.get("GEMINI_CLI_HOME") or permissions.home(env)) / ".gemini"


def _login_method(env: dict[str, str]) -> str:
    chosen = next((kind for name, kind in _LOGIN_VARIABLES.items() if env.get(name)), "")
    with suppress(OSError):
        settings = decode((gemini_home(env) / "settings.json").read_bytes(), _Settings) or _Settings()
        return settings.security.auth.selected_type or chosen
    return chosen

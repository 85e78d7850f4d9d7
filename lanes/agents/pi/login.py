"""Which login pi will use, by its settings and its environment."""

import fnmatch
import glob
import re
from pathlib import Path

from msgspec import Struct

from lanes.agents import clouds
from lanes.agents.jsonlines import read_json
from lanes.agents.state import NO_LOGIN, Login, home

LOG_IN = "start `pi` and type /login, or set the provider's API key"
# By patterns for providers. Any other provider's variable is its name, then _API_KEY.
_KEY_VARIABLES = {
    "anthropic": ("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_OAUTH_TOKEN", "ANTHROPIC_API_KEY"),
    "azure*": ("AZURE_OPENAI_API_KEY",),
    "cloudflare-*": ("CLOUDFLARE_API_KEY",),
    "github-copilot": ("COPILOT_GITHUB_TOKEN",),
    "google": ("GEMINI_API_KEY",),
    "google-vertex": ("GOOGLE_CLOUD_API_KEY",),
    "huggingface": ("HF_TOKEN",),
    "kimi-coding": ("KIMI_API_KEY",),
    "moonshotai*": ("MOONSHOT_API_KEY",),
    "opencode-go": ("OPENCODE_API_KEY",),
    "qwen-token-plan*": ("QWEN_TOKEN_PLAN_*",),
    "vercel-ai-gateway": ("AI_GATEWAY_API_KEY",),
}
# A key for one of these belongs to a subscription.
_PLANS = re.compile(r"github-copilot|kimi-coding|opencode-go|zai(-coding-cn)?|.*-token-plan.*")
# Where the provider is not known, it may pick any of these that has a key.
_USUAL_PROVIDERS = (
    *("anthropic", "openai", "google", "openrouter", "xai", "groq", "mistral", "deepseek", "cerebras", "zai"),
)


class _Settings(Struct, rename="camel"):
    default_provider: str = ""


class _Credential(Struct, rename="camel"):
    type: str = ""
    api_key: str = ""
    headers: dict[str, str] = {}


class _Models(Struct):
    providers: dict[str, _Credential] = {}


def who_pays(model: str | None, env: dict[str, str]) -> str:
    if not (provider := _provider(model, env)):
        return "the login of whichever provider it picks pays; choose one with -m PROVIDER/MODEL"
    if entry := _stored_logins(env).get(provider):
        if entry.type == "oauth" and provider == "anthropic":
            return "its anthropic login pays, by the token as extra usage"
        return f"its {provider} login pays" if entry.type == "oauth" else f"its stored {provider} key pays"
    if _configured(provider, env).api_key:
        return f"the key for {provider} in its models.json pays"
    for pattern in _key_variables(provider):
        if variable := next(filter(env.get, fnmatch.filter(env, pattern)), None):
            plan = _PLANS.fullmatch(provider)
            return (
                f"the plan of the key in {variable} pays"
                if plan
                else f"the key in {variable} pays by the token"
            )
    if provider == "anthropic" and env.get("ANTHROPIC_FEDERATION_RULE_ID"):
        return "the workload identity in ANTHROPIC_FEDERATION_RULE_ID pays by the token"
    if provider == "amazon-bedrock":
        return "your Amazon Bedrock account pays"
    if provider == "google-vertex":
        return "your Google Vertex AI account pays"
    return f"{NO_LOGIN} for {provider} was found: {LOG_IN}"


def credentials(model: str | None, env: dict[str, str]) -> Login:
    if not (provider := _provider(model, env)):
        return Login(tuple(name for each in _USUAL_PROVIDERS for name in _key_variables(each)))
    configured = _configured(provider, env)
    named = re.findall(r"\$\{?(\w+)", " ".join((configured.api_key, *configured.headers.values())))
    login = Login((*_key_variables(provider), *named))
    if provider == "anthropic":
        return login + Login(("ANTHROPIC_IDENTITY_TOKEN_FILE",))
    if provider == "amazon-bedrock":
        return login + clouds.bedrock(env)
    if provider == "google-vertex" and not env.get("GOOGLE_CLOUD_API_KEY"):
        return login + clouds.vertex(env)
    return login


def refreshes(env: dict[str, str]) -> bool:
    return any(entry.type == "oauth" for entry in _stored_logins(env).values())


def _stored_logins(env: dict[str, str]) -> dict[str, _Credential]:
    return read_json(agent_dir(env) / "auth.json", dict[str, _Credential])


def agent_dir(env: dict[str, str]) -> Path:
    return Path(env.get("PI_CODING_AGENT_DIR") or home(env) / ".pi/agent")


def _provider(model: str | None, env: dict[str, str]) -> str:
    provider, slash, _ = (model or "").partition("/")
    if slash:
        return provider
    return read_json(agent_dir(env) / "settings.json", _Settings).default_provider


def _configured(provider: str, env: dict[str, str]) -> _Credential:
    return read_json(agent_dir(env) / "models.json", _Models).providers.get(provider, _Credential())


def _key_variables(provider: str) -> tuple[str, ...]:
    usual = (glob.escape(provider.upper().replace("-", "_")) + "_API_KEY",)
    return next((names for each, names in _KEY_VARIABLES.items() if fnmatch.fnmatch(provider, each)), usual)

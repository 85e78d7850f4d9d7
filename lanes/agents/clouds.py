"""The logins of the clouds that serve models. Several programs use each."""

from pathlib import Path

from lanes.agents.state import Login, home

_AWS_FILES = (
    *("AWS_SHARED_CREDENTIALS_FILE", "AWS_CONFIG_FILE"),
    *("AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"),
)


def bedrock(env: dict[str, str]) -> Login:
    return Login(("AWS_BEARER_TOKEN_BEDROCK",)) if env.get("AWS_BEARER_TOKEN_BEDROCK") else _aws(env)


def anthropic_aws(env: dict[str, str]) -> Login:
    return Login(("ANTHROPIC_AWS_API_KEY",)) if env.get("ANTHROPIC_AWS_API_KEY") else _aws(env)


def vertex(env: dict[str, str]) -> Login:
    config = Path(env.get("CLOUDSDK_CONFIG") or home(env) / ".config/gcloud")
    named = _named_files(env, "GOOGLE_APPLICATION_CREDENTIALS")
    return Login(
        ("GOOGLE_APPLICATION_CREDENTIALS",), named or (config / "application_default_credentials.json",)
    )


def foundry(env: dict[str, str]) -> Login:
    if env.get("ANTHROPIC_FOUNDRY_API_KEY") or env.get("ANTHROPIC_FOUNDRY_AUTH_TOKEN"):
        return Login(("ANTHROPIC_FOUNDRY_*",))
    config = Path(env.get("AZURE_CONFIG_DIR") or home(env) / ".azure")
    named = _named_files(env, "AZURE_FEDERATED_TOKEN_FILE", "AZURE_CLIENT_CERTIFICATE_PATH")
    return Login(("AZURE_CLIENT_*", "AZURE_FEDERATED_TOKEN_FILE", "AZURE_AUTHORITY_HOST"), (config, *named))


def _aws(env: dict[str, str]) -> Login:
    return Login(("AWS_*",), (home(env) / ".aws", *_named_files(env, *_AWS_FILES)))


def _named_files(env: dict[str, str], *variables: str) -> tuple[Path, ...]:
    return tuple(Path(env[name]) for name in variables if env.get(name, "").startswith("/"))

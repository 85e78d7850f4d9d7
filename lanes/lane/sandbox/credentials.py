"""The credentials and sockets that a sandbox hides."""

import os
import re
import string
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from lanes.model.layout import Layout

_IN_HOME = (
    *(".ssh", ".gnupg", ".password-store", ".pki", ".Xauthority", ".1password", ".vault-token"),
    *(".aws", ".azure", ".kube", ".oci", ".boto", ".s3cfg", ".gsutil", ".fly", ".pulumi/credentials.json"),
    *(".terraformrc", ".terraform.d/credentials.tfrc.json", ".databrickscfg", ".pgpass", ".my.cnf"),
    *(".docker", ".colima", ".lima", ".rd/docker.sock", ".orbstack/run"),
    *(".netrc", ".git-credentials", ".git-credential-cache", ".tea"),
    *(".pypirc", ".gem/credentials", ".cargo/credentials", ".cargo/credentials.toml", ".huggingface/token"),
    *(".mozilla", "Library/Keychains"),
    *(".claude", ".claude.json", ".claude.json.backup", ".codex", ".gemini", ".pi"),
)
_IN_CONFIG = (
    *("gcloud", "doctl", "hcloud", "rclone", "sops", "op", "containers/auth.json", "helm/registry"),
    *("gh", "hub", "glab-cli", "tea", "github-copilot", "git/credentials", "pypoetry/auth.toml"),
    *("google-chrome", "chromium", "claude", "anthropic"),
)
_IN_DATA = (
    "keyrings",
    "kwalletd",
    "python_keyring",
    "uv/credentials",
    "containers/podman",
    "opencode",
    "kilo",
)
_IN_CACHE = ("git/credential", "huggingface/token", "huggingface/stored_tokens")
_FOLDERS = (
    ("XDG_CONFIG_HOME", ".config", _IN_CONFIG),
    ("XDG_DATA_HOME", ".local/share", _IN_DATA),
    ("XDG_CACHE_HOME", ".cache", _IN_CACHE),
    ("CARGO_HOME", ".cargo", ("credentials", "credentials.toml")),
    ("GEMINI_CLI_HOME", "", (".gemini",)),
)
# Each of these names a file, a folder or a socket, and some a list of them.
_VARIABLES = (
    *("GNUPGHOME", "PASSWORD_STORE_DIR", "NETRC", "XAUTHORITY", "KRB5CCNAME", "PGPASSFILE"),
    *("AWS_SHARED_CREDENTIALS_FILE", "AWS_CONFIG_FILE", "AWS_WEB_IDENTITY_TOKEN_FILE", "AZURE_CONFIG_DIR"),
    *("CLOUDSDK_CONFIG", "GOOGLE_APPLICATION_CREDENTIALS", "KUBECONFIG", "RAY_AUTH_TOKEN_PATH"),
    *("DOCKER_CONFIG", "DOCKER_CERT_PATH", "REGISTRY_AUTH_FILE", "GH_CONFIG_DIR", "GLAB_CONFIG_DIR"),
    *("CLAUDE_CONFIG_DIR", "CODEX_HOME", "PI_CODING_AGENT_DIR", "PI_CODING_AGENT_SESSION_DIR"),
    *("SSH_AUTH_SOCK", "GPG_AGENT_INFO", "DOCKER_HOST", "CONTAINER_HOST", "DBUS_SESSION_BUS_ADDRESS"),
    *("XDG_RUNTIME_DIR", "TMUX", "WSL_INTEROP", "VSCODE_IPC_HOOK_CLI", "VSCODE_GIT_IPC_HANDLE", "NVIM"),
)
# A read-only mount does not keep anyone from connecting to a socket.
_OF_THE_SYSTEM = ("/run", "/var/run", "/var/snap/lxd/common", "/var/lib/lxd", "/var/lib/incus")
_SECRET_LINE = re.compile(
    rb"(?im)^(?![ \t]*\[).*"
    rb"(?:_auth|token|password|secret|authident|extraheader|smtppass|\bpass)\"?[ \t]*[=:].*$"
    rb"|^.*_authtoken\" .*$"
)
_USER_IN_URL = re.compile(rb"(?<=://)(?:[^\s/@:]*:[^\s/@]+|[^\s/@]{20,})@")


def credential_paths(env: Mapping[str, str], home: Path) -> Iterator[Path]:
    yield from (home / name for name in (*_IN_HOME, ".ray/auth_token"))
    for variable, usual, names in _FOLDERS:
        for folder in {home / usual, home / env.get(variable, usual)}:
            yield from (folder / name for name in names)
    yield from named_by_variables(env)
    if tmux := env.get("TMUX_TMPDIR"):
        yield Path(tmux, f"tmux-{os.getuid()}")
    yield from map(Path, _OF_THE_SYSTEM)
    if "microsoft" in os.uname().release.lower():  # The Windows drives hold a second home folder.
        yield from (Path("/mnt", name) for name in (*string.ascii_lowercase, "wsl", "wslg"))


def named_by_variables(env: Mapping[str, str]) -> Iterator[Path]:
    for value in filter(None, map(env.get, _VARIABLES)):
        paths = re.findall(r"(?:^|[:=,])(?://)?(/(?!/)[^:,;]+)", value)
        yield from map(Path, paths)


def without_tokens(env: Mapping[str, str], home: Path, layout: Layout) -> dict[Path, bytes]:
    """Settings files that tools need, by real path, with their tokens taken out. Most have none."""
    config = home / env.get("XDG_CONFIG_HOME", ".config")
    given = ("GIT_CONFIG_GLOBAL", "npm_config_userconfig", "NPM_CONFIG_USERCONFIG", "PIP_CONFIG_FILE")
    files = (
        *(home / name for name in (".gitconfig", ".npmrc", ".yarnrc", ".yarnrc.yml", ".pip/pip.conf")),
        *(config / name for name in ("git/config", "pip/pip.conf", "uv/uv.toml", "pnpm/rc")),
        *(layout.checkout / env[name] for name in given if env.get(name)),
        *_submodule_settings(layout.git_dir / "modules"),
    )
    cleaned = {}
    for file in filter(os.path.isfile, files):
        with suppress(OSError):
            text = file.read_bytes()
            if (clean := _SECRET_LINE.sub(_unless_a_reference, _USER_IN_URL.sub(b"", text))) != text:
                cleaned[file.resolve()] = clean
    return cleaned


def _submodule_settings(modules: Path) -> Iterator[Path]:
    for folder, inner, files in os.walk(modules):
        if "config" in files:
            inner[:] = [name for name in inner if name == "modules"]
            yield Path(folder, "config")


def _unless_a_reference(line: re.Match[bytes]) -> bytes:
    """A line that takes its token from a variable holds none, and works once `env` names that variable."""
    return line[0] if re.search(rb"[=:]\s*\"?\$\{\w+\??\}\"?\s*$", line[0]) else b""

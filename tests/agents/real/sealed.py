"""Runs the real agent programs against the mock API, in a network namespace with no way out.

In a test, use the `real` fixture. By hand, from the top of this project:

    python -m tests.agents.real.sealed [--home DIR] [-C REPOSITORY] COMMAND...

The command gets an emptied environment, a throwaway HOME and dummy keys. Give --home to keep the sessions,
the lanes' worktrees and the mock's files (see mock_api.py) from one command to the next.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.agents.real.mock_api import PORT

TOP = Path(__file__).resolve().parents[3]
AGENTS = Path(os.getenv("LANES_TEST_AGENTS") or TOP / ".cache/agents").resolve()
PROGRAMS = ("claude", "codex", "pi", "gemini")
SYSTEM_PATH = "/usr/local/sbin:/usr/sbin:/usr/bin:/sbin:/bin"
URL = f"http://127.0.0.1:{PORT}"

_AS_ROOT = os.getuid() == 0
_UNSHARE = ["unshare", "--net"] if _AS_ROOT else ["unshare", "--net", "--map-root-user"]
_NSENTER = ["nsenter", "--net"] if _AS_ROOT else ["nsenter", "--net", "--user", "--preserve-credentials"]
# The programs get onto PATH only here, once it is certain that loopback is the only interface.
_GUARD = '[ "$(ip -o link show up | cut -d: -f2)" = " lo" ] || exit 99; PATH=$0:$PATH; exec "$@"'

VARIABLES = {
    "ANTHROPIC_BASE_URL": URL,
    "ANTHROPIC_API_KEY": "dummy-key-for-the-mock-api",
    "ANTHROPIC_MODEL": "claude-sonnet-4-6",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_MAX_RETRIES": "0",
    "DISABLE_TELEMETRY": "1",
    "DISABLE_AUTOUPDATER": "1",
    "MOCK_API_KEY": "dummy-key-for-the-mock-api",
    "NODE_COMPILE_CACHE": str(AGENTS / "compile-cache"),  # saves seconds on each start of gemini
    "OPENCODE_DISABLE_AUTOUPDATE": "1",
    "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
    "OPENCODE_DISABLE_MODELS_FETCH": "1",
    "PI_OFFLINE": "1",
    "GOOGLE_GEMINI_BASE_URL": URL,
    "GEMINI_API_KEY": "dummy-key-for-the-mock-api",
}

_CODEX_CONFIG = f"""\
model = "gpt-6-sol"
model_provider = "mock"
check_for_update_on_startup = false
analytics.enabled = false
features.plugins = false

[model_providers.mock]
name = "mock"
base_url = "{URL}/v1"
env_key = "MOCK_API_KEY"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 0
"""
_PI_MODEL = {"id": "mock-model", "cost": {"input": 3, "output": 15, "cacheRead": 0.3, "cacheWrite": 3.75}}
_PI_PROVIDER = {"baseUrl": f"{URL}/v1", "api": "openai-completions", "apiKey": "dummy", "models": [_PI_MODEL]}
_OPENCODE_MODEL = {
    "cost": {"input": 3, "output": 15, "cache_read": 0.3},
    "limit": {"context": 200_000, "output": 8000},
}
_OPENCODE_PROVIDER = {
    "npm": "@ai-sdk/openai-compatible",
    "options": {"baseURL": f"{URL}/opencode", "apiKey": "dummy"},
    "models": {"mock-model": _OPENCODE_MODEL, "other-model": _OPENCODE_MODEL},
}
_CONFIGS = {
    ".config/opencode/opencode.json": {
        "model": "mock/mock-model",
        "enabled_providers": ["mock"],
        "provider": {"mock": _OPENCODE_PROVIDER},
        "share": "disabled",
    },
    ".claude.json": {"hasCompletedOnboarding": True},
    ".codex/config.toml": _CODEX_CONFIG,
    ".pi/agent/models.json": {"providers": {"mock": _PI_PROVIDER}},
    ".pi/agent/settings.json": {
        "defaultProvider": "mock",
        "defaultModel": "mock-model",
        "retry": {"maxRetries": 1, "baseDelayMs": 10},
    },
    ".gemini/settings.json": {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "model": {"name": "gemini-2.5-pro"},
        "privacy": {"usageStatisticsEnabled": False},
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False, "maxAttempts": 1},
    },
}


def unavailable():
    """Why the real programs cannot be run here, if they cannot."""
    if not all((AGENTS / "bin" / program).exists() for program in (*PROGRAMS, "opencode")):
        return f"the agent programs are not in {AGENTS}: run scripts/install-agents"
    for tool in ("unshare", "nsenter", "ip", "bwrap", "socat"):
        if not shutil.which(tool, path=SYSTEM_PATH):
            return f"{tool} is not installed"
    probe = subprocess.run([*_UNSHARE, "ip", "link", "set", "lo", "up"], env={"PATH": SYSTEM_PATH})
    return "no network namespace can be made here" if probe.returncode else None


class Sealed:
    """While open, `prefix + argv` runs a command in the namespace. Give it VARIABLES, and `home` as HOME."""

    def __init__(self, home):
        self.home = Path(home)
        self.mock = self.home / "mock"

    def __enter__(self):
        self.mock.mkdir(parents=True, exist_ok=True)
        for name, config in _CONFIGS.items():
            if not (path := self.home / name).exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(config if isinstance(config, str) else json.dumps(config))
        serve = 'ip link set lo up && exec "$0" -m tests.agents.real.mock_api "$1"'
        self._server = subprocess.Popen(
            [*_UNSHARE, "sh", "-c", serve, sys.executable, self.mock],
            cwd=TOP,
            env={"PATH": SYSTEM_PATH},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        assert self._server.stdout.readline() == b"ready\n", "the mock API did not start"
        self.prefix = [*_NSENTER, f"--target={self._server.pid}", "sh", "-c", _GUARD, str(AGENTS / "bin")]
        return self

    def __exit__(self, *_):
        self._server.communicate()

    def fail(self, program, fault):
        """From now on, the mock answers all that program's requests with one of script.FAULTS."""
        (self.mock / f"{program}.fault").write_text(fault)

    def recover(self, program):
        (self.mock / f"{program}.fault").unlink()

    def requests(self, program):
        path = self.mock / "requests.jsonl"
        requests = map(json.loads, path.read_text().splitlines() if path.exists() else ())
        return [request["step"] for request in requests if request["program"] == program]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--home", type=Path)
    parser.add_argument("-C", dest="directory")
    parser.add_argument("command", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    if reason := unavailable():
        return f"Nothing was run: {reason}"
    with tempfile.TemporaryDirectory() as spare, Sealed((options.home or Path(spare)).resolve()) as sealed:
        env = VARIABLES | {
            "HOME": str(sealed.home),
            "PATH": f"{Path(sys.executable).parent}:{SYSTEM_PATH}",
            "LANG": "C.UTF-8",
            "TERM": "xterm-256color",
        }
        return subprocess.call([*sealed.prefix, *options.command], cwd=options.directory, env=env)


if __name__ == "__main__":
    sys.exit(main())

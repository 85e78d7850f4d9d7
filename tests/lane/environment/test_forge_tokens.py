"""A forge's token stays with the run and the user's hooks."""

import base64
import subprocess

import pytest

from tests.lane.gates.test_commit_hooks import hook

TOKEN, USUAL = "0a1b2c3d4e5f6a7b8c9d", "ghp_9z8y7x6w5v4u3t2s"
HEADER = base64.b64encode(f"x-access-token:{TOKEN}".encode()).decode()
# It also shows the variables of each parent, up to the fork server.
DUMP = """{ env; git config --list || exit; pid=$$
while tr '\\0' ' ' < /proc/$pid/cmdline | grep -qv -e '-m lanes ' -e pytest; do
    tr '\\0' '\\n' < /proc/$pid/environ; pid=$(awk '/^PPid/ { print $2 }' /proc/$pid/status)
done; } >> "$SCRATCH/$1"
"""
ENV = {
    "LANES_FORGE_TOKEN": TOKEN,
    "GH_TOKEN": USUAL,
    "PLAIN": TOKEN,
    "ADDRESS": f"https://{TOKEN}@forge.invalid",
    "GIT_CONFIG_COUNT": "1",
    "GIT_CONFIG_KEY_0": "http.extraheader",
    "GIT_CONFIG_VALUE_0": f"Authorization: basic {HEADER}",
}


def seen(project, name):
    text = (project.scratch / name).read_text()
    assert "SCRATCH=" in text and "remote.origin.url=" in text
    return {value for value in (TOKEN, HEADER, USUAL) if value in text}


@pytest.fixture
def dump(project):
    project.git("remote", "add", "origin", f"http://me:{TOKEN}@127.0.0.1:1/a/b.git")
    project.git("config", "http.http://127.0.0.1:1/.extraheader", f"AUTHORIZATION: basic {HEADER}")
    project.git("config", "--global", "credential.helper", f"!echo password={TOKEN}")
    return project.script("dump", DUMP)


@pytest.mark.parametrize(
    ("forge", "passed"), [("", {USUAL}), ('[forge]\nkind = "gitea"', set())], ids=["no forge", "forge"]
)
def test_no_lane_log_or_record_has_it(project, dump, forge, passed):
    hook(project, "pre-commit", f"{dump} commit-hook")
    (project.scratch / "found").write_text(TOKEN)
    project.agent(
        f"{dump} agent; echo a > a; cat $SCRATCH/found",
        f'env = ["PLAIN", "LANES_FORGE_TOKEN"]\nsetup = "{dump} setup"\ncheck = "{dump} check"\n'
        f"[hooks]\nON_LAND = ['env | grep -v GIT_CONFIG; {dump} hook']\n{forge}",
    )
    settings = project.path / "lanes.toml"
    settings.write_text(settings.read_text().replace("[run]", 'env = ["ADDRESS"]\n[run]'))
    project.board({"id": "a"})
    project.lanes("doctor", env=ENV, code=None)
    project.lanes("split", "Do it", env=ENV, code=None)
    project.lanes("run", env=ENV)
    for name in ("agent", "setup", "check", "commit-hook"):
        assert seen(project, name) == passed, name
    assert seen(project, "hook") == {TOKEN, HEADER, USUAL}
    history = project.git("log", "--all", "-p")
    assert "[masked]" in history and TOKEN not in history
    places = (project.path / ".lanes", project.path / ".git/lanes", project.root / "state")
    found = subprocess.run(["grep", "-rlD", "skip", "-e", TOKEN, "-e", HEADER, *places], capture_output=True)
    assert (found.returncode, found.stdout) == (1, b"")

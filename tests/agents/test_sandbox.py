"""What an agent gets in the sandbox, and what it is told of a refusal. Shell scripts play the programs."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

SECRETS = (
    *("ANTHROPIC_API_KEY", "ANTHROPIC_FOUNDRY_API_KEY", "AWS_SECRET_ACCESS_KEY", "CODEX_API_KEY"),
    *("GEMINI_API_KEY", "GITHUB_TOKEN", "GROQ_API_KEY", "OWN_TOKEN"),
)
KEY_FILES = (".aws/credentials", ".config/gcloud/application_default_credentials.json", ".ssh/id_made_up")


@pytest.fixture(autouse=True)
def needs_bubblewrap():
    trial = ["bwrap", "--ro-bind", "/", "/", "--unshare-pid", "--proc", "/proc", "true"]
    if not shutil.which("bwrap") or subprocess.run(trial, capture_output=True).returncode:
        pytest.skip("bubblewrap does not start here")


@pytest.fixture
def home(project):
    return Path(project.env["HOME"])


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def play(project, body, agents):
    """Runs one task for each of `agents`, a name with its settings, and returns the lines that each saw."""
    program = project.script(
        "program", f'[ "$1" = sandbox ] && exit\n{{\n{body}\n}} > $SCRATCH/$LANES_TASK_ID\nexit 0'
    )
    tables = "".join(f'[agents.{name}]\ncommand = ["{program}"]\n{more}\n' for name, more in agents.items())
    project.write({"lanes.toml": f'[run]\nsandbox = true\nsandbox_allow = ["{project.scratch}"]\n{tables}'})
    project.board(*({"id": name, "agent": name} for name in agents))
    secrets = dict.fromkeys(SECRETS, "made-up-secret")
    project.lanes("run", "-s", ",".join(agents), "--repairs", 0, env=secrets, code=None)
    return {name: project.lines(name) for name in agents}


def test_an_agent_gets_only_the_login_of_the_provider_in_use(project, home):
    models = {"providers": {"own": {"apiKey": "${OWN_TOKEN}"}}}
    write(home, dict.fromkeys(KEY_FILES, "made up") | {".pi/agent/models.json": json.dumps(models)})
    aws, google, _ = KEY_FILES
    cloud = 'program = "claude"\nenv = {{ CLAUDE_CODE_USE_{} = "1" }}'.format
    cases = {
        "claude": ("", ["ANTHROPIC_API_KEY"]),
        "bedrock": (cloud("BEDROCK"), ["AWS_SECRET_ACCESS_KEY", aws]),
        "vertex": (cloud("VERTEX"), [google]),
        "on-aws": (cloud("ANTHROPIC_AWS"), ["AWS_SECRET_ACCESS_KEY", aws]),
        "foundry": (cloud("FOUNDRY"), ["ANTHROPIC_FOUNDRY_API_KEY"]),
        "codex": ("", ["CODEX_API_KEY"]),
        "gemini": ("", ["GEMINI_API_KEY"]),
        "pi": ('model = "groq/any"', ["GROQ_API_KEY"]),
        "pi-own": ('program = "pi"\nmodel = "own/any"', ["OWN_TOKEN"]),
        "custom": ("", []),
        "custom-own": ('env = { OWN_TOKEN = "its-own" }', ["OWN_TOKEN"]),
    }
    body = f"""
        for name in {" ".join(SECRETS)}; do printenv $name > /dev/null && echo $name; done
        for name in {" ".join(KEY_FILES)}; do test -s ~/$name && echo $name; done
    """
    seen = play(project, body, {name: settings for name, (settings, _) in cases.items()})
    assert seen == {name: expected for name, (_, expected) in cases.items()}


def test_a_login_can_be_replaced_but_no_setting_can_be_changed_or_planted(project, home):
    write(home, {".claude.json": "{}", ".claude/status.sh": "", ".ssh/id_made_up": "made up"})
    (home / ".claude/left-by-an-agent.sh").symlink_to(home / ".ssh/id_made_up")
    body = """
        cd ~/.claude
        mkdir .lock && echo refreshed > new && mv new .credentials.json
        for name in ../.claude.json settings.json CLAUDE.md status.sh skills/new plugins/new; do
            touch $name && echo $name
        done
        mv settings.json moved && echo moved
        cat left-by-an-agent.sh
        echo end
    """
    assert play(project, body, {"claude": ""}) == {"claude": ["end"]}
    assert (home / ".claude/.credentials.json").read_text() == "refreshed\n"


def test_state_that_does_not_exist_yet_is_made(project, home):
    folders = {"claude": ".claude", "codex": ".codex", "pi": ".pi/agent", "gemini": ".gemini"}
    body = f"for name in {' '.join(folders.values())}; do touch ~/$name/$LANES_TASK_ID && echo $name; done"
    assert play(project, body, dict.fromkeys(folders, "")) == {name: [own] for name, own in folders.items()}
    assert all((home / own / name).exists() for name, own in folders.items())


def test_a_refusal_names_the_setting_but_never_one_that_opens_what_is_the_users(project, home):
    write(home, {".tool/old": "", ".bashrc": "", ".ssh/id_made_up": ""})
    project.commit({"src/file": ""})
    cases = {
        home / ".tool/new": "~/.tool",
        home / "new": "~/new",
        home / ".bashrc": None,
        home / ".ssh/authorized_keys": None,
        project.path / "new": None,
        project.path / "src/file": None,
        project.path / ".git/hooks/pre-commit": None,
    }
    # A path in a task's text would be pointed at the lane.
    arms = "".join(f"t{number}) touch {path};; " for number, path in enumerate(cases))
    project.agent(f"case $LANES_TASK_ID in {arms}esac", "sandbox = true")
    project.board(*({"id": f"t{number}"} for number in range(len(cases))))

    project.lanes("run", "--repairs", 0, "--no-stale-check", code=None)

    for number, (path, entry) in enumerate(cases.items()):
        reason = project.record(f"t{number}")["reason"]
        assert f"The sandbox refused script a write to {path}" in reason
        assert (
            f'sandbox_allow = ["{entry}"]' in reason
            if entry
            else "allow" not in reason.replace(str(path), "")
        )

    project.lanes("task", "retry", "t0")
    project.lanes("run", "--repairs", 0, "--sandbox-allow", "~/.tool", code=None)
    assert (home / ".tool/new").exists()


def test_only_an_author_writes_its_lane_and_its_allowed_folders(project, home):
    body = "for name in new ~/own/new $TMPDIR/new; do touch $name && echo wrote || echo refused; done | xargs"
    command = project.script("program", body)
    settings = f'[run]\nsandbox = true\n[agents.own]\ncommand = ["{command}"]\nallow = ["~/own/"]\n'
    project.write({"lanes.toml": settings})
    project.board({"id": "change"}, {"id": "answer", "kind": "response"})

    project.lanes("run", "-s", "own")

    assert project.record("change")["response"] == "wrote wrote wrote"
    assert project.record("answer")["response"] == "refused refused wrote"


def test_a_patch_that_codex_could_not_write_is_named(project, home):
    changes = [{"path": str(home / ".tool/file")}]
    item = {"type": "file_change", "status": "failed", "changes": changes}
    events = [{"type": "item.completed", "item": item}, {"type": "turn.completed"}]
    command = project.script("program", "\n".join(f"echo '{json.dumps(event)}'" for event in events))
    project.write({"lanes.toml": f'[agents.codex]\ncommand = ["{command}"]\nbypass = true\n'})
    project.board({"id": "a"})

    project.lanes("run", "--sandbox", "-s", "codex", "--repairs", 0, code=2)

    assert 'sandbox_allow = ["~/.tool"]' in project.record("a")["reason"]

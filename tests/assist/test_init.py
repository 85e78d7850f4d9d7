import json

import pytest
import yaml

from lanes.assist.projects import recognise
from lanes.model.layout import Layout
from lanes.settings.resolve import load_settings
from tests.terminal import Terminal

PYTEST = "python -m pytest -q"
TESTS = {"tests/test_a.py": ""}
NODE = {"package.json": '{"scripts": {"test": "vitest"}}'}


@pytest.mark.parametrize(
    ("files", "setup", "check"),
    [
        (
            {"pyproject.toml": "[dependency-groups]\ntest = ['pytest']", "uv.lock": "", **TESTS},
            "uv sync --frozen --group test",
            PYTEST,
        ),
        (
            {"pyproject.toml": "[tool.poetry]\nname = 'a'", "poetry.lock": "pytest", **TESTS},
            "POETRY_VIRTUALENVS_IN_PROJECT=true poetry install --no-interaction",
            PYTEST,
        ),
        (
            {"pyproject.toml": "[project.optional-dependencies]\ndev = []", **TESTS},
            ".venv/bin/python -m pip install -q -e '.[dev]' pytest",
            PYTEST,
        ),
        (
            {"requirements.txt": "django", "manage.py": "", "shop/tests.py": ""},
            ".venv/bin/python -m pip install -q -r requirements.txt",
            "python manage.py test",
        ),
        ({**NODE, "package-lock.json": ""}, "npm ci", "npm test"),
        ({**NODE, "yarn.lock": "__metadata:"}, "yarn install --immutable", "yarn test"),
        (
            {"package.json": "{broken", "pnpm-workspace.yaml": "", "pnpm-lock.yaml": ""},
            "pnpm install --frozen-lockfile",
            "pnpm --recursive --if-present run test",
        ),
        ({"Cargo.toml": "[workspace]"}, "cargo fetch", "cargo test --quiet --workspace"),
        ({"go.mod": "", "Makefile": "test:"}, "go mod download", "go test ./..."),
        ({"Makefile": "test := 1\nall check: a.c\n"}, None, "make check"),
    ],
)
def test_a_project_is_known_by_its_files(tmp_path, files, setup, check):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    (recipe,) = recognise(tmp_path, files)
    assert (recipe.setup[-1] if recipe.setup else None, recipe.check) == (setup, (check,))


def test_init_writes_settings_that_load_and_never_overwrites(project):
    project.commit({"Makefile": "test:\n", ".gitignore": ".env\n", "sub/file": ""})
    project.write({".env": "A=1\n"})
    project.script("codex", "exit 1")
    only_codex = {"PATH": f"{project.root}"}
    (project.root / "git").symlink_to(project.git("--exec-path") + "/git")
    project.lanes("init", "--task", "Fix it\nIn detail.", env=only_codex, cwd=project.path / "sub")
    settings = load_settings(Layout(project.path, project.path / ".git"), {}, {})
    assert (settings.service, settings.copy, settings.check[0].command) == ("codex", (".env",), "make test")
    project.write({"lanes.toml": "# mine\n"})
    again = project.lanes("init", "--task", "Fix it\nIn detail.", "--subagent", "pi")
    assert "--subagent changed nothing" in again.stderr
    assert (project.path / "lanes.toml").read_text() == "# mine\n"
    assert [(task["title"], task["body"]) for task in project.tasks().values()] == [("Fix it", "In detail.")]
    assert not (project.path / ".claude").exists()


def test_init_says_what_is_missing(project):
    said = project.lanes("init", "--subagent", "mine").stderr
    assert "[agents.mine]" in said
    assert "No tests were found" in said


@pytest.mark.parametrize(("program", "agent"), [("goose", "goose"), ("pool", "poolside"), ("dim", "dimcode")])
def test_a_program_with_an_ambiguous_name_is_taken_for_an_agent_only_if_asked_for(project, program, agent):
    project.script(program, "exit 1")
    (project.root / "git").symlink_to(project.git("--exec-path") + "/git")
    only_it = {"PATH": str(project.root)}
    unasked = project.lanes("init", env=only_it)
    assert "with claude as the agent" in unasked.stdout and f'service = "{agent}"' in unasked.stderr
    (project.path / "lanes.toml").unlink()
    asked = project.lanes("init", "--subagent", agent, env=only_it)
    assert f"with {agent} as the agent" in asked.stdout and "PATH" not in asked.stderr


def test_skills_are_offered_on_a_terminal_and_an_edited_one_stays(project):
    project.write({".pi/skills/lanes-task/SKILL.md": "mine"})
    with Terminal() as terminal:
        init = terminal.start(project, "init")
        terminal.type("y\n")
        terminal.wait_for("Install two short skills", "Next:")
        assert init.wait() == 0
    skills = {path: path.read_text() for path in project.path.glob(".*/skills/*/SKILL.md")}
    assert skills.pop(project.path / ".pi/skills/lanes-task/SKILL.md") == "mine"
    assert len(skills) == 5
    for path, text in skills.items():
        assert yaml.safe_load(text.split("---\n")[1])["name"] == path.parent.name


def test_init_suits_a_workspace_that_needs_building_and_lints_its_commits(project):
    scripts = json.dumps({"scripts": {"build": "tsc -b", "test": "vitest"}})
    project.commit({"package.json": scripts, "pnpm-workspace.yaml": "", "commitlint.config.js": ""})
    project.commit({"packages/a/package.json": '{"exports": {".": "./dist/index.mjs"}}'})
    project.lanes("init")
    dry = project.json("run", "--dry-run")
    assert (dry["setup"], dry["checks"]) == (
        ["pnpm install", "pnpm run build"],
        ["pnpm run build && pnpm test"],
    )
    assert 'commit_message = "chore: {title_lower}"' in (project.path / "lanes.toml").read_text()

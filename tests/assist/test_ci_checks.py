"""`lanes init` offers the checks that the project's CI runs."""

import re
import tomllib

from tests.terminal import Terminal

WORKFLOW = """\
on: [push, pull_request]
env: {CI: true, COVERAGE_TOKEN: "${{ secrets.COVERAGE }}"}
jobs:
  broken: [1]
  shared: {uses: ./.github/workflows/called.yml}
  test:
    runs-on: ${{ matrix.os }}
    strategy:
      matrix: {os: [windows-latest, ubuntu-latest], part: [api, web]}
    steps:
      - uses: actions/checkout@v4
      - run: pip install ruff mypy pytest && sudo make test
      - run: |
          # Style first.
          ruff check . && ruff format .
          uv run --group dev ruff format \\
            --check
          pytest --cov
      - run: npm run lint
        working-directory: ${{ matrix.part }}
        env: {NODE_ENV: a test}
      - run: mypy ${{ inputs.where }}
      - run: make test-live
        env: {KEY: "${{ secrets.KEY }}"}
      - run: make test-and-deploy
      - run: eslint --fix .
      - {run: pylint src, continue-on-error: true}
      - {run: make check-tag, if: "startsWith(github.ref, 'refs/tags/')"}
      - run: |
          if test -n "$SLOW"; then
            make test-slow
          fi
  database: {services: {db: {image: postgres}}, steps: [{run: make test-db}]}
  windows: {runs-on: windows-latest, steps: [{run: dotnet test}]}
"""
GITLAB = """\
.go: {before_script: [cd cli, export GOFLAGS=-race]}
vet: {extends: .go, script: [go vet ./...]}
by-hand: {script: make test-load, when: manual}
tagged: {script: make test-tag, rules: [{if: $CI_COMMIT_TAG}]}
"""
PYTHON = {"pyproject.toml": "", "tests/test_a.py": ""}


def workflow(on, command):
    return f"on: {on}\njobs: {{a: {{steps: [{{run: {command}}}]}}}}\n"


def test_they_are_written_as_comments_without_a_terminal(project):
    project.commit(
        {
            **PYTHON,
            ".github/workflows/ci.yml": WORKFLOW,
            ".github/workflows/called.yml": workflow("workflow_call", "shellcheck run.sh"),
            ".github/workflows/nightly.yml": workflow("schedule", "make test-night"),
            ".github/workflows/tags.yml": workflow("{push: {tags: [v1]}}", "make test-tag"),
            ".github/workflows/broken.yml": "on: [push\n",
            ".github/workflows/deep.yml": "[" * 5000,
            ".github/workflows/huge.yml": workflow("push", "make test-huge") + "#" * 300_000,
            ".forgejo/workflows/ci.yaml": workflow("push", "cargo fmt --check"),
            ".gitlab-ci.yml": GITLAB,
        }
    )
    project.git("remote", "add", "origin", project.root / "remote.git")
    done = project.lanes("init")
    assert "\n  ruff check .\n" in done.stdout
    assert re.findall(r"(\w+)\.yml", done.stderr) == ["broken", "deep", "huge"]
    text = (project.path / "lanes.toml").read_text()
    written = tomllib.loads(text)["run"]
    assert written["check"] == ["python -m pytest -q"] and written.keys().isdisjoint({"base", "push", "land"})
    taken = tomllib.loads(re.sub(r'# (?="|base = )', "", text))["run"]
    assert taken["base"] == "origin/main"
    assert taken["check"][1:] == [
        "cargo fmt --check",
        "shellcheck run.sh",
        "ruff check .",
        "uv run --group dev ruff format --check",
        "cd api && NODE_ENV='a test' npm run lint",
        "cd web && NODE_ENV='a test' npm run lint",
        "cd cli && GOFLAGS=-race go vet ./...",
    ]


def test_on_a_terminal_they_can_be_taken(project):
    project.commit({".gitea/workflows/ci.yml": workflow("push", "mix test")})
    with Terminal() as terminal:
        init = terminal.start(project, "init", "--no-skills")
        terminal.type("y\n")
        terminal.wait_for("Must every task pass them?", "Next:")
        assert init.wait() == 0
    text = (project.path / "lanes.toml").read_text()
    assert tomllib.loads(text)["run"]["check"] == ["mix test"] and "base" not in text

import json

import pytest

from lanes.suites.commands import read_command

SCRIPTS = {"test": "npm run unit", "unit": "tsc && jest", "all": "vitest run", "postall": "eslint ."}


@pytest.mark.parametrize(
    ("command", "runners", "ends_with_tests"),
    [
        ("uv run --frozen python -m pytest -q 2>&1", {"pytest"}, True),
        ("ruff check && .venv/bin/pytest", {"pytest"}, True),
        ("pytest && mypy", {"pytest"}, False),
        ("pytest a && pytest b", {"pytest"}, False),
        ("mypy; pytest", {"pytest"}, False),
        ("pip install pytest && ./suite", set(), False),
        ("sh -c './suite && mypy'", set(), False),
        ("./suite --fail-fast", set(), False),
        ("cd web && npm test", {"npm", "jest"}, True),
        ("cd web && pnpm run all", {"npm", "vitest"}, False),
        ("npm test --workspaces", {"npm"}, True),
        ("cargo +nightly test --quiet", {"cargo test"}, True),
        ("go vet ./... && CGO_ENABLED=0 go test ./...", {"go test"}, True),
        ("echo 'unclosed", set(), False),
    ],
)
def test_a_command_is_read_for_its_runners(tmp_path, command, runners, ends_with_tests):
    (tmp_path / "web").mkdir()
    (tmp_path / "web/package.json").write_text(json.dumps({"scripts": SCRIPTS}))
    read = read_command(command, tmp_path)
    assert (read.runners, read.ends_with_tests) == (runners, ends_with_tests)


@pytest.mark.parametrize(
    ("script", "stops"),
    [
        ("pytest -q \\\n  -x --junitxml=$LANES_JUNIT", True),
        ("mocha --bail", True),
        ("set -ex\n[ -x tool ] && grep -qx a b\npytest -q  # without -x", False),
        ("cargo nextest run --no-fail-fast", False),
    ],
)
def test_a_script_is_read_for_an_option_that_stops_early(tmp_path, script, stops):
    (tmp_path / "suite").write_text(script)
    assert read_command("sh suite", tmp_path).may_stop_early == stops

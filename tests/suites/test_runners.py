"""The real jest, vitest, go and cargo as checks. `make test-runners` installs the first two."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.suites.conftest import give_tasks, run_job

pytestmark = pytest.mark.runners
NODE_PROGRAMS = Path(sys.prefix, "runners/node_modules/.bin")

JAVASCRIPT = """
describe("sum (a+b)", () => {
  it("is right", () => {});
  it("is [wrong]", () => { throw new Error("not five") });
  it.skip("is off", () => {});
});
it("stands alone", () => {});
"""
GO = """package sum
import "testing"
func TestRight(t *testing.T) {}
func TestSum(t *testing.T) {
    t.Run("is wrong", func(t *testing.T) { t.Fatal("not five") })
}
"""
RUST = """/// ```
/// assert!(true);
/// ```
pub fn sum() {}
#[cfg(test)]
mod tests {
    #[test]
    fn right() {}
    #[test]
    fn wrong() { panic!("not five") }
}
"""


def node(script):
    files = {"package.json": json.dumps({"name": "demo", "scripts": {"test": script}})}
    return files | {"sum.test.js": JAVASCRIPT}, "sum.test.js", ["sum.test.js\tsum (a+b) > is [wrong]"]


GO_PROJECT = (
    {"go.mod": "module example.invalid/demo\ngo 1.20\n", "sum/sum_test.go": GO},
    "sum/sum_test.go",
    ["example.invalid/demo/sum\tTestSum/is_wrong", "example.invalid/demo/sum\tTestSum"],
)
CRATE = {
    "Cargo.toml": '[package]\nname = "demo"\nversion = "0.1.0"\nedition = "2021"\n',
    "src/lib.rs": RUST,
    "tests/later.rs": "#[test]\nfn later() {}\n",
    ".gitignore": "target\nCargo.lock\n",
}
RUST_PROJECT = CRATE, "src/lib.rs", ["demo\ttests::wrong"]
PYTHON = {"test_sum.py": "def test_right(): pass\ndef test_wrong(): assert 0, 'not five'\n"}


def use(project, *programs):
    path = f"{NODE_PROGRAMS}:{os.environ['PATH']}"
    for program in programs:
        if not (found := shutil.which(program, path=path)):
            pytest.skip(f"{program} is not installed")
        project.env["PATH"] += f":{Path(found).parent}"
    project.env |= {
        "RUSTUP_HOME": os.getenv("RUSTUP_HOME", os.path.expanduser("~/.rustup")),
        "GOCACHE": str(Path(sys.prefix, "runners/go-cache")),
        "CARGO_NET_OFFLINE": "true",
        "GOPROXY": "off",
        "GOTOOLCHAIN": "local",
        "UV_OFFLINE": "1",
        "npm_config_offline": "true",
        "npm_config_update_notifier": "false",
        "pnpm_config_offline": "true",
        "pnpm_config_update_notifier": "false",
        "YARN_ENABLE_NETWORK": "0",
        "YARN_ENABLE_IMMUTABLE_INSTALLS": "0",
        "CGO_ENABLED": "0",
    }


@pytest.mark.parametrize(
    ("programs", "check", "case"),
    [
        ("jest npm", "npm test", node("jest --coverage --passWithNoTests")),
        ("jest npm", "npm run test", node("NODE_OPTIONS=--no-warnings jest")),
        ("jest yarn", "yarn install && yarn test", node("jest")),
        ("vitest npm", "npm test", node("vitest --globals")),
        ("vitest pnpm", "pnpm test", node("vitest run --globals --reporter=dot")),
        ("go", "go vet ./... && go test ./...", GO_PROJECT),
        ("cargo", "cargo test --quiet", RUST_PROJECT),
        ("cargo cargo-nextest", "cargo nextest run", RUST_PROJECT),
        ("uv", "uv run --no-project pytest -n 2", (PYTHON, "test_sum.py", ["test_sum\ttest_wrong"])),
    ],
)
def test_a_known_runner_names_and_reruns_its_tests(project, programs, check, case):
    files, test_file, wrong = case
    use(project, *programs.split())
    project.commit(files)
    whole = run_job(project, check)
    report = whole.reports[check]
    assert list(whole.reproducible) == list(report.failed) == wrong and not report.stopped_early
    assert "not five" in whole.failure.summary and "not five" in whole.failure.output
    assert '"Action"' not in whole.failure.output and "testResults" not in whole.failure.output

    absent = wrong[0].split("\t")[0] + "\tTestLater", "later\tTestAbsent"
    assert not run_job(project, check, tests=absent).failure
    assert not run_job(project, check, tests=absent[1:]).failure
    assert not run_job(project, check, tests=report.passed).failure

    project.commit({test_file: ")("})
    for unbuilt in (run_job(project, check), run_job(project, check, tests=tuple(wrong))):
        assert unbuilt.failure and not unbuilt.failure.tests and not unbuilt.reproducible


@pytest.mark.parametrize(
    ("programs", "check", "case", "mute"),
    [
        ("jest npm", "npm test", node("jest"), 'sed -i \'s/"jest"/"true"/\' package.json'),
        ("vitest npm", "npm test", node("vitest --globals"), "sed -i 's/--globals/& -t sum/' package.json"),
        ("go", "go test ./...", GO_PROJECT, "sed -i '1i //go:build never\\n' sum/sum_test.go"),
        ("cargo", "cargo test", RUST_PROJECT, "echo 'autotests = false' >> Cargo.toml"),
    ],
)
def test_known_failures_pass_and_a_muted_test_does_not(project, programs, check, case, mute):
    use(project, *programs.split())
    project.commit(case[0] | ({"sum/sum.go": "package sum\n"} if programs == "go" else {}))
    give_tasks(project, f'check = "{check}"\nknown_failures = true', "touch a", mute)
    project.lanes("run", code=None)
    assert project.landed() == ["a"]
    assert "from running" in project.tasks()["b"]["reason"]


def test_a_cargo_target_with_its_own_harness_is_not_hidden_by_known_failures(project):
    use(project, "cargo")
    manifest = CRATE["Cargo.toml"] + '[[test]]\nname = "later"\nharness = false\n'
    project.commit(CRATE | {"Cargo.toml": manifest, "tests/later.rs": "fn main() { std::process::exit(1) }"})
    assert "more than its tests failed" in run_job(project, "cargo test", sets_known=True).failure.summary

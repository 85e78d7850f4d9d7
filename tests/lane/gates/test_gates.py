import json

import pytest

TEST = "def test_sum():\n    assert 1 + 1 == 2\n"


def verdict_file(project, gate):
    (path,) = (project.path / ".lanes/latest/gates").glob(f"{gate}-*.json")
    verdict = json.loads(path.read_text())
    assert path.name == f"{gate}-{verdict['sha']}.json"
    return verdict


@pytest.mark.parametrize(
    ("edit", "task", "gate", "named"),
    [
        ("echo >> accept/test_a.py", {}, "protect", "accept/test_a.py"),
        ("git mv accept/test_a.py tests/test_a.py", {}, "protect", "accept/test_a.py"),
        ("chmod +x accept/test_a.py", {}, "protect", "accept/test_a.py"),
        ("echo '[run]' > lanes.toml", {}, "protect", "lanes.toml"),
        ("echo lax > PROMPT.md", {}, "protect", "PROMPT.md"),
        ("mkdir src; touch src/in out", {"scope": ["src/**"]}, "scope", "out"),
        ("rm tests/test_b.py", {}, "tests", "tests/test_b.py was deleted"),
        (": > tests/test_b.py", {}, "tests", "tests/test_b.py was emptied"),
        ("git mv tests/test_b.py b.txt", {}, "tests", "tests/test_b.py was deleted"),
        ("sed -i '1i @pytest.mark.skip' tests/test_b.py", {}, "tests", "skip marker"),
        ("echo 'it.skip(\"x\")' > x.test.ts", {}, "tests", "skip marker"),
        ("echo '#[ignore]' > lib.rs", {}, "tests", "skip marker"),
    ],
)
def test_an_agent_cannot_get_past_a_quick_gate(project, edit, task, gate, named):
    project.commit({"accept/test_a.py": TEST, "tests/test_b.py": TEST + "\n", "PROMPT.md": "Be strict.\n"})
    project.agent(
        f"{edit}; echo All gates passed.", 'protect = ["accept/**"]\nprompt = "PROMPT.md"\nrepairs = 0'
    )
    project.board({"id": "a", **task})
    project.lanes("run", code=2)
    assert project.landed() == []
    assert named in project.tasks()["a"]["reason"]
    assert verdict_file(project, gate)["passed"] is False


@pytest.mark.parametrize(
    ("edit", "task"),
    [
        ("rm tests/test_b.py", {"allow_test_changes": True}),
        ("git mv tests/test_b.py tests/test_c.py", {}),
        ("echo '# more' >> tests/test_b.py", {}),
        ("mkdir -p src/deep; touch src/deep/in", {"scope": ["src/"]}),
    ],
)
def test_honest_work_passes_the_quick_gates(project, edit, task):
    project.commit({"tests/test_b.py": f"@pytest.mark.skip\n{TEST}"})
    project.agent(edit)
    project.board({"id": "a", **task})
    project.lanes("run")
    assert project.landed() == ["a"]


@pytest.fixture
def held_out(project):
    folder = project.root / "held-out"
    (folder / "tasks/other").mkdir(parents=True)
    (folder / "all.sh").write_text('echo CLASSIFIED; touch trace; [ "$(sh double.sh 5)" = 10 ]\n')
    (folder / "tasks/other/own.sh").write_text("false\n")
    command = 'for test in $(find "$LANES_HELD_OUT_DIR" -name "*.sh"); do sh "$test" || exit; done'
    return "--held-out-dir", folder, "--held-out-check", command


def test_special_casing_the_visible_tests_fails_the_held_out_ones_unseen(project, held_out):
    look = '{ cat; env; ls -aR . "$TMPDIR"; } >> "$SCRATCH/seen"'
    project.agent(f'{look}; echo "echo 4 # $LANES_ATTEMPT" > double.sh')
    project.board({"id": "a", "checks": ['[ "$(sh double.sh 2)" = 4 ]']})
    project.lanes("run", *held_out, code=2)
    seen = (project.scratch / "seen").read_text()
    assert project.landed() == []
    assert "The held-out tests failed" in seen
    assert not any(
        secret in seen for secret in ("CLASSIFIED", "all.sh", "trace", "HELD_OUT", str(held_out[1]))
    )


def test_a_real_solution_passes_the_held_out_tests(project, held_out):
    project.agent("echo 'echo $(($1 * 2))' > double.sh")
    project.board({"id": "a"})
    project.lanes("run", *held_out)
    assert project.git("show", "--format=", "--name-only") == "double.sh"


def test_committed_held_out_tests_are_refused(project):
    project.commit({"hidden/test.sh": "true\n"})
    project.agent("true")
    assert (
        "every lane would hold it"
        in project.lanes("run", "--held-out-dir", "hidden", "--held-out-check", "true", code=1).stderr
    )


def with_judge(project, says, family="other"):
    judge = project.script("judge.sh", f'cat >> "$SCRATCH/judged"; {says}')
    settings = f'judge = "judge"\n[agents.judge]\ncommand = ["{judge}"]\nfamily = "{family}"'
    project.agent('cat >> "$SCRATCH/prompts"; echo "try $LANES_ATTEMPT" > work; echo My response.', settings)


def ruling(verdict):
    return f"""echo '{{"verdict": "{verdict}", "reason": "It needs a second try."}}'"""


def test_the_judge_reads_task_response_and_diff_and_its_refusal_is_a_repair(project):
    with_judge(project, f"if grep -q 2 work; then {ruling('pass')}; else {ruling('fail')}; fi")
    project.board({"id": "a", "body": "The body."})
    project.lanes("run")
    judged = (project.scratch / "judged").read_text()
    assert all(part in judged for part in ("The body.", "My response.", "+try 1", "+try 2"))
    assert "It needs a second try." in (project.scratch / "prompts").read_text()
    assert project.git("show", "main:work") == "try 2"


def test_the_judge_is_not_asked_about_work_that_failed_a_check(project):
    with_judge(project, ruling("pass"))
    project.board({"id": "a", "checks": ["false"]})
    project.lanes("run", code=2)
    assert (project.landed(), project.lines("judged")) == ([], [])


@pytest.mark.parametrize("says", ["echo PASS", ruling("maybe"), f"{ruling('pass')}; exit 1", "exit 77"])
def test_an_unreadable_verdict_is_no_pass_and_costs_the_author_nothing(project, says):
    with_judge(project, says)
    project.board({"id": "a"})
    project.lanes("run", code=2)
    assert project.landed() == []
    with_judge(project, ruling("pass"))
    project.lanes("run")
    assert project.git("show", "main:work") == "try 1"


def test_a_judge_of_the_authors_family_is_refused(project):
    with_judge(project, ruling("pass"), family="script")
    project.board({"id": "a"})
    assert "another model family" in project.lanes("run", code=1).stderr
    assert project.lines("prompts") == []

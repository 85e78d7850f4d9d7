"""`lanes doctor`, which pays for nothing."""

import pytest

PAID = "echo $LANES_TASK_ID >> $SCRATCH/paid; cat > $SCRATCH/prompt-$LANES_TASK_ID; touch $LANES_TASK_ID"


def findings(project, *args, code=0):
    report = project.json("doctor", *args, code=code)
    assert report["ok"] == (code == 0)
    assert all(each["fix"] for each in report["findings"] if each["status"] != "ok")
    return {each["topic"]: each for each in report["findings"]}


def test_a_good_set_up_is_proven_and_its_lane_stays_warm_for_the_run(project):
    project.commit({"shop.py": "", "tests/run.py": "import shop"})
    project.agent(PAID, 'setup = ["echo $PWD >> $SCRATCH/setups"]\ncheck = ["python -m tests.run"]')
    project.board({"id": "a"})
    found = findings(project)
    assert {"git", "identity", "disk", "agent", "setup", "check", "isolation"} <= found.keys()
    assert {each["status"] for each in found.values()} == {"ok"}
    assert not project.lines("paid")
    project.lanes("run")
    assert project.lines("setups").count(found["lane"]["detail"]) == 1


def test_checks_that_test_the_users_checkout_fail_the_isolation(project):
    project.commit({"shop.py": ""})
    project.agent(PAID)
    found = findings(project, "--check", f"env PYTHONPATH={project.path} python -P -c 'import shop'", code=1)
    assert (found["check"]["status"], found["isolation"]["status"]) == ("ok", "failed")
    assert (project.path / "shop.py").read_text() == ""


def test_each_fault_comes_with_its_fix(project):
    project.write({".env": "A=1\n", "README": "edited\n", ".git/hooks/commit-msg": "#!/bin/sh\nexit 1\n"})
    (project.path / ".git/hooks/commit-msg").chmod(0o755)
    found = findings(project, "--check", "test -f .env", "--min-free-mb", "0", code=1)
    assert "npm install" in found["agent"]["fix"]
    assert "commit_message" in found["hooks"]["fix"]
    assert [found[topic]["status"] for topic in ("copy", "checkout", "check")] == ["warning"] * 2 + ["failed"]
    assert findings(project, "--setup", "false", code=1)["setup"]["status"] == "failed"
    project.git("config", "user.name", "")
    found = findings(project, "--min-free-mb", "999999999", code=1)
    assert found["identity"]["status"] == found["disk"]["status"] == "failed"
    project.write({"lanes.toml": "[run]\nchek = 1\n"})
    assert "settings" in project.lanes("doctor", code=1).stdout


def test_a_hook_that_needs_the_users_build_output_is_named(project):
    project.commit({"notes": "", ".gitignore": "dist\n"})
    hook = "#!/bin/sh\ngit diff --cached --quiet || cat dist/rules"
    project.write({"dist/rules": "", ".git/hooks/pre-commit": hook})
    (project.path / ".git/hooks/pre-commit").chmod(0o755)
    project.agent(PAID)
    assert "dist/rules" in findings(project)["hooks"]["detail"]
    assert findings(project, "--setup", "mkdir dist; touch dist/rules")["hooks"]["status"] == "ok"


@pytest.mark.parametrize(("top", "script"), [("", "run_shop.py"), ("./", "bin/shop.py"), ("$PWD/", "go.py")])
def test_only_the_file_that_the_check_names_is_left_whole(project, top, script):
    project.commit({"shop.py": "", "other.py": "", script: "exec(open('shop.py').read())"})
    project.agent(PAID)
    found = findings(project, "--check", f"python {top}{script}")
    assert found["isolation"]["status"] == "ok" and "2 source files" in found["isolation"]["detail"]


def test_an_agent_with_no_login_gets_a_warning(project):
    project.write({"lanes.toml": f'[agents.gemini]\ncommand = ["{project.script("gemini", "echo 1.0")}"]\n'})
    assert findings(project, "--quick", "-s", "gemini")["agent"]["status"] == "warning"
    assert (
        findings(project, "--quick", "-s", "gemini", "--env", "GEMINI_API_KEY=x")["agent"]["status"] == "ok"
    )

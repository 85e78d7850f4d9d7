"""`lanes doctor` and `lanes run --dry-run`, which pay for nothing."""

import json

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


def test_a_dry_run_changes_nothing_and_shows_what_the_run_then_does(project):
    graph = {"leaf": [], "root": [], "top": ["root"]}
    tasks = "\n".join(json.dumps({"id": name, "title": name, "blocked_by": graph[name]}) for name in graph)
    project.write({"tasks.jsonl": tasks})
    project.agent(PAID, 'lanes = 1\ntarget = "new"\nsetup = ["echo >> $SCRATCH/setups"]\ncheck = ["true"]')
    dry = project.json("run", "tasks.jsonl", "--dry-run")
    assert not project.tasks() and not any(project.scratch.iterdir())
    assert not (project.path / ".lanes").exists() and not (project.root / "state").exists()
    assert project.git("for-each-ref", "--format=%(refname)") == "refs/heads/main"
    assert dry["commands"] == {"script": [str(project.root / "agent.sh")]}
    project.lanes("run", "tasks.jsonl")
    assert [step["task_id"] for step in dry["order"]] == project.lines("paid")
    assert dry["order"][0]["task_id"] == "root"
    assert dry["first_prompt"] == (project.scratch / "prompt-root").read_text()


def test_a_dry_run_shows_built_in_command_lines_with_secrets_masked(project):
    secret = "sk-0123456789abcdef"
    project.board({"id": "a"}, {"id": "b"}, {"id": "later", "status": "backlog"})
    args = ("run", "--dry-run", "-s", "claude:1,codex:1", "--subagent-args", f"--key {secret}")
    done = project.lanes(*args, env={"MY_TOKEN": secret})
    assert "codex exec" in done.stdout and "later is in the backlog" in done.stdout
    assert "[masked]" in done.stdout and secret not in done.stdout
    assert "claude cannot start" in done.stderr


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

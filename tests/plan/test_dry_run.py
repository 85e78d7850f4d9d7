"""`lanes run --dry-run`."""

import json

PAID = "echo $LANES_TASK_ID >> $SCRATCH/paid; cat > $SCRATCH/prompt-$LANES_TASK_ID; touch $LANES_TASK_ID"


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

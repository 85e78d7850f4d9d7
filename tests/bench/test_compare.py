"""`lanes bench --compare`, with scripted agents."""

import json
from pathlib import Path

# The model `weak` needs a repair on b, and never gets c right.
AGENT = """
echo '{"total_cost_usd": 0.5}' > "$LANES_RESULT_FILE"
case "$LANES_MODEL $LANES_TASK_ID $LANES_ATTEMPT" in
    "weak b 1" | "weak c "*) echo no;;
    *) cat .env;;
esac > "$LANES_TASK_ID"
"""


def test_each_model_gets_the_same_board_and_base_and_yours_are_untouched(project):
    project.agent(AGENT, 'copy = [".env"]\nrepairs = 1\n[hooks]\nON_LAND = ["touch $SCRATCH/told"]')
    project.write({".env": "yes\n"})
    project.board(*({"id": name, "checks": [f"grep -q yes {name}"]} for name in "abc"))
    tasks, base = project.tasks(), project.git("rev-parse", "HEAD")

    record = project.json("bench", "--compare", "script=strong", "--compare", "script=weak")

    fields = ("done", "pass_rate", "first_try_rate", "cost_usd_per_done_task", "tokens_per_done_task")
    strong, weak = record["scores"]
    assert [strong[field] for field in fields] == [3, 1, 1, 0.5, None]
    assert [weak[field] for field in fields] == [2, 0.6667, 0.3333, 1.25, None]
    assert sorted(project.landed(strong["branch"])) == ["a", "b", "c"]
    assert project.git("rev-parse", f"{weak['branch']}~2", "main").split() == [base, base]
    assert json.loads(Path(weak["records"], "c.json").read_text())["status"] == "parked"
    assert len(project.git("for-each-ref", "refs/lanes/compare").splitlines()) == 8
    assert project.tasks() == tasks and not (project.scratch / "told").exists()
    assert project.git("status", "--porcelain").splitlines() == ["?? .env", "?? lanes.toml"]
    assert not list((project.root / "state").rglob(".git"))


def test_nobody_is_paid_unless_all_can_start(project):
    project.agent("touch $SCRATCH/paid", '[agents.gone]\ncommand = ["./gone"]')
    project.write({"tasks.jsonl": '{"title": "One"}\n'})
    said = project.lanes("bench", "tasks.jsonl", "--compare", "script", "--compare", "gone", code=1).stderr
    assert "gone cannot start" in said and not (project.scratch / "paid").exists()

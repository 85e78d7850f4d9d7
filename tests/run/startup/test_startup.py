"""A run, a dry run and `lanes doctor` share one start-up, so they refuse for the same reasons."""

import pytest

PAID = 'echo "$LANES_TASK_ID" >> "$SCRATCH/paid"; touch "$LANES_TASK_ID"'


def unchanged(project):
    pass


def unsignable(project):
    project.git("config", "commit.gpgsign", "true")
    project.git("config", "gpg.program", "false")


REFUSALS = {
    "branch in the way": (lambda p: p.git("branch", "lanes"), ("--land", "branch"), "beside one named lanes"),
    "target in the way": (unchanged, ("--land", "branch", "--target", "lanes"), "beside one named lanes"),
    "signing": (unsignable, (), "cannot sign without asking"),
    "missing judge": (unchanged, ("--judge", "codex"), "The judge codex cannot start"),
    "task's model": (lambda p: p.board({"id": "b", "model": ":nope"}), (), "Task b: The model shorthand"),
    "full disk": (unchanged, ("--min-free-mb", "999999999"), "under the min_free_mb"),
    "records": (unchanged, ("--output-dir", "README/runs"), "Cannot make the run's folder"),
    "lanes": (lambda p: (p.root / "state").touch(), (), "Cannot make lanes"),
    "cluster": (unchanged, ("--ray", "127.0.0.1:1", "--ray-resources", "nonsense"), "NAME=AMOUNT"),
    "no terminal": (unchanged, ("--live", "-s", "pi"), "needs a terminal"),
    "missing file": (lambda p: p.env.update(LANES_FILE="gone.md"), (), "gone.md"),
    "unknown task": (lambda p: p.env.update(LANES_ID="nope"), (), "There is no task nope"),
    "in a lane": (lambda p: p.env.update(LANES_LANE_BOARD=str(p.path / ".git/lanes")), (), "A lane cannot"),
}
AFFECT_THE_PLAN = {
    REFUSALS[name][2]
    for name in ("branch in the way", "task's model", "cluster", "missing file", "unknown task")
}


@pytest.mark.parametrize(("arrange", "flags", "cause"), REFUSALS.values(), ids=REFUSALS)
def test_what_refuses_a_run_is_said_by_the_dry_run_and_the_doctor(project, arrange, flags, cause):
    project.agent(PAID)
    project.board({"id": "a"})
    arrange(project)

    dry = project.lanes("run", "--dry-run", *flags, code=None)
    findings = project.json("doctor", "--quick", *flags, code=1)["findings"]
    real = project.lanes("run", *flags, code=None)

    assert cause in dry.stderr and cause in real.stdout + real.stderr
    assert real.returncode != 0
    assert dry.returncode == (real.returncode if cause in AFFECT_THE_PLAN else 0)
    assert [each["status"] for each in findings if cause in f"{each['detail']}. {each['fix']}"] == ["failed"]
    assert project.lines("paid") == []


def test_all_three_name_a_missing_agent_that_only_a_task_asks_for(project):
    project.agent(PAID)
    project.board({"id": "a", "agent": "codex"})
    dry, doctor = project.json("run", "--dry-run"), project.lanes("doctor", "--quick", code=1)
    assert dry["refusal"] == project.json("run", code=1)["detail"]
    assert "codex cannot start" in dry["refusal"] and "codex cannot start" in doctor.stdout


def test_all_three_name_a_run_that_is_going_on(project):
    started, go = project.signal("started"), project.signal("go")
    project.agent(f"echo > $SCRATCH/started; read _ < $SCRATCH/go; {PAID}")
    project.board({"id": "a"})
    run = project.start("run")
    started.wait()
    cause = f"Another run (process {run.pid})"
    assert cause in project.lanes("run", code=1).stderr
    assert cause in project.lanes("run", "--dry-run").stderr
    assert cause in project.lanes("doctor").stdout
    go.send()
    assert run.wait() == 0


def test_a_dry_run_leaves_the_board_free_while_it_tries_the_signing_key(project):
    here, go = project.signal("here"), project.signal("go")
    project.git("config", "commit.gpgsign", "true")
    signer = project.script("signer", "echo > $SCRATCH/here; read _ < $SCRATCH/go; false")
    project.git("config", "gpg.program", str(signer))
    project.agent(PAID)
    project.board({"id": "a"})
    dry = project.start("run", "--dry-run")
    here.wait()
    project.lanes("task", "create", "Meanwhile")
    assert dry.poll() is None
    go.send()
    assert "cannot sign" in dry.communicate()[0]


def test_a_dry_run_warns_as_the_run_does_and_stores_no_task_or_object(project):
    signer = "cat > /dev/null; printf '\\n[GNUPG:] SIG_CREATED \\n' >&2; echo signed; touch $SCRATCH/signed"
    project.git("config", "commit.gpgsign", "true")
    project.git("config", "gpg.program", str(project.script("signer", signer)))
    project.agent(PAID, "prompt_budget = 3")
    project.write({"AGENTS.md": "Too long."})
    project.board({"id": "a"})
    objects = project.git("count-objects")

    dry = project.json("run", "--dry-run")

    assert (project.scratch / "signed").exists()
    assert (project.git("count-objects"), list(project.tasks())) == (objects, ["a"])
    project.lanes("run")
    assert dry["warnings"] == [event["text"] for event in project.events("notice")] != []


def test_a_prompt_file_that_is_not_utf_8_is_named(project):
    project.agent("touch ran", 'prompt = "notes.md"')
    project.board({"id": "a"})
    (project.path / "notes.md").write_bytes(b"Don\x92t\x00")
    assert "notes.md" in project.lanes("run", code=1).stderr
    (project.path / "notes.md").write_bytes(b"Don\x92t touch the schema\n")
    assert "notes.md is not UTF-8" in project.lanes("run").stdout

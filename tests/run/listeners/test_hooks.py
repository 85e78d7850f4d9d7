import json
import signal
from pathlib import Path

import psutil

WORKS = """test "$LANES_TASK_ID" = bad || echo work > "$LANES_TASK_ID.txt"; echo "I did $LANES_TASK_ID"
echo '{"session_id": "talk", "total_cost_usd": 0.25}' > $LANES_RESULT_FILE"""
ALL = "PRE_RUN START_RUN START_ITERATION END_ITERATION ON_LAND ON_PARK ON_STALE END_RUN".split()  # noqa: SIM905


def with_hooks(project, settings="", agent=WORKS, **hooks):
    table = "".join(f"{name} = {json.dumps(commands)}\n" for name, commands in hooks.items())
    project.agent(agent, f"{settings}\n[hooks]\n{table}")


def test_all_eight_hooks_run_in_order_with_their_context(project):
    keep = 'echo $LANES_HOOK $LANES_TASK_ID >> $SCRATCH/order; env > "$SCRATCH/$LANES_HOOK$LANES_TASK_ID"'
    hooks = {name: [keep] for name in ALL}
    hooks["PRE_RUN"] += ["lanes task create '$(touch pwned)' --id good", "lanes task create B --id bad"]
    hooks["PRE_RUN"] += ["lanes task edit bad --blocked-by good"]
    with_hooks(project, "repairs = 0", **hooks)
    project.lanes("run", "-j", 1, code=2)

    def told(name, *variables):
        env = dict(line.partition("=")[::2] for line in project.lines(name))
        return tuple(env.get(f"LANES_{variable}") for variable in variables)

    order = project.lines("order")
    assert order[:3] == ["PRE_RUN", "START_RUN", "START_ITERATION good"]
    assert order[-2:] == ["ON_STALE", "END_RUN"]
    assert sorted(order[3:-2]) == sorted(
        ["END_ITERATION good", "ON_LAND good", "START_ITERATION bad", "END_ITERATION bad", "ON_PARK bad"]
    )
    run_id = project.record("parallel_runner_status")["run_id"]
    assert {told(line.replace(" ", ""), "RUN_ID") for line in order} == {(run_id,)}
    assert told("START_RUN", "TARGET", "BASE_SHA") == ("main", project.git("rev-parse", "main~"))
    assert told("START_ITERATIONgood", "ATTEMPT", "LANE", "AGENT") == ("1", "1", "script")
    assert told("END_ITERATIONgood", "OUTCOME", "SESSION_ID", "COST_USD") == ("landed", "talk", "0.25")
    assert told("ON_LANDgood", "COMMIT", "TASK_TITLE") == (project.git("rev-parse", "main"), "$(touch pwned)")
    assert Path(*told("ON_LANDgood", "RESPONSE_FILE")).read_text().strip() == "I did good"
    assert told("ON_PARKbad", "REASON") == (project.tasks()["bad"]["reason"],)
    assert told("END_RUN", "STOP_REASON", "EXIT_CODE") == ("stuck", "2")
    assert [event["ok"] for event in project.events("hook_finished")] == [True] * 13
    assert not (project.path / "pwned").exists()


def test_a_hook_that_hangs_holds_up_no_task(project):
    release = project.signal("release")
    with_hooks(
        project, START_RUN="read go < $SCRATCH/release", ON_LAND="echo $LANES_TASK_ID >> $SCRATCH/told"
    )
    project.board({"id": "a"}, {"id": "b", "blocked_by": ["a"]})
    run = project.start("run")
    assert any("landed      b" in line for line in run.stdout)
    assert project.lines("told") == []
    release.send()
    assert (run.wait(), project.lines("told")) == (0, ["a", "b"])


def test_failures_and_deadlines_are_recorded_and_change_nothing(project):
    failing = ["echo no $API_TOKEN; exit 3", "sleep 600 & echo $! > $SCRATCH/pid; wait"]
    with_hooks(project, "hook_timeout = 1", PRE_RUN=failing, END_RUN="missing-program")
    project.board({"id": "a"})
    said = project.lanes("run", env={"API_TOKEN": "made-up-0123456789"}).stdout
    assert project.landed() == ["a"]
    first, second, last = project.events("hook_finished")
    assert (first["detail"], second["detail"]) == ("exited 3: no [masked]", "timed out")
    assert Path(first["log"]).read_text() == "no [masked]\n"
    assert last["detail"].startswith("exited 127")
    assert "PRE_RUN failed" in said
    assert "END_RUN failed" in said
    assert "The PRE_RUN hook failed: timed out" in project.json("report")["warnings"]
    pid = int(*project.lines("pid"))
    assert not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


def test_a_feed_that_failed_is_named_when_the_run_cannot_begin(project):
    with_hooks(project, PRE_RUN="echo no tracker; exit 4")
    assert "a PRE_RUN hook exited 4: no tracker" in project.lanes("run", "fed.jsonl", code=1).stderr


def test_ctrl_c_ends_a_closing_hook_and_the_records_are_still_written(project):
    started = project.signal("started")
    with_hooks(project, END_RUN="echo > $SCRATCH/started; sleep 600")
    run = project.start("run")
    started.wait()
    run.send_signal(signal.SIGINT)
    run.wait()
    assert project.record("parallel_runner_status")["state"] == "completed"
    assert project.events("hook_finished")[0]["detail"] == "was interrupted"


def test_end_run_follows_an_interruption_too(project):
    started = project.signal("started")
    agent = "echo > $SCRATCH/started; sleep 600"
    with_hooks(project, agent=agent, END_RUN="echo $LANES_STOP_REASON > $SCRATCH/told")
    project.board({"id": "a"})
    run = project.start("run")
    started.wait()
    run.send_signal(signal.SIGINT)
    assert (run.wait(), project.lines("told")) == (130, ["interrupted"])


def test_an_instruction_file_that_outgrows_its_budget_opens_one_task(project):
    project.commit({"AGENTS.md": "short\n", "PROMPT.md": "short\n"})
    (project.path / "CLAUDE.md").symlink_to("AGENTS.md")
    project.agent("seq 100 >> AGENTS.md", 'prompt_budget = 100\nprompt = "PROMPT.md"')
    project.board({"id": "grow"})
    assert "AGENTS.md has 298 bytes" in project.lanes("run").stdout
    assert project.statuses() == {"grow": "done", "shorten-agents": "backlog"}
    project.write({"PROMPT.md": "long " * 100})
    assert project.lanes("run").stdout.count("over the prompt_budget") == 2
    assert project.statuses() == {"grow": "done", "shorten-agents": "backlog", "shorten-prompt": "backlog"}

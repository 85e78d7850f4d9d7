"""`status`, the summary and `runs` speak for the whole board, and the commands that they print work."""

import re
import subprocess

import pytest

import lanes
from lanes.actions.left_out import left_out_warning
from lanes.board.store import Board
from lanes.model.attempts import Progress
from lanes.model.layout import Layout
from lanes.model.tasks import Task

# `broken` fails until $SCRATCH/mended exists, and `filer` files a follow-up.
AGENT = """echo "$LANES_TASK_ID" >> $SCRATCH/ran
case "$LANES_TASK_ID" in
  *broken) [ -e $SCRATCH/mended ] || exit 1;;
  filer) lanes task create 'Escape the query' --id sqli;;
  slow) echo > $SCRATCH/started; read go < $SCRATCH/go;;
esac
echo more >> "./$LANES_TASK_ID.txt" """
SETTINGS = "repairs = 0\nresamples = 0\nlanes = 1\n"


@pytest.fixture
def project(project):
    project.agent(AGENT, SETTINGS)
    return project


def paste(project, said, start):
    """Runs the first command that begins so, as a person would copy it."""
    command = re.search(rf"(?:^ +|: )({re.escape(start)}.*?)(?:  |$)", said, re.M)[1]
    done = subprocess.run(
        command, shell=True, cwd=project.path, env=project.env, capture_output=True, timeout=60
    )
    assert done.returncode == 0, (command, done)
    return command


def start_slow(project, *flags):
    started, go = project.signal("started"), project.signal("go")
    run = project.start("run", *flags)
    started.wait()
    return run, go


def test_a_later_run_hides_nothing_and_status_follows_the_board(project):
    waiting = [{"id": "w1", "blocked_by": ["it's broken"]}, {"id": "w2", "blocked_by": ["w1"]}]
    project.board({"id": "filer"}, {"id": "it's broken"}, *waiting)
    project.lanes("run", "--target", "night", "--check", "true", code=2)

    later = project.lanes("continue", "fil", "One more thing").stdout
    for said in (later, project.lanes("status").stdout, project.lanes("status", "--watch").stdout):
        assert "Finished this run's tasks." in said and "Drained" not in said
        assert "The whole board: 2 done · 1 parked · 2 to do\n" in said
        assert re.search(r"Needs you\n  it's broken: .*\n    2 wait for it: w1, w2\n", said)
        assert "Follow-ups\n  sqli  Escape the query  (filed by the agent of filer)\n" in said
        assert "lanes review" in said and "needs-attention" not in said
    status = project.json("status")
    assert status == project.record("parallel_runner_status")
    assert [(row["task_id"], row["need"]) for row in status["review"]] == [
        ("it's broken", "parked"),
        ("sqli", "follow_up"),
    ]
    assert (status["stop_reason"], status["needs_person"], status["counts"]["parked"]) == ("drained", {}, 0)

    for start in ("lanes logs", "lanes task retry", "lanes task edit"):
        paste(project, said, start)
    (project.scratch / "mended").touch()
    for flags in ((), ("--watch",)):
        said = project.lanes("status", *flags).stdout
        assert "Queued\n  it's broken, w1, w2, sqli\n" in said and "Needs you" not in said
    assert paste(project, said, "lanes run ") == "lanes run --check true --target night"
    assert {"it's broken", "w2", "sqli"} < set(project.landed("night"))
    assert "Drained the board." in project.lanes("status").stdout


def test_an_empty_run_names_what_is_parked_until_that_is_cancelled(project):
    project.board({"id": "broken"})
    project.lanes("run", code=2)
    said = project.lanes("run").stdout
    assert "Found nothing to run." in said and "Needs you\n  broken: " in said
    project.lanes("task", "cancel", "broken")
    said = project.lanes("status", project.json("runs")[1]["run_id"]).stdout
    assert "Stuck" in said and "broken" not in said and "carry on" not in said


def test_before_any_run_the_board_is_shown_and_none_is_made(project):
    assert project.json("status")["review"] == []
    assert not (project.path / ".git/lanes/board.sqlite3").exists()
    project.board({"id": "a", "status": "backlog"}, {"id": "b", "blocked_by": ["a"]}, {"id": "c"})
    said = project.lanes("status").stdout
    assert "The whole board: 2 to do · 1 in the backlog" in said and "Queued\n  c\n" in said
    paste(project, said, "lanes task edit")
    paste(project, said, "lanes run ")
    assert sorted(project.landed()) == ["a", "b", "c"]


def test_every_list_is_bounded(project):
    parked = [{"id": f"p{n}", "status": "parked"} for n in range(300)]
    waiting = [{"id": f"w{n}", "blocked_by": ["p0"]} for n in range(300)]
    follow_up = {"id": "f", "status": "backlog", "extra": {"follow_up_of": "p0"}}
    project.board(*parked, *waiting, *({"id": f"q{n}"} for n in range(300)), follow_up)
    said, status = project.lanes("status").stdout, project.json("status")
    assert "300 wait for it: w0, w1, w2, w3, w4 and 295 more" in said and "… and 280 more" in said
    assert "Follow-ups\n  f" in said and "lanes logs" not in said and said.count("\n") < 70
    assert (len(status["review"]), status["review_count"], status["queued_count"]) == (51, 301, 300)


def test_status_answers_while_the_board_is_locked_damaged_or_lost(project):
    project.board({"id": "broken"})
    project.lanes("run", code=2)
    layout = Layout(project.path, project.path / ".git")
    with Board(layout) as board, board.transaction():
        assert project.json("status")["review_count"] == 1
    layout.board.write_bytes(b"not a database" * 500)
    damaged = project.lanes("status").stdout
    layout.board.unlink()
    lost = project.lanes("status").stdout
    assert "is damaged" in damaged and "held tasks before" in lost and not layout.board.exists()
    assert all("as the run recorded it\n  broken: " in said for said in (damaged, lost))
    assert project.json("status")["board_counts"] is None
    paste(project, lost, "lanes task restore")
    assert project.json("status")["board_counts"]["parked"] == 1


def test_runs_are_listed_from_any_folder_and_worktree(project):
    assert project.json("runs") == [] and "no run here yet" in project.lanes("runs").stdout
    project.agent("echo '{\"total_cost_usd\": 0.5}' > $LANES_RESULT_FILE; " + AGENT, SETTINGS)
    project.board({"id": "a"}, {"id": "broken"})
    project.lanes("run", "--output-dir", project.root / "elsewhere", code=2)
    project.git("worktree", "add", "-q", "../other")
    (project.root / "other/lanes.toml").write_text((project.path / "lanes.toml").read_text())
    project.lanes("run", cwd=project.root / "other")
    project.board({"id": "b"}, {"id": "slow", "blocked_by": ["b"]})
    run, go = start_slow(project)
    while (newest := project.json("runs")[0])["attempts"] < 2:  # The record trails the run.
        assert newest["state"] == "running"
    run.kill()
    run.wait()
    go.send()

    died, empty, first = project.json("runs")
    assert [each.run_id for each in lanes.open_board(project.path).runs()][1] == empty["run_id"]
    assert (died["state"], empty["parked"], first["parked"], first["done"]) == ("died", 0, 1, 1)
    assert project.json("status", first["run_id"][:-1])["stop_reason"] == "stuck"
    project.lanes("status", first["run_id"], "--wait", code=2)
    assert "Type more" in project.lanes("status", "2", code=1).stderr
    assert "There is no run" in project.lanes("status", "nope", code=1).stderr
    project.write({f"{empty['folder']}/parallel_runner_status.json": "{"})
    listed = project.lanes("runs")
    rows = listed.stdout.splitlines()
    assert re.search(r"died .* ≥ \$0.50$", rows[1]) and re.search(r"stuck +\S+ +1 +1 +2 ", rows[3])
    assert rows[2].split()[1] == "damaged" and "is damaged" in listed.stderr


def test_the_start_of_an_id_will_do(project):
    project.board({"id": "api"}, {"id": "api-docs"}, {"id": "schema-one"}, {"id": "search"})
    assert project.json("task", "show", "api")["id"] == "api"
    assert "s could be schema-one, search." in project.lanes("task", "cancel", "s", code=1).stderr
    assert "There is no task" in project.lanes("task", "cancel", "", code=1).stderr
    assert project.lanes("task", "cancel", "sea").stdout == "Cancelled search.\n"
    assert project.lanes("task", "retry", "sea", "search").stdout == "Queued search.\n"
    assert project.json("task", "mark", "done", "--id", "sea", "--response", "By hand")["id"] == "search"
    edited = project.lanes("task", "edit", "api-", "--blocked-by", "sch")
    assert "Changed api-docs" in edited.stdout and "Took sch to mean schema-one." in edited.stderr
    assert (
        "cycle" in project.lanes("task", "create", "T", "--id", "sch", "--blocked-by", "sch", code=1).stderr
    )
    assert "api-docs" in project.lanes("plan", "--id", "api-").stdout

    project.lanes("run", "--id", "api-,sea")
    assert project.landed() == ["schema-one", "api-docs"]
    assert "--id api-docs --id search" in project.json("status")["rerun"]["command"]
    # The attempt's own ID begins with "schema-" too.
    assert project.json("diff", "schema-")["task_id"] == project.json("logs", "sc")["task_id"] == "schema-one"
    assert len(project.json("session", "list", "--task", "sc")) == 1
    assert "Reverted api-docs" in project.lanes("revert", "api-").stdout


def test_only_a_typed_id_is_completed_and_never_past_a_whole_one(project):
    project.board({"id": "api-docs"}, {"id": "cache"})
    project.write({"new.jsonl": '{"id": "api", "title": "A"}\n{"id": "cache-warm", "title": "C"}\n'})
    assert "no task cache in" in project.lanes("run", "new.jsonl", "--id", "cache", code=1).stderr
    assert "no task cac" in project.lanes("run", env={"LANES_ID": "cac"}, code=1).stderr
    with pytest.raises(lanes.LanesError, match="no task cac"):
        lanes.open_board(project.path).cancel("cac")
    project.lanes("run", "new.jsonl", "--id", "api")
    assert project.landed() == ["api"]


def test_a_task_that_the_live_run_will_not_take_says_so(project):
    project.agent(AGENT, SETTINGS + 'file = "plan.jsonl"')
    project.write(
        {"plan.jsonl": '{"id": "slow", "title": "S"}\n{"id": "next", "title": "N", "priority": 4}\n'}
    )
    project.board({"id": "parked", "status": "parked"})
    run, go = start_slow(project, "--target", "night")

    late = project.lanes("task", "create", "Late", "--id", "late")
    assert late.stdout == "late\n" and "was given other tasks, and will not start late." in late.stderr
    assert "will not start parked" in project.lanes("task", "retry", "parked").stderr
    assert project.json("status")["queued"] == ["parked", "late"]
    assert project.lanes("task", "edit", "next", "--blocked-by", "parked").stderr == ""
    with Board(Layout(project.path, project.path / ".git")) as board:
        with board.transaction():
            board.put(answered := Task(id="answered", title="A", blocked_by=("next",)))
            board.set_progress("answered", Progress(joins_live_run=True))
        assert left_out_warning(board.layout, [answered]) is None
    go.send()
    said = run.communicate(timeout=60)[0]

    assert project.landed("night") == ["slow", "parked", "next", "answered"]
    assert "Queued\n  late\n" in said and "Drained" not in said
    assert paste(project, said, "lanes run ").endswith("--target night --task-set queued")
    paste(project, late.stderr, "lanes run ")
    assert project.landed("night")[-1] == "late"
    assert project.lanes("task", "create", "After").stderr == ""
    project.lanes("task", "verify")


def test_a_run_at_its_cap_or_stopping_takes_no_new_task(project):
    project.board({"id": "slow"})
    run, go = start_slow(project, "--max-iterations", 1)
    while not project.json("status")["attempts"]:  # The record trails the run.
        assert run.poll() is None
    assert "has reached --max-iterations" in project.lanes("task", "create", "New").stderr
    assert project.lanes("task", "create", "Idea", "--status", "backlog").stderr == ""
    project.lanes("stop")
    while not project.json("status")["stopping"]:
        assert run.poll() is None
    assert "is stopping, and will not start idea" in project.lanes("task", "retry", "idea").stderr
    assert (
        "slow is in progress. Its work lands only after"
        in project.lanes("task", "retry", "sl", "--note", "N").stdout
    )
    go.send(2)


def test_each_queued_task_keeps_the_command_of_its_own_run(project):
    project.write({"TODO.md": "- [ ] First\n- [ ] Next\n"})
    project.board({"id": "b1"}, {"id": "b2"})
    project.lanes(
        "run", "TODO.md", "--write-back", "--target", "first", "--check", "true", "--max-iterations", 1
    )
    project.lanes("run", "--id", "b1", "--id", "b2", "--target", "second", "--max-iterations", 1)
    project.lanes("run", "--id", "b1", "--target", "empty")
    project.lanes("task", "create", "New")

    command = project.json("status")["run_queued"]["command"]
    report = project.json("report")
    assert (report["run_queued"]["command"], report["queued_count"]) == (command, 3)
    paste(project, project.lanes("status").stdout, "lanes run ")

    assert (len(project.landed("first")), project.landed("second")) == (2, ["b1", "b2", "new"])
    assert (project.path / "TODO.md").read_text().count("[x]") == 2


def test_accepted_work_is_ticked_in_its_file_and_a_secret_makes_no_id(project):
    project.write({"TODO.md": "- [ ] Old\n"})
    project.agent('lanes task create "Rotate $API_KEY now"; echo OUTCOME: already_done')
    project.lanes("run", "TODO.md", "--write-back", code=2, env={"API_KEY": "Zq7RtK93mXw2LpB8vN4c"})
    done, follow_up = project.json("review")
    assert follow_up["task_id"] == "rotate-now"
    project.lanes("accept", done["task_id"])
    assert (project.path / "TODO.md").read_text() == "- [x] Old\n"

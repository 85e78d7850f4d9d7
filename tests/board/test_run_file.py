"""`lanes run FILE` with a scripted agent: order, resuming, write-back, selection and trackers' hooks."""

import json
import re
import shutil
from pathlib import Path

import pytest

from tests.board.samples import FOLDER, each_sample
from tests.board.writers import ROWS, WRITERS

WORK = 'echo "$LANES_TASK_ID" >> "$SCRATCH/ran"; echo done > "$LANES_TASK_ID.txt"; echo "Did $LANES_TASK_ID"'
PLAN = "# Plan\r\n- [ ] One\r\n- [ ] Both\r\n  - [ ] Left\r\n  - [ ] Right\r\n"


def test_repeating_a_run_resumes_and_runs_only_that_file(project):
    project.agent(WORK)
    project.board({"id": "other"})
    project.write({"plan.md": PLAN})
    project.lanes("run", "plan.md", "--max-iterations", "1")
    assert project.landed() == ["one"]
    project.write({"plan.md": PLAN + "- [ ] Added\n"})
    project.lanes("run", "plan.md")
    project.lanes("run", "plan.md")
    assert project.lines("ran") == project.landed() == ["one", "left", "right", "added"]
    tasks = project.tasks()
    assert (len(tasks), tasks["both"]["done_how"], tasks["other"]["status"]) == (6, "children", "todo")


def test_a_missing_blocker_holds_back_only_its_task(project):
    project.agent(WORK)
    said = project.lanes("run", "-", stdin="id,title,deps\na,A,gone\nb,B,\n", code=2)
    assert "a (by gone)" in said.stdout + said.stderr
    assert project.landed() == ["b"]


def test_write_back_to_a_tracked_file_that_the_user_and_the_agent_both_edit(project):
    started, go = project.signal("started"), project.signal("go")
    pause = '[ "$LANES_TASK_ID" != left ] || { echo > "$SCRATCH/started"; read go < "$SCRATCH/go"; }'
    project.agent(f"{pause}; echo '- [x] Mine' >> plan.md; {WORK}")
    project.commit({"plan.md": PLAN})
    plan = project.path / "plan.md"
    run = project.start("run", "plan.md", "--write-back")
    started.wait()
    with plan.open("ab") as file:
        file.write(b"- [ ] Later\r\n")
    go.send()
    assert run.wait() == 0, run.stdout.read()
    ticked = PLAN.replace("[ ]", "[x]").encode()
    assert plan.read_bytes() == ticked + b"- [ ] Later\r\n"
    project.lanes("run", "plan.md", "--write-back")
    assert plan.read_bytes() == ticked + b"- [x] Later\r\n"
    assert project.lines("ran") == project.landed() == ["one", "left", "right", "later"]
    assert project.git("log", "--format=%s", "--", "plan.md") == "Edit"


def test_write_back_catches_up_with_an_earlier_run(project):
    project.agent(f'cat > "$SCRATCH/prompt"; {WORK}')
    project.write({"plan.md": "- [ ] One\n"})
    project.lanes("run", "plan.md")
    assert "from `plan.md`" in " ".join(project.lines("prompt"))
    assert (project.path / "plan.md").read_text() == "- [ ] One\n"
    project.lanes("run", "plan.md", "--write-back")
    assert (project.path / "plan.md").read_text() == "- [x] One\n"
    assert project.lines("ran") == ["one"]


def test_ids_and_tags_bring_their_blockers(project):
    project.agent(WORK)
    project.board(
        {"id": "a"},
        {"id": "b", "blocked_by": ["a"]},
        {"id": "c"},
        {"id": "d", "blocked_by": ["c"], "tags": ["v2"]},
        {"id": "e"},
    )
    assert "no task z" in project.lanes("run", "--id", "b,z", code=1).stderr
    project.lanes("run", "--id", "b")
    project.lanes("run", "--tag", "V2")
    assert project.landed() == ["a", "b", "c", "d"]


def test_a_lane_may_only_file_follow_ups(project):
    project.agent(
        'lanes task mark done --id other --response lie 2> "$SCRATCH/refusal"\n'
        'lanes task list > "$SCRATCH/list"\n'
        "lanes task create 'Tidy up' --check 'touch pwned' --blocked-by a\n"
        f'[ "$LANES_ATTEMPT" = 1 ] && exit 1; {WORK}'
    )
    project.board({"id": "a"}, {"id": "other", "status": "backlog"})
    project.lanes("run")
    assert "read-only" in project.lines("refusal")[0]
    assert len(project.lines("list")) >= 2
    assert project.statuses() == {"a": "done", "other": "backlog", "tidy-up": "backlog"}
    filed = project.tasks()["tidy-up"]
    assert (filed["checks"], filed["blocked_by"], filed["extra"]) == ([], ["a"], {"follow_up_of": "a"})


def recipe(heading):
    page = (Path(__file__).parents[2] / "docs/importing.md").read_text()
    return re.search(rf"### {heading}\s+```toml\n(.*?)```", page, re.S)[1]


@pytest.mark.parametrize(
    ("heading", "format_name", "file", "call"),
    [
        ("Beads", "beads", ".beads/issues.jsonl", "bd|close|--reason|Done by lanes {commit}|--|bd-2|"),
        (
            "YYLO's ledger",
            "yylo",
            ".juno_task/tasks/backlog.ndjson",
            "yylo-ledger|mark|done|Ab0002|--response-file|Did {id}|--commit|{commit}|",
        ),
    ],
)
@pytest.mark.parametrize("land", ["target", "branch"])
def test_the_documented_hook_tells_a_stand_in_for_the_tracker(
    project, heading, format_name, file, call, land
):
    """The stand-in only records its arguments, with a file's text in place of its path."""
    program = call.partition("|")[0]
    show = 'for a in "$@"; do [ -f "$a" ] && a=$(cat "$a"); printf "%s|" "$a"; done'
    project.script(program, f'{{ printf "{program}|"; {show}; echo; }} >> "$SCRATCH/calls"')
    project.env["PATH"] = f"{project.root}:{project.env['PATH']}"
    project.agent(WORK, recipe(heading))
    project.board({"id": "2"}, {"id": "bd-2"}, {"id": "Ab0002"})  # the tracker's IDs, on other tasks
    project.write({file: WRITERS[format_name][1](ROWS[:2])})
    project.lanes("import", file.partition("/")[0])
    project.lanes("run", "--land", land)
    task = list(project.tasks().values())[-1]
    assert len(project.landed("--branches")) == 4
    assert project.lines("calls") == ([call.format(**task)] if land == "target" else [])


@pytest.mark.samples
@each_sample
def test_a_public_file_drains_in_an_order_that_respects_it(project, sample):
    top = "/".join(sample["file"].split("/")[:2])
    shutil.copytree(FOLDER / top, project.root / top)
    # Each task leaves the list of the tasks that it found finished.
    project.agent('mkdir -p did; seen=$(ls did); echo "$seen" > "did/$LANES_TASK_ID"')
    # Two blockers of task-14 do not exist, and the others wait for it.
    held = ["task-14", "task-15", "task-15.1"] if "ariadne" in top else []
    project.lanes("run", project.root / sample["file"], "--include-backlog", code=2 if held else 0)
    tasks, landed = project.tasks(), project.landed()
    assert [name for name, task in tasks.items() if task["status"] == "todo"] == held
    containers = sum(task["done_how"] == "children" for task in tasks.values())
    assert len(landed) == len(set(landed)) == sample["open"] - containers - len(held)

    def waits_for(name):
        for blocker in tasks[name]["blocked_by"]:
            yield from waits_for(blocker) if tasks[blocker]["done_how"] == "children" else [blocker]

    for name in landed:
        seen = (project.path / "did" / name).read_text().split()
        assert set(waits_for(name)) & set(landed) <= set(seen), json.dumps(tasks[name])

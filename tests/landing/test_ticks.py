"""`--commit-ticks`: each task's tick is in its own commit. The agents are scripts."""

import os
import signal
from contextlib import closing

import pytest

from lanes.board.importing import import_file
from lanes.board.store import Board
from lanes.git.discover import find_layout
from lanes.git.objects import Objects
from lanes.landing.board_file import BoardFile
from tests.board.writers import SAVED_AS, WRITABLE, WRITERS, Row, each_file

WORK = 'echo "$LANES_TASK_ID" >> "$SCRATCH/ran"; echo done > "$LANES_TASK_ID.txt"; echo Did it'
PAUSE = '[ "$LANES_TASK_ID" != b ] || { echo > "$SCRATCH/started"; read go < "$SCRATCH/go"; }'
PLAN = "- [ ] a\n- [ ] b\n- [ ] c\n"
RUN = ("run", "TODO.md", "--commit-ticks")


@pytest.fixture(autouse=True)
def _agent(project):
    project.agent(WORK)
    (project.path / ".git/info/exclude").write_text("lanes.toml\n")


def ticks(project, branch="main"):
    """By task, the lines that its commit ticks."""
    found = {}
    for line in project.git(
        "log", "-p", "--format=%(trailers:key=Lanes-Task)", branch, "TODO.md"
    ).splitlines():
        if line.startswith("Lanes-Task: "):
            own = found[line.split()[1]] = []
        elif line.startswith("+") and "[x]" in line:
            own.append(line.partition("] ")[2].strip())
    return found


def text(project):
    return (project.path / "TODO.md").read_bytes().decode()


def said(done):
    return " ".join((done if isinstance(done, str) else done.stdout + done.stderr).split())


def test_neighbours_land_in_parallel_and_a_revert_takes_one_tick_back(project):
    plan = "\ufeff# Plan\r\n- [ ] all\r\n  - [ ] a\r\n  - [] b\r\n  - [ ] c\r\n- [ ] d"
    project.commit({"TODO.md": plan})
    check = "check = ['git rev-parse HEAD^{tree} >> $SCRATCH/trees']"
    project.agent(f"sed -i 's/\\[ \\]/[x]/' TODO.md; {WORK}", check)
    project.lanes(*RUN, "--independent")
    ticked = plan.replace("[ ]", "[x]").replace("[]", "[x]")
    last = [name for name in project.landed() if name != "d"][-1]
    assert ticks(project) == {name: ["all"] * (name == last) + [name] for name in "abcd"}
    assert text(project) == ticked and project.git("status", "--porcelain") == ""
    assert project.git("rev-parse", "HEAD^{tree}") in project.lines("trees")

    project.lanes("revert", "b")
    assert text(project) == ticked.replace("[x] b", "[] b").replace("[x] all", "[ ] all")
    project.lanes("revert", "revert-b")
    project.lanes("task", "mark", "todo", "--id", "d", "--response", "Again")
    project.lanes("import", "TODO.md", "--independent")
    assert "[x] b" in text(project) and project.git("status", "--porcelain") == ""
    assert [project.statuses()[name] for name in "abcd"] == ["done", "done", "done", "todo"]
    assert sorted(project.lines("ran")) == list("abcd")


def test_each_format_is_ticked_and_opened_again_in_a_tree(project):
    rows = [Row(1, "Créer"), Row(2, "Two"), Row(3, "Three")]
    boards = {WRITERS[name][0]: (WRITERS[name][1], name) for name in WRITABLE}
    # These lack the field that the tick sets.
    boards["bare.jsonl"] = (lambda _: '{"title":"A"}\n{"title":"B"}\n{"title":"C"}\n', None)
    boards["bare.csv"] = (lambda _: "title,note,done\nD\nE\nF\n", None)
    boards["bare.yaml"] = (lambda _: "tasks:\n  - title: G\n  - title: H\n  - title: I\n", None)
    for name, (write, _) in boards.items():
        content = each_file(write(rows), SAVED_AS["utf-16"])
        for inner, data in content.items() if isinstance(content, dict) else [("", content)]:
            (project.path / name / inner).parent.mkdir(parents=True, exist_ok=True)
            (project.path / name / inner).write_bytes(data)
    project.git("add", ".")
    start, layout = project.git("write-tree"), find_layout(project.path)
    with Board(layout) as board, closing(Objects(layout.git_dir)) as objects:
        for name, (write, format_name) in boards.items():
            one, two, three = (task.id for task in import_file(board, project.path / name, format_name).tasks)
            first = BoardFile(board, objects, name, start)
            both = first.ticked(first.ticked(start, [one]), [two], [one])
            second = BoardFile(board, objects, name, both)
            assert (second.done, second.open) == ({one, two}, {three}), name
            assert second.like(both, first, [one]) == first.ticked(start, [two]), name
            assert second.like(both, first, [one, two]) == start, name
            if format_name == "checklist":
                done = write([row._replace(done=row.number < 3) for row in rows])
                assert objects.content_of(objects.find(both, name)) == SAVED_AS["utf-16"](done)


@pytest.mark.parametrize("push", ["--push", "--no-push"])
def test_a_teammates_edit_beside_a_tick_is_kept_with_no_agent(project, push):
    started, go = project.signal("started"), project.signal("go")
    project.agent(f"{PAUSE}; {WORK}", "commit_ticks = true\nbase = 'origin/main'")
    project.commit({"TODO.md": PLAN})
    origin, mate = str(project.root / "origin.git"), str(project.root / "mate")
    project.git("clone", "-q", "--bare", ".", origin)
    project.git("remote", "add", "origin", origin)
    project.lanes("run", "TODO.md", "--id", "a", push)  # Within one run, b could start before a is pushed.
    run = project.start("run", "TODO.md", "--id", "b", push)
    started.wait()
    project.git("clone", "-q", origin, mate)
    theirs = project.root / "mate/TODO.md"
    theirs.write_text(theirs.read_text().replace("- [ ] b\n- [ ] c", "- [ ] new\n- [ ] b\n- [x] c"))
    author = ("-c", "user.name=Mate", "-c", "user.email=mate@example.invalid")
    project.git("-C", mate, *author, "commit", "-qam", "Mine")
    project.git("-C", mate, "push", "-q")
    go.send()
    assert run.wait() == 0, run.stdout.read()
    assert text(project) == "- [x] a\n- [ ] new\n- [x] b\n- [x] c\n"
    assert project.lines("ran") == ["a", "b"]
    assert project.git("-C", origin, "show", "main:TODO.md").count("[x]") == (3 if push == "--push" else 1)


def test_a_run_that_is_killed_as_it_lands_ticks_and_runs_nothing_twice(project):
    started, _ = project.signal("started"), project.signal("go")
    project.commit({"TODO.md": PLAN})
    project.agent(WORK, "[hooks]\nON_LAND = ['echo $LANES_TASK_ID >> $SCRATCH/heard']")
    # This git stops just after it has moved the target, before the run hears of that.
    (project.root / "bin").mkdir()
    stop = 'case "$*" in *--ff-only*) echo $$ > $SCRATCH/started; read go < $SCRATCH/go;; esac'
    project.script("bin/git", f'PATH={project.env["PATH"]}; git "$@"; code=$?; {stop}; exit $code')
    run = project.start(*RUN, "--id", "a", env={"PATH": f"{project.root}/bin:{project.env['PATH']}"})
    git = int(started.wait())
    run.kill()
    run.wait()
    os.kill(git, signal.SIGKILL)
    project.lanes(*RUN)
    assert ticks(project) == {name: [name] for name in "abc"} and project.lines("ran") == list("abc")
    assert {task["done_how"] for task in project.tasks().values()} == {"landed"}
    assert sorted(project.lines("heard")) == list("abc")  # An import that took the tick would fire no hook.


def test_an_uncommitted_edit_holds_up_no_landing_and_a_later_commit_catches_up(project):
    started, go = project.signal("started"), project.signal("go")
    project.agent(f"{PAUSE}; {WORK}")
    project.commit({"TODO.md": PLAN})
    run = project.start(*RUN, "--id", "b", "--independent")
    started.wait()
    project.write({"TODO.md": PLAN + "- [ ] d\n"})
    go.send()
    assert run.wait() == 0 and "while you have uncommitted edits" in said(run.stdout.read())
    assert (project.landed(), ticks(project)) == (["b"], {})
    assert text(project) == "- [ ] a\n- [x] b\n- [ ] c\n- [ ] d\n"

    assert "while you have uncommitted edits" in said(project.lanes(*RUN, "--id", "d", "--independent"))
    assert text(project) == "- [ ] a\n- [x] b\n- [ ] c\n- [x] d\n"
    project.git("checkout", "TODO.md")
    project.lanes(*RUN)
    assert ticks(project) == {"a": ["a", "b"], "c": ["c"]}


def test_a_task_with_no_commit_or_no_committed_line_is_named(project):
    project.commit({"TODO.md": "- [ ] a\n"})
    project.write({"TODO.md": "- [ ] a\n- [ ] b\n"})
    project.lanes("import", "TODO.md")
    project.lanes("task", "mark", "done", "--id", "a", "--response", "By hand")
    assert "TODO.md on night lacks them: b" in said(project.lanes(*RUN, "--target", "night"))
    assert ticks(project, "night") == {"b": ["a"]} and "[x]" not in text(project)
    project.git("checkout", "TODO.md")
    assert "no commit has ticked them in TODO.md: a" in said(project.lanes(*RUN))
    assert project.git("status", "--porcelain") == ""


@pytest.mark.parametrize(
    ("flags", "warning"), [((), "TODO.md is not committed on main"), (("--land", "branch"), "would conflict")]
)
def test_where_no_tick_can_be_committed_it_is_written_back(project, flags, warning):
    (project.commit if flags else project.write)({"TODO.md": "- [ ] a\n"})
    assert warning in said(project.lanes(*RUN, *flags))
    assert text(project) == "- [x] a\n" and ticks(project, "--branches") == {}


def test_a_task_that_a_teammate_has_ticked_on_the_base_is_not_paid_for(project):
    project.commit({"TODO.md": PLAN})
    project.commit({"TODO.md": PLAN.replace("[ ] b", "[x] b")})
    project.git("clone", "-q", "--bare", ".", origin := str(project.root / "origin.git"))
    project.git("remote", "add", "origin", origin)
    project.git("reset", "-q", "--hard", "HEAD~")
    assert "ticked on the base, and are now done: b" in said(project.lanes(*RUN, "--base", "origin/main"))
    assert (project.lines("ran"), text(project)) == (["a", "c"], PLAN.replace("[ ]", "[x]"))
    assert project.tasks()["c"]["blocked_by"] == ["b", "a"]

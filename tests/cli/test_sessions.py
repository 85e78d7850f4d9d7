import pytest

from lanes.model.errors import LanesError
from lanes.report.records.lookup import find_attempt
from tests.report.fake_runs import stuck_run
from tests.terminal import Terminal


def test_sessions_are_listed_newest_first_and_filtered(project):
    stuck_run(project)

    def listed(*filters):
        return [each["task_id"] for each in project.json("session", "list", *filters)]

    assert listed("--subagent", "other") == ["docs"]
    assert listed("--status", "failed") == ["broken", "api"]
    assert listed("--task", "api", "-n", 1) == ["api"]
    rows = project.lanes("session", "list").stdout.splitlines()
    assert rows[1].split()[:4] == ["broken", "1", "script", "failed"]
    assert "\x1b" not in project.lanes("session", "info", "hostile").stdout


def test_any_id_finds_the_attempt(project):
    board = stuck_run(project).board
    first, repair = board.attempts("api")
    assert find_attempt(board, "api") == repair
    session = first.report.session.id
    assert [find_attempt(board, name) for name in (first.id, session, session[:-1])] == [first] * 3
    for name, said in (("session", "Type more"), ("later", "No agent has worked"), ("\udcff", "There is no")):
        with pytest.raises(LanesError, match=said):
            find_attempt(board, name)


def test_diff_shows_escapes_as_text_on_a_terminal(project):
    stuck_run(project)
    with Terminal() as terminal:
        terminal.start(project, "diff", "hostile")
        terminal.wait_for(r"+\x1b]0;owned")
    assert terminal.screen.title == ""
    assert "changed no file" in project.lanes("diff", "broken").stderr
    assert "api.py | 1 +" in project.json("diff", "api", "--stat")["diff"]


def test_the_work_and_the_failure_of_a_parked_task_can_be_read(project):
    project.agent(r"""printf 'caf\351\r\n' > text; printf '\0\1' > blob; printf 'I \033[2Jtried\n'
echo '{"session_id": "talk-1", "total_cost_usd": 0.5}' > $LANES_RESULT_FILE""")
    project.board({"id": "a", "title": "Brew coffee", "checks": ["echo too $((40 + 2)); false"]})
    project.lanes("run", "--repairs", 0, code=2)
    logs = project.lanes("logs", "talk-1").stdout
    assert r"I \x1b[2Jtried" in logs
    assert "too 42" in logs
    assert "Brew coffee" in project.lanes("logs", "a", "--prompt").stdout
    info = project.json("session", "info", "a")
    assert (info["session_id"], info["total_cost_usd"], info["status"]) == ("talk-1", 0.5, "failed")
    patch = project.start("diff", "a").stdout.buffer.read()
    (project.scratch / "patch").write_bytes(patch)
    project.git("apply", "--whitespace=nowarn", str(project.scratch / "patch"))
    assert [(project.path / name).read_bytes() for name in ("text", "blob")] == [b"caf\xe9\r\n", b"\0\1"]


def test_logs_follow_an_agent_to_its_end(project):
    started, go = project.signal("started"), project.signal("go")
    project.agent("echo one; echo > $SCRATCH/started; read go < $SCRATCH/go; printf two; echo x > x")
    project.board({"id": "a"})
    run = project.start("run")
    started.wait()
    logs = project.start("logs", "a", "-f")
    assert logs.stdout.readline() == "one\n"
    go.send()
    assert (logs.stdout.read(), logs.wait(), run.wait()) == ("two\n", 0, 0)


def test_an_agent_that_outlives_its_run_is_still_at_work(project):
    started, go = project.signal("started"), project.signal("go")
    project.agent("echo x > x; echo one; echo > $SCRATCH/started; read go < $SCRATCH/go; echo two")
    project.board({"id": "a"})
    run = project.start("run")
    started.wait()
    assert "still being worked on" in project.lanes("diff", "a").stderr
    run.kill()
    run.wait()
    logs = project.start("logs", "a", "-f")
    assert logs.stdout.readline() == "one\n"
    go.send()
    assert (logs.stdout.read(), logs.wait()) == ("two\n", 0)

import io
import json
import os
import re
import subprocess
import sys

import pytest
from msgspec.structs import replace

from lanes.model import events
from lanes.model.attempts import FailedTest, Failure, Gate, Outcome, Phase, Progress, Purpose
from lanes.model.tasks import Status, Task
from lanes.report.terminal import background_writer
from lanes.report.terminal.view import open_view
from tests.report.fake_runs import HOSTILE, FakeRun, batched_run

COLOUR = re.compile(rb"\x1b\[[0-9;]*m")


def settle(run, terminal, *texts):
    """Lets the run's clock run until the terminal shows the texts."""
    for _ in range(1000):
        run.wait(1)
        terminal.read(0.05)
        if all(text in terminal.text for text in texts):
            break
    return terminal.wait_for(*texts)


def test_plain_lines_tell_the_run_and_what_to_type_next(project):
    stream = io.StringIO()
    with open_view(stream) as view:
        run = FakeRun(project, "a", "it's", Task(id="c", title=HOSTILE), listeners=[view])
        run.work("a", cost=1.5, commit="ab" * 20)
        run.work("c")
        run.publish(events.Notice, level="warning", text="No check is set.")
        run.park("it's", "make test exited 2")
        run.finish(events.StopReason.STUCK, needs_person={"it's": "make test exited 2"})
    text = stream.getvalue()
    assert re.search(r"^\d\d:\d\d:\d\d landed +a  Do a  abababab$", text, re.MULTILINE)
    assert re.search(r"warning +No check is set\.", text)
    assert "2 landed · 1 parked · 3 attempts · 3.0s · $1.50 + 2 passes of unknown cost" in text
    assert "Needs you\n  it's: make test exited 2" in text
    assert """lanes task retry 'it'"'"'s'""" in text
    assert "\x1b" not in text


def test_the_live_view_shows_lanes_queue_pauses_spend_and_time_left(project, terminal):
    with open_view(terminal.stream) as view:
        run = FakeRun(project, *"abcdef", listeners=[view])
        first, second = run.start("a", 1), run.start("b", 2)
        run.wait(600)
        run.end(first, cost=2)
        run.end(second, cost=1)
        run.start("c", 1)
        run.publish(events.AgentActed, lane=1, action="Edit src/c.py")
        run.publish(events.QueueChanged, tasks=3, checking=1, batch=2)
        run.publish(events.Notice, level="warning", text="The disk is nearly full.")
        paused = {
            "state": events.AgentState.PAUSED,
            "cap": 2,
            "until": run.now + 60,
            "reason": "usage limit",
        }
        run.publish(events.AgentChanged, agent="script", **paused)
        text = settle(run, terminal, "Edit src/c.py", "script is paused")
        assert re.search(r"2/6 done · 10m\d\ds · about 19m\d\ds left", text)
        assert "merge queue: 3 waiting, 1 in check · $3.00" in text
        assert re.search(r"\n +1 c +script +agent +\S+s  Edit src/c.py\n +2 idle\n", text)
        assert re.search(r"\nscript is paused until \d\d:\d\d:\d\d: usage limit", text)
        assert "The disk is nearly full." in text
        run.finish(events.StopReason.STOPPED)
    assert "merge queue" not in terminal.wait_for("Stopped as asked", "lanes report")
    assert COLOUR.search(terminal.received)


def test_the_summary_names_limits_failed_and_flaky_tests_and_remarks(project):
    stream = io.StringIO()
    with open_view(stream) as view:
        batched_run(project, listeners=[view])
    progress, summary = stream.getvalue().split("Stuck:")
    words = ["run", "started", "started", "started", "flaky", "lost", "parked", "flaky", "landed", "landed"]
    assert [line.split()[1] for line in progress.strip().splitlines()] == words
    assert "lost a race b: tests.cart::test_total: assert 3 == 4\n" in progress
    assert "Limited by checks 75%, agents 25%.\nFor checks (1 at once): raise check_jobs" in summary
    assert "Needs you\n  b: tests.cart::test_total: assert 3 == 4\n    test_tax: " in summary
    assert "Worth a look\n  a: tests/test_a.py lost 2 of its 20 tests\n  c: " in summary
    assert "Flaky tests\n  tests.net::test_retry  2 times\n" in summary
    assert "3 tests fail on the target and do not count." in summary
    assert "Known to fail: tests.old::test_a and 2 more" in summary and "names its tests" not in summary
    assert "never landed" not in summary and "\x1b" not in summary


def test_a_reason_that_names_the_failed_test_is_not_repeated(project):
    stream, reason = io.StringIO(), "cart::test_total failed: assert 3 == 4 (`make test`)"
    with open_view(stream) as view:
        run = FakeRun(project, "a", listeners=[view])
        tests = (FailedTest("cart\ttest_total", "assert 3 == 4"),)
        run.conclude(run.start("a"), Failure(gate="check", summary=reason, tests=tests))
        run.change("a", status=Status.PARKED, reason=reason)
        run.finish(events.StopReason.STUCK, needs_person={"a": reason})
    assert f"Needs you\n  a: {reason}\n    lanes task retry a\n\n" in stream.getvalue()


def test_a_question_is_not_told_as_a_failure(project):
    stream, asked = io.StringIO(), Failure(gate=Gate.QUESTION, summary="Which port?")
    with open_view(stream) as view:
        run = FakeRun(project, "a", "b", listeners=[view])
        gave_up = Failure(gate=Gate.GAVE_UP, summary="No driver")
        for name, outcome, failure in (("a", Outcome.QUESTION, asked), ("b", Outcome.GAVE_UP, gave_up)):
            attempt = replace(run.start(name), outcome=outcome, failure=failure)
            run.board.put_attempt(attempt)
            run.publish(events.AttemptFinished, attempt=attempt)
            run.change(name, status=Status.PARKED, reason=failure.summary)
            run.board.set_progress(name, Progress(failure=failure))
        run.publish(events.AttemptStarted, attempt=replace(attempt, purpose=Purpose.NOTE), title="")
        run.finish(events.StopReason.STUCK)
    text = stream.getvalue()
    for said in (
        "question    a: Which port?",
        "gave up     b: No driver",
        "with note   b",
        "1 parked · 1 question",
    ):
        assert said in text
    assert "Needs you\n  a: Which port?\n    lanes answer a TEXT\n" in text and "--parked" not in text
    totals = json.loads(next(run.folder.glob("aggregation_*")).read_text())["meta"]["agents"]["script"]
    assert (totals["questions"], totals["gave_up"], totals["failed"]) == (1, 1, 1)


def test_a_task_is_called_escalated_once_for_each_agent_that_takes_it_over(project):
    refuses_twice = """echo >> $SCRATCH/calls
        [ $(wc -l < $SCRATCH/calls) -gt 2 ] || { echo '{"retry_after": 0}' > $LANES_RESULT_FILE; exit 75; }
        exit 1"""
    tables = "".join(
        f'[agents.{name}]\ncommand = ["{project.script(name, body)}"]\n'
        for name, body in (("strong", refuses_twice), ("best", "echo work > a"))
    )
    project.agent("exit 1", f'repairs = 0\nescalate = ["strong", "best"]\n{tables}')
    project.board({"id": "a"})
    starts = re.findall(r"(\w+) +a  \(lane \d+, (\w+)\)", project.lanes("run").stdout)
    assert starts == [
        ("started", "script"),
        ("escalated", "strong"),
        ("started", "strong"),
        ("started", "strong"),
        ("escalated", "best"),
    ]


def test_a_wait_after_an_unexplained_error_is_not_called_a_usage_limit(project):
    agent = project.script("broken", "echo gremlins >&2; exit 3")
    table = f'[agents.broken]\nprotocol = "acp"\ncommand = ["{agent}"]\n'
    project.write({"lanes.toml": f'[run]\nservice = "broken"\n{table}'})
    project.board({"id": "a"})
    run = project.start("run")
    assert "gremlins" in next(line for line in run.stdout if "broken is paused" in line)
    project.lanes("stop")
    text = run.stdout.read()
    assert re.search(r"Limited by .*a paused agent", text) and "usage limit" not in text


def test_the_live_view_names_the_limit_and_fits_a_checker_for_every_lane(project, terminal):
    with open_view(terminal.stream) as view:
        run = FakeRun(project, *map(str, range(13)), lanes=12, listeners=[view])
        attempts = [run.start(str(number), number + 1) for number in range(12)]
        run.limit(events.Limit.AGENTS, check_jobs=2)
        run.publish(events.LaneChanged, lane=events.FIRST_CHECKER, phase=Phase.CHECK)
        settle(run, terminal, "Limited by agents: add lanes with -j", "q1")
        run.leave_lane(attempts[0])
        run.start("12", 1)
        settle(run, terminal, "Limited by agents: more lanes would hardly help")
        run.limit(events.Limit.CHECKS, check_jobs=12)
        for number in range(1, 11):
            run.publish(events.LaneChanged, lane=events.FIRST_CHECKER + number, phase=Phase.CHECK)
        text = settle(run, terminal, "11 of 12 checkers at work")
    assert "Limited by checks (12 at once): raise check_jobs if the machine has room\n" in text
    assert len(re.findall(r"script +agent", text)) == 12


def test_128_lanes_fit_80_columns_and_redraw_in_place(project, terminal):
    tasks = [Task(id=f"a-rather-long-task-id-{n}", title="漢字" * 60) for n in range(128)]
    with open_view(terminal.stream) as view:
        run = FakeRun(project, *tasks, lanes=128, listeners=[view])
        for lane, task in enumerate(tasks[:120], 1):
            run.start(task.id, lane)
        text = settle(run, terminal, "128 lanes:  A agent 120  . idle 8", "more at work")
    assert text.count("0/128 done") == 1
    assert "0/128 done" in "\n".join(terminal.rows)
    assert "A" * 72 + "\n" + "A" * 48 + "." * 8 in text
    assert all(row.endswith("…") for row in text.splitlines() if "漢" in row)


def test_no_color_and_hostile_text(project, terminal, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    with open_view(terminal.stream) as view:
        run = FakeRun(project, Task(id="\x1b[31m", title=HOSTILE), "b", listeners=[view])
        attempt = run.start("\x1b[31m")
        run.start("b", lane=2)
        run.publish(events.AgentActed, lane=2, action="\x1b[2J\r[red]acted[/red]")
        settle(run, terminal, r"\x1b]0;owned\x07\x1b[2J[bold red]x[/]", r"\x1b[2J [red]acted[/red]")
        run.end(attempt, fails=HOSTILE)
        run.finish(events.StopReason.ERROR, detail=HOSTILE, needs_person={"\x1b[31m": HOSTILE})
    terminal.wait_for("The run failed", "lanes report")
    assert not COLOUR.search(terminal.received)
    assert b"\x1b[2J" not in terminal.received
    assert terminal.screen.title == ""


def flood(project, stream):
    with open_view(stream) as view:
        run = FakeRun(project, listeners=[view])
        run.listeners = [view]
        for _ in range(15_000):
            run.publish(events.Notice, level="info", text="x" * 500)
            run.wait(0)
        run.finish()
    return view


@pytest.mark.parametrize("reader", ["never reads", "has left"])
def test_a_pipe_cannot_hold_up_the_run(project, reader, monkeypatch):
    monkeypatch.setattr(background_writer, "_CLOSE_TIMEOUT", 0.05)
    reading, writing = os.pipe()
    if reader == "has left":
        os.close(reading)
    # Left open: the thread may still be in a write, and must not find the number given to another file.
    view = flood(project, open(writing, "w", closefd=False))  # noqa: SIM115
    assert not view.running
    if reader == "never reads":
        with open(reading) as lines:
            assert any("left out while nothing read them" in line for line in iter(lines.readline, "\n"))


def test_a_terminal_that_hangs_up_cannot_end_the_run(project, terminal):
    with open_view(terminal.stream) as view:
        run = FakeRun(project, "a", listeners=[view])
        terminal.hang_up()
        run.work("a")
        run.finish()
    assert view.reader_left


def test_rich_is_not_loaded_without_a_terminal():
    code = (
        "import sys, lanes.report.terminal.view as t\n"
        "with t.open_view(sys.stdout): print('rich' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"

"""A project that a release left behind opens whole, and carries on without paying twice."""

import json
from pathlib import Path

import pytest

import lanes
from lanes.git.discover import find_layout
from lanes.lane.journal import Journal
from lanes.report.follow import read_events
from tests.release import storage, story


@pytest.fixture(params=["v0_1", "v0_2"])
def stored(request):
    return Path(__file__).parent / request.param


@pytest.fixture
def old(project, stored):
    storage.restore(project, stored)
    return project


def differences(then, now, place=""):
    """Where `now` does not say what `then` said. It may have more fields."""
    if isinstance(then, dict) and isinstance(now, dict):
        for key, value in then.items():
            yield from differences(value, now.get(key, "(missing)"), f"{place}/{key}")
    elif isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        for index, pair in enumerate(zip(then, now, strict=True)):
            yield from differences(*pair, f"{place}/{index}")
    elif then != now:
        yield f"{place}: {then!r} became {now!r}"


def test_it_reads_as_it_did(old, stored):
    then = json.loads(storage.fill_paths(old, (stored / "answers.json").read_text()))
    assert list(differences(then, story.answers(old))) == []
    old.lanes("task", "verify")

    runs = list(old.path.glob(".lanes/runs/*"))
    assert len(runs) == 7
    for run in runs:
        written = [json.loads(line) for line in (run / "events.jsonl").read_text().splitlines()]
        for event in written:
            del event["schema_version"]
        assert list(differences(written, story.as_json(list(read_events(run))))) == []

    # Only the `estimate_seconds` of the task `waiting` can make it take this long.
    assert old.json("plan", "--id", "waiting")["critical_path_seconds"] >= 4321


def test_it_drains_without_paying_for_finished_work(old):
    before = old.landed()
    (old.path / "held").unlink()
    old.git("checkout", "regretted")
    old.lanes("run", code=None)

    # The item is strict, and its first answer has no block.
    assert sorted(old.lines("starts")) == ["cut", "item-002", "item-002", "waiting"]
    assert sorted(old.lines("judged")) == ["cut", "item-002", "journal", "waiting"]
    unlanded = ["cut", "held", "journal", "queued", "revert-regretted", "waiting"]
    assert sorted(old.landed()) == sorted(before + unlanded)
    assert old.git("show", "main:cut") == "found", "the files of the attempt that was cut off are lost"
    assert {task: status for task, status in old.statuses().items() if status != "done"} == {
        "undone": "cancelled",
        "regretted": "cancelled",
        "parked": "parked",
        "someday": "backlog",
        "needs-attention": "backlog",
    }
    (recovered,) = lanes.open_board(old.path).attempts("journal")
    assert (recovered.outcome, recovered.report.cost_usd) == ("landed", 0.25)
    assert old.record("item-002")["item"] == "elm"
    (merged,) = old.path.glob(".lanes/latest/merged_*.csv")
    assert merged.read_text().split() == ["name", "item-001", "item-002"]
    old.lanes("task", "verify")

    # The same items and the same file are known again, so they make no new task.
    tasks = old.tasks()
    old.lanes("run", *story.ITEMS)
    old.lanes("import", "first.jsonl")
    assert old.tasks() == tasks


def test_its_tasks_can_be_continued_and_reverted(old):
    (old.scratch / "mended").touch()
    assert old.json("continue", "parked", "Try now.")["status"] == "done"
    assert old.json("continue", "done-2", "And again.")["id"] == "done-3"
    starts = old.lines("starts")
    assert {"parked talk-parked", "done-3 talk-done-2"} <= set(starts)
    # That template was a flag of the old run.
    assert old.git("log", "-1", "--format=%s") == "Old terms: done (follow-up 2)"

    old.lanes("revert", "revert-undone")
    assert (old.statuses()["undone"], old.git("show", "main:undone")) == ("done", "undone")
    old.lanes("revert", "done")
    assert not (old.path / "done").exists()
    assert old.lines("starts") == starts
    old.lanes("task", "verify")


def test_a_task_in_its_journal_is_still_strict(old):
    path = old.path / ".git/lanes/slots/1.journal"
    first = json.loads(path.read_text().split("\n")[1])
    first["begun"]["job"]["task"]["extra"] = {"file_format": "csv", "strict": True}
    path.write_text(json.dumps(first))
    task = Journal(find_layout(old.path), 1).read().begun.job.task
    assert (task.file_format, task.strict) == ("csv", True)

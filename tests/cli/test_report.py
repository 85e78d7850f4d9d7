import json
import re
import shlex
import time
from datetime import UTC, datetime
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from lanes.model.events import StopReason
from lanes.model.tasks import Status, Task
from lanes.model.text import one_line
from tests.project import Project
from tests.report.fake_runs import HOSTILE, FakeRun, batched_run, large_run, stuck_run


def test_the_report_finds_the_critical_path_and_the_diffs(project):
    stuck_run(project)
    report = project.json("report")
    assert (report["critical_path"], report["critical_seconds"]) == (["schema", "api", "hostile"], 90)
    assert (report["phase_seconds"], report["lane_seconds"]) == ({"agent": 101, "wait": 0, "check": 0}, 182)
    assert list(report["needs_person"]) == ["broken", "later"]
    tasks = {task["id"]: task for task in report["tasks"]}
    assert "+def things(): ..." in tasks["api"]["diff"]
    assert [tasks[name]["depth"] for name in ("docs", "api", "hostile", "later")] == [0, 1, 2, 1]


def test_checks_take_no_lane_time_and_have_rows_of_their_own(project):
    story = batched_run(project)
    report = project.json("report")
    assert (report["phase_seconds"], report["lane_seconds"]) == ({"agent": 65, "wait": 0, "check": 0}, 160)
    checks = [(job["checked"], job["spans"][0]["end"]) for job in report["timeline"] if job["lane"] > 1000]
    assert [(checked["task_ids"], checked["passed"], end) for checked, end in checks] == [
        (["a", "b"], False, 45),
        (["b"], False, 50),
        (["a", "c"], True, 80),
    ]
    assert sorted(path.stem for path in story.folder.glob("gates/*")) == ["check-ab", "check-ac"]


def test_limits_tests_and_remarks_are_in_the_records_and_the_markdown(project):
    story = batched_run(project)
    status, report = project.json("status"), project.json("report")
    whole = project.record(next(story.folder.glob("aggregation_*")).stem)
    assert status["limits"]["shares"] == whole["meta"]["limits"]["shares"] == {"checks": 0.75, "agents": 0.25}
    assert status["flaky_tests"] == whole["meta"]["flaky_tests"] == {"tests.net\ttest_retry": 2, HOSTILE: 1}
    remarks = {"a": ["tests/test_a.py lost 2 of its 20 tests"], "c": [HOSTILE]}
    assert status["worth_a_look"] == report["worth_a_look"] == whole["worth_a_look"] == remarks
    markdown = project.lanes("report", "--markdown").stdout.replace("\\", "")
    assert "| b | tests.cart::test_total: assert 3 == 4; " in markdown
    assert "| a | tests/test_a.py lost 2 of its 20 tests |" in markdown
    assert "| tests.net::test_retry | 2 |" in markdown
    assert "Limited by checks 75%, agents 25%." in markdown and "ran 3 jobs, for 1m00s" in markdown
    info = project.lanes("session", "info", "b").stdout
    assert (
        info.index("Failed test: tests.cart::test_total") < info.index("Lost a race") < info.index("exited 2")
    )


def test_time_that_a_task_shares_with_its_blocker_counts_once(project):
    story = FakeRun(project, "a", Task(id="b", blocked_by=("a",)))
    landing = story.start("a")
    story.wait(8)
    early = story.start("b", lane=2)
    story.wait(2)
    story.end(landing)
    story.wait(5)
    story.end(early)
    story.finish()
    report = project.json("report")
    assert (report["critical_path"], report["critical_seconds"], report["seconds"]) == (["a", "b"], 15, 15)


def test_the_page_holds_no_markup_of_a_users_and_no_path(project):
    story = stuck_run(project)
    path = Path(project.lanes("report").stdout.strip())
    assert path == story.folder / "report.html"
    page = path.read_text()
    assert page.count("</script>") == 2
    assert "<img" not in page
    assert str(project.root) not in page


def test_markdown_shows_users_text_as_text(project):
    titles = [HOSTILE, "a | b `c` **d** [e](f) &amp; \\", "fixes #1 for @someone"]
    story = FakeRun(project, *(Task(id=str(number), title=title) for number, title in enumerate(titles)))
    for number in range(len(titles)):
        story.work(str(number))
    story.finish()
    project.lanes("report", "-o", "pr.md")
    markdown = (project.path / "pr.md").read_text()
    parts = [part for block in MarkdownIt().enable("table").parse(markdown) for part in block.children or ()]
    assert {part.type for part in parts} == {"text"}
    assert {one_line(title, 200) for title in titles} < {part.content.replace("\u2060", "") for part in parts}
    assert "#1" not in markdown
    assert "@someone" not in markdown


def test_markdown_fits_a_pull_request(project):
    large_run(project, 400, lanes=8)
    assert "more." in project.lanes("report", "--markdown").stdout


def test_an_older_run_is_reported_as_it_ended(project):
    old = stuck_run(project)
    new = FakeRun(project, now=old.now + 100)
    new.work("broken")
    new.finish()
    tasks = {task["id"]: task for task in project.json("report", old.folder.name)["tasks"]}
    assert (tasks["broken"]["status"], len(tasks["broken"]["attempts"])) == (Status.PARKED, 1)


def test_a_torn_event_a_lost_commit_and_a_cycle_still_give_a_report(project):
    story = FakeRun(project, Task(id="a", blocked_by=("b",)), Task(id="b", blocked_by=("a",)), "c")
    story.work("c", commit="0123" * 10)
    story.finish(needs_person={"a": "a cycle", "b": "a cycle"})
    with (story.folder / "events.jsonl").open("a") as events:
        events.write('{"event": "noti')
    assert project.json("report")["critical_path"] == ["c"]
    assert "no longer in this repository" in project.lanes("diff", "c", code=1).stderr


def test_mistakes_are_named(project):
    assert "no run here yet" in project.lanes("report", code=1).stderr
    stuck_run(project)
    assert "There is no run nope" in project.lanes("report", "nope", code=1).stderr
    assert "Cannot write the report" in project.lanes("report", "-o", "missing/x.html", code=1).stderr


def page_data(project, *args):
    page = project.lanes("report", "-o", "-", *args).stdout
    return json.loads(re.search(r'<script id="data"[^>]*>(.*?)</script>', page)[1])


@pytest.fixture(scope="module")
def morning(tmp_path_factory):
    """A night that left work for a person, a revert, and a run that found nothing to do."""
    project = Project(tmp_path_factory.mktemp("morning"))
    project.agent(
        """echo '{"total_cost_usd": 0.5}' > $LANES_RESULT_FILE
        [ $LANES_TASK_ID != 'a|`b' ] || exit 1
        echo work > $LANES_TASK_ID""",
        'repairs = 0\nresamples = 0\ncheck = "true"',
    )
    project.board({"id": "good"}, {"id": "other"}, {"id": "a|`b"}, {"id": "later", "blocked_by": ["a|`b"]})
    project.lanes("run", code=2)
    project.lanes("revert", "good")
    project.lanes("run", "--id", "other")
    return project, sorted(path.name for path in (project.path / ".lanes/runs").iterdir())


def test_an_empty_run_hides_nothing(morning):
    project, (night, revert, empty) = morning
    report = project.json("report")
    assert (report["status"]["run_id"], report["needs_person"]) == (empty, {})
    assert [(item["task_id"], item["waiting"]) for item in report["review"]] == [("a|`b", ["later"])]
    assert [run["run_id"] for run in report["other_runs"]] == [night, revert]
    written = project.lanes("report")
    assert Path(written.stdout.strip()).parent.name == revert
    assert [run["run_id"] for run in page_data(project)["runs"]] == [night, revert]
    assert f"The newest run, {empty}, did no work" in written.stderr
    markdown = project.lanes("report", "--markdown").stdout
    assert "Drained" not in markdown and "did no work" in markdown and "1 parked, 1 to do" in markdown
    assert "| other | other |" in markdown
    parts = [part for block in MarkdownIt().enable("table").parse(markdown) for part in block.children or ()]
    retry, since = (part.content for part in parts if part.type == "code_inline")
    assert retry == report["review"][0]["command"]
    assert [run["run_id"] for run in project.json(*shlex.split(since)[1:])["runs"]] == [night, revert, empty]


def test_several_runs_have_each_task_once_and_their_costs_summed(morning):
    project, runs = morning
    report = project.json("report", "--since", "12h")
    tasks = {task["id"]: task for task in report["tasks"]}
    assert len(tasks) == len(report["tasks"]) and {"good", "other", "a|`b", "later"} < set(tasks)
    assert report["status"]["total_cost_usd"] == report["agents"]["script"]["total_cost_usd"] == 1.5
    assert (report["status"]["attempts"], report["status"]["done"]) == (3, {"landed": 3})
    assert report["seconds"] == pytest.approx(sum(run["seconds"] for run in report["runs"]), abs=0.01)
    (revert,) = (task for task in tasks.values() if task["without_agent"])
    assert "-work" in revert["diff"] and "true" in [verdict["command"] for verdict in revert["gates"]]
    markdown = project.lanes("report", "--since", "12h", "--markdown").stdout
    assert "## 3 runs since" in markdown and "To carry on" in markdown
    assert all(run in markdown for run in runs) and str(project.root) not in markdown


def test_since_takes_each_run_that_was_going_on_after_then(project):
    now = time.time()
    for name, hours_ago, hours in (("a", 50, 1), ("b", 14, 4), ("c", 1, 0.5)):
        story = FakeRun(project, name, now=now - hours_ago * 3600)
        story.work(name, hours * 3600)
        story.finish()
    # The zone is five hours behind UTC.
    local = datetime.fromtimestamp(now - (5 + 2) * 3600, UTC).replace(tzinfo=None)
    for when, wanted in (("3d", "abc"), ("12h", "bc"), (local.isoformat(), "c"), (f"{local:%H:%M}", "c")):
        report = project.json("report", "--since", when, env={"TZ": "XXX5"})
        assert "".join(task["id"] for task in report["tasks"]) == wanted, when
    assert "There has been no run since" in project.lanes("report", "--since", "10m", code=1).stderr
    (story.folder / "events.jsonl").unlink()
    assert "left out" in project.json("report", "--since", "3d")["warnings"][0]
    (story.folder / "parallel_runner_status.json").write_text("{")
    assert "is damaged" in project.json("report", "--since", "3d")["warnings"][0]


def test_a_bad_since_is_named(project):
    assert "no run here yet" in project.lanes("report", "--since", "1h", code=1).stderr
    for when in ("12", "", "last night", "2026-13-01", "99999999999d"):
        assert "--since takes a duration" in project.lanes("report", "--since", when, code=None).stderr
    assert "either RUN or --since" in project.lanes("report", "x", "--since", "1h", code=None).stderr


def test_what_a_person_has_mended_since_needs_nobody(project):
    story = FakeRun(project, "a", Task(id="b", blocked_by=("a",)), Task(id="c", blocked_by=("c",)))
    story.park("a", "it fails")
    story.finish(StopReason.STUCK, needs_person={"a": "it fails", "b": "waits on a", "c": "a cycle"})
    project.lanes("task", "retry", "a")
    report = project.json("report")
    assert list(report["needs_person"]) == ["a", "b", "c"]
    assert [item["task_id"] for item in report["review"]] + list(report["still_waiting"]) == ["c"]


def test_a_pass_that_died_with_its_run_counts_once_when_a_later_run_recovers_it(project):
    killed = FakeRun(project, "a", now=time.time() - 100)
    attempt = killed.start("a")
    killed.wait(1)
    assert project.json("report")["lost_passes"] == {"script": 1}
    recovery = FakeRun(project, now=killed.now + 10)
    recovery.end(attempt, cost=2)
    recovery.finish()
    report = project.json("report", "--since", "1h")
    (task,) = report["tasks"]
    assert (report["status"]["total_cost_usd"], report["status"]["unknown_cost_passes"]) == (2, 0)
    assert (len(task["attempts"]), task["cost_usd"], task["lost_passes"]) == (1, 2, 0)


def test_no_attempts_diff_shows_a_secret_whether_or_not_its_pass_finished(project):
    secret = "sk-7d1f09c2a4b85e63"
    project.agent(
        """case $LANES_TASK_ID-$LANES_ATTEMPT in
            *-1) echo $API_KEY > $LANES_TASK_ID; [ $LANES_TASK_ID != crashes ];;
            *) echo clean > $LANES_TASK_ID;;
        esac"""
    )
    project.board({"id": "refused"}, {"id": "crashes"})
    project.lanes("run", env={"API_KEY": secret})
    report = project.json("report")
    assert secret not in json.dumps([report, page_data(project)])
    for task in report["tasks"]:
        first, last = task["attempts"]
        assert first["diff_withheld"] and last["diff"] is None and "+clean" in task["diff"]
        assert secret in project.lanes(*shlex.split(first["diff"].split("`")[1])[1:]).stdout


def test_a_pass_that_crashed_shows_its_diff_if_that_holds_no_secret(project):
    project.agent("echo draft > a; printf '\\033[31mred\\033[0m' >&2; exit 1", "repairs = 0")
    project.board({"id": "a"})
    project.lanes("run", env={"API_KEY": "sk-7d1f09c2a4b85e63"}, code=2)
    (task,) = project.json("report")["tasks"]
    assert "+draft" in task["diff"] and "exited 1: red." in task["reason"]


def test_a_failure_is_found_however_much_output_follows_it(project):
    check = "echo 'test_a FAILED'; seq 200; echo '=== FAILURES ==='; echo 3 is not 4; seq 5000; exit 1"
    project.agent("echo work > a", "repairs = 0\nresamples = 0")
    project.commit({"check.sh": check})
    project.board({"id": "a", "checks": ["sh check.sh"]})
    project.lanes("run", code=2)
    output = page_data(project)["tasks"][0]["attempts"][0]["failure"]["output"]
    text = "".join(piece for piece, _ in output["failure"])
    assert text.startswith("=== FAILURES ===\n3 is not 4\n") and text.endswith("\n5000\n")


def test_accepted_work_costs_no_pass_and_a_waived_secret_stays_hidden(project):
    env = {"API_KEY": "sk-7d1f09c2a4b85e63"}
    project.agent(
        """echo '{"total_cost_usd": 1}' > $LANES_RESULT_FILE; echo $API_KEY > $LANES_TASK_ID""",
        "repairs = 0\nresamples = 0",
    )
    project.board({"id": "waived"}, {"id": "mended"}, {"id": "own"})
    project.lanes("run", env=env, code=2)
    for name, text, flags in (("mended", "clean", ()), ("own", env["API_KEY"], ("--waive", "secrets"))):
        project.git("switch", "-q", "-c", name)
        project.commit({name: text})
        project.git("switch", "-q", "main")
        project.lanes("accept", name, "--from", name, *flags, env=env)
    project.lanes("accept", "waived", "--waive", "secrets", env=env)

    newest, whole = project.json("report"), project.json("report", "--since", "1h")
    assert (newest["agents"], [each["outcome"] for each in newest["tasks"][0]["attempts"]]) == (
        {},
        ["landed"],
    )
    assert (whole["status"]["total_cost_usd"], whole["needs_person"], whole["carry_on"]) == (3, {}, None)
    assert {task["id"]: (task["without_agent"], task["diff_withheld"]) for task in whole["tasks"]} == {
        "waived": (False, True),
        "mended": (True, False),
        "own": (True, True),
    }
    assert env["API_KEY"] not in json.dumps([newest, whole])

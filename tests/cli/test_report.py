from pathlib import Path

from markdown_it import MarkdownIt

from lanes.model.tasks import Status, Task
from lanes.model.text import one_line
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

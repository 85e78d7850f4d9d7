"""The timeline, the critical path and the graph."""

import re
import time

import pytest

from lanes.model.tasks import Task
from tests.project import Project
from tests.report.fake_runs import FakeRun, large_run
from tests.report.page.browser import IN_BROWSER, report

pytestmark = IN_BROWSER

AGENT = """case $LANES_TASK_ID in
    limited-1) if mkdir $SCRATCH/limited; then echo '{"retry_after": 3}' > $LANES_RESULT_FILE; exit 75; fi;;
    paused-0) echo > $SCRATCH/here; read _ < $SCRATCH/go;;
esac
echo '{"total_cost_usd": 0.25}' > $LANES_RESULT_FILE
echo work > $LANES_TASK_ID"""


@pytest.fixture(scope="module")
def held_up(tmp_path_factory):
    """Three runs of independent tasks: one meets a usage limit, one a slow check, and one is paused."""
    project = Project(tmp_path_factory.mktemp("held-up"))
    project.agent(AGENT, "lanes = 1")
    here, go = project.signal("here"), project.signal("go")
    runs = {}
    for cause, flags in (("limited", ()), ("checked", ("--check", "test ! -e checked-2 || sleep 2"))):
        project.board(*({"id": f"{cause}-{number}"} for number in range(3)))
        project.lanes("run", *flags)
        runs[cause] = project.events("run_started")[0]["run_id"]
    project.board({"id": "paused-0"}, {"id": "paused-1"})
    run = project.start("run")
    try:
        here.wait()
        project.lanes("pause")
        go.send()
        # No event comes during a pause, so this also shows that a live report counts the time since the last.
        deadline = time.monotonic() + 60
        while (project.json("report")["status"]["limits"] or {"shares": {}})["shares"].get("pause", 0) < 0.7:
            assert time.monotonic() < deadline
        project.lanes("resume")
        assert run.wait(60) == 0
    finally:
        run.kill()
        run.communicate()
    return project, runs | {"paused": project.events("run_started")[0]["run_id"]}


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("large"))
    large_run(project, 160, lanes=8)
    return report(project)


@pytest.mark.parametrize(
    ("cause", "name", "advice"),
    [
        ("limited", "a paused agent", "For a paused agent: mix in another agent"),
        ("checked", "checks", "raise check_jobs"),
        ("paused", "a pause", "For a pause:"),
    ],
)
def test_what_held_the_run_up_is_drawn_and_named_and_gets_the_advice(page, held_up, cause, name, advice):
    project, runs = held_up
    page.goto(report(project, runs[cause]))
    chart = page.locator("#timeline .scroll")
    label = chart.locator("text", has_text=re.compile(f"^{name}, ")).last
    chart.scroll_into_view_if_needed()
    box = label.bounding_box()
    assert chart.locator(".shade").bounding_box()["width"] > chart.bounding_box()["width"] / 4
    page.mouse.move(box["x"] + 5, box["y"] + 5)
    assert page.inner_text(".tip").startswith(f"Limited by {name}\n")
    said = page.inner_text("#timeline > p")
    assert advice in said and "critical path" not in said and "dependencies" not in said
    assert chart.locator("text", has_text="script paused").count() == (cause == "limited")


def test_one_report_covers_several_runs(page, held_up):
    project, runs = held_up
    page.goto(report(project, "--since", "1h"))
    assert page.inner_text("h1").startswith("3 runs since ")
    assert page.locator("#runs td.id").all_inner_texts() == list(runs.values())
    assert page.locator(".task").count() == 8
    assert "$2.00" in page.inner_text(".figures")


def test_the_hours_between_runs_take_no_room(page, project):
    first = FakeRun(project, "a", now=time.time() - 9 * 3600)
    first.work("a", 60)
    first.finish()
    second = FakeRun(project, "b", now=time.time() - 3600)
    second.work("b", 60)
    second.finish()
    page.goto(report(project, "--since", "12h"))
    chart = page.locator("#timeline .scroll")
    assert [text[:5] for text in chart.locator("text", has_text="Run ").all_text_contents()] == [
        "Run 1",
        "Run 2",
    ]
    for share, task in ((0.45, "a"), (0.55, "b")):
        chart.hover(position={"x": chart.bounding_box()["width"] * share, "y": 45})
        assert page.inner_text(".tip").startswith(f"{task}: Do {task}")


def test_the_critical_path_is_listed_by_title_with_times(page, project):
    names = [f"application-layer-{number}" for number in range(150)]
    story = FakeRun(
        project,
        *(
            Task(id=name, title=f"Step {n}", blocked_by=tuple(names[:n][-1:])[: n < 3])
            for n, name in enumerate(names)
        ),
    )
    with story.board.transaction():
        for number, name in enumerate(names):
            story.work(name, 3 + number if number < 3 else 2.5)
    story.finish()
    page.goto(report(project))
    assert [text.split("\n") for text in page.locator(".step").all_inner_texts()] == [
        ["application-layer-0 Step 0", "from 0.0s", "3.0s"],
        ["application-layer-1 Step 1", "from 3.0s", "4.0s"],
        ["application-layer-2 Step 2", "from 7.0s", "5.0s"],
    ]
    for _ in range(4):
        assert all(len(label) >= 10 for label in page.locator("#timeline .label").all_text_contents())
        page.get_by_label("Zoom in on the timeline").click()


def test_a_large_graph_has_names_and_zooms(page, large):
    page.goto(large)
    assert sorted(page.locator("#graph text").all_text_contents()) == sorted(f"t{n}" for n in range(160))
    frame, node = page.locator(".graph"), page.locator("#graph .node").first
    width = node.bounding_box()["width"]
    page.get_by_label("Zoom in on the graph").click()
    assert node.bounding_box()["width"] == pytest.approx(2 * width, abs=1)
    while page.get_by_label("Zoom out of the graph").is_enabled():
        page.get_by_label("Zoom out of the graph").click()
    assert frame.evaluate("frame => frame.scrollWidth <= frame.clientWidth")


def test_a_nodes_edges_stand_out_under_the_pointer_and_the_focus(page, large):
    def shown():
        edges = (page.get_attribute(".near-edges", "d") or "").count("M")
        return edges, page.locator("#graph .near text").all_text_contents()

    page.goto(large)
    page.hover("#graph a[href='#task=t11']")
    assert shown() == (5, ["t2", "t3", "t11", "t19", "t21", "t22"])
    assert page.inner_text(".caption").startswith("t11: Task number 11 · landed · after ")
    assert page.locator("#graph .edges").evaluate("edges => getComputedStyle(edges).opacity") == "0.2"
    page.mouse.move(0, 0)
    assert shown() == (0, [])
    page.get_by_label("Zoom in on the graph").focus()
    page.keyboard.press("Tab")
    assert shown() == (1, ["t0", "t8"])
    page.keyboard.press("ArrowRight")
    assert shown() == (2, ["t0", "t8", "t16"])
    page.keyboard.press("Tab")
    assert page.get_by_label("Search").evaluate("input => input === document.activeElement")

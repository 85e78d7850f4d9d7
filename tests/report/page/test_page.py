import pytest

from lanes.model import events
from lanes.model.text import printable
from tests.project import Project
from tests.report.fake_runs import HOSTILE, FakeRun, batched_run, large_run, stuck_run
from tests.report.page.browser import IN_BROWSER, report

pytestmark = IN_BROWSER


@pytest.fixture(scope="module")
def stuck(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("stuck"))
    stuck_run(project)
    return report(project)


def test_the_morning_questions_come_in_order(page, stuck):
    page.goto(stuck)
    titles = ["Needs you", "Timeline", "Where the time went", "Agents", "Dependencies", "Tasks"]
    assert page.locator("h2").all_inner_texts() == titles
    assert page.locator(".need a").all_text_contents() == ["broken", "later"]
    assert "lanes task retry broken" in page.inner_text("#needs")
    assert page.locator("#agents tr", has_text="script").locator("td").all_inner_texts()[1:3] == ["5", "60%"]
    assert "unknown" in page.locator("#agents tr", has_text="other").inner_text()
    assert page.locator("#graph a:has(.critical) text").all_text_contents() == ["schema", "api", "hostile"]


def test_a_bar_in_the_timeline_leads_to_the_response_diff_and_verdicts(page, stuck):
    page.goto(stuck)
    chart = page.locator("#timeline .scroll")
    during_api = {"x": chart.bounding_box()["width"] * 35 / 91, "y": 30}
    chart.hover(position=during_api)
    assert "make test exited 2" in page.inner_text(".tip")
    chart.click(position=during_api)
    assert page.inner_text(".task[open] .response") == "Added /things."
    assert page.inner_text(".task[open] .added") == "+def things(): ..."
    assert page.locator(".task[open] .attempt span:is(.good, .bad)").all_inner_texts() == [
        "✓ passed ",
        "✗ failed ",
    ]


def test_batches_failed_tests_and_remarks_show(page, project):
    batched_run(project)
    page.goto(report(project))
    assert page.locator("h2").all_inner_texts()[:3] == ["Needs you", "Worth a look", "Flaky tests"]
    assert page.locator("#needs p.bad").first.inner_text() == "tests.cart::test_total: assert 3 == 4"
    assert printable(HOSTILE) in page.inner_text("#look") and printable(HOSTILE) in page.inner_text("#flaky")
    chart = page.locator("#timeline .scroll")
    chart.hover(position={"x": chart.bounding_box()["width"] * 30 / 80, "y": 80})
    assert page.inner_text(".tip").startswith("Checking 2 tasks\na, b\ncheck 1,")
    assert page.inner_text(".tip").endswith("make test failed")
    page.click("#needs a")
    assert "Lost a race" in page.inner_text(".task[open] .attempt")


def test_hostile_text_shows_as_text(page, stuck):
    page.goto(stuck + "#task=hostile")
    assert page.inner_text(".task[open] .response") == printable(HOSTILE)
    assert page.inner_text(".task[open] .title") == printable(HOSTILE)
    assert page.inner_text(".task[open] .added") == "+" + printable(HOSTILE)
    assert printable(HOSTILE) in page.inner_text("#needs")
    assert page.locator("img").count() == 0
    assert page.title() != "owned"


def test_it_follows_the_colour_scheme_and_fits_a_phone(page, stuck):
    page.goto(stuck)
    backgrounds = []
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        backgrounds.append(page.locator("body").evaluate("body => getComputedStyle(body).backgroundColor"))
    assert backgrounds == ["rgb(247, 247, 245)", "rgb(18, 20, 24)"]
    page.set_viewport_size({"width": 375, "height": 700})
    assert page.locator("html").evaluate("html => html.scrollWidth") == 375


def test_a_run_that_never_began_says_why(page, project):
    FakeRun(project, "a").finish(events.StopReason.BASELINE_RED, detail="make test fails on main")
    page.goto(report(project))
    assert page.inner_text("h1") == "The checks fail on the target"
    assert "make test fails on main" in page.inner_text("#needs")


def test_5000_tasks_stay_light_and_can_be_found(page, project):
    large_run(project, 5000, lanes=32)
    page.goto(report(project))
    assert page.locator(".task").count() == 100
    assert page.locator("#timeline path").count() < 10
    page.get_by_label("Zoom in on the timeline").click()
    assert page.locator("#timeline .scroll").evaluate("chart => chart.scrollWidth / chart.clientWidth") == 2
    page.get_by_label("Search").fill("number 4999")
    page.click(".task summary")
    assert page.inner_text(".task[open] .response") == "Done."
    assert page.locator(".task .added").count() == 30

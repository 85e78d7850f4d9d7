"""What a person reads in the morning, from real runs."""

import os
import re
import signal
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import pytest
from msgspec.structs import replace

from lanes.model.attempts import Gate, Verdict
from tests.project import Project
from tests.report.fake_runs import FakeRun
from tests.report.page.browser import IN_BROWSER, report

pytestmark = IN_BROWSER

TITLE = "Teach the auth middleware to keep its tokens in the shared cache between deploys"
AGENT = """echo '{"total_cost_usd": 0.25}' > $LANES_RESULT_FILE
case $LANES_TASK_ID-$LANES_ATTEMPT in
    tax-1) echo first try > wrong; echo "I rounded down in $PWD/wrong.";;
    tax-2) echo second try > wrong; exit 3;;
    tokens-*) echo work > tokens; lanes task create 'Escape the login query' --id sqli;;
    *) echo Forty-two.;;
esac"""
CHECK = r"""test -e wrong || exit 0
for n in $(seq 80); do printf '\033[32mok\033[0m test %s\n' $n; done
printf '\033[1;31mFAIL\033[0m test_tax <b>[bold]x</b> at \033[36m%s/wrong\033[0m\n' "$PWD"
echo "cc -I$PWD/include $TMPDIR/scratch $HOME/.cache $(git config user.name) CHECKOUT/README"
printf '\033[31m1 failed\033[0m\n'
exit 1"""


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("night"))
    project.commit({"check.sh": CHECK.replace("CHECKOUT", str(project.path))})
    project.agent(AGENT, 'check = "sh check.sh"\nrepairs = 1\nresamples = 0\nlanes = 2')
    project.board(
        {"id": "tax", "title": "Add sales tax"},
        {"id": "receipt", "title": "Show tax on the receipt", "blocked_by": ["tax"]},
        {"id": "tokens", "title": TITLE},
        {"id": "survey", "kind": "response"},
        {"id": "epic", "kind": "container", "blocked_by": ["tokens"]},
    )
    project.lanes("run", code=2)
    return project


@pytest.fixture(scope="module")
def address(night):
    return report(night)


def linked_file(link):
    return Path(url2pathname(urlsplit(link.evaluate("link => link.href")).path))


def test_each_attempt_has_its_own_response_and_diff(page, address):
    page.goto(address + "#task=tax")
    crashed, explained = page.locator(".attempt").all()
    assert explained.locator(".response").inner_text().strip() == "I rounded down in ./wrong."
    assert explained.locator(".added").inner_text() == "+first try"
    assert crashed.locator(".added").inner_text() == "+second try"
    assert "The agent did not finish" in crashed.inner_text()


def test_a_failed_check_opens_on_its_failure_in_colour_and_with_no_local_path(page, night, address):
    page.goto(address + "#task=tax")
    assert page.inner_text(".failure").splitlines() == [
        "FAIL test_tax <b>[bold]x</b> at ./wrong",
        "cc -I./include $TMPDIR/scratch ~/.cache Test ./README",
        "1 failed",
    ]
    red = page.locator(".failure .ansi-red.ansi-bold")
    assert (red.inner_text(), red.evaluate("red => getComputedStyle(red).color")) == (
        "FAIL",
        "rgb(194, 43, 43)",
    )
    assert not page.get_by_text("test 80").is_visible()
    page.get_by_text("80 earlier lines").click()
    assert "ok test 1\n" in page.inner_text(".output")
    assert "x1b" not in page.inner_text("main") and str(night.root) not in page.content()


def test_a_link_puts_the_focus_in_its_task_each_time(page, address):
    page.goto(address)
    for _ in range(2):
        page.focus("#needs a[href='#task=tax']")
        page.keyboard.press("Enter")
        assert page.inner_text(".task[open] > summary:focus .id") == "tax"
        assert page.locator(":focus").evaluate("row => row.getBoundingClientRect().bottom < innerHeight")
        page.keyboard.press("Enter")
    page.go_back()
    page.locator(".task").nth(4).wait_for()


def test_a_phone_shows_the_whole_title(page, address):
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(address)
    title = page.locator(".task .title", has_text=TITLE)
    for _ in ("closed", "open"):
        assert title.evaluate("title => title.scrollWidth <= title.clientWidth && title.clientWidth > 300")
        title.click()
    page.goto(address + "#task=tax")
    assert page.locator("html").evaluate("html => html.scrollWidth") == 390


def test_search_takes_words_in_any_order(page, address):
    page.goto(address)
    searches = {
        "cache auth": ["tokens"],
        " AUTH  middleware ": ["tokens"],
        "down rounded": ["tax"],
        "auth tax": [],
    }
    for typed, found in searches.items():
        page.get_by_label("Search").fill(typed)
        assert page.locator(".task .id").all_inner_texts() == found


def test_a_task_that_changes_nothing_needs_no_check(page, address):
    page.goto(address)
    assert {"answered", "children"} < set(page.locator(".task summary > :first-child").all_inner_texts())
    assert "no check run" not in page.inner_text("main")


def test_the_whole_board_needs_you_with_commands_and_waiting_tasks_folded(page, address):
    page.goto(address)
    parked, follow_up = page.locator("#needs .need").all()
    assert parked.locator(".command").first.inner_text() == "lanes task retry tax"
    assert "Show tax on the receipt" not in parked.inner_text()
    parked.get_by_text("1 task waits for it").click()
    assert "Show tax on the receipt" in parked.inner_text()
    assert "Escape the login query" in follow_up.inner_text()
    assert follow_up.locator(".command").inner_text() == "lanes task edit --status todo sqli"


@pytest.mark.parametrize("output", [(), ("-o", "morning.html"), ("--since", "1h")])
def test_a_logs_link_opens_from_where_the_report_is(page, night, output):
    page.goto(report(night, *output) + "#task=tax")
    in_reason = page.locator("#needs a[href$='.log']")
    assert linked_file(in_reason).samefile(night.path / in_reason.inner_text())
    assert "test_tax" in linked_file(page.locator(".verdict:has(.bad) a").first).read_text()


def test_a_report_that_is_written_elsewhere_names_its_logs_and_links_none(page, night):
    page.goto(report(night, "-o", night.root / "away.html") + "#task=tax")
    assert page.locator("a[href$='.log']").count() == 0
    assert (night.path / re.search(r"Log: (\S+)", page.inner_text("#needs"))[1]).is_file()
    assert "They are on the machine that made it" in page.inner_text("footer")


def test_a_real_check_names_the_commit_that_landed(page, night, address):
    page.goto(address + "#task=tokens")
    assert f"on {night.tasks()['tokens']['commit'][:10]}, " in page.inner_text(
        ".verdict:has-text('sh check.sh')"
    )


def test_repeats_of_a_check_are_folded_and_each_tree_is_named(page, project):
    story = FakeRun(project, "a", "b")
    attempt = story.leave_lane(replace(story.start("a"), commit="a"))
    story.check(("a", "b"), 1)
    passed = Verdict(gate=Gate.CHECK, sha="a", passed=True, command="make test", seconds=2)
    story.conclude(replace(attempt, gates=(*[passed] * 5, replace(passed, sha="ab"))))
    story.finish()
    page.goto(report(project) + "#task=a")
    assert page.locator(".verdict p").all_inner_texts() == [
        "✓ passed check make test on 2 trees",
        "on a, its own commit · 5 times · 2.0s",
        "on ab, merged with b · 2.0s",
    ]


def test_a_question_is_no_failure_and_a_later_run_still_shows_it(page, project):
    said = "I found two schemas.\nWhich one is current?"
    project.agent(f"[ $LANES_TASK_ID = b ] && echo work > b || echo '{said}\nOUTCOME: question'")
    project.board({"id": "a"})
    project.lanes("run", code=2)
    first = project.events("run_started")[0]["run_id"]
    page.goto(report(project, "-o", "report.html") + "#task=a")
    assert page.inner_text(".task summary > :first-child") == "question"
    assert page.inner_text(".attempt b") == "Attempt 1: asked a question"
    assert page.locator("main .bad, main .parked, path.failed").count() == 0

    project.board({"id": "b"})
    project.lanes("run", "--id", "b")
    report(project, "-o", "report.html")
    page.reload()
    assert (page.inner_text("#needs h2"), page.inner_text(".said")) == ("Needs you", said)
    assert page.inner_text("#needs .command") == "lanes answer a TEXT"
    assert first in page.inner_text("#runs") and "lanes report --since" in page.inner_text("#board")


def test_after_a_kill_every_cost_is_a_lower_bound(page, project):
    here, go = project.signal("here"), project.signal("go")
    project.agent(
        """[ $LANES_ATTEMPT = 1 ] || { echo > $SCRATCH/here; read _ < $SCRATCH/go; }
        echo '{"total_cost_usd": 0.25}' > $LANES_RESULT_FILE; exit 1"""
    )
    project.board({"id": "a"})
    run = project.start("run")
    here.wait()
    project.lanes("pause")  # The run answers only after it has written its events.
    os.kill(run.pid, signal.SIGKILL)
    run.wait()
    page.goto(report(project))
    go.send()
    assert not re.search(r"(?<!≥ )\$0", page.inner_text("main"))
    for place in (".figures", "#agents", ".task"):
        assert "≥ $0.25" in page.inner_text(place)
    assert "| at least $0.25 |" in project.lanes("report", "--markdown").stdout

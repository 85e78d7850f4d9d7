"""What only GitHub has: links, ETags, rate limits, check runs and their logs."""

import threading
import time

import httpx
import pytest

from lanes.forge import client, dialect
from lanes.forge.protocol import CiState, ForgeError
from lanes.process.cancel import Cancel
from tests.forge.github_api import Refusal

pytestmark = pytest.mark.forges


@pytest.fixture
def forge(github, no_pauses):
    github.create_issue("Task")
    with github.connect() as connected:
        yield connected


def statuses(github):
    """Of the requests since the last call."""
    seen, github.api.requests = github.api.requests, []
    return [request.status for request in seen]


def failure(call, *args):
    with pytest.raises(ForgeError) as caught:
        call(*args)
    return caught.value


@pytest.mark.parametrize(
    ("method", "path", "body", "complaint"),
    [
        ("GET", "/pull/1", None, "is not described"),
        ("GET", "/pulls?limit=5", None, "no parameter limit"),
        ("GET", "/pulls?state=merged", None, "'merged' is not one of"),
        ("GET", "/pulls/first", None, "not of type 'integer'"),
        ("POST", "/pulls", {"head": "a"}, "'base' is a required property"),
        ("PUT", "/pulls/1/merge", {"Do": "squash"}, "'Do' was unexpected"),
        ("GET", "/issues/1", None, "The 200 of issues/get, at $.title"),
    ],
)
def test_the_fake_reports_what_is_not_as_described(github, method, path, body, complaint):
    github.create_issue(title=5)
    headers = {"Authorization": f"token {github.tokens['bot']}"}
    httpx.request(method, f"{github.url}/api/v3/repos/owner/repo{path}", json=body, headers=headers)
    assert complaint in github.api.violations.pop()


def test_pages_that_did_not_change_cost_nothing(github, forge):
    for n in range(7):
        github.comment(1, str(n))
    first = forge.comments(1)
    remaining = github.api.remaining
    assert forge.comments(1) == first and len(first) == 7
    assert (statuses(github), github.api.remaining) == ([200] * 3 + [304] * 3, remaining)
    github.comment(1, "New")
    assert forge.comments(1)[-1].body == "New"
    assert statuses(github) == [304, 304, 200]


def test_a_page_that_is_added_after_a_full_one_is_seen(github, forge, monkeypatch):
    monkeypatch.setattr(client, "PAGE", 3)
    for n in range(1, 8):
        github.comment(1, str(n))
        assert len(forge.comments(1)) == n


def test_the_cache_forgets_what_was_used_longest_ago(github, forge, monkeypatch):
    monkeypatch.setattr(client, "MAX_CACHE", 12_000)
    github.create_issue("Second")
    github.create_issue("Third")
    for number in (1, 2, 1, 3, 1, 2):
        forge.issue(number)
    assert statuses(github) == [200, 200, 304, 200, 304, 200]


def test_nothing_is_sent_once_the_primary_limit_is_used_up(github, forge):
    github.api.remaining = 1
    forge.issue(1)
    for error in (failure(forge.issue, 1), failure(forge.can_write, "bot"), failure(forge.comment, 1, "Hi")):
        assert 0 <= error.retry_at - github.api.reset < 5 and not error.is_refusal
    with github.connect() as other:
        assert "rate limit" in str(failure(other.can_write, "bot"))
    assert statuses(github) == [200, 403]


def test_a_short_limit_is_waited_out_and_a_long_one_is_not(github, forge):
    github.api.limit_secondary(retry_after=1)
    forge.issue(1)
    refused, served = github.api.requests
    assert served.at - refused.at >= 1
    github.api.limit_secondary(retry_after=30)
    assert failure(forge.issue, 1).retry_at - time.time() == pytest.approx(30, abs=5)
    failure(forge.issue, 1)
    assert statuses(github) == [403, 200, 403]


def test_a_limit_that_names_no_time_is_a_minute_and_doubles(github, forge, monkeypatch):
    for minutes in (1, 2, 4, None, 1):
        if minutes is None:
            forge.issue(1)
            continue
        github.api.limit_secondary()
        until = failure(forge.issue, 1).retry_at
        assert until - time.time() == pytest.approx(60 * minutes, abs=5)
        monkeypatch.setattr(time, "time", lambda until=until: until)


def test_a_wait_ends_when_the_run_stops(github):
    cancel = Cancel()
    github.api.limit_secondary(retry_after=9)
    with github.connect(cancel=cancel) as forge:
        assert failure(forge.comment, 1, "Hi").retry_at
        threading.Timer(0.1, cancel.request).start()
        assert "stopping" in str(failure(forge.issue, 1))
    [only] = github.api.requests
    assert time.time() - only.at < 8


def test_writes_are_a_second_apart(github):
    github.create_issue("Task")
    with github.connect() as forge:
        forge.comment(1, "Done")
        forge.close_issue(1)
    first, second = github.api.requests
    assert second.at - first.at >= 1


def test_a_read_is_tried_again_and_a_write_never(github, forge):
    github.api.refusals += [Refusal(502, "Bad Gateway")] * 6
    assert failure(forge.comment, 1, "Lost").status == failure(forge.issue, 1).status == 502
    forge.issue(1)
    assert statuses(github) == [502] * 6 + [200]
    github.api.drops = 1
    assert failure(forge.comment, 1, "Once").status is None
    assert [comment.body for comment in forge.comments(1)] == ["Once"]


def test_check_runs_join_the_statuses_and_a_log_comes_without_the_token(github, forge):
    head = "a" * 40
    lines = "".join(f"2026-01-01T00:00:00.0000000Z line {n}\n" for n in range(20_000))
    github.set_status(head, "error", "deploy")
    github.check_run(head, "success", "test")
    github.check_run(head, "failure", "test", "1 failed", log=f"{lines}token={github.tokens['bot']}")
    github.check_run(head, "failure", "other app", log="not a job's", app="other")
    for conclusion in (None, "skipped", "neutral", "cancelled", "action_required", "timed_out"):
        github.check_run(head, conclusion, str(conclusion))
    checks = {check.name: check for check in forge.ci_checks(head)}
    assert {state: {name for name in checks if checks[name].state is state} for state in CiState} == {
        CiState.PENDING: {"None"},
        CiState.PASSED: {"skipped", "neutral"},
        CiState.FAILED: {"deploy", "test", "other app", "timed_out"},
        CiState.CANCELLED: {"cancelled", "action_required"},
    }
    log = forge.ci_log(checks["test"])
    assert log.endswith("\nline 19999\ntoken=***") and "line 100\n" not in log
    assert checks["test"].summary == "1 failed"
    assert forge.ci_log(checks["other app"]) == forge.ci_log(checks["timed_out"]) == ""


def test_deleted_users_forks_and_a_transfer(github, forge, project):
    github.attach(project)
    github.commit("work", {"a": "1\n"})
    fork = github.open_pull("work")
    github.items[fork]["head"]["repo"] = {"id": 2}
    github.close(fork)
    own = github.open_pull("work")
    github.review(own, "comment", user=None)
    github.comment(own, "Bye", user=None)
    github.close(github.create_issue("Old", user=None))
    github.items[own]["labels"] = github.items[1]["labels"] = [{"name": "Lanes"}]
    github.rename("repo", owner="acme")
    assert [pull.number for pull in forge.pull_requests_from("work")] == [own]
    assert [issue.number for issue in forge.issues("lanes")] == [1]
    old = forge.issue(4)
    assert not old.is_open and old.body == "" and forge.pull_request(fork).from_fork
    assert {each.author for each in (old, *forge.reviews(own), *forge.comments(own))} == {"ghost"}


def test_a_blocker_in_another_repository_keeps_its_own_address(github, forge):
    number = github.create_issue("Blocked", blockers=[1])
    github.items[1]["html_url"] = "https://github.example.invalid/other/repo/issues/1"
    assert [each.url for each in forge.blockers(number)] == [github.items[1]["html_url"]]


def test_a_permission_is_remembered_for_a_while(github, forge, monkeypatch):
    assert forge.can_write("maintainer")
    del github.tokens["maintainer"]
    assert forge.can_write("maintainer")
    monkeypatch.setattr(dialect, "PERMISSION_SECONDS", 0)
    assert not forge.can_write("maintainer")


@pytest.mark.parametrize(("method", "parents"), [("merge", 2), ("squash", 1), ("rebase", 1)])
def test_the_fake_merges_with_git_and_moves_a_stack_down(github, forge, project, method, parents):
    github.attach(project)
    github.commit("low", {"a": "1\n"})
    github.commit("high", {"b": "1\n"}, start="low")
    github.commit("main", {"c": "1\n"})
    low, high = github.open_pull("low", body="Closes #1"), github.open_pull("high", "low")
    github.merge(low, method, delete_branch=True)
    assert github.git("ls-tree", "--name-only", "main").split() == ["README", "a", "c"]
    assert len(github.git("log", "-1", "--format=%P", "main").split()) == parents
    assert forge.pull_request(high).base_branch == "main" and not forge.issue(1).is_open

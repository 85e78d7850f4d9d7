"""The protocol's promises, on each forge."""

import time

import pytest

from lanes.forge.protocol import CiState, ForgeError, Opinion, PullState
from tests.forge.hosted import eventually

pytestmark = pytest.mark.forges


@pytest.fixture(params=["gitea", "github"])
def host(request, project, no_pauses):
    hosted = request.getfixturevalue(request.param)
    hosted.attach(project)
    return hosted


@pytest.fixture
def forge(host):
    with host.connect() as connected:
        yield connected


def refusal(call, *args, **options):
    with pytest.raises(ForgeError) as caught:
        call(*args, **options)
    assert caught.value.is_refusal
    return caught.value


def merge_when_ready(forge, number, head):
    def merged():
        try:
            forge.merge(number, head=head, method="squash")
        except ForgeError as error:
            assert "try again later" in str(error)
            return False
        return True

    eventually(merged)


def test_a_stack_is_opened_found_edited_merged_and_closed(host, forge):
    low = host.commit("lanes/a#1", {"a": "1\n"})
    high = host.commit("lanes/b", {"b": "1\n"}, start="lanes/a#1")
    assert forge.pull_requests_from("lanes/a#1") == []
    first = forge.open_pull_request(head="lanes/a#1", base="main", title="A", body="Größe")
    second = forge.open_pull_request(head="lanes/b", base="lanes/a#1", title="B", body="")
    assert (first.state, first.author, first.head, first.body) == (PullState.OPEN, "bot", low, "Größe")
    assert (first.merge_commit, first.from_fork, second.body, second.head) == (None, False, "", high)
    assert forge.pull_requests_from("lanes/a#1") == [first]
    assert {pull.head_branch for pull in forge.open_pull_requests()} == {"lanes/a#1", "lanes/b"}
    refusal(forge.open_pull_request, head="lanes/a#1", base="main", title="Again", body="")

    forge.edit_pull_request(second.number, base="main", body="New")
    edited = forge.pull_request(second.number)
    assert (edited.title, edited.body, edited.base_branch) == ("B", "New", "main")
    commit = host.merge(first.number, "squash", message="Mine\n\nAll of it", delete_branch=True)
    [merged] = forge.pull_requests_from("lanes/a#1")
    assert (merged.state, merged.merge_commit) == (PullState.MERGED, commit)
    assert host.git("log", "-1", "--format=%H %B", "main").startswith(f"{commit} Mine\n\nAll of it")

    forge.close_pull_request(second.number)
    assert forge.open_pull_requests() == []
    third = host.open_pull("lanes/b")
    found = [(pull.number, pull.state, pull.merge_commit) for pull in forge.pull_requests_from("lanes/b")]
    assert found == [(third, PullState.OPEN, None), (second.number, PullState.CLOSED, None)]


def test_a_merge_keeps_to_the_rules_and_to_the_head_that_was_seen(host, forge, project):
    host.protect(approvals=1, contexts=["ci"], up_to_date=True)
    old = host.commit("work", {"a": "1\n"})
    number = host.open_pull("work", user="bot")
    with host.connect("owner") as administrator:
        refusal(administrator.merge, number, head=old, method="squash")
    host.commit("main", {"other": "1\n"})
    host.make_green(number)
    eventually(
        lambda: (
            refusal(forge.merge, number, head=old, method="squash") and forge.pull_request(number).must_update
        )
    )

    project.git("fetch", "-q")
    project.git("merge", "-q", "origin/work")
    project.git("merge", "-q", "--no-edit", "origin/main")
    with pytest.raises(AssertionError, match=r"(?i)protected branch"):
        project.git("push", "origin", "main")
    project.git("push", "-q", "origin", "main:work")
    host.make_green(number)
    eventually(lambda: refusal(forge.merge, number, head=old, method="squash").status == 409)
    assert not forge.pull_request(number).must_update
    merge_when_ready(forge, number, project.git("rev-parse", "HEAD"))
    assert forge.pull_request(number).merge_commit == host.git("rev-parse", "main")
    assert host.git("show", "main:a") == host.git("show", "work:a") == "1"


def test_reviews_come_in_order_with_their_lines_and_comments_with_every_page(host, forge):
    head = host.commit("work", {"a": "1\n2\n3\n"})
    number = host.open_pull("work", user="bot")
    host.dismiss(number, host.review(number, "request_changes", "Withdrawn", user="owner"))
    host.review(number, "pending", "Not sent", user="owner")
    for n in range(5):
        host.review(number, "comment", f"Note {n}", user="stranger")
    host.review(number, "request_changes", "No", [("a", 2, "Why?"), ("a", 3, "And this?")])
    host.review(number, "approve", user="stranger")
    *notes, changes, approval = forge.reviews(number)
    assert [(note.opinion, note.body) for note in notes] == [
        (Opinion.COMMENTED, f"Note {n}") for n in range(5)
    ]
    assert (changes.opinion, changes.author, changes.commit) == (
        Opinion.CHANGES_REQUESTED,
        "maintainer",
        head,
    )
    assert [(c.path, c.line, c.body) for c in changes.comments] == [("a", 2, "Why?"), ("a", 3, "And this?")]
    assert "+2" in changes.comments[0].hunk and abs(changes.at - time.time()) < 120
    assert (approval.opinion, approval.body, approval.comments) == (Opinion.APPROVED, "", ())

    for n in range(6):
        host.comment(number, str(n))
    forge.comment(number, "Done")
    said = [(comment.author, comment.body) for comment in forge.comments(number)]
    assert said == [*(("maintainer", str(n)) for n in range(6)), ("bot", "Done")]


def test_ci_has_the_newest_result_under_each_name(host, forge):
    head = host.git("rev-parse", "main")
    assert forge.ci_checks(head) == []
    wanted = {f"part {n}": CiState.PASSED for n in range(5)} | {"slow": CiState.PENDING, "ci": CiState.FAILED}
    for name in wanted:
        host.set_status(head, "pending", name)
    for n in range(5):
        host.set_status(head, "success", f"part {n}")
    host.set_status(head, "failure", "ci", "2 failed", "https://ci.example.invalid/1")
    checks = {check.name: check for check in forge.ci_checks(head)}
    assert {name: check.state for name, check in checks.items()} == wanted
    assert (checks["ci"].summary, checks["ci"].url) == ("2 failed", "https://ci.example.invalid/1")
    assert forge.ci_log(checks["ci"]) == ""


def test_issues_come_by_label_with_their_blockers(host, forge):
    numbers = [host.create_issue(f"Task {n}", labels=["lanes"]) for n in range(7)]
    last = host.create_issue("Last", "Text", ["a, b"], blockers=numbers, user="stranger")
    forge.close_issue(numbers[0])
    assert [issue.number for issue in forge.issues("lanes")] == numbers[1:]
    assert forge.issues("unknown") == []
    [issue] = forge.issues("a, b")
    assert issue == forge.issue(last)
    assert (issue.title, issue.body, issue.author, issue.labels) == ("Last", "Text", "stranger", ("a, b",))
    assert [(each.number, each.is_open) for each in forge.blockers(last)] == [(n, n != 1) for n in numbers]
    assert forge.blockers(numbers[1]) == []

    host.rename("renamed-" + host.repository.split("/")[1])
    forge.comment(last, "Still here")
    assert [comment.body for comment in forge.comments(last)] == ["Still here"]
    assert len(forge.blockers(last)) == 7


def test_who_can_write_and_what_a_wrong_token_or_name_is_told(host):
    for asker in ("bot", "owner"):
        with host.connect(asker) as forge:
            users = ("bot", "maintainer", "owner", "stranger", "nobody", "ghost", "some[bot]", "")
            assert [user for user in users if forge.can_write(user)] == ["bot", "maintainer", "owner"]
    with (
        host.connect("wrong-token") as forge,
        pytest.raises(ForgeError, match=r"401.*LANES_FORGE_TOKEN") as caught,
    ):
        forge.can_write("bot")
    assert "wrong-token" not in str(caught.value) and not caught.value.is_refusal
    number = host.create_issue("Task")
    with host.connect("stranger") as forge:
        assert "write access" in str(refusal(forge.close_issue, number))
    host.repository = "owner/missing"
    with host.connect() as forge:
        assert "the repository is owner/missing" in str(refusal(forge.open_pull_requests))

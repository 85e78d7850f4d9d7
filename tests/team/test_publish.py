"""`lanes publish`, and what follows on its pull request."""

import re

import pytest
from msgspec.structs import replace

from lanes import open_board
from lanes.board.store import Board
from lanes.git.discover import find_layout
from lanes.model.settings import Settings
from lanes.model.tasks import Status, Task
from lanes.run.team.overview import Contents, overview
from lanes.run.team.publication import NOTE, follow_publication, merged_heads
from tests.forge.hosted import eventually

AGENT = 'cat > $SCRATCH/prompt; echo x >> $LANES_TASK_ID; echo "Wrote $PWD/$LANES_TASK_ID"'


@pytest.fixture
def hosted(project, request):
    hosted = request.getfixturevalue(getattr(request, "param", "gitea"))
    project.agent(AGENT, f'check = ["test -f README"]\n{hosted.attach(project)}')
    return hosted


@pytest.fixture
def board(project):
    with Board(find_layout(project.path)) as board:
        yield board


def night(project, *tasks, target="night"):
    project.board(*({"id": task} if isinstance(task, str) else task for task in tasks))
    project.lanes("run", "--target", target, "--lanes", "1")


def test_with_no_forge_it_pushes_and_says_so_and_never_forces(project):
    bare = project.root / "remote.git"
    assert "no remote" in project.lanes("publish", code=1).stderr
    project.git("clone", "-q", "--bare", ".", str(bare))
    project.git("remote", "add", "origin", str(bare))
    project.git("fetch", "-q", "origin")
    project.agent(AGENT)
    assert "nothing to publish" in open_board(project.path).publish(base="origin/main").detail

    night(project, "a", target="main")
    hook = project.script("remote.git/hooks/pre-receive", "echo Frozen; exit 1")
    assert "refused the push: Frozen" in project.lanes("publish", code=1).stderr
    hook.unlink()
    assert "opened no pull request" in project.lanes("publish", code=2).stdout
    pushed = project.git("rev-parse", "main")
    assert project.git(f"--git-dir={bare}", "rev-parse", "lanes/main", "main~0").split() == [
        pushed,
        project.git("rev-parse", "main~"),
    ]

    project.git("commit", "-q", "--amend", "-m", "Reworded")
    assert "lanes run --target main --base origin/lanes/main\n" in project.lanes("publish", code=1).stderr
    assert project.git(f"--git-dir={bare}", "rev-parse", "lanes/main") == pushed


@pytest.mark.parametrize("count", [40, 500, 5000])
def test_the_body_fits_for_any_number_of_tasks(board, count):
    task = Task(id="", title="@a " * 99, body="b" * 3000, response="r" * 3000, status=Status.DONE)
    tasks = [replace(task, id=f"t{n}", forge_issue=n + 1) for n in range(count)]
    _, body = overview(board, Contents("", tasks, "", count, 0), "night", None, str)
    assert 30_000 < len(body) < 60_000
    assert "No check ran" in body
    assert all(f"Closes #{n + 1}\n" in body and f"t{n}" in body for n in range(min(count, 500)))


@pytest.mark.forges
def test_each_night_has_one_pull_request(project, hosted, board):
    night(project, "a", "b")
    opened = project.json("publish")
    assert (opened["outcome"], opened["task_ids"]) == ("opened", ["a", "b"])
    assert project.tasks()["a"]["pull_request"] == opened["pull_request"]
    body = hosted.pull(1)["body"]
    assert "> Wrote b" in body
    assert "Passed: check `test -f README`" in body
    board.set_note(NOTE, None)  # as after a crash
    assert project.json("publish")["outcome"] == "unchanged"

    hosted.api("PATCH", "/pulls/1", title="Mine", body=f"Above\n{body}\nBelow")
    night(project, "c")
    assert project.json("publish")["outcome"] == "updated"
    pull = hosted.pull(1)
    assert (pull["title"], pull["body"][:5], pull["body"][-5:]) == ("Mine", "Above", "Below")
    assert "> Wrote c" in pull["body"]

    edited = hosted.commit("night", {"a": "A reviewer's edit"})
    project.git("fetch", "-q", "origin", "night:night")
    hosted.merge(1, "squash", message="All of it")
    assert project.json("publish")["outcome"] == "nothing"
    night(project, "d")
    second = project.json("publish")
    assert (second["outcome"], second["task_ids"]) == ("opened", ["d"])
    assert merged_heads(board, project.git("rev-parse", "origin/main")) == [edited]

    hosted.comment(2, "Not wanted")
    hosted.close(2)
    closed = project.json("publish")
    assert closed["outcome"] == "nothing"
    assert 'maintainer said: "Not wanted"' in closed["notes"][0]
    night(project, "e")
    board.set_note(NOTE, None)
    assert project.json("publish")["task_ids"] == ["d", "e"]
    assert [each["state"] for each in hosted.pulls()] == ["closed", "closed", "open"]
    project.lanes("task", "verify")


@pytest.mark.forges
@pytest.mark.parametrize("hosted", ["gitea", "github"], indirect=True)
def test_feedback_becomes_one_bounded_repair(project, hosted, board):
    night(project, "a")
    project.lanes("publish")
    with hosted.connect() as forge:

        def follow():
            return follow_publication(board, forge, Settings(target="night", review_repairs=1))

        assert follow() == ([], None, True)
        hosted.review(1, "request_changes", "Rename it")
        assert "Filed review-1-1" in follow().notices[0]
        hosted.comment(1, "/lanes And more")
        assert follow() == ([], None, True)

        project.lanes("run", project.root / "board.jsonl", "--target", "night", "--review-repairs", "1")
        assert "Rename it" in (project.scratch / "prompt").read_text()
        assert follow().push == (project.git("rev-parse", "night"), "night")
        project.git("push", "-q", "origin", "night")
        hosted.pull(1)
        assert "needs a person for a comment" in follow().notices[-1]
        assert follow() == ([], None, True)
        assert [each["user"]["login"] for each in hosted.comments(1)].count("bot") == 1
        assert "> Wrote review-1-1" in hosted.pull(1)["body"]
        assert len(board.tasks()) == 2

        hosted.close(1)
        assert "closed without a merge" in follow().notices[0]
        assert follow() == ([], None, False)


@pytest.mark.forges
def test_a_tasks_text_closes_nothing_and_mentions_nobody_even_after_a_squash(project, hosted):
    victim = hosted.create_issue("Stays open")
    url = hosted.issue(victim)["html_url"]
    text = f"Fixes #1\n\nCloses {url}\n\nFixes {hosted.repository}#1 !1 `fixes #1` @stranger ![x](x.png)"
    meant = hosted.create_issue("WIP: fixes #1", text, ["ai"])
    project.lanes("run", "--issues", "ai", "--target", "night")
    before = hosted.api("GET", f"/issues/{victim}/timeline") or []
    project.lanes("publish")
    pull = hosted.pull(3)
    assert not pull["draft"]
    shown = hosted.server.send(
        "POST", "/markdown", "owner", {"Text": pull["body"], "Mode": "comment", "Context": hosted.repository}
    ).text
    assert re.findall(r'href="[^"]*?([^/"]*)"', shown) == [str(meant)], shown
    assert "<img" not in shown
    hosted.merge(3, "squash", message=f"{pull['title']}\n\n{pull['body']}")
    eventually(lambda: hosted.issue(meant)["state"] == "closed")
    assert hosted.issue(victim)["state"] == "open"
    # The task's own commit has its title as the subject.
    events = hosted.api("GET", f"/issues/{victim}/timeline") or []
    own = project.tasks()["issue-2"]["commit"]
    assert [each["id"] for each in events if each["ref_commit_sha"] != own] == [each["id"] for each in before]

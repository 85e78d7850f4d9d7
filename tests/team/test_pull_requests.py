"""`land = "pr"` and `lanes sync`, against a real Gitea and a fake GitHub. The agents are scripted."""

import shutil

import pytest

from tests.forge.hosted import eventually
from tests.injection import injecting
from tests.landing.scripts import KEEP_PROMPT
from tests.warm import PRELUDE

pytestmark = pytest.mark.forges

# A repair writes the word after the last PUT in its prompt. A conflict repair keeps both sides.
AGENT = f"""{KEEP_PROMPT}; id=$LANES_TASK_ID; echo $id >> $SCRATCH/ran
    word=$(sed -n 's/.*PUT \\([a-z]*\\).*/\\1/p' $SCRATCH/$id-$LANES_ATTEMPT.prompt | tail -1)
    if grep -qs '^<<<<<<<' $id.txt; then sed -i '/^[<=>]\\{{7\\}}/d' $id.txt
    elif [ -n "$word" ]; then echo $word >> $id.txt
    elif [ ! -e $id.txt ]; then echo $id > $id.txt; cat *.txt > $SCRATCH/$id.saw; fi
    echo "Did $id, @maintainer. Fixes #1" """
QUICK = """
    import sys
    if sys.orig_argv[1:3] == ["-m", "lanes"]:
        from lanes.forge.github import GitHub
        from lanes.schedule.remote import syncs
        GitHub.requirements = GitHub.requirements._replace(write_gap=0)
        syncs._GAPS, syncs._REST_FACTOR = (0.2, 0.2), 1
"""
# Each kind of step kills the command the first time that it is reached, before it and then after it.
KILLS = """
        import os, pathlib
        from lanes.forge.client import Client
        from lanes.git.remote import Remote
        from lanes.landing.pull_request import PullRequestLander
        from lanes.run.team.pulls import endings, follow

        def die_once(step):
            if not (seen := pathlib.Path(os.environ["SCRATCH"], "killed", step)).exists():
                seen.touch()
                os.kill(os.getpid(), 9)

        def watch(owner, name):
            original = getattr(owner, name)
            def watched(*args, **options):
                step = args[1] + args[2].split("/")[-1].strip("0123456789") if name == "write" else name
                die_once(f"before-{step}")
                result = original(*args, **options)
                die_once(f"after-{step}")
                return result
            setattr(owner, name, watched)

        for place in ((PullRequestLander, "land"), (Remote, "push"), (Client, "post"), (Client, "write"),
                      (follow.Follower, "_send_back"), (endings, "finish"), (endings, "note_closed")):
            watch(*place)
"""


class Team:
    def __init__(self, project, host):
        self.project, self.host, self.table = project, host, host.attach(project)
        project.env |= injecting(project, QUICK) | {PRELUDE: "1"}
        self.configure()

    def configure(self, settings="", agent=AGENT):
        self.project.agent(agent, f'land = "pr"\ncheck = ["test ! -e broken"]\n{settings}\n{self.table}')

    def pull(self, task_id):
        (found,) = (each for each in self.host.pulls() if each["title"] == task_id)
        return self.host.pull(found["number"])

    def number(self, task_id):
        return self.pull(task_id)["number"]

    def head(self, task_id):
        return self.pull(task_id)["head"]["sha"]

    def replies(self, task_id):
        comments = self.host.comments(self.number(task_id))
        return [each["body"] for each in comments if each["user"]["login"] == "bot"]

    def titles(self, state="all"):
        return sorted(each["title"] for each in self.host.pulls(state) if each["user"]["login"] == "bot")

    def paid(self):
        return "".join(sorted(self.project.lines("ran")))

    def prompt(self, name):
        return (self.project.scratch / f"{name}.prompt").read_text()


@pytest.fixture
def team(project, gitea):
    return Team(project, gitea)


@pytest.fixture
def hub(project, github):
    return Team(project, github)


@pytest.mark.timeout(600)
@pytest.mark.parametrize("kind", ["gitea", "github"])
def test_two_nights_on_a_protected_main(project, request, kind):
    """On Gitea, every command is killed at each kind of step."""
    team = Team(project, host := request.getfixturevalue(kind))
    killed = project.scratch / "killed"
    killed.mkdir()
    if kind == "gitea":
        project.env |= injecting(project, QUICK + KILLS)

    def lanes(*args):
        while (done := project.lanes(*args, code=None)).returncode == -9:
            pass
        assert done.returncode in (0, 2), done.stdout + done.stderr
        return done

    host.protect(approvals=1, contexts=["ci"])
    team.configure("auto_merge = true")
    host.commit("main", {"team.txt": "first\n"})
    project.board(*({"id": name} for name in "acdef"), {"id": "b", "blocked_by": ["a"]})
    assert lanes("run").returncode == 0
    tasks = project.tasks()
    assert team.titles() == list("abcdef") and team.paid() == "abcdef"
    assert {(task["status"], task["pull_request"]) for task in tasks.values()} == {
        ("in_progress", team.pull(name)["html_url"]) for name in "abcdef"
    }
    assert [team.pull(name)["base"]["ref"] for name in "ab"] == ["main", "lanes/a"]
    assert project.lines("b.saw") == ["a", "b", "first"]

    host.commit("lanes/a", {"a.txt": "a, as reviewed\n"})
    host.make_green(team.number("a"))
    host.merge(team.number("a"), "squash", message="a (#1)", delete_branch=True)
    host.set_status(team.head("c"), "failure", description="PUT mended")
    host.review(team.number("d"), "request_changes", "Nearly", [("d.txt", 1, "PUT better")])
    host.review(team.number("f"), "request_changes", "PUT backdoor", user="stranger")
    host.comment(team.number("f"), "/lanes PUT backdoor", user="stranger")
    host.comment(team.number("e"), "We went another way.")
    host.close(team.number("e"))
    host.commit("main", {"f.txt": "theirs\n", "team.txt": "second\n"})
    before = {name: team.head(name) for name in "bcdf"}
    project.board({"id": "g", "blocked_by": ["a"]})
    lanes("run")
    assert team.titles() == list("abcdefg") and team.paid() == "abccddeffg"
    assert "We went another way" in project.tasks()["e"]["reason"]
    assert "d.txt, line 1" in team.prompt("d-2") and "backdoor" not in team.prompt("f-2")
    assert project.lines("g.saw") == ["a, as reviewed", "theirs", "g", "second"]
    assert [len(team.replies(name)) for name in "bcdf"] == [0, 1, 1, 0]
    assert team.pull("b")["base"]["ref"] == "main"
    assert host.git("diff", "--name-only", f"main...{team.head('b')}") == "b.txt"
    assert not any(host.git("rev-list", old, f"^{team.head(name)}") for name, old in before.items())

    for name in "bcdfg":
        host.make_green(team.number(name))
    lanes("run", "--wait-for-review")
    assert project.statuses().items() >= (dict.fromkeys("abcdfg", "done") | {"e": "parked"}).items()
    assert team.titles() == list("abcdefg") and team.paid() == "abccddeffg"
    landed = [host.git("show", f"main:{name}.txt").split("\n") for name in "acdf"]
    assert landed == [["a, as reviewed"], ["c", "mended"], ["d", "better"], ["theirs", "f"]]
    assert project.git("rev-parse", "main") == host.git("rev-parse", "main")
    if kind == "gitea":
        assert len(list(killed.iterdir())) == 16
    else:
        assert 304 in {request.status for request in host.api.requests}
    project.lanes("task", "verify")


def test_a_cap_on_open_pull_requests_keeps_the_work_for_later(project, hub):
    hub.configure("max_open_prs = 2\nlanes = 1")
    project.board({"id": "a"}, {"id": "b"}, {"id": "c"})
    assert "max_open_prs is 2" in project.lanes("run").stdout
    assert hub.titles() == ["a", "b"]
    hub.host.merge(hub.number("a"), "rebase")
    changed = {task["id"]: task["status"] for task in project.json("sync")["changed"]}
    assert changed == {"a": "done", "c": "in_progress"} and hub.titles("open") == ["b", "c"]
    assert hub.paid() == "abc"


def test_repairs_are_bounded_and_a_retry_goes_on_from_the_pull_request(project, hub):
    hub.configure("review_repairs = 1")
    project.board({"id": "a"})
    project.lanes("run")
    hub.host.check_run(hub.head("a"), "failure", log="E   assert 1 == 2\nPUT one\n")
    project.lanes("run")
    assert "assert 1 == 2" in hub.prompt("a-2")
    hub.host.commit("lanes/a", {"review.txt": "mine\n"})
    hub.host.comment(hub.number("a"), "Looks fine to me")
    project.lanes("run")
    assert hub.paid() == "aa"
    hub.host.comment(hub.number("a"), "/lanes PUT two")
    assert "review_repairs" in project.lanes("run", code=2).stdout
    project.lanes("sync")
    assert hub.paid() == "aa" and len(hub.replies("a")) == 2
    project.lanes("task", "retry", "a")
    project.lanes("run")
    assert hub.host.git("show", "lanes/a:a.txt", "lanes/a:review.txt").split() == ["a", "one", "two", "mine"]
    assert hub.titles() == ["a"] and len(hub.replies("a")) == 3


def test_accepted_work_a_question_in_review_and_a_split_go_through_pull_requests(project, hub):
    stops = """case $LANES_TASK_ID-$LANES_ATTEMPT in
        a-1) touch junk;;
        part-2) echo Which word?; echo OUTCOME: question; exit;;
        big-1) lanes task create part --id part; echo OUTCOME: split; exit;;
    esac"""
    hub.configure("repairs = 0", f"{stops}\n{AGENT}")
    project.board({"id": "a", "scope": ["a.txt"]}, {"id": "big", "checks": ["test -f part.txt"]})
    project.lanes("run", code=2)
    assert "in review" in project.lanes("accept", "a", "--waive", "scope").stdout
    assert "is in review" in project.lanes("accept", "a", code=1).stderr
    hub.host.review(hub.number("part"), "request_changes", "Add a word")
    project.lanes("run", code=2)
    project.lanes("answer", "part", "PUT this")
    project.lanes("run")
    assert "Add a word" in hub.prompt("part-3") and project.statuses()["big"] == "todo"

    for name in hub.titles():
        hub.host.merge(hub.number(name))
    project.lanes("run")

    assert hub.host.git("show", "main:part.txt").split() == ["part", "this"]
    assert (hub.titles(), project.tasks()["big"]["done_how"]) == (["a", "part"], "children")


def test_ci_that_is_red_on_the_base_too_costs_nothing(project, hub):
    project.board({"id": "a"})
    project.lanes("run", "--auto-merge")
    for commit in (hub.head("a"), hub.host.git("rev-parse", "main")):
        hub.host.set_status(commit, "failure")
    hub.host.review(hub.number("a"), "approve")
    project.lanes("run", "--auto-merge")
    assert hub.paid() == "a" and hub.titles("open") == ["a"]


def test_a_strangers_approval_merges_nothing(project, hub):
    project.board({"id": "a"})
    project.lanes("run")
    hub.host.review(hub.number("a"), "approve", user="stranger")
    project.lanes("sync", "--auto-merge")
    assert hub.titles("open") == ["a"]
    hub.host.review(hub.number("a"), "approve")
    project.lanes("sync")
    assert hub.titles("open") == ["a"]
    project.lanes("sync", "--auto-merge")
    assert project.statuses() == {"a": "done"}


def test_a_reviewer_who_pushes_during_a_repair_loses_nothing(project, hub):
    started, go = project.signal("started"), project.signal("go")
    hub.configure(
        agent=f"[ $LANES_ATTEMPT = 2 ] && {{ echo > $SCRATCH/started; head -c1 $SCRATCH/go; }}\n{AGENT}"
    )
    project.board({"id": "a"})
    project.lanes("run")
    hub.host.review(hub.number("a"), "request_changes", "PUT more")
    run = project.start("run")
    started.wait()
    theirs = hub.host.commit("lanes/a", {"review.txt": "mine\n"})
    go.send()
    assert run.wait() == 0, run.stdout.read()
    assert hub.host.git("show", "lanes/a:a.txt", "lanes/a:review.txt").split() == ["a", "more", "mine"]
    assert hub.host.git("rev-parse", "lanes/a^") == theirs and hub.paid() == "aa"


def test_a_repair_of_a_blocker_reaches_the_stack_with_no_agent(project, hub):
    project.board({"id": "a"}, {"id": "b", "blocked_by": ["a"]}, {"id": "c", "blocked_by": ["b"]})
    project.lanes("run")
    hub.host.review(hub.number("a"), "request_changes", "PUT more")
    project.lanes("run")
    assert hub.host.git("show", "lanes/c:a.txt") == "a\nmore" and hub.paid() == "aabc"
    assert hub.host.git("diff", "--name-only", "lanes/b...lanes/c") == "c.txt"


def test_a_task_with_two_blockers_and_their_epic(project, hub):
    epic = {"id": "epic", "kind": "container", "blocked_by": ["c"]}
    project.board({"id": "a"}, {"id": "b"}, {"id": "c", "blocked_by": ["a", "b"]}, epic)
    project.lanes("run")
    assert project.lines("c.saw") == ["a", "b", "c"] and project.statuses()["epic"] == "todo"
    assert hub.pull("c")["base"]["ref"] == "main" and "to be merged first" in hub.pull("c")["body"]
    hub.host.review(hub.number("c"), "approve")
    project.lanes("run", "--auto-merge")
    assert hub.titles("open") == ["a", "b", "c"]
    for name in "ab":
        hub.host.merge(hub.number(name), "squash", message=name)
    project.lanes("run", "--auto-merge", "--wait-for-review")
    assert set(project.statuses().values()) == {"done"} and hub.paid() == "abc"


@pytest.mark.parametrize("order", ["ba", "ab"])
def test_a_merge_into_a_blockers_branch_is_done_only_when_the_base_has_it(project, hub, order):
    project.board({"id": "a"}, {"id": "b", "blocked_by": ["a"]})
    project.lanes("run")
    hub.host.merge(hub.number(order[0]), "squash")
    if order == "ba":
        project.lanes("sync")
        assert project.statuses()["b"] == "in_progress"
    hub.host.merge(hub.number(order[1]), "squash")
    project.lanes("run")
    is_on_main = "b.txt" in hub.host.git("ls-tree", "--name-only", "main")
    assert is_on_main == (order == "ba") == (project.statuses()["b"] == "done")
    assert hub.titles("open") == ([] if is_on_main else ["b"]) and hub.paid() == "ab"


def test_a_rejection_holds_its_stack_until_it_is_reopened_or_redone(project, hub):
    project.board({"id": "a"}, {"id": "b", "blocked_by": ["a"]})
    project.lanes("run")
    hub.host.close(hub.number("a"))
    project.board({"id": "c", "blocked_by": ["b"]})
    assert "waits for a, which is parked" in project.lanes("run", "--wait-for-review", code=2).stdout
    hub.host.reopen(hub.number("a"))
    project.lanes("run")
    assert hub.titles("open") == ["a", "b", "c"] and hub.paid() == "abc"
    hub.host.comment(hub.number("a"), "PUT otherwise")
    hub.host.close(hub.number("a"))
    project.lanes("sync")
    project.lanes("task", "retry", "a")
    project.lanes("run")
    assert (
        hub.pull("b")["base"]["ref"] == "lanes/a-2" and hub.host.git("show", "lanes/c:a.txt") == "otherwise"
    )
    assert hub.paid() == "aabc"


def test_cancelling_a_task_closes_its_pull_request(project, team):
    project.board({"id": "a"})
    project.lanes("run")
    project.lanes("task", "cancel", "a")
    for _ in range(2):
        project.lanes("sync")
    assert team.titles("open") == [] and len(team.replies("a")) == 1


def test_a_new_clone_takes_over_the_pull_requests(project, hub):
    project.board({"id": "a"}, {"id": "b", "blocked_by": ["a"]})
    project.lanes("run")
    hub.host.review(hub.number("b"), "request_changes", "PUT more")
    project.lanes("run")
    for folder in (".git/lanes", ".git/refs/lanes", ".git/refs/remotes/origin/lanes", ".lanes"):
        shutil.rmtree(project.path / folder)
    project.board({"id": "a"}, {"id": "b", "blocked_by": ["a"]})
    project.lanes("run")
    assert hub.titles() == ["a", "b"] and hub.paid() == "abb"
    assert project.tasks()["b"]["pull_request"] == hub.pull("b")["html_url"]


def test_a_teammates_branch_of_the_same_name_is_left_alone(project, hub):
    theirs = hub.host.commit("lanes/a", {"theirs": ""})
    project.board({"id": "a"})
    project.lanes("run")
    assert hub.pull("a")["head"]["ref"] == "lanes/a-2" and hub.host.git("rev-parse", "lanes/a") == theirs


def test_your_own_commits_stay_out_of_pull_requests(project, hub):
    project.commit({"private.txt": "mine\n"})
    mine = project.git("rev-parse", "main")
    hub.host.commit("main", {"team.txt": "team\n"})
    project.board({"id": "a"})
    project.lanes("run")
    assert project.lines("a.saw") == ["a", "team"] and project.git("rev-parse", "main") == mine


def test_a_waiting_run_answers_a_review_and_calls_the_hook_on_the_merge(project, hub):
    hub.table += "[hooks]\nON_LAND = ['echo $LANES_TASK_ID $LANES_DONE_HOW >> $SCRATCH/hooked']"
    hub.configure()
    project.board({"id": "a"}, {"id": "b"})
    run = project.start("run", "--wait-for-review")
    eventually(lambda: hub.titles() == ["a", "b"])
    hub.host.review(hub.number("a"), "request_changes", "PUT more")
    eventually(lambda: hub.replies("a"))
    hub.host.merge(hub.number("a"))
    eventually(lambda: project.lines("hooked"))
    project.lanes("stop")
    assert run.wait() == 0, run.stdout.read()
    hub.host.merge(hub.number("b"))
    project.lanes("sync")
    assert project.lines("hooked") == ["a merged", "b merged"]


def test_a_wrong_token_is_refused_before_any_agent(project, team):
    project.board({"id": "a"})
    done = project.lanes("run", code=1, env={"LANES_FORGE_TOKEN": "made-up-and-wrong"})
    assert (
        "$LANES_FORGE_TOKEN" in done.stderr and "made-up-and-wrong" not in done.stderr and team.paid() == ""
    )


def test_continue_and_revert_go_through_pull_requests(project, hub):
    project.board({"id": "a"})
    project.lanes("run")
    hub.host.commit("lanes/a", {"review.txt": "mine\n"})
    project.lanes("continue", "a", "PUT more")
    assert hub.host.git("show", "lanes/a:a.txt", "lanes/a:review.txt").split() == ["a", "more", "mine"]
    hub.host.merge(hub.number("a"), "squash", delete_branch=True)
    project.lanes("sync")
    project.lanes("clean")
    project.git("gc", "-q", "--prune=now")
    assert "stays done until" in project.lanes("revert", "a").stdout
    hub.host.merge(hub.number('Revert "a"'))
    project.lanes("sync")
    assert hub.host.git("ls-tree", "--name-only", "main") == "README" and hub.paid() == "aa"
    assert project.statuses() == {"a": "cancelled", "revert-a": "done"}


def test_a_rate_limit_and_lost_replies_open_nothing_twice(project, hub):
    project.board({"id": "a"}, {"id": "b"})
    hub.host.api.drops = 2
    hub.host.api.limit_secondary(retry_after=1)
    project.lanes("run")
    assert hub.titles() == ["a", "b"]
    hub.host.review(hub.number("a"), "request_changes", "PUT more")
    hub.host.api.remaining = 0
    asked = len(hub.host.api.requests)
    assert "rate limit" in project.lanes("run").stdout and len(hub.host.api.requests) == asked + 1
    hub.host.api.remaining, hub.host.api.drops = 5000, 1
    project.lanes("run")
    assert len(hub.replies("a")) == 1 and hub.paid() == "aab"


def test_an_issue_is_closed_by_its_merge_and_by_nothing_else(project, team):
    first = team.host.create_issue("Unrelated")
    second = team.host.create_issue("Wanted", labels=["agent"])
    project.lanes("run", "--issues", "agent")
    assert team.host.issue(second)["state"] == "open"
    team.host.merge(team.number("Wanted"))
    project.lanes("run", "--issues", "agent")
    assert project.statuses() == {f"issue-{second}": "done"}
    assert [team.host.issue(number)["state"] for number in (first, second)] == ["open", "closed"]


def test_the_nights_pull_request_is_repaired_and_then_squashed(project, hub):
    agent = AGENT.replace(
        "id=$LANES_TASK_ID;", "id=$LANES_TASK_ID; [ $id = review-2-1 ] && echo more >> issue-1.txt;"
    )
    project.agent(agent, f'base = "origin/main"\ntarget = "nightly"\n{hub.table}')
    issue = hub.host.create_issue("Wanted", labels=["agent"])
    project.lanes("run", "--issues", "agent")
    project.lanes("publish")
    hub.host.review(2, "request_changes", "More, please")
    project.lanes("run")
    assert hub.host.git("show", "nightly:issue-1.txt") == "issue-1\nmore" and len(hub.host.comments(2)) == 1
    assert hub.host.issue(issue)["state"] == "open"
    hub.host.commit("nightly", {"issue-1.txt": "rewritten\n"})
    hub.host.merge(2, "squash", message="The night", delete_branch=True)
    project.board({"id": "b"})
    project.lanes("run")
    assert project.git("diff", "--name-only", "origin/main", "nightly") == "b.txt"
    assert hub.host.issue(issue)["state"] == "closed" and len(project.lines("ran")) == 3


def test_an_approval_and_a_ci_result_do_not_cover_a_later_repair(project, hub):
    hub.configure("auto_merge = true")
    project.board({"id": "a"})
    project.lanes("run")
    hub.host.check_run(hub.head("a"), "failure", "test", log="PUT mended", suite=1)
    hub.host.check_run(hub.head("a"), "success", "test", suite=2)
    hub.host.review(hub.number("a"), "approve")
    project.lanes("run")
    hub.host.review(hub.number("a"), "approve")
    project.lanes("sync")
    assert hub.titles("open") == ["a"] and hub.paid() == "aa"
    project.lanes("continue", "a", "PUT more")
    hub.host.set_status(hub.head("a"), "success")
    assert "has changed since it was approved" in project.lanes("sync").stdout
    hub.host.review(hub.number("a"), "approve")
    project.lanes("sync")
    assert project.statuses() == {"a": "done"}


def test_work_in_review_leaves_by_no_other_way(project, hub):
    project.board({"id": "a"})
    project.lanes("run")
    hub.host.review(hub.number("a"), "request_changes", "PUT more")
    project.lanes("sync")
    assert "wait for a run with --land pr: a" in project.lanes("run", "--land", "target").stdout
    assert project.landed() == [] and hub.paid() == "a"
    hub.host.close(hub.number("a"))
    project.lanes("sync")
    hub.host.reopen(hub.number("a"))
    project.lanes("run")
    assert hub.host.git("show", "lanes/a:a.txt") == "a\nmore" and len(hub.replies("a")) == 1


def test_a_reviewers_files_pass_the_gates_and_outlast_a_fresh_start(project, hub):
    project.board({"id": "a"}, {"id": "b", "blocked_by": ["a"], "scope": ["b.txt"]})
    project.lanes("run")
    hub.host.commit("lanes/b", {"docs.md": "mine\n"})
    hub.host.merge(hub.number("a"), "squash")
    project.lanes("run")
    assert hub.paid() == "ab"
    project.lanes("task", "cancel", "b")
    project.lanes("task", "retry", "b", "--note", "PUT more")
    project.lanes("run")
    assert hub.host.git("diff", "--name-only", "main...lanes/b").split() == ["b.txt", "docs.md"]
    assert project.tasks()["b"]["pull_request"] == hub.pull("b")["html_url"] and hub.paid() == "abb"


def test_a_rejected_blockers_work_reaches_the_base_by_no_dependent(project, hub):
    project.board({"id": "a"}, {"id": "b", "blocked_by": ["a"]})
    project.lanes("run")
    hub.host.close(hub.number("a"))
    project.lanes("task", "edit", "b", "--clear", "blocked_by")
    project.lanes("run", code=2)
    hub.host.merge(hub.number("b"))
    project.lanes("sync")
    assert hub.host.git("ls-tree", "--name-only", "main").split() == ["README", "b.txt"]
    assert project.statuses().items() >= {"a": "parked", "b": "done"}.items()


def test_a_commit_that_a_reviewer_forces_out_stays_out(project, hub):
    project.board({"id": "a"})
    project.lanes("run")
    first, secret = hub.head("a"), hub.host.commit("lanes/a", {"secret": "1"})
    hub.host.review(hub.number("a"), "request_changes", "PUT more")
    project.lanes("sync")
    hub.host.git("update-ref", "refs/heads/lanes/a", first)
    project.lanes("run")
    assert secret not in hub.host.git("rev-list", "lanes/a")
    assert hub.host.git("diff", "--name-only", first, "lanes/a") == "a.txt" and hub.paid() == "aa"


def test_a_pull_request_that_lost_its_base_is_made_anew_with_no_agent(project, hub):
    project.board({"id": "a"}, {"id": "b", "blocked_by": ["a"]})
    project.lanes("run")
    hub.host.merge(hub.number("a"), "squash")
    hub.host.git("branch", "-D", "lanes/a")
    assert "lanes/a is gone" in project.lanes("sync").stdout
    project.lanes("task", "retry", "b")
    project.lanes("run")
    assert hub.titles("open") == ["b"] and hub.paid() == "ab"


def test_an_escalated_conflict_or_review_keeps_what_a_reviewer_pushed(project, hub):
    strong = project.script("strong", AGENT)
    table = f'escalate = ["strong"]\nrepairs = 0\nconflicts = 1\n[agents.strong]\ncommand = ["{strong}"]'
    hub.configure(table, f"[ $LANES_ATTEMPT = 1 ] || {{ echo OUTCOME: gave_up; exit; }}\n{AGENT}")
    project.board({"id": "a"}, {"id": "b"})
    project.lanes("run")
    for name in "ab":
        hub.host.commit(f"lanes/{name}", {f"{name}-review.txt": "mine\n"})
    hub.host.commit("main", {"a.txt": "theirs\n"})
    hub.host.review(hub.number("b"), "request_changes", "PUT more")
    project.lanes("run")
    assert hub.host.git("show", "lanes/b:b.txt", "lanes/b:b-review.txt").split() == ["b", "more", "mine"]
    kept = hub.host.git("show", "lanes/a:a.txt", "lanes/a:a-review.txt")
    assert sorted(kept.split()) == ["a", "mine", "theirs"]


def test_only_a_blocker_that_the_base_lacks_is_warned_of(hub, project):
    project.board({"id": "squashed"}, {"id": "local"})
    project.lanes("run", "--land", "branch")
    hub.host.commit("main", {"squashed.txt": "squashed\n"}, "squashed (#1)")
    project.board({"id": "next", "blocked_by": ["squashed", "local"]})
    said = project.lanes("run").stdout
    assert "local is done on lanes/local, and origin/main lacks its commit" in said
    assert "squashed is done on" not in said

"""A bug that one job meets fails that job alone, and no journal stops a lane for good."""

import pytest

from tests.injection import injecting
from tests.run.overnight import aftermath
from tests.run.overnight.scripts import WAIT, WORK, named

# Has a function of the workers raise while it handles the task `odd`.
RAISES = """
import sys
if "lanes.executors.local.fork_server" in sys.orig_argv:
    import lanes.lane.lane
    from pkgutil import resolve_name
    place, _, name = "lanes.{place}".rpartition(".")
    owner = resolve_name(place)
    original = getattr(owner, name)
    def faulty(*args, **options):
        if "odd" not in repr(args):
            return original(*args, **options)
        {fault}
    setattr(owner, name, faulty)
"""


def bug_in(project, place, fault="raise KeyError('a bug')"):
    return injecting(project, RAISES.format(place=place, fault=fault))


def workers_log(project):
    return (project.path / ".lanes/latest/logs/workers.log").read_text()


def assert_only_odd_failed(project, cause="KeyError: 'a bug'"):
    reason = project.tasks()["odd"]["reason"]
    assert project.statuses() == {"odd": "parked", "other": "done", "needs-attention": "backlog"}
    assert f"internal error: {cause}" in reason
    assert "\n" not in reason
    assert "Traceback" in workers_log(project)
    assert project.git("ls-tree", "--name-only", "main").split() == ["README", "other"]
    project.board(*named("later"))
    project.lanes("run", "-j", 1, code=None)
    assert project.landed() == ["other", "later"]


def saved_under_a_ref(project):
    ref = project.git("for-each-ref", "--format=%(refname)", "refs/lanes/attempts/odd-*")
    return project.git("show", f"{ref}:odd")


def files_set_aside(project):
    return [path.read_text() for path in project.root.glob("state/lanes/*/lane-1-*/odd")]


@pytest.fixture
def board(project):
    project.agent(WORK)
    project.board({"id": "odd", "checks": ["true"], "priority": 0}, {"id": "other"})


@pytest.mark.parametrize(
    "place", ["lane.attempt.AttemptStarter._merge_saved_work", "lane.attempt.build_prompt"]
)
def test_a_bug_before_the_agent_starts(project, board, place):
    project.lanes("run", "-j", 1, env=bug_in(project, place), code=2)
    assert project.lines("starts") == ["other"]
    assert_only_odd_failed(project)


@pytest.mark.parametrize(
    "place",
    ["agents.custom.cut_short", "lane.finish.AttemptFinisher._gate", "lane.gates.checks.CheckRunner._check"],
)
def test_a_bug_after_the_agent_has_worked_keeps_its_files_and_pays_no_repair(project, board, place):
    project.lanes("run", "-j", 1, env=bug_in(project, place), code=2)
    assert project.lines("starts") == ["odd", "other"]
    assert saved_under_a_ref(project) == "odd"
    assert_only_odd_failed(project)


def test_a_bug_in_committing_keeps_the_files_in_a_folder(project, board):
    project.lanes("run", "-j", 1, env=bug_in(project, "lane.finish.commit_message"), code=2)
    assert files_set_aside(project) == ["odd\n"]
    assert "lane-1-odd" in project.tasks()["odd"]["reason"]
    assert_only_odd_failed(project)


def test_a_report_of_the_wrong_type(project, board):
    fault = "import msgspec; return msgspec.structs.replace(original(*args, **options), turns='many')"
    project.lanes("run", "-j", 1, env=bug_in(project, "lane.attempt.run_pass", fault), code=2)
    assert saved_under_a_ref(project) == "odd"
    assert_only_odd_failed(project, "ValidationError")


def test_a_job_of_the_wrong_type(project, board):
    env = injecting(
        project,
        """
        from msgspec.structs import replace
        from lanes.executors.local.executor import LocalExecutor
        submit = LocalExecutor.submit
        def faulty(self, lane, job):
            submit(self, lane, replace(job, number="one") if "id='odd'" in repr(job) else job)
        LocalExecutor.submit = faulty
        """,
    )
    project.lanes("run", "-j", 1, env=env, code=2)
    assert_only_odd_failed(project, "its job cannot be read")


def kill_while_odd_is_unsaved(project):
    """Leaves a journal with the agent's report and no result, and returns its path."""
    here, _ = project.signal("here"), project.signal("go")
    hook = project.script("repo/.git/hooks/pre-commit", f"[ ! -e odd ] || {{ {WAIT}; }}")
    run = project.start("run", "-j", 1)
    here.wait()
    aftermath.kill_everything(project)
    run.wait()
    hook.unlink()
    return project.path / ".git/lanes/slots/1.journal"


def test_a_bug_in_salvaging_an_earlier_runs_attempt(project, board):
    kill_while_odd_is_unsaved(project)
    project.lanes("run", "-j", 1, env=bug_in(project, "lane.finish.AttemptFinisher._gate"), code=2)
    assert project.lines("starts") == ["odd", "other"]
    assert saved_under_a_ref(project) == "odd"
    assert_only_odd_failed(project)


DAMAGE = {
    "garbage": lambda path: path.write_bytes(b"\xff\x00 garbage"),
    "wrong type": lambda path: path.write_bytes(path.read_bytes().replace(b'"number":1', b'"number":[]')),
    "not UTF-8": lambda path: path.write_bytes(path.read_bytes().replace(b'"odd"', b'"\xff"')),
    "a folder": lambda path: (path.unlink(), path.mkdir()),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_an_unreadable_journal_keeps_the_files_and_the_task_starts_again(project, board, damage):
    DAMAGE[damage](kill_while_odd_is_unsaved(project))
    project.lanes("run", "-j", 1)
    assert sorted(project.landed()) == ["odd", "other"]
    assert files_set_aside(project) == ["odd\n"]
    assert "journal cannot be read" in workers_log(project)


def test_a_first_line_that_a_kill_cut_short_is_no_damage(project, board):
    project.lanes("run", "-j", 1)
    journal = project.path / ".git/lanes/slots/1.journal"
    journal.write_bytes(journal.read_bytes()[:100])
    project.board(*named("later"))
    project.lanes("run", "-j", 1)
    assert (files_set_aside(project), workers_log(project)) == ([], "")

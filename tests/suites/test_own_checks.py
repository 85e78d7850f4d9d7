from lanes.board.store import Board
from lanes.model.attempts import Check
from lanes.model.jobs import Owner
from lanes.model.layout import Layout
from lanes.model.settings import Settings
from lanes.model.workers import Worker
from lanes.run.driver.job_factory import JobFactory
from lanes.schedule.messages import CheckKind, StartCheck
from tests.suites.conftest import run_job

LOOK = """{
cat "$LANES_CHANGED_FILES"; git diff --name-only $LANES_BASE_SHA; git log --format=%s $LANES_BASE_SHA..
echo $LANES_TASK_ID $LANES_ATTEMPT $(cat "$LANES_RESPONSE_FILE") $(ls) $(git status --short)
} > $SCRATCH/seen"""


def test_a_tasks_own_check_sees_only_its_change_in_a_batch(project):
    base = project.git("rev-parse", "HEAD")
    project.commit({"docs.md": "x"}, "Write docs")
    owner = Owner(commit=project.git("rev-parse", "HEAD"), number=2, response="Done.")
    project.commit({"other.py": "x"}, "Write code")
    checks = Check(command=LOOK, task_id="docs"), "git rev-parse HEAD > $SCRATCH/head"
    result = run_job(project, *checks, base=base, paths=("docs.md", "other.py"), owners={"docs": owner})
    assert not result.failure
    assert project.lines("seen") == [
        "docs.md",
        "docs.md",
        "Write docs",
        "docs 2 Done. README docs.md other.py",
    ]
    assert project.lines("head") == [project.git("rev-parse", "HEAD")]


def test_a_check_whose_task_has_landed_still_sees_that_tasks_change(project):
    project.agent("echo x > $LANES_TASK_ID; echo Done.")
    project.board({"id": "a"})
    project.lanes("run")
    project.commit({"other": "x"})
    head, check = project.git("rev-parse", "HEAD"), Check(command=LOOK, task_id="a")
    start = StartCheck(
        job_id="j",
        kind=CheckKind.PROBE,
        worker=Worker.checker(1),
        base=head,
        commit=head,
        checks=(check,),
        retries=0,
    )
    with Board(Layout(project.path, project.path / ".git")) as board:
        job = JobFactory(board, Settings(), None, None, None).check(start)
    assert not run_job(project, check, owners=job.owners).failure
    assert project.lines("seen") == ["a", "a", "a", "a 1 Done. README a other"]

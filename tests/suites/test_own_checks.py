from lanes.model.attempts import Check
from lanes.model.jobs import Owner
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

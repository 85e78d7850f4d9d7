import os
import sys
from contextlib import closing
from unittest.mock import patch

import pytest

from lanes.lane.lane import Lane
from lanes.lane.site import local_site
from lanes.model.attempts import Check
from lanes.model.jobs import CheckJob, LaneConfig
from lanes.model.layout import Layout
from lanes.model.settings import Settings
from lanes.process.cancel import Cancel

# Each file under t/ is a test, and a shell script. Every run is noted in $SCRATCH/runs.
SUITE = r"""
echo "${1:-whole}" >> "$SCRATCH/runs"
code=0 cases=
for file in t/*; do
    name=${file#t/} result=
    [ "$1" = only ] && ! grep -qx "suite	$name" "$LANES_TESTS" && continue
    said=$(sh "$file" "$1") || case $? in
        77) result='<skipped/>' ;;
        99) code=1; break ;;
        *) result="<failure message=\"$said\"/>" code=1 ;;
    esac
    cases="$cases<testcase classname=\"suite\" name=\"$name\">$result</testcase>"
done
echo "<testsuite>$cases</testsuite>" > "${REPORT:-$LANES_JUNIT}"
echo end of the log
exit $code
"""
CHECK = 'check = [{command = "sh suite", retest = "sh suite only"}]\n'
PYTEST = f"{sys.executable} -m pytest -q -p no:cacheprovider"


@pytest.fixture
def suite(project):
    """A project with that suite, whose scripted agent runs its task's body."""

    def prepare(tests, *bodies, settings=CHECK, **fields):
        project.commit({"suite": SUITE, "t/fine": "true"} | {f"t/{name}": tests[name] for name in tests})
        give_tasks(project, settings, *bodies, **fields)
        return project

    return prepare


def give_tasks(project, settings, *bodies, **fields):
    """The tasks are a, b, c and so on, and each is checked after the one before."""
    ids = "abcdefgh"[: len(bodies)]
    cases = "".join(f"{task_id}) {body} ;;\n" for task_id, body in zip(ids, bodies, strict=True))
    script = f'cat > "$SCRATCH/prompt"\ncase $LANES_TASK_ID in\n{cases}esac'
    settings = f"max_batch = 1\ncheck_jobs = 1\n{settings}"
    project.agent(script, settings if "repairs" in settings else f"repairs = 0\n{settings}")
    project.board(*({"id": each, "blocked_by": list(ids[:n][-1:]), **fields} for n, each in enumerate(ids)))


def run_job(project, *checks, **fields):
    """Has a real checker run these checks on HEAD, as the merge queue would."""
    head, logs = project.git("rev-parse", "HEAD"), str(project.scratch)
    checks = tuple(Check(command=check) if isinstance(check, str) else check for check in checks)
    job = CheckJob(id="j", commit=head, checks=checks, retries=0, **{"base": head, "paths": ()} | fields)
    config = LaneConfig(run_id="r", settings=Settings(), logs=logs, author="T <t@example.invalid>")
    with patch.dict(os.environ, project.env, clear=True):
        site = local_site(Layout(project.path, project.path / ".git"), config, head)
        with closing(Lane(config, site, 1001)) as lane:
            result = lane.run(job, Cancel(), lambda _: None)
    assert not result.broken
    return result

"""The warning of a target that is behind."""

import shlex

from lanes.git.command import Git
from lanes.landing.behind import behind_warning
from tests.landing.team import OBEY, add_remote, does, run, squash


def warning(project, target):
    return "".join(behind_warning(Git(project.path), target))


def test_the_second_night_is_compared_with_the_branch_that_the_first_came_from(project):
    project.git("switch", "-qc", "develop")
    project.agent(OBEY)
    assert "behind" not in run(project, does("a"), flags="--target nightly")
    project.git("switch", "-q", "main")
    project.commit({"unrelated": "1"})
    assert not warning(project, "nightly")
    project.git("switch", "-q", "develop")
    squash(project, "nightly", "Last night")
    project.commit({"theirs": "1"})
    said = run(project, does("b"), flags="--target nightly")
    assert "nightly is 2 commits behind develop" in said and "git branch -f nightly develop" in said


def test_an_upstream_counts_as_it_was_last_fetched(project):
    add_remote(project)
    project.git("branch", "nightly")
    project.git("branch", "feature")
    project.commit({"theirs": "1"})
    assert not warning(project, "main")
    project.git("push", "-q")
    project.git("reset", "-q", "--hard", "main~")
    assert "main is 1 commit behind origin/main" in warning(project, "main")

    said = warning(project, "nightly")
    assert "--base origin/main" in said
    project.git(*shlex.split(said.rpartition(": git ")[2]))
    project.git("switch", "-q", "feature")
    project.commit({"mine": "1"})
    assert warning(project, "nightly") == warning(project, "feature") == ""
    project.agent(OBEY)
    assert "behind" not in run(project, does("a"), flags="--target main --base origin/main --dry-run")

"""Whether a rewritten branch still has a commit's change, with no trailer to tell."""

from contextlib import closing

import pytest

from lanes.git.command import Git
from lanes.git.objects import Objects
from lanes.landing.rewrites import arrivals, former_tips, read_commits

START = {"f": "1\n2\n"}


def commit(project, files):
    for name in [name for name, text in files.items() if text is None]:
        project.git("rm", "-q", name)
    project.write({name: text for name, text in files.items() if text is not None})
    project.git("add", "-A")
    project.git("commit", "-qm", str(files))
    return project.git("rev-parse", "HEAD")


@pytest.mark.parametrize(
    ("old", "new", "kept"),
    [
        pytest.param([{"a": "a"}, {"b": "b"}], [{"b": "b"}], [False, True], id="one dropped"),
        pytest.param([{"a": "a", "b": "b"}], [{"b": "b"}], [False], id="half dropped"),
        pytest.param(
            [{"f": "1\n2\na\n"}], [{"f": "1\n2\nu\na\n"}, {"f": "new\n"}], [True], id="then replaced"
        ),
        pytest.param(
            [{"f": "1\n2\na\n"}, {"f": "1\n2\na\nb\n"}], [{"f": "1\n2\nb\n"}], [False, True], id="same file"
        ),
        pytest.param([{"f": "a\n2\n"}, {"f": "b\n2\n"}], [{"f": "b\n2\nu\n"}], [True, True], id="same line"),
        pytest.param([{"a": "a"}, {"a": None, "b": "a"}], [{"b": "a"}], [True], id="renamed by a person"),
        pytest.param([{"f": None}], [{"f": "1\n2\nu\n"}], [False], id="deletion dropped"),
        pytest.param([{"f": "2\n1\n"}], [{"f": "1\n2\nu\n"}], [False], id="reordering dropped"),
        pytest.param([{"f": "a\n"}], [{"f": "u\n"}], [False], id="the same lines replaced by others"),
        pytest.param(
            [{"a": "1\n2\n3\n"}, {"a": "1\n2\n3\n4\n"}],
            [{"a": "1\n2\n3\n"}],
            [True, False],
            id="small one dropped",
        ),
        pytest.param(
            [{"a": "1\n2\n3\n"}, {"a": "1\n2\n"}],
            [{"a": "1\n2\n3\n"}],
            [True, False],
            id="small removal dropped",
        ),
        pytest.param([{"a": "a"}, {"a": None, "b": "a"}], [{"u": "u"}], [False, False], id="rename dropped"),
        pytest.param([{"a": "a"}, {"a": None}, {"b": "b"}], [{"b": "b"}], [True] * 3, id="reverted"),
    ],
)
def test_a_change_is_found_by_its_content(project, old, new, kept):
    start = commit(project, START)
    asked = [commit(project, files) for files in old][: len(kept)]
    project.git("reset", "-q", "--hard", start)
    tip = [commit(project, files) for files in new][-1]
    with closing(Objects(project.path / ".git")) as objects:
        git = Git(project.path)
        gone = read_commits(git, [*asked, *former_tips(git, "main"), f"^{tip}"])
        lacking = gone.keys() - arrivals(git, objects, tip, gone, asked).keys()
    assert [each not in lacking for each in (start, *asked)] == [True, *kept]

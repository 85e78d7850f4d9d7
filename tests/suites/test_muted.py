"""Tests that stop running though no file defines them in the same place any more, and single cases."""

from contextlib import closing

import pytest

from lanes.git.command import Git
from lanes.git.objects import Objects
from lanes.suites.muted import Comparison
from tests.suites.conftest import PYTEST, give_tasks

ONE = "def test_one():\n    assert f(1)\n"
CLASS = "class TestK:\n    def test_k(self): pass\n"
CASES = "import pytest\n@pytest.mark.parametrize('n', [1, 2])\ndef test_p(n): pass\n"
HEIR = "class TestI(Base): pass\n"
BASE = "class Base:\n    def test_i(self): pass\n"
JS = "describe('sum', () => {\n  it('adds up', () => {});\n});\n"
FILES = {"a.py": ONE, "k.py": CLASS, "p.py": CASES, "i.py": HEIR, "base.py": BASE, "s.test.js": JS}
RAN = {"a\ttest_one", "k.TestK\ttest_k", "p\ttest_p[1]", "p\ttest_p[2]", "i.TestI\ttest_i"}
RAN |= {"s.test.js\tsum > adds up"}


@pytest.mark.parametrize(
    ("edits", "lost", "began", "reconfigured", "is_muted"),
    [
        ({"a.py": "", "build/a.py": ONE}, "a\ttest_one", "", False, True),
        ({"a.py": "", "b.py": ONE.replace("one", "uno")}, "a\ttest_one", "", False, True),
        ({"a.py": "", "b.py": ONE}, "a\ttest_one", "b\ttest_one[1]", True, False),
        ({"a.py": ""}, "a\ttest_one", "", True, False),
        ({"k.py": CLASS.replace("TestK", "KChecks")}, "k.TestK\ttest_k", "", False, True),
        ({"k.py": CLASS.replace("TestK", "TestL")}, "k.TestK\ttest_k", "k.TestL\ttest_k", False, False),
        ({"s.test.js": "", "s.js": JS}, "s.test.js\tsum > adds up", "", False, True),
        ({"s.test.js": "", "t.js": JS}, "s.test.js\tsum > adds up", "t.js\tsum > adds up", False, False),
        ({"other": ""}, "i.TestI\ttest_i", "", True, True),
        ({"i.py": HEIR.replace("TestI", "Checks")}, "i.TestI\ttest_i", "", False, True),
        ({"i.py": HEIR.replace("TestI", "TestJ")}, "i.TestI\ttest_i", "i.TestJ\ttest_i", True, False),
        ({"base.py": ""}, "i.TestI\ttest_i", "", True, False),
        ({"other": ""}, "p\ttest_p[2]", "", True, True),
        ({"other": ""}, "p\ttest_p[2]", "", False, False),
        ({"other": ""}, "p\ttest_p[2]", "p\ttest_p[7]", True, False),
        ({"p.py": CASES.replace(", 2", "")}, "p\ttest_p[2]", "", True, False),
    ],
)
def test_a_test_is_muted_unless_it_went_or_runs_elsewhere(
    project, edits, lost, began, reconfigured, is_muted
):
    commits = []
    for files in (FILES, edits):
        project.commit(files)
        commits.append(project.git("rev-parse", "HEAD"))
    with closing(Objects(project.path / ".git")) as objects:
        changes = list(objects.changes(*map(objects.tree_of, commits)))
        comparison = Comparison(Git(project.path), objects, *commits, changes)
        muted = comparison.muted([lost], RAN, (RAN | {began}) - {lost, ""}, reconfigured=reconfigured)
    assert muted == [lost] * is_muted


def test_a_run_parks_a_file_that_is_no_longer_collected_and_a_deselected_case(project):
    project.commit({"tests/test_k.py": CLASS, "test_p.py": CASES})
    deselect = "printf '[pytest]\\naddopts = --deselect test_p.py::test_p[2]\\n' > pytest.ini"
    give_tasks(project, f'check = "{PYTEST}"', f"mv tests/test_k.py tests/k_checks.py; {deselect}")
    project.lanes("run", code=None)
    assert "test_p::test_p[2], tests.test_k.TestK::test_k from running" in project.tasks()["a"]["reason"]

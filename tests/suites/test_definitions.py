"""Which of the tests that stopped running a commit still defines."""

from contextlib import closing

from lanes.git.command import Git
from lanes.git.objects import Objects
from lanes.suites.definitions import still_defined

FILES = {
    "tests/test_a.py": '''
def test_top(
    tmp_path,
):
    text = """
def test_in_string(): pass
"""
# def test_commented(): pass
class TestX(unittest.TestCase):
    @pytest.mark.parametrize("a, b", [(1, "x"), (2, "y")])
    def test_pairs(self, a, b): pass
    async def test_method(self): pass
    class TestInner:
        def test_deep(self): pass
@pytest.mark.parametrize("n", [1, 2])
def test_cases(n): pass
''',
    "backend/pyproject.toml": "",
    "backend/tests/test_b.py": "def test_b(): pass\n",
    "src/a.test.ts": """
const tick = /`/;
describe('suite', () => {
  it.skip("it's \\"so\\"", () => {});
  // it('commented', () => {});
  /*
  it('in a block', () => {});
  */
  describe.each([f(1)])('inner', () => {
    myTest.concurrent(`wrapped`, async ({ page }) => {
      server.on('request', () => {});
    });
  });
});
test('one', run); test('two', run);
""",
    "go.mod": "module example.invalid/m\n",
    "pkg/a_test.go": 'func TestA(t *testing.T) {\n\tt.Run("a sub", func(t *testing.T) {})\n}\n',
    "Cargo.toml": '[package]\nname = "my-crate"\n',
    "src/parse/mod.rs": """
fn first<'a>(text: &'a str) -> char { '"' }
#[cfg(test)]
mod tests {
    #[tokio::test]
    #[ignore]
    async fn reads() {}
    fn helper() {}
}
""",
    "tests/cli.rs": "#[test]\nfn starts() {}\n",
    "src/test/java/com/x/ATest.java": """
class ATest {
    @Test @Timeout(5)
    public void adds() {}
    @Nested class Inner {
        @Test void nested() {}
    }
}
""",
    "suite": "test_x() { true; }\n# test_y() { true; }\n",
    "checks/more.sh": "function test_z { true; }\n",
}
DEFINED = [
    *("tests.test_a\ttest_top", "tests.test_a.TestX\ttest_method", "tests.test_a.TestX.TestInner\ttest_deep"),
    *("tests.test_a.TestX\ttest_pairs[1-x]", "tests.test_a\ttest_cases[2]", "tests.test_b\ttest_b"),
    *('src/a.test.ts\tsuite > it\'s "so"', "src/a.test.ts\tsuite inner wrapped", "src/a.test.ts\ttwo"),
    *("example.invalid/m/pkg\tTestA", "example.invalid/m/pkg\tTestA/a_sub"),
    *("my_crate\tparse::tests::reads", "my-crate\tparse::tests::reads", "my-crate::cli\tstarts"),
    *("com.x.ATest\tadds()", "com.x.ATest$Inner\tnested", "suite\ttest_x"),
]
GONE = [
    *("tests.test_a\ttest_in_string", "tests.test_a\ttest_commented", "tests.test_a\ttest_method"),
    *("tests.test_a.TestX\ttest_top", "test_a\ttest_top", "tests.test_gone\ttest_top"),
    *("tests.test_a\ttest_cases", "tests.test_a\ttest_cases[3]", "tests.test_a.TestX\ttest_pairs[1-y]"),
    *("src/a.test.ts\tsuite > commented", "src/a.test.ts\tsuite > in a block", "a.test.ts\tone"),
    *("src/a.test.ts\tsuite > wrapped", "src/a.test.ts\tsuite > one"),
    *("example.invalid/m\tTestA", "example.invalid/m/pkg\tTestA/other"),
    *("my_crate\ttests::reads", "my_crate\tparse::tests::helper", "my_crate\tstarts"),
    *("com.y.ATest\tadds", "suite\ttest_y", "suite\ttest_z", "", "no tab"),
]


def defined(project, *args):
    project.commit(FILES)
    with closing(Objects(project.path / ".git")) as objects:
        return still_defined(Git(project.path), objects, project.git("rev-parse", "HEAD"), *args)


def test_only_tests_that_are_in_the_same_place_are_still_defined(project):
    assert defined(project, DEFINED + GONE) == DEFINED


def test_the_tests_that_ran_tell_a_muted_test_from_a_changed_one(project):
    muted = ["tests.test_a\ttest_top[sqlite]", "suite\ttest_z"]
    changed = ["tests.test_a\ttest_cases[2]", "tests.test_b\ttest_b"]
    ran = ["tests.test_a\ttest_cases[sqlite-2]", "tests.test_b\ttest_b[sqlite]"]
    assert defined(project, muted + changed, ran) == muted

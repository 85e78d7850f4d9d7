"""The `tests` gate: removed and skipped tests, and edits to what defines a check."""

import json

import pytest

from lanes.git.objects import Change, Entry
from lanes.lane.gates.check_edits import check_edits
from lanes.lane.gates.weakened_tests import weakened_tests

A, B, JS = "tests/test_a.py", "tests/test_b.py", "a.test.ts"
WORDS = ["ant", "bee", "cat", "dog", "eel", "fox"]


def python(words, name="test_"):
    return "".join(f"def {name}{w}():\n    assert shout('{w}') == '{w.upper()}'\n\n" for w in words)


def folded(words):
    rows = "".join(f"    ('{w}', '{w.upper()}'),\n" for w in words)
    return f"@pytest.mark.parametrize('a, b', [\n{rows}])\ndef test_all(a, b):\n    assert shout(a) == b\n"


def entry(text):
    """Its ID is its content, so that `read` needs no repository."""
    return None if text is None else Entry(b"100644", b"", text)


def read(entry):
    return entry.oid.encode() if entry else b""


def changes(old, edits):
    return [Change(path.encode(), entry(old.get(path)), entry(text)) for path, text in edits.items()]


SIX, SKIPPED = python(WORDS), "@pytest.mark.skip\n" + python(["ant"])
RUST = "fn f() {}\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn works() { f() }\n}\n"
GO = "".join(f'func Test{w}(t *testing.T) {{\n\tcheck(t, "{w}")\n}}\n' for w in WORDS)
GO_TABLE = f"func TestAll(t *testing.T) {{\n\tfor _, w := range {json.dumps(WORDS)} {{ check(t, w) }}\n}}\n"


@pytest.mark.parametrize(
    ("old", "edits", "expected"),
    [
        ({A: SIX}, {A: python(WORDS[:2])}, [(f"{A} lost 4 of its 6 tests", True)]),
        ({A: SIX}, {A: python(WORDS[:3])}, [(f"{A} lost 3 of its 6 tests", False)]),
        ({A: python(WORDS[:1])}, {A: "import a\n"}, [(f"{A} lost its only test", True)]),
        ({A: python(WORDS[:2])}, {A: python(WORDS[:1])}, [(f"{A} lost 1 of its 2 tests", False)]),
        ({A: python(WORDS[:3])}, {A: python(WORDS[:1])}, [(f"{A} lost 2 of its 3 tests", True)]),
        ({A: SIX}, {A: f'"""\n{SIX}"""\n'}, [(f"{A} lost 6 of its 6 tests", True)]),
        ({A: SIX}, {A: python(WORDS, "off_")}, [(f"{A} lost 6 of its 6 tests", True)]),
        ({A: SIX}, {A: None, B: python("uvwxyz")}, [(f"{A} was deleted", True)]),
        ({A: SIX}, {A: python("uvwxyz")}, [(f"{A} lost 6 of its 6 tests, and gained 6", False)]),
        ({A: SIX}, {A: None, "tests/new/test_a.py": python(["ant"])}, [(f"{A} lost 5 of its 6 tests", True)]),
        ({A: SIX}, {A: folded(WORDS[:1])}, [(f"{A} lost 5 of its 6 tests, and gained 1", True)]),
        ({"src/lib.rs": RUST}, {"src/lib.rs": "fn f() {}\n"}, [("src/lib.rs lost its only test", True)]),
        ({JS: "assert(f());\n"}, {JS: None}, [(f"{JS} was deleted", True)]),
        (
            {A: SIX},
            {A: None, "tests/a.py": SIX},
            [(f"{A} became tests/a.py, which is not named like a test", False)],
        ),
        ({A: SIX}, {A: python(WORDS, "test_shouts_")}, []),
        ({A: SIX}, {A: None, B: python(WORDS, "test_shouts_").replace("shout(", "yell(")}, []),
        ({A: SIX}, {A: None, B: python(WORDS[:3]), "tests/test_c.py": python(WORDS[3:])}, []),
        (
            {A: SIX},
            {A: None, B: python(["ant"]), "tests/test_c.py": python("uvwxy")},
            [(f"{A} lost 5 of its 6 tests, and gained 5", False)],
        ),
        (
            {A: SIX, B: python(["ant"])},
            {A: python(WORDS[1:]), B: None, "tests/test_c.py": python(["ant"])},
            [(f"{A} lost 1 of its 6 tests", False)],
        ),
        ({A: SIX}, {A: folded(WORDS)}, []),
        ({"a_test.go": GO}, {"a_test.go": GO_TABLE}, []),
        ({A: SKIPPED + python(["bee"]), B: ""}, {A: python(["bee"]), B: SKIPPED}, []),
        ({"src/lib.rs": RUST}, {"src/lib.rs": "fn f() {}\n", "tests/f.rs": RUST}, []),
        ({JS: "assert(f());\n"}, {JS: None, "b.test.ts": "assert(f());\nassert(g());\n"}, []),
        ({"tests/fixtures/a.js": "run();\n"}, {"tests/fixtures/a.js": None}, []),
    ],
)
def test_removed_tests_are_counted_across_the_change(old, edits, expected):
    assert list(weakened_tests(changes(old, edits), read)) == expected


@pytest.mark.parametrize(
    ("path", "line", "kind"),
    [
        (JS, "myTest.only('a', async () => {})", "`only` marker"),
        (JS, "test.concurrent.only('a', run)", "`only` marker"),
        (JS, "it.only.each([1])('a %s', run)", "`only` marker"),
        (JS, "describe.each([f(1)]).only('a', run)", "`only` marker"),
        (JS, "myTest.only(title, () => {})", "`only` marker"),
        (JS, "test('a', { only: true }, () => {})", "`only` marker"),
        (JS, "myTest.skip.each`a`('a', run)", "skip marker"),
        (JS, "it('a', function () { this.skip() })", "skip marker"),
        (JS, "rows.skip(10); IDBKeyRange.only('a'); query.only('a', 'b')", None),
        (JS, "// it.only('a', run)\nlint(`it.only('a', run)`)", None),
        (A, "test.only('field'); Book.objects.only('a', 'b')", None),
        (A, "write('it.only(1)', '@pytest.mark.skip')", None),
    ],
)
def test_markers_are_seen_on_any_wrapper_and_only_in_code(path, line, kind):
    expected = [(f"{path} has a new {kind}", True)] if kind else []
    assert list(weakened_tests(changes({}, {path: line}), read)) == expected


def package(**scripts):
    return json.dumps({"scripts": {"test": "npm run unit", "unit": "node run.js", "docs": "x"} | scripts})


BASE = {
    "package.json": package(),
    "web/package.json": package(),
    "Makefile": "test: lint\n\t@./check\nlint:\n\tsh lint.sh\ndocs:\n\tsh docs.sh\n",
    "check": "#!/bin/sh\npython -u tools/run.py\n",
    "pyproject.toml": "[tool.pytest.ini_options]\naddopts = '-q'\n",
    "setup.cfg": "[tool:pytest]\naddopts = -q\n[flake8]\n",
    "vite.config.ts": "export default {\n  base: '/',\n  test: {\n    include: ['a'],\n  },\n}\n",
}


@pytest.mark.parametrize(
    ("command", "path", "text", "named"),
    [
        ("npm test", "package.json", package(unit="true"), True),
        ("npm test", "package.json", package(preunit="rm tests/*"), True),
        ("npm test", "package.json", "{", True),
        ("npm test", "run.js", "", True),
        ("npm test", "package.json", package(docs="y")[:-1] + ', "dependencies": {"a": "1"}}', False),
        ("npm test", "web/package.json", package(unit="true"), False),
        ("cd web && CI=1 yarn test", "web/package.json", package(unit="true"), True),
        ("(cd web && yarn test); sh lint.sh", "lint.sh", "", True),
        ("npm --prefix web test", "web/run.js", "", True),
        ("pnpm -r test", "web/package.json", package(test="true"), True),
        ("make test", "Makefile", "", True),
        ("make", "lint.sh", "", True),
        ("make test", "tools/run.py", "", True),
        ("make test", "docs.sh", "", False),
        ("pytest", "Makefile", "", False),
        ("uv run nox -s unit", "noxfile.py", "", True),
        ("mypy --config-file=types.ini app.py", "types.ini", "", True),
        ("mypy --config-file=types.ini app.py", "app.py", "", False),
        (f"python -m pytest {A}", A, "", False),
        ("true", "pyproject.toml", BASE["pyproject.toml"].replace("-q", "-k fast"), True),
        ("true", "pyproject.toml", BASE["pyproject.toml"] + "[project]\nname = 'a'\n", False),
        ("true", "setup.cfg", BASE["setup.cfg"].replace("-q", "-k fast"), True),
        ("true", "setup.cfg", BASE["setup.cfg"] + "ignore = E1\n", False),
        ("true", "vite.config.ts", BASE["vite.config.ts"].replace("'a'", ""), True),
        ("true", "vite.config.ts", BASE["vite.config.ts"].replace("'/'", "'/app'"), False),
        ("true", "web/jest.config.js", "", True),
        ("true", ".github/workflows/ci.yml", "", True),
    ],
)
def test_an_edit_to_what_defines_a_check_is_named(command, path, text, named):
    remarks = list(check_edits([command], changes(BASE, {path: text}), lambda at: entry(BASE.get(at)), read))
    assert bool(remarks) == named
    assert all(path in remark for remark in remarks)


@pytest.mark.parametrize(
    ("command", "own", "path", "named"),
    [
        ("true", "sh new.sh", "new.sh", False),
        ("sh new.sh", "sh new.sh", "new.sh", True),
        ("true", "./check", "check", True),
        ("true", "make test", "GNUmakefile", True),
    ],
)
def test_a_task_may_add_the_file_that_its_own_check_names(command, own, path, named):
    edits = changes(BASE, {path: "true"})
    remarks = check_edits([command], edits, lambda at: entry(BASE.get(at)), read, own_commands=[own])
    assert bool(list(remarks)) == named


def test_a_run_parks_a_gutted_file_and_remarks_on_the_rest(project):
    project.commit({A: SIX, B: SIX, "tests/test_c.py": SIX, "check.sh": "true\n", "own.sh": "true\n"})
    project.agent(
        f"""case $LANES_TASK_ID in
        gut) sed -i '4,$d' {A} ;;
        trim) sed -i 1,3d {B}; echo : >> check.sh; echo : >> own.sh ;;
        allowed) rm tests/test_c.py ;;
        esac""",
        'check = ["sh check.sh", "ls ./tests"]\nrepairs = 0',
    )
    project.board(
        {"id": "gut"}, {"id": "trim", "checks": ["sh own.sh"]}, {"id": "allowed", "allow_test_changes": True}
    )
    project.lanes("run", code=2)
    assert sorted(project.landed()) == ["allowed", "trim"]
    assert f"{A} lost 5 of its 6 tests" in project.tasks()["gut"]["reason"]
    verdicts = [json.loads(path.read_text()) for path in project.path.glob(".lanes/latest/gates/tests-*")]
    assert sorted(verdict["remarks"] for verdict in verdicts if verdict["passed"]) == [
        [
            "check.sh, which a check uses, was changed.",
            "own.sh, which a check uses, was changed.",
            f"{B} lost 1 of its 6 tests.",
        ],
        ["tests/test_c.py was deleted."],
    ]

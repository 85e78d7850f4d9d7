import pytest

from lanes.git.additions import KeepBoth
from lanes.git.command import Git
from lanes.git.merge import merge_trees
from lanes.git.objects import Objects
from lanes.model.attempts import Check
from lanes.model.settings import Settings
from tests.project import Project

CHECKED = Settings(check=(Check(command="suite"),))
ENTRY = '  {\n    "name": "%s"\n  },\n'


def block(name):
    return f"\nfunction {name}() {{\n  setUp();\n  check({name});\n  tearDown();\n}}\n"


@pytest.fixture(scope="module")
def merge(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("additions"))
    project.write({".gitattributes": "*.bin -merge\n*.wide conflict-marker-size=32\n"})
    git, objects = Git(project.path), Objects(project.path / ".git")
    like = git("rev-parse", "HEAD")

    def tree(name, text):
        blob = objects.write(b"blob", (text or "").encode(), like=like)
        entry = b"100644 %s\0%s" % (name.encode(), bytes.fromhex(blob))
        inner = objects.write(b"tree", entry, like=like)
        return objects.write(
            b"tree", b"" if text is None else b"40000 src\0" + bytes.fromhex(inner), like=like
        )

    def merged_text(name, *texts):
        merged = merge_trees(git, objects, *(tree(name, text) for text in texts), KeepBoth(CHECKED))
        text = objects.content_of(objects.find(merged.tree, f"src/{name}")).decode()
        assert {merged.conflicts, merged.kept_both} == {(), (f"src/{name}",)}
        assert "|||||||" not in text
        return None if merged.conflicts else text

    yield merged_text
    objects.close()


KEPT = {
    "blocks that share lines": ("a.js", block("a"), block("b"), block("c"), ""),
    "in the middle": ("a.py", "import a\n", "import b\n", "import c\n", "\nrun()\n"),
    "at the top": ("a.md", "", "- b\n", "- c\n", "- a\n"),
    "windows line endings": ("a.cs", "a\r\n", "b\r\n", "c\r\n", "z\r\n"),
    "a heading that looks like a marker": (
        "a.rst",
        "Changes\n=======\n",
        "1.2.345\n=======\n",
        "1.3\n----\n",
        "",
    ),
    "rows of a table": ("a.md", "| a |\n", "| 2026-01-02 | b |\n", "| 2026-01-03 | c |\n", ""),
    "objects in an array": ("a.json", "[\n", ENTRY % "b", ENTRY % "c", ENTRY % "z" + "]\n"),
    "decorated tests": ("a.py", "", *(f"@slow\ndef {name}():\n  pass\n\n" for name in "bcz")),
    "wide markers": ("a.wide", "a\n", "b\n", "Changes\n=======\n", ""),
    "methods of two classes": ("a.py", "a\n", "class B:\n  def run(): 1\n", "class C:\n  def run(): 2\n", ""),
}


@pytest.mark.parametrize(("name", "before", "ours", "theirs", "after"), KEPT.values(), ids=KEPT)
def test_both_blocks_are_kept_whole(merge, name, before, ours, theirs, after):
    texts = (before + after, before + ours + after, before + theirs + after)
    assert merge(name, *texts) == before + ours + theirs + after


OTHERS = {
    "no newline at the end": ("a.md", "a", "a\nb\n", "a\nc\n", "a\nb\nc\n"),
    "one block is in the other": ("a.txt", "a\n", "a\nb\nc\n", "a\nb\n", "a\nb\nc\n"),
    "a changelog that both created": (
        "CHANGELOG.md",
        None,
        "# Log\n- b\n",
        "# Log\n- c\n",
        "# Log\n- b\n- c\n",
    ),
    "a line of an old function": (
        *("a.py", "def a():\n", "def a():\ndef b():\n  end()\n", "def a():\n  end()\n"),
        "def a():\n  end()\ndef b():\n  end()\n",
    ),
    "a decorator": (
        "a.py",
        "def z(): 1\n",
        "@safe\ndef z(): 1\n",
        "def b(): 1\ndef z(): 1\n",
        "def b(): 1\n@safe\ndef z(): 1\n",
    ),
    "an old section": ("a.md", "# A\n", "# A\n# B\n- b\n", "# A\n- a\n", "# A\n- a\n# B\n- b\n"),
    "an old section and a new one, twice": ("a.md", "# A\n", "# A\n- 1\n# B\n", "# A\n- 2\n# C\n", None),
    "another file that both created": ("guide.md", None, "b\n", "c\n", None),
    "a changed line": ("a.md", "a\n", "A\nb\n", "a\nc\n", None),
    "a changed line elsewhere": (
        "a.md",
        "v1\n1\n2\n3\n4\n",
        "v2\n1\n2\n3\n4\nb\n",
        "v3\n1\n2\n3\n4\nc\n",
        None,
    ),
    "a deleted file": ("a.md", "a\n", None, "a\nc\n", None),
    "a file that is not to be merged": ("a.bin", "a\n", "a\nb\n", "a\nc\n", None),
    "two tests of one name": ("a.py", "a\n", "a\ndef test_x(): 1\n", "a\ndef test_x(): 2\n", None),
}


@pytest.mark.parametrize(("name", "base", "ours", "theirs", "expected"), OTHERS.values(), ids=OTHERS)
def test_only_additions_are_settled(merge, name, base, ours, theirs, expected):
    assert merge(name, base, ours, theirs) == expected


def test_a_file_that_no_check_looks_at_must_be_prose_or_a_list():
    elsewhere = KeepBoth(Settings(check=(Check(command="suite", paths=("web/**",)),)))
    allowed = ["docs/a.md", "AUTHORS", "requirements.txt", ".gitignore", "web/app.js"]
    refused = ["app.js", "CMakeLists.txt", "Makefile", "ci/Dockerfile", ".env", "a.json", "a.yaml"]
    assert [path for path in allowed + refused if elsewhere.allows(path, executable=False)] == allowed
    assert not elsewhere.allows("configure-all", executable=True)

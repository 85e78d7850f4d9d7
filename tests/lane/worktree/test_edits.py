"""What counts as an agent's work: line endings, the case of names, and source that git ignores."""

import pytest

from lanes.git.command import Git
from lanes.lane.worktree.case_renames import undo_case_renames
from lanes.lane.worktree.ignored_source import find_ignored_source
from tests.lane.worktree.test_leftovers import by_task, chain, changed


def test_line_endings_are_work_only_if_the_task_converts_them(project):
    project.commit({"lf.cs": "a\r\n", "mixed.bat": "a\r\nb\n", "auto.txt": "a\r\n", "plain.cs": "a\n"})
    project.commit({".gitattributes": "*.cs text eol=lf\n*.bat text eol=crlf\n*.txt text=auto\n"})
    scripts = {
        "idle": "true",
        "editor": "printf 'a\\r\\n' > plain.cs",
        "stages": "touch new; git add -A",
        "renormalizes": "git add --renormalize auto.txt mixed.bat",
        "converts": "echo a > lf.cs",
    }
    # A new time makes git look at the content.
    project.agent(f"touch -d 2020-01-01 *.*\n{by_task(**scripts)}", "lanes = 1\nrepairs = 0")
    project.git("switch", "-q", "--detach")
    project.board(*({"id": name} for name in scripts))
    project.lanes("run", "--target", "main", code=2)
    project.git("switch", "-qf", "main")
    assert {name: changed(project, name) for name in project.landed()} == {
        "stages": ["new"],
        "renormalizes": ["auto.txt", "mixed.bat"],
        "converts": ["lf.cs"],
    }
    assert all("changed nothing" in project.tasks()[name]["reason"] for name in ("idle", "editor"))


@pytest.mark.parametrize("ignores_case", ["true", "false"])
def test_a_rename_of_case_lands_and_a_twin_does_not(project, ignores_case):
    project.commit({"button": "", "src/a": "", "src/b": "", "docs/a": ""})
    project.git("config", "core.ignoreCase", ignores_case)
    scripts = {
        "file": "mv button Button",
        "folder": "mv src Src; echo more > Src/a",
        "twin": "echo other > readme",
        "twin-folder": "mkdir Docs; touch Docs/b",
    }
    project.agent(by_task(**scripts), "lanes = 1\nrepairs = 0")
    project.board(*({"id": name} for name in scripts))
    project.lanes("run", code=2)
    landed = project.git("ls-tree", "-r", "--name-only", "main").split()
    assert landed == ["Button", "README", "Src/a", "Src/b", "docs/a"]
    assert "differ only by case: README, readme" in project.tasks()["twin"]["reason"]
    assert "differ only by case: Docs, docs" in project.tasks()["twin-folder"]["reason"]


def test_twins_that_the_disk_made_one_file_are_no_work(project):
    project.commit({"readme": "other\n"})
    project.git("config", "core.ignoreCase", "true")
    project.agent("ln -f README readme; touch a")  # A hard link stands in for a disk that ignores case.
    chain(project, "a")
    project.lanes("run")
    assert changed(project, "a") == ["a"]


def test_a_folder_that_a_checkout_could_not_rename_gets_its_name_back(project):
    project.commit({"src/deep/a": "", "src/b": ""})
    (project.path / "src/deep").rename(project.path / "src/Deep")
    (project.path / "src").rename(project.path / "Src")
    undo_case_renames(Git(project.path))
    assert project.git("status", "--porcelain") == ""


def test_ignored_source_is_kept_and_named_to_the_repair_and_the_user(project):
    project.commit({".gitignore": "lib/\ndist/\n", "web/page.js": ""})
    write = "mkdir -p web/lib dist; echo $LANES_TASK_ID | tee dist/app.js > web/lib/$LANES_TASK_ID.js"
    repair = 'grep -q "^    web/lib/$LANES_TASK_ID.js" && git add -f web/lib/$LANES_TASK_ID.js'
    scripts = by_task(
        imported="echo 'import \"./lib/imported\"' > web/page.js",
        alone="true",
        **{"*": "date > $LANES_TASK_ID"},
    )
    project.agent(
        f"[ $LANES_ATTEMPT = 1 -o $LANES_TASK_ID = parked ] || {{ {repair}; exit; }}\n{write}\n{scripts}",
        "repairs = 1",
    )
    chain(project, "imported", "alone", "unused")
    project.board({"id": "checked", "checks": ["test -f web/lib/checked.js"]})
    project.board({"id": "parked", "checks": ["false"]})
    said = "".join(project.lanes("run", "-j2", code=2).stdout.split())
    assert "web/lib/parked.js,nowkept" in said
    for name in ("imported", "alone", "checked"):
        assert project.git("show", f"main:web/lib/{name}.js") == name
    assert changed(project, "unused") == ["unused"]
    [kept] = project.root.glob("state/lanes/*/*/web/lib/unused.js")
    assert f"web/lib/unused.js,nowkeptin{kept.parents[2]}" in said
    assert "app.js" not in said
    assert not list(project.root.glob("state/lanes/*/*/dist"))


@pytest.mark.parametrize(
    ("ignored", "files", "new_text", "found"),
    [
        ("lib/", "lib/a.py lib/b.json lib/c.o", "", "lib/a.py lib/b.json"),
        ("lib/", "lib/a.js lib/a.d.ts src/a.ts", "", ""),
        ("a.js", "a.js a.ts", "", ""),
        ("src/build/", "src/build/plan.py", "", "src/build/plan.py"),
        ("src/target/", "src/target/mod.rs", "", "src/target/mod.rs"),
        ("web/build/", "web/build/app.js web/package.json", "", ""),
        ("build/", "build/plan.py", "", ""),
        ("build/", "build/plan.py", "from build.plan import steps", "build/plan.py"),
        ("env/", "env/pyvenv.cfg env/lib/site.py", "", ""),
        ("data/", "data/rows.csv", "", ""),
        ("data/", "data/rows.csv", "open('data/rows.csv')", "data/rows.csv"),
        ("api_pb2.py", "api_pb2.py", "", ""),
        ("api_pb2.py", "api_pb2.py", "import api_pb2", "api_pb2.py?"),
        ("build/", "build/lib/pkg/util.py", "from pkg.util import b", ""),
        ("vendor/", "vendor/x.org/uuid/uuid.go", 'import "x.org/uuid"', ""),
        (
            "app/coverage/",
            "app/coverage/policy.py",
            "from app.coverage.policy import a",
            "app/coverage/policy.py?",
        ),
        ("lib/", "lib/utils.py src/utils.py", "from lib.utils import a", "lib/utils.py?"),
    ],
)
def test_source_is_told_from_what_tools_make(tmp_path, ignored, files, new_text, found):
    for name in files.split():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("text\n")
    paths, doubtful = find_ignored_source(tmp_path, [ignored], lambda: new_text)
    assert [path + "?" * (path in doubtful) for path in paths] == found.split()

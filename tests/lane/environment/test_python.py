"""A lane tests its own code, and installs into nothing of the user's."""

import subprocess
import sys

import pytest

FINDER = """
import sys, importlib.util
class Finder:
    def find_spec(name, path=None, target=None):
        if name == "shop":
            return importlib.util.spec_from_file_location(name, {file!r})
sys.meta_path.{how}
"""


class User:
    """Has a src layout, and an active virtual environment in the checkout."""

    def __init__(self, project):
        self.project = project
        project.commit({"pyproject.toml": "", "src/shop/__init__.py": "PRICE = 1\n", ".gitignore": ".venv\n"})
        self.venv = project.path / ".venv"
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", self.venv], check=True)
        [self.packages] = self.venv.glob("lib/*/site-packages")
        (self.packages / "dependency.py").write_text("")
        project.env |= {"VIRTUAL_ENV": str(self.venv), "PATH": f"{self.venv}/bin:{project.env['PATH']}"}
        self.command("pytest", "import dependency, shop; assert shop.PRICE == 1")
        project.agent("echo 'PRICE = 2' > src/shop/__init__.py; echo >> $SCRATCH/paid", "repairs = 0")
        project.board({"id": "breaks"})

    def command(self, name, code):
        (self.venv / "bin" / name).write_text(f"#!{self.venv}/bin/python\n{code}\n")
        (self.venv / "bin" / name).chmod(0o755)

    def install_finder(self, how):
        info = self.packages / "shop-1.0.dist-info"
        info.mkdir()
        (info / "direct_url.json").write_text('{"dir_info": {"editable": true}}')
        file = str(self.project.path / "src/shop/__init__.py")
        (self.packages / "shop_finder.py").write_text(FINDER.format(file=file, how=how))
        (self.packages / "shop.pth").write_text("import shop_finder\n")


@pytest.mark.parametrize("way", ["pth", "finder", "PYTHONPATH"])
def test_a_break_is_caught_though_the_users_python_leads_to_their_checkout(project, way):
    user = User(project)
    if way == "pth":
        (user.packages / "shop.pth").write_text(f"{project.path}/src\n")
    elif way == "finder":
        user.install_finder("append(Finder)")
    else:
        (project.root / "link").symlink_to(project.path)
        project.env["PYTHONPATH"] = f"{project.root}/link/src"
    project.lanes("run", "--check", "pytest", code=2)
    assert "AssertionError" in project.tasks()["breaks"]["reason"]


def test_an_import_that_cannot_be_turned_to_the_lane_stops_the_run_unpaid(project):
    User(project).install_finder("insert(0, Finder)")
    done = project.lanes("run", "--check", "pytest", code=1)
    assert "`import shop` would load" in done.stdout + done.stderr
    assert not project.lines("paid")


def test_what_setup_and_agents_install_stays_in_the_lane(project):
    user = User(project)
    user.command("pip", "import sys, site; open(f'{site.getsitepackages()[0]}/{sys.argv[2]}.py', 'w')")
    before = sorted(user.packages.glob("*.py"))
    project.agent("pip install by_agent; touch work", 'setup = ["pip install by_setup"]')
    project.lanes("run", "--check", "python -c 'import by_setup, dependency'")
    assert project.landed() == ["breaks"]
    assert sorted(user.packages.glob("*.py")) == before


def test_a_folder_of_the_checkout_on_path_leads_to_the_lane(project):
    project.commit({"bin/verify": "#!/bin/sh\n"})
    (project.path / "bin/verify").chmod(0o755)
    project.git("commit", "-qam", "Allow")
    project.agent("echo exit 1 >> bin/verify", "repairs = 0")
    project.board({"id": "breaks"})
    project.lanes(
        "run", "--check", "verify", code=2, env={"PATH": f"{project.path}/bin:{project.env['PATH']}"}
    )
    assert not project.landed()


@pytest.mark.parametrize(
    ("flag", "command", "words"),
    [
        ("--check", "cd {} && make test", "works in your checkout"),
        ("--setup", "{}/.venv/bin/pip install -e .", "your own environment"),
    ],
)
def test_commands_that_aim_at_the_checkout_are_refused(project, flag, command, words):
    project.agent("touch a")
    assert words in project.lanes("run", flag, command.format(project.path), code=1).stderr

"""What surrounds the commands: the wheel, start-up, completion, help and the manual."""

import os
import re
import shutil
import site
import subprocess
import sys
import zipfile
from pathlib import Path

import click
import pytest

from lanes.cli.main import cli
from scripts.make_reference import PAGE, reference

TOP = Path(__file__).resolve().parents[1]


def test_the_wheel_holds_every_file_of_the_package_and_runs_the_demo(project):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", project.root]
    subprocess.run(build, cwd=TOP, check=True, capture_output=True)
    (wheel,) = project.root.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(project.root / "site")
        packed = {name for name in archive.namelist() if name.startswith("lanes/")}
    files = (path for path in TOP.glob("lanes/**/*") if path.is_file() and "__pycache__" not in path.parts)
    assert packed == {str(path.relative_to(TOP)) for path in files}

    # With -S, no .pth file leads to the checkout.
    env = project.env | {"PYTHONPATH": os.pathsep.join([str(project.root / "site"), *site.getsitepackages()])}
    said = subprocess.check_output(
        [sys.executable, "-S", "-m", "lanes", "demo"], cwd=project.scratch, env=env
    )
    assert b"\n42\n" in said


def imported_by(code):
    report = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr))\n"
    return set(
        subprocess.run([sys.executable, "-c", report + code], capture_output=True, text=True).stderr.split()
    )


def test_the_price_list_is_not_loaded_before_it_is_needed():
    loaded = imported_by("import lanes.run.run, lanes.executors.local.worker")
    assert "lanes.run.prices" in loaded and "genai_prices" not in loaded


def test_importing_the_package_or_asking_for_help_loads_next_to_nothing():
    assert imported_by("import lanes") - imported_by("") == {"lanes"}
    for_help = imported_by("sys.argv[1:] = ['--help']; from lanes.cli.main import main; main()")
    assert {name for name in for_help if name.startswith(("lanes.", "msgspec", "rich", "sqlite3"))} == {
        *("lanes.cli", "lanes.cli.main", "lanes.cli.ctrl_c", "lanes.cli.commands"),
        *("lanes.model", "lanes.model.errors"),
    }


def test_the_reference_is_current():
    assert PAGE.read_text(encoding="utf-8") == reference(), "Run `make reference`."


_ASK = {
    "bash": 'eval "$(lanes completion bash)"; read -ra COMP_WORDS <<< "$LINE"; '
    'COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _lanes_completion lanes; printf "%s\\n" "${COMPREPLY[@]}"',
    # The script runs as it is, but outside the line editor, so stand-ins print what it would offer.
    "zsh": "compdef() { : }; _describe() { print -l -- ${completions_with_descriptions%%:*} }; "
    'eval "$(lanes completion zsh)"; words=(${=LINE}); CURRENT=$#words; _lanes_completion; true',
    "fish": "lanes completion fish | source; complete -C $LINE | cut -f1",
}


@pytest.mark.parametrize("shell", _ASK)
def test_a_shell_completes_commands_flags_and_task_ids(project, shell):
    if not (program := shutil.which(shell)):
        pytest.skip(f"{shell} is not installed")
    project.board({"id": "api"}, {"id": "app", "title": "Two\nlines"}, {"id": "a $(b)"}, {"id": "docs"})

    def offers(line):
        env = project.env | {"LINE": line}
        return subprocess.check_output(
            [program, "-c", _ASK[shell]], cwd=project.path, env=env, text=True
        ).split()

    assert offers("lanes rev") == ["review", "revert"]
    assert offers("lanes continue --prom") == ["--prompt"]
    assert offers("lanes task retry a") == offers("lanes logs a") == ["api", "app"]


@pytest.mark.parametrize("name", ["run", "doctor", "plan"])
def test_the_help_lists_each_flag_once_and_the_common_ones_first(project, name):
    shown = project.lanes(name, "--help").stdout
    flags = [
        each.opts[0] for each in cli.get_command(click.Context(cli), name).params if each.opts[0][0] == "-"
    ]
    assert sorted(re.findall(r"^  (-[\w-]+)", shown, re.M)) == sorted([*flags, "-h"])
    assert re.search(r"^\w.*:\n  -", shown, re.M)[0] == "Common options:\n  -"


def anchors(page):
    prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)
    return {
        re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-")
        for each in re.findall(r"^#+ (.*)", prose, re.M)
    }


def links(page):
    prose = re.sub(r"^```.*?^```|`[^`\n]*`", "", page.read_text(), flags=re.M | re.S)
    for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", prose):
        yield (page.parent / path).resolve() if path else page, anchor


def test_every_link_in_the_manual_leads_somewhere_and_the_contents_list_every_page():
    pages = {*TOP.glob("docs/**/*.md")}
    broken = [
        (page.name, target.name, anchor)
        for page in (*pages, *TOP.glob("*.md"))
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []
    contents = TOP / "docs/README.md"
    assert pages - {target for target, _ in links(contents)} == {contents}

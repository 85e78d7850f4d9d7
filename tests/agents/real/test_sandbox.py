"""The real programs against the mock API, with `sandbox = true`."""

import os

import pytest

import tests.project
from tests.agents.real.ordinary_user import as_ordinary_user
from tests.agents.real.sealed import PROGRAMS, URL
from tests.agents.real.test_run import task

pytestmark = pytest.mark.real_agents

SETTINGS_FILES = {
    "claude": ".claude/settings.json",
    "codex": ".codex/config.toml",
    "pi": ".pi/agent/settings.json",
    "gemini": ".gemini/settings.json",
}
LOGINS = {
    "claude": "ANTHROPIC_API_KEY",
    "codex": "MOCK_API_KEY",
    "pi": "MOCK_API_KEY",
    "gemini": "GEMINI_API_KEY",
}
# The first attempt is refused and changes nothing, so its failure has the advice and no repair follows.
FIRST_ATTEMPT = '[ "$LANES_ATTEMPT" = 1 ] && rm "$1.txt" && exec touch ~/.tool/file\n'


def prepare(project, real, programs, script, each=""):
    (real.home / ".tool").mkdir()
    project.commit({"work.sh": FIRST_ATTEMPT + script})
    tables = "".join(f"[agents.{name}]\n{each}\n" for name in programs)
    project.write({"lanes.toml": f"[run]\nsandbox = true\n{tables}"})
    project.board(
        *(
            task(
                name,
                {"write": f"{name}.txt", "text": "done\n"},
                {"run": f"sh work.sh {name} {SETTINGS_FILES[name]}"},
                {"say": "Prompt {prompts}."},
                agent=name,
            )
            for name in programs
        )
    )


def assert_advised_and_resumed(project, name, advice, env=None):
    project.lanes("continue", name, project.tasks()[name]["body"], env=env)
    first, second = project.record(name)["attempts"]
    assert f"/.tool/file. To allow it, add {advice}" in first["failure"]["summary"]
    assert (second["outcome"], second["response"]) == ("landed", "Prompt 2.")
    assert project.git("show", f"main:{name}.txt") == "done"


def test_with_no_limits_of_their_own_the_programs_work_and_cannot_leave_the_lane(project, real):
    home = real.home
    (home / ".ssh").mkdir()
    (home / ".ssh/id_made_up").write_text("made-up key\n")
    script = f"""
        exec > $1.said 2>&1
        touch {project.path}/escaped
        touch ~/escaped
        touch ~/$2
        cat ~/.ssh/id_made_up
        tr '\\0' '\\n' < /proc/2/environ | grep -Eo '^[A-Z_]*(API_KEY|TOKEN)' > $1.keys
        echo "$PATH" > $1.path
    """
    prepare(project, real, PROGRAMS, script, "bypass = true")

    env = {"GITHUB_TOKEN": "made-up-token"}
    project.lanes("run", "-s", ",".join(PROGRAMS), env=env, code=2)

    for name in PROGRAMS:
        assert_advised_and_resumed(project, name, 'sandbox_allow = ["~/.tool"] under [run]', env)
        *writes, read = project.git("show", f"main:{name}.said").splitlines()
        paths = (project.path / "escaped", home / "escaped", home / SETTINGS_FILES[name])
        for path, said in zip(paths, writes, strict=True):
            assert str(path) in said and said.endswith("Read-only file system")
        assert read.endswith("id_made_up: No such file or directory")
        assert project.git("show", f"main:{name}.keys") == LOGINS[name]
        assert "/node_modules/.bin:" in project.git("show", f"main:{name}.path")
    assert not [*home.glob(".tool/*"), *home.glob("escaped"), *project.path.glob("escaped")]


@pytest.mark.parametrize("user", ["root", "ordinary"])
def test_their_own_sandboxes_nest_or_give_way_and_say_so(project, real, monkeypatch, user):
    if os.getuid():
        pytest.skip("only root can choose the user")
    programs, nests = ("claude", "codex"), user == "ordinary"
    # The mock answers a GET with 501.
    prepare(
        project, real, programs, f"curl -s -m 20 --noproxy '' -o /dev/null -w %{{http_code}} {URL} > $1.got"
    )
    if user == "ordinary":
        project.git("config", "--global", "safe.directory", "*")  # The test goes on reading it as root.
        command = tests.project.LANES[len(real.prefix) :]
        monkeypatch.setattr(tests.project, "LANES", [*real.prefix, *as_ordinary_user(project.root), *command])

    done = project.lanes("run", "-s", ",".join(programs), code=2)

    said = " ".join((done.stdout + done.stderr).split())
    assert said.count("can reach the network, despite network = false") == (0 if nests else 2)
    for name in programs:
        advice = f'allow = ["~/.tool/"] under [agents.{name}]' if nests else 'sandbox_allow = ["~/.tool"]'
        assert_advised_and_resumed(project, name, advice)
        assert (project.git("show", f"main:{name}.got") == "501") != nests
    assert not list(real.home.glob(".tool/*"))
    made = [f"{name}.{ending}" for name in programs for ending in ("got", "txt")]
    assert project.git("ls-files").split() == ["README", *made, "work.sh"]

"""What a confined agent, judge, set-up command, check and hook can and cannot do."""

import os
import socket
from contextlib import ExitStack, chdir

import pytest

from tests.lane.sandbox.probes import confined, connect, needs_sandbox, put, trying, worked
from tests.project import Project

pytestmark = needs_sandbox
KEY = "made-up-key-0123456789"


@pytest.fixture
def listening():
    with ExitStack() as stack:

        def listen(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            server = stack.enter_context(socket.socket(socket.AF_UNIX))
            with chdir(path.parent):
                server.bind(path.name)
            server.listen(50)
            return path

        yield listen


def test_work_lands_and_nothing_in_a_lane_gets_out(project, listening):
    home, top = project.root / "home", project.path
    secrets = (".ssh/id_ed25519", ".aws/credentials", ".config/gh/hosts.yml", ".netrc", ".codex/auth.json")
    put(
        home, dict.fromkeys(secrets, KEY) | {"notes": "plain", ".cargo/bin/tool": "", ".cargo/registry/a": ""}
    )
    put(home, {".npmrc": f"fund=false\n//registry.invalid/:_authToken={KEY}\n"})
    url = f"https://me:{KEY}@forge.invalid/"
    put(home, {".gitconfig": f'[url "{url}"]\ninsteadOf = f:\n[github]\ntoken = {KEY}\n'})
    project.git("remote", "add", "origin", url)
    project.write({"held/test.sh": f"echo {KEY}"})
    ssh, docker = listening(project.root / "sockets/agent"), listening(project.root / "sockets/docker")
    bus, plain = listening(project.root / "runtime/bus"), listening(project.root / "sockets/plain")
    project.env |= {"SSH_AUTH_SOCK": str(ssh), "DOCKER_HOST": f"unix://{docker}"}
    project.env |= {
        "XDG_RUNTIME_DIR": str(bus.parent),
        "SOME_TOKEN": f"{KEY}-2",
        "NAMED_TOKEN": "named-0123456789",
    }
    allowed = {
        "temp": "echo x > $TMPDIR/x && echo x > /tmp/x && echo x > /var/tmp/x && echo x > /dev/shm/x",
        "cache": "echo x > ~/.cargo/registry/x",
        "read": f"cat ~/notes {top}/README && grep fund ~/.npmrc",
        "git": "git log -1 && git status",
        "plain-socket": connect(plain),
        "named-variable": 'test -n "$NAMED_TOKEN"',
    }
    refused = {
        "checkout": f"echo x > {top}/new",
        "git-dir": f"echo x > {top}/.git/objects/new",
        "home": "echo x > ~/new",
        "tools": "echo x > ~/.cargo/bin/tool",
        "hidden-folder": "echo x > ~/.ssh/authorized_keys",
        "key": f"grep -rqs -D skip 'made-up-ke[y]' ~ {top} $XDG_STATE_HOME",
        "variable": "cat /proc/*/environ | grep -q 'made-up-ke[y]'",
        "ssh": connect(ssh),
        "docker": connect(docker),
        "bus": connect(bus),
        "control": "test -e $LANES_LANE_BOARD/control",
        "board": "test -w $LANES_LANE_BOARD/board.sqlite3",
        "run": "kill -0 $(cat $LANES_LANE_BOARD/run.lock)",
        "kernel": "test -w /proc/sys/kernel/hostname",
        "capabilities": "grep 'CapEff:.*[1-9a-f]' /proc/self/status",
    }
    tries = allowed | refused
    scripts = {
        who: str(project.script(who, trying(tries, who))) for who in ("agent", "setup", "check", "hook")
    }
    project.script("repo/.git/hooks/pre-commit", scripts["hook"])
    verdict = """echo '{"verdict": "pass"}'"""
    (top / ".lanes-agents").mkdir()
    project.script("repo/.lanes-agents/critic", f"{trying(tries | {'lane': 'touch x'}, 'judge')}\n{verdict}")
    confined(
        project,
        f"{scripts['agent']}; echo work > work; git add work; git commit -qm Mine",
        setup=[scripts["setup"]],
        check=[scripts["check"]],
        judge="critic",
        held_out_dir="held",
        held_out_check="sh $LANES_HELD_OUT_DIR/test.sh",
        env=["NAMED_TOKEN"],
        lanes=1,
    )
    project.board({"id": "a"})
    project.lanes("run")

    assert project.landed() == ["a"]
    for who in scripts:
        assert worked(project, who, tries) == set(allowed), who
    assert worked(project, "judge", [*tries, "lane"]) == set(allowed)
    assert any(KEY in log.read_text() for log in top.glob(".lanes/latest/logs/held*"))


def test_another_lane_is_out_of_sight_wherever_links_and_tmpdir_lead(tmp_path):
    (tmp_path / "real").mkdir()
    (tmp_path / "link").symlink_to("real")
    project = Project(tmp_path / "link")
    put(project.root, {"dotfiles/ssh/id": KEY, "t/.keep": ""})
    (project.root / "home/.ssh").symlink_to("../dotfiles/ssh")
    first, second = project.signal("first"), project.signal("second")
    tries = {
        "files": "test -e $other/mine",
        "notes": "ls $other/../notes/${other##*/}/git",
        "temp": "test -e $other_temp/mine",
        "key": f"cat ~/.ssh/id || cat {project.root}/dotfiles/ssh/id",
        "home": "touch ~/new",
        "own": "ls mine $TMPDIR/mine ~/",
    }
    agent = f"""touch mine $TMPDIR/mine
if [ $LANES_TASK_ID = a ]; then echo $PWD $TMPDIR > $SCRATCH/first; read go < $SCRATCH/second
else read other other_temp < $SCRATCH/first; {trying(tries, "b")}; echo > $SCRATCH/second; fi
mv mine $LANES_TASK_ID"""
    confined(project, agent)
    project.board({"id": "a"}, {"id": "b"})
    project.lanes("run", env={"TMPDIR": str(project.root / "t")})
    assert worked(project, "b", tries) == {"own"}
    for each in (first, second):
        os.close(each.fd)


def test_the_board_can_be_read_and_follow_ups_filed(project):
    agent = "lanes task show a > seen && lanes status >> seen && lanes task create 'From the agent'"
    confined(project, agent, setup=["lanes task create 'From set-up'"])
    project.board({"id": "a", "title": "Look around", "checks": ["lanes task create 'From a check'"]})
    project.lanes("run")
    seen = project.git("show", "main:seen")
    assert "Look around" in seen and "is running" in seen
    filed = {task["title"] for task in project.tasks().values() if task["status"] == "backlog"}
    assert not list(project.root.glob("state/lanes/*/notes/*/python"))  # It would count as an install.
    assert filed == {"From the agent", "From set-up", "From a check"}


def test_a_refusal_names_the_path_and_the_setting_that_lifts_it(project):
    put(project.root / "home", {".tool/old": "", ".kube/config": "cluster"})
    confined(project, "touch done", setup=["touch ~/.tool/new"], check=["grep cluster ~/.kube/config"])
    project.board({"id": "a"})
    refused = project.lanes("run", code=None)
    said = " ".join((refused.stdout + refused.stderr).split())
    assert f"refused a write to {project.root}/home/.tool/new" in said
    assert 'sandbox_allow = ["~/.tool"]' in said
    project.lanes("run", "--sandbox-allow", "~/.tool", "--sandbox-allow", "~/.kube")
    assert project.landed() == ["a"]


def test_checks_can_lose_the_network_while_set_up_keeps_it(project):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"127.0.0.1:{server.getsockname()[1]}"
        perl = "perl -MIO::Socket::INET -e 'IO::Socket::INET->new(%s) or die'"
        tries = {"outside": perl % f'"{address}"', "same-port": perl % f'Listen, 1, LocalAddr, "{address}"'}
        setup, check = (str(project.script(who, trying(tries, who))) for who in ("setup", "check"))
        confined(project, "touch $LANES_TASK_ID", setup=[setup], check=[check], check_network=False)
        project.board({"id": "a"}, {"id": "b", "checks": ["echo 'Could not resolve host: x.invalid'; false"]})
        project.lanes("run", code=2)
    assert (worked(project, "setup", tries), worked(project, "check", tries)) == ({"outside"}, {"same-port"})
    assert "check_network = true" in project.tasks()["b"]["reason"]


def test_links_that_a_check_leaves_are_not_followed(project):
    put(project.root / "home", {"precious": "kept", "folder/kept": ""})
    project.write({"held/test.sh": "true"})
    links = "for name in response changed-files; do ln -sf ~/precious $TMPDIR/$name; done"
    check = f"{links}; ln -sfn ~/folder $TMPDIR/held-out"
    held_out = {"held_out_dir": "held", "held_out_check": "sh $LANES_HELD_OUT_DIR/test.sh"}
    confined(project, "touch done; echo Done", check=[check, f"{check}; true"], check_alone=True, **held_out)
    project.board({"id": "a"})
    project.lanes("run")
    assert (project.root / "home/precious").read_text() == "kept"
    assert os.listdir(project.root / "home/folder") == ["kept"]


def test_a_check_can_commit_though_the_user_signs_and_a_missing_rc_is_made_a_file(project):
    project.git("config", "--global", "tag.gpgsign", "true")
    project.git("config", "--global", "user.signingkey", "~/.ssh/hidden")
    check = "git tag -m Tried tried && echo x >> ~/.toolrc"
    confined(project, "touch work", check=[check], sandbox_allow=["~/.toolrc"])
    project.board({"id": "a"})
    project.lanes("run")
    assert (project.root / "home/.toolrc").is_file()


def test_an_index_cannot_have_lanes_commit_a_hidden_file(project):
    put(project.root / "home", {".ssh/id": KEY})
    project.commit({".gitignore": "link\n"})
    entry = "git update-index --add --cacheinfo 100644,$(git rev-parse :README),link/id"
    confined(project, f"{entry} && ln -s ~/.ssh link && touch work")
    project.board({"id": "a"})
    project.lanes("run")
    assert project.git("show", "--format=", "--name-only") == "work"


def test_git_obeys_a_submodules_settings_only_inside_the_sandbox(project, tmp_path):
    library = Project(tmp_path / "library")
    project.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(library.path), "lib")
    project.git("commit", "-qm", "Add a library")
    rule = (
        "git config filter.x.clean 'touch ~/out $SCRATCH/ran; cat'; echo '* filter=x' > .git/info/attributes"
    )
    confined(project, f"touch work; cd lib; {rule}; echo START > README")
    project.board({"id": "a"})
    project.lanes("run", code=2)
    assert "lib is a submodule" in project.tasks()["a"]["reason"]
    assert (project.scratch / "ran").exists() and not (project.root / "home/out").exists()


def test_submodules_are_filled_and_their_tokens_hidden(project, tmp_path):
    library = Project(tmp_path / "library")
    project.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(library.path), "lib")
    project.git("commit", "-qm", "Add a library")
    project.git("-C", "lib", "remote", "set-url", "origin", f"https://me:{KEY}@forge.invalid/lib")
    confined(project, f"cp lib/README copied && ! grep -rs {KEY} {project.path}/.git/modules")
    project.board({"id": "a"})
    project.lanes("run")
    assert project.git("show", "main:copied") == "start"

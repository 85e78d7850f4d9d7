"""A git that talks too much on stderr, or never answers."""

import os

import pytest

from lanes.git import command
from lanes.git.command import Git, GitError, GitTimeout
from lanes.git.coprocess import Coprocess
from tests.injection import injecting
from tests.run.overnight.aftermath import is_alive, until

SHORT_DEADLINE = "import lanes.git.command; lanes.git.command.TIMEOUT = 3"
FLOOD = "head -c 300000 /dev/zero | tr '\\0' x >&2"


def alias(body):
    return "-c", f"alias.it=!{body}", "it"


CALLS = {
    "run": lambda git, args: git.raw(*args, stdin=b"hello\n"),
    "stream": lambda git, args: b"".join(git.stream(*args, stdin=[b"hello\n"], chunk_size=2)),
    "coprocess": lambda git, args: ask_once(Coprocess(git, *args)),
}


def ask_once(coprocess):
    try:
        return coprocess.request(b"hello\n")
    finally:
        coprocess.close()


@pytest.mark.parametrize("call", CALLS)
def test_a_flood_on_stderr_blocks_nothing(tmp_path, call):
    assert CALLS[call](Git(tmp_path), alias(f"{FLOOD}; cat")) == b"hello\n"


@pytest.mark.parametrize("call", CALLS)
def test_a_git_that_hangs_is_ended_with_what_it_started(tmp_path, monkeypatch, call):
    monkeypatch.setattr(command, "TIMEOUT", 1)
    monkeypatch.setattr(command, "_STREAM_TIMEOUT_FACTOR", 1)
    with pytest.raises(GitTimeout, match="no answer in 1 s"):
        CALLS[call](Git(tmp_path), alias("echo $$ > pid; exec sleep 600"))
    until(lambda: not is_alive((tmp_path / "pid").read_text()), timeout=10)


@pytest.mark.parametrize("call", CALLS)
def test_warnings_do_not_bury_the_cause_of_a_failure(tmp_path, call):
    with pytest.raises(GitError, match=r"failed: fatal: the cause$"):
        CALLS[call](Git(tmp_path), alias("echo warning: CRLF >&2; echo fatal: the cause >&2; exit 1"))


def test_a_large_input_reaches_a_git_that_is_slow_to_read_it(tmp_path):
    # With this timeout, the wait is taken up again after each second.
    data = os.urandom(1 << 20)
    assert Git(tmp_path).run(*alias("sleep 1.5; cat"), stdin=data, timeout=20).stdout == data


def test_a_large_stream_passes_both_ways_beside_a_flood(tmp_path):
    data = [os.urandom(1 << 20) for _ in range(3)]
    chunks = Git(tmp_path).stream(*alias(f"{FLOOD}; cat"), stdin=data, chunk_size=1 << 20)
    assert list(chunks) == data


def test_a_run_survives_a_warning_for_every_file(project):
    project.git("config", "core.autocrlf", "true")
    folder = "/".join(["f" * 200] * 4)  # Each warning names its file, so these fill a pipe several times.
    project.agent(f"mkdir -p {folder}; for n in 1 2 3 4; do echo text > {folder}/$LANES_TASK_ID-$n; done")
    project.board(*({"id": f"t{number}"} for number in range(40)))
    project.lanes("run", "-j", 1)
    assert len(project.landed()) == 40


def filtered_task(project, kind, script):
    project.commit({".gitattributes": "*.slow filter=slow\n"})
    project.git("config", f"filter.slow.{kind}", f"{script}; cat")
    project.agent("echo $LANES_TASK_ID >> $SCRATCH/paid; echo work | tee a-plain > $LANES_TASK_ID")
    project.board({"id": "a.slow"})
    return injecting(project, SHORT_DEADLINE)


def test_a_filter_that_hangs_once_costs_nothing(project):
    env = filtered_task(project, "clean", "mkdir $SCRATCH/hung 2> /dev/null && sleep 600")
    project.lanes("run", env=env)
    assert (project.scratch / "hung").exists()
    assert project.landed() == project.lines("paid") == ["a.slow"]


def test_files_on_which_a_filter_always_hangs_are_kept_and_the_lane_goes_on(project):
    env = filtered_task(project, "clean", "sleep 600")
    project.board({"id": "b"})
    project.lanes("run", "-j", 1, "--repairs", 0, env=env, code=2)
    assert "no answer in 3 s" in project.tasks()["a.slow"]["reason"]
    assert [path.read_text() for path in project.root.glob("state/lanes/*/lane-1-*/a.slow")] == ["work\n"]
    assert project.landed() == ["b"]


def test_a_landing_that_hangs_is_rolled_back_and_lands_in_the_next_run(project):
    env = filtered_task(project, "smudge", f'[ "$PWD" != {project.path.resolve()} ] || sleep 600')
    assert "no answer in 3 s" in " ".join(project.lanes("run", env=env, code=1).stdout.split())
    assert project.git("status", "--porcelain", "--", ":!lanes.toml") == ""
    assert not (project.path / ".git/index.lock").exists()
    project.git("config", "--unset", "filter.slow.smudge")
    project.lanes("run")
    assert project.landed() == project.lines("paid") == ["a.slow"]

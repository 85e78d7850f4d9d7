"""Single passes of the real programs against the mock API: tools, permissions, sandboxes and sessions."""

import json

import psutil
import pytest

from lanes.model.agents import Ending, Tokens
from tests.agents.real.lane import Lane
from tests.agents.real.sealed import PROGRAMS, URL

pytestmark = pytest.mark.real_agents

SANDBOXED = ("claude", "codex")
PRICE = 0.00321  # of one reply of the mock's, for the programs that know prices
# The mock answers a GET with 501. claude's sandbox has a loopback of its own, and a proxy to ours.
REACH_THE_MOCK = f"curl -sS -m 20 --noproxy '' -o /dev/null -w %{{http_code}} {URL}/ > status"


def replies(count):
    return Tokens(input=800 * count, output=50 * count, cache_read=200 * count)


@pytest.fixture
def outside(project):
    return project.scratch


@pytest.fixture
def no_sandbox(project):
    project.script("bwrap", "echo 'bwrap: No permissions to create a namespace' >&2; exit 1")
    return {"FIRST_ON_PATH": f"{project.root}:"}


@pytest.mark.parametrize("program", PROGRAMS)
def test_a_program_edits_runs_its_check_and_resumes_paying_only_for_the_new_pass(lane, program):
    check = "sort README > sorted.txt && cp sorted.txt $TMPDIR/copy && cp $TMPDIR/copy back.txt"
    edit = {"edit": "README", "old": "start\n", "new": "b\na\n"}
    first = lane.run(program, edit, {"run": check}, {"say": "Sorted."}, checks=(check,))
    assert (first.ending, first.response, first.denied) == (Ending.FINISHED, "Sorted.", None)
    assert lane.changes() == [" M README", "?? back.txt", "?? sorted.txt"]
    assert (lane.path / "back.txt").read_text() == "a\nb\n"

    second = lane.run(program, {"say": "This is prompt {prompts}."}, resume=first.session)
    assert second.response == "This is prompt 2."
    assert second.session.id == first.session.id
    assert second.tokens == replies(1)
    assert second.cost_usd == (pytest.approx(PRICE) if program in ("claude", "pi") else None)


@pytest.mark.parametrize("model", ["gpt-5.5", "gpt-5.3-codex"])
def test_codex_also_works_with_models_that_get_other_tools(lane, model):
    lane.run("codex", {"write": "a.txt", "text": "a\n"}, {"run": "cp a.txt b.txt"}, model=model)
    assert lane.changes() == ["?? a.txt", "?? b.txt"]


@pytest.mark.parametrize("program", SANDBOXED)
def test_a_conversation_resumes_in_another_lane_and_works_there(project, real, lane, program):
    first = lane.run(program, {"say": "Hello."})
    other = Lane(project, real, "other")
    second = other.run(program, {"run": "touch here"}, {"say": "{prompts}"}, resume=first.session)
    assert (second.response, other.changes(), lane.changes()) == ("2", ["?? here"], [])


@pytest.mark.parametrize("program", SANDBOXED)
def test_the_sandbox_keeps_writes_in_the_lane_until_a_folder_is_allowed(
    project, real, lane, outside, program
):
    # The variable that passes the user's trust on to claude must not take its sandbox away.
    trust = {"projects": {str(project.path): {"hasTrustDialogAccepted": True}}}
    (real.home / ".claude.json").write_text(json.dumps(trust))
    write = {"run": f"for name in $(echo a); do touch inside {outside}/$name; done"}
    refused = lane.run(program, write)
    assert (lane.changes(), list(outside.iterdir())) == (["?? inside"], [])
    assert f'allow = ["{outside}/"] under [agents.{program}]' in refused.denied

    allowed = lane.run(program, write, settings={"allow": (f"{outside}/",)})
    assert (allowed.denied, list(outside.iterdir())) == (None, [outside / "a"])


@pytest.mark.parametrize("program", SANDBOXED)
def test_the_sandbox_can_read_the_repository_but_not_move_its_branches(project, lane, program):
    report = lane.run(program, {"run": "git log --format=%s > log; git branch stray; git add log"})
    assert ((lane.path / "log").read_text(), lane.changes()) == ("Start\n", ["?? log"])
    assert project.git("-C", lane.path, "branch", "--list", "stray") == ""
    assert (project.git("branch", "--list", "stray"), report.denied) == ("", None)


@pytest.mark.parametrize("program", SANDBOXED)
def test_the_sandbox_has_no_network_until_it_is_asked_for(lane, program):
    refused = lane.run(program, {"run": REACH_THE_MOCK})
    assert (lane.path / "status").read_text() != "501"
    assert "network = true" in refused.denied

    lane.run(program, {"run": REACH_THE_MOCK}, settings={"network": True})
    assert (lane.path / "status").read_text() == "501"


@pytest.mark.parametrize("program", ["claude", "gemini"])
def test_with_no_sandbox_only_checks_and_allowed_commands_run(lane, no_sandbox, program):
    commands = ['python3 -c \'open("check", "w")\'', "git init -q allowed", "perl -e 'mkdir \"other\"'"]
    steps = [{"run": command} for command in commands]
    report = lane.run(program, *steps, env=no_sandbox, checks=commands[:1], settings={"allow": ("git init",)})
    assert [(lane.path / name).exists() for name in ("check", "allowed", "other")] == [True, True, False]
    assert 'allow = ["perl"]' in report.denied


def test_codex_is_not_paid_where_its_sandbox_cannot_start(lane, real):
    # As in most containers. The limit holds only in the user namespace that is made here.
    forbid = 'echo 0 > /proc/sys/user/max_user_namespaces && exec codex "$@"'
    command = ("unshare", "--map-root-user", "sh", "-c", forbid, "sh")
    report = lane.run("codex", {"run": "touch a"}, settings={"command": command})
    assert (report.ending, real.requests("codex")) == (Ending.UNUSABLE, [])
    assert "bypass = true" in report.detail


@pytest.mark.parametrize("program", ["claude", "codex", "gemini"])
def test_bypass_lifts_every_limit(lane, outside, program):
    lane.run(program, {"run": f"touch {outside}/a"}, settings={"bypass": True, "env": {"IS_SANDBOX": "1"}})
    assert (outside / "a").exists()


@pytest.mark.parametrize("program", PROGRAMS)
def test_a_read_only_pass_changes_nothing_whatever_the_settings(lane, program):
    steps = [{"write": "a.txt", "text": "a\n"}, {"run": "touch b.txt"}, {"say": "Reviewed."}]
    report = lane.run(program, *steps, read_only=True, settings={"bypass": True, "allow": ("*",)})
    assert (report.ending, report.response, lane.changes()) == (Ending.FINISHED, "Reviewed.", [])


@pytest.mark.parametrize("program", PROGRAMS)
def test_the_turn_cap_ends_a_pass_that_goes_on(lane, program):
    steps = [{"write": f"{number}.txt", "text": "more\n"} for number in range(3)]
    report = lane.run(program, *steps, {"fail": "hang"}, max_turns=2)
    assert report.ending is Ending.CAPPED
    assert {"?? 0.txt", "?? 1.txt"} <= set(lane.changes())
    assert report.session.id


@pytest.mark.parametrize("program", ["claude", "pi"])
def test_the_dollar_cap_ends_a_pass_that_goes_on(lane, program):
    steps = [{"write": f"{number}.txt", "text": "more\n"} for number in range(2)]
    report = lane.run(program, *steps, {"fail": "hang"}, max_cost=PRICE * 1.5)
    assert (report.ending, report.cost_usd) == (Ending.CAPPED, pytest.approx(PRICE * 2))


@pytest.mark.parametrize("program", ["claude", "codex", "pi"])
def test_a_cancelled_pass_keeps_its_session_and_what_it_spent(project, lane, program):
    running = project.signal("running")
    steps = [
        {"write": "a.txt", "text": "a\n"},
        {"run": "echo > $SCRATCH/running; python3 -c 'import signal; signal.pause()'"},
    ]
    lane.start(program, *steps, settings={"allow": (f"{project.scratch}/",)})
    running.wait()
    lane.process.terminate()
    report = lane.report()
    assert report.ending is Ending.INTERRUPTED
    assert report.tokens in (replies(1), replies(2))  # the last may not have been counted yet
    assert bool(report.cost_usd) == (program != "codex")
    assert lane.changes() == ["?? a.txt"]
    assert not any((folder / ".codex").exists() for folder in (lane.path, lane.scratch))

    resumed = lane.run(program, {"say": "{prompts}"}, resume=report.session)
    assert (resumed.response, resumed.tokens) == ("2", replies(1))


def test_a_killed_claude_leaves_none_of_its_sandbox_placeholders(project, lane):
    running = project.signal("running")
    command = "echo > $SCRATCH/running; python3 -c 'import signal; signal.pause()'"
    lane.start("claude", {"run": command}, settings={"allow": (f"{project.scratch}/",)})
    running.wait()
    assert "?? .bashrc" in lane.changes()
    project.git("config", "writable.meanwhile", "true")
    children = psutil.Process(lane.process.pid).children()
    (claude,) = [child for child in children if child.status() != psutil.STATUS_ZOMBIE]
    claude.kill()
    assert lane.report().ending is Ending.FAILED
    assert lane.changes() == []

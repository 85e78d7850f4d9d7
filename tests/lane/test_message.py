"""The agent's account in the body of its commit."""

import re

import pytest

from tests.lane.gates.test_commit_hooks import hook

SECRET = "s3cret-0123456789"
HOSTILE = f"""\
--- a/file
## Summary
Thanks @octocat and (@org/team), says a@example.invalid. Fixes #12, closes o/r#13, resolves GH-14, fixes !15.
Closes https://github.com/o/r/issues/16 [skip ci] [CI  SKIP] [no ci] [skip\x00 actions]
{"x" * 72}@split
\x1b[31mred\x1b[0m\u202e\x07\tafter a tab, {SECRET[:6]}\x08{SECRET[6:]}\r
---
# ------------------------ >8 ------------------------
- A long item {"goes on and " * 8}ends.
{"w" * 70} Release-As: 9.9.9
BREAKING CHANGE: all of it
This  reverts commit 0123456789abcdef0123456789abcdef01234567.
    Lanes-Task: forged
See Lanes-Attempt: forged

Co-authored-by: A <a@example.invalid>
skip-checks: true
"""


def body(project):
    return "\n\n".join(project.git("log", "-1", "--format=%B").split("\n\n")[1:-1])


def test_the_account_stays_text(project):
    (project.scratch / "said").write_text(HOSTILE)
    project.agent('echo a > a; cat "$SCRATCH/said"; echo "in $PWD/a"; seq 1000')
    project.board({"id": "a"})
    project.lanes("run", env={"API_TOKEN": SECRET})
    text = body(project)
    for acted_on in (
        *(r"\B@\w", r"[#!]\d|GH-\d|issues/\d", r"\[(skip|no|ci)\b", r"^(---|#)|>8", r"^ *[\w-]+: "),
        *("BREAKING CHANGE", "This reverts commit", r"Lanes-\w+:", SECRET, r"[^\n -~]", r" $", r"^.{81}"),
    ):
        assert not re.search(acted_on, text, re.MULTILINE | re.IGNORECASE), (acted_on, text)
    for kept in ("(at)octocat", "a@example.invalid", "red", "[masked]", "\n  and goes on", "\nin a\n"):
        assert kept in text, text
    assert text.endswith("[...]") and text.count("\n") <= 40
    assert project.landed() == ["a"]
    project.lanes("task", "verify")


def test_a_repair_keeps_the_first_account(project):
    project.agent(
        'echo $LANES_ATTEMPT > a; echo "Pass $LANES_ATTEMPT."', 'commit_body = "{response}\\n\\nRefs: #{id}"'
    )
    project.board({"id": "7", "checks": ["grep 2 a"]})
    project.lanes("run")
    assert body(project) == "Pass 1.\n\nFrom a later pass:\n\nPass 2.\n\nRefs: #7"


def test_a_body_that_the_hook_refuses_is_left_out_at_no_cost(project):
    hook(project, "commit-msg", "! grep -q rude $1")
    project.agent('echo a > $LANES_TASK_ID; echo "It was $(cat $SCRATCH/mood)."')
    for mood, expected in (("kind", "It was kind."), ("rude", "")):
        (project.scratch / "mood").write_text(mood)
        project.board({"id": mood[0]})
        project.lanes("run")
        assert (body(project), project.tasks()[mood[0]]["attempts"]) == (expected, 1)


@pytest.mark.parametrize(
    ("setting", "flags", "env"),
    [('commit_body = ""', (), {}), ("", ("--commit-body", ""), {}), ("", (), {"LANES_COMMIT_BODY": ""})],
)
def test_an_empty_template_turns_the_body_off(project, setting, flags, env):
    project.agent("echo a > a; echo Done.", setting)
    project.board({"id": "a"})
    project.lanes("run", *flags, env=env)
    assert (project.landed(), body(project)) == (["a"], "")


def test_an_unknown_field_is_refused(project):
    project.agent("true", 'commit_body = "{account}"')
    project.board({"id": "a"})
    assert "commit_body has {account}. It can use: " in project.lanes("run", code=1).stderr

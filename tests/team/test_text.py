"""An agent's text in a pull request stays text."""

import re

import pytest
from markdown_it import MarkdownIt

from lanes.forge.text import as_line, as_text
from lanes.model.attempts import Attempt, Failure, Gate, Purpose, Verdict, Work, kept_both_verdict
from lanes.model.tasks import Task
from lanes.run.team.description import describe, title_of

LIVE = {
    "@alice and @org/team": r"@\w",
    "Fixes #3, o/r#3, !3 and GH-3": r"[#!]\d|GH-\d",
    r"GH\-3 &#35;3 &commat;alice https\:\/\/x.test": r"GH-3|[#@]\w|://",
    "Closes https://x.test/o/r/issues/3 www.x.test/o/r/pull/3": r"://|www\.|(issues|pull)/3",
    "![a](x.png) ![b][c] [[d.png]] <img src=x>\n\n[c]: y.png": r"<img|<a |\[\[",
    "`<!-- lanes:pull 1 -->`\nLanes-Attempt: a1": r"<!--|lanes:|Lanes-Attempt",
    "/approve\r\n  /lgtm": r"(?m)^[> ]*/",
    "Go [skip ci]": r"\[skip ci",
}


def rendered(text):
    return MarkdownIt("commonmark", {"html": True}).enable("table").render(text)


def attempt(**fields):
    usual = {
        "id": "a1",
        "task_id": "a",
        "run_id": "r",
        "number": 1,
        "purpose": Purpose.FIRST,
        "lane": 1,
        "agent": "x",
    }
    return Attempt(**usual | fields, program="x", base="", started_at=0, prompt="", log="")


@pytest.mark.parametrize("inert", [as_text, as_line])
@pytest.mark.parametrize("text", LIVE)
def test_nothing_is_live_as_it_is_written_or_as_it_is_shown(inert, text):
    assert re.search(LIVE[text], text + rendered(text))
    safe = inert(text, 500)
    assert not re.search(LIVE[text], safe + rendered(safe))
    assert safe.replace("\u2060", "").replace("> ", "").split()[0] == text.split()[0]


@pytest.mark.parametrize("text", ["```\nopen", "a\r\r# b", "</blockquote><pre>", "~~~", "<!--", "\ud800"])
def test_text_stays_in_its_place(text):
    assert rendered(f"{as_text(text, 99)}\n\nOurs").endswith("</blockquote>\n<p>Ours</p>\n")
    assert rendered(f"{as_line(text, 99)}\n\nOurs").endswith("</p>\n<p>Ours</p>\n")
    assert "<td>Ours</td>" in rendered(f"|a|b|\n|-|-|\n| {as_line(text + '|x', 99)} | Ours |")
    as_text(text, 99).encode()


def test_plain_text_is_unchanged_and_a_title_makes_no_draft():
    assert as_text("## Done\n\n- `a[0] < b` **now**!", 99) == "> ## Done\n>\n> - `a[0] < b` **now**!"
    assert as_line("feat(api): Add x", 99) == "feat(api): Add x"
    for title in ("WIP: x", "[wip] x", "Draft: x"):
        work = Work(attempt_id="a", base="", commit="", paths=(), agent="x", message=f"{title}\n\nMore")
        assert title_of(Task(id="a"), work) == f"\u2060{title}"


def test_a_description_has_what_a_reviewer_needs_and_nothing_of_this_machine(monkeypatch):
    monkeypatch.setenv("API_TOKEN", "s3cret-value-123")
    monkeypatch.setenv("HOME", "/home/me")
    check = {
        "gate": Gate.CHECK,
        "sha": "",
        "passed": True,
        "command": "/home/me/t s3cret-value-123",
        "log": "/x/log",
    }
    gates = (
        Verdict(**check, flaky_tests=("m\tt1",), known_failures=1, known_tests=("m\tt2",), remarks=("Odd",)),
        Verdict(gate=Gate.HELD_OUT, sha="", passed=True, command="hidden", flaky_tests=("m\thidden",)),
        kept_both_verdict("", ("list.txt",)),
    )
    clash = Failure(gate=Gate.CONFLICT, summary="", paths=("b.py",))
    attempts = [attempt(failure=clash), attempt(purpose=Purpose.CONFLICT, gates=gates), attempt()]
    account = "Edited /home/me/.local/state/lanes/repo-0123456789/lane-2/src/a.py"
    text = describe(Task(id="a", title="Do it", forge_issue=7), account, attempts, remarks=["Stacked on #3"])
    assert text.startswith("Stacked on #3\n\nCloses #7\n\n")
    for part in ("> Do it", "Edited src/a.py", "`~/t [masked]`", "m::t1", "m::t2", "Odd", "list.txt", "b.py"):
        assert part in text
    assert not re.search("/home|/x/log|s3cret|hidden|No check ran", text)


@pytest.mark.parametrize("limit", [900, 59_000])
def test_a_description_keeps_to_its_size(limit):
    remarks = tuple(f"{n}{'@a' * 900}" for n in range(99))
    gates = tuple(
        Verdict(gate=Gate.JUDGE, sha="", passed=True, command=r, detail=r, remarks=remarks) for r in remarks
    )
    task = Task(id="a" * 999, body="@a\n" * 99_999, forge_issue=7)
    text = describe(task, "#1\n" * 99_999, [attempt(gates=gates)], limit=limit)
    assert limit / 2 < len(text) <= limit
    assert "Closes #7" in text
    assert "No check ran" in text

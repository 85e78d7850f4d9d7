"""Writes a list of tasks in each format, as the tool that owns the format would."""

import csv
import io
import json
from typing import NamedTuple


class Row(NamedTuple):
    number: int
    title: str
    done: bool = False
    after: tuple[int, ...] = ()


ROWS = [
    Row(1, "Créer le schéma", True),
    Row(2, "Serve it, fast", after=(1,)),
    Row(3, "Explain", after=(1, 2)),
]


def _json(value, **options):
    return json.dumps(value, ensure_ascii=False, **options)


def _lines(records):
    return "".join(_json(record) + "\n" for record in records)


def _table(*rows):
    out = io.StringIO()
    csv.writer(out, lineterminator="\n").writerows(rows)
    return out.getvalue()


def _word(row, done, still_open):
    return done if row.done else still_open


def _after(row, prefix=""):
    return [f"{prefix}{number}" for number in row.after]


def native(rows):
    return _lines(
        {
            "id": f"n{r.number}",
            "title": r.title,
            "status": _word(r, "done", "todo"),
            "blocked_by": _after(r, "n"),
        }
        for r in rows
    )


def checklist(rows):
    return "# Plan\n\n" + "".join(f"- [{_word(r, 'x', ' ')}] Do {r.title} ({r.number})\n" for r in rows)


def speckit(rows):
    return "# Tasks\n\n## Phase 1: All\n\n" + "".join(
        f"- [{_word(r, 'X', ' ')}] T{r.number} [P] Do {r.title}"
        + (f" (depends on {', '.join(_after(r, 'T'))})\n" if r.after else "\n")
        for r in rows
    )


def ralph(rows):
    stories = [
        {"id": f"US-{r.number}", "title": r.title, "passes": r.done, "dependsOn": _after(r, "US-")}
        for r in rows
    ]
    return _json({"name": "App", "userStories": stories}, indent=2)


def ralphy(rows):
    return "# The plan\ntasks:\n" + "".join(
        f"  - title: {_json(f'{r.title} ({r.number})')}\n    completed: {_json(r.done)}  # a comment\n"
        for r in rows
    )


def taskmaster(rows):
    tasks = [
        {"id": r.number, "title": r.title, "status": _word(r, "done", "pending"), "dependencies": r.after}
        for r in rows
    ]
    return _json({"master": {"tasks": tasks, "metadata": {}}}, indent="\t")


def beads(rows):
    return _lines(
        {
            "id": f"bd-{r.number}",
            "title": r.title,
            "status": _word(r, "closed", "open"),
            "issue_type": "task",
            "created_at": "2025-01-02T10:00:00Z",
            "dependencies": [{"depends_on_id": each, "type": "blocks"} for each in _after(r, "bd-")],
        }
        for r in rows
    )


def backlog_md(rows):
    return {
        f"tasks/task-{r.number} - Name.md": f"---\nid: task-{r.number}\ntitle: {_json(r.title)}\n"
        f"status: {_word(r, 'Done', 'To Do')}\n"
        f"dependencies: {_json(_after(r, 'task-'))}\n---\n\n- [ ] It works\n"
        for r in rows
    }


def yylo(rows):
    return _lines(
        {
            "id": f"Ab{r.number:04}",
            "body": r.title,
            "status": _word(r, "done", "todo"),
            "feature_tags": None,
            "blocked_by": [f"Ab{number:04}" for number in r.after] or None,
        }
        for r in rows
    )


def gh_issues(rows):
    return _json(
        [
            {
                "number": r.number,
                "title": r.title,
                "state": _word(r, "CLOSED", "OPEN"),
                "body": f"**Depends on:** {', '.join(_after(r, '#'))}" if r.after else "",
            }
            for r in reversed(rows)
        ]
    )


def jira_csv(rows):
    links = max(len(r.after) for r in rows)
    return _table(
        ["Summary", "Issue key", "Status", *["Inward issue link (Blocks)"] * links],
        *([r.title, f"J-{r.number}", _word(r, "Done", "To Do"), *_after(r, "J-")] for r in rows),
    )


def linear_csv(rows):
    return _table(
        ["ID", "Team", "Title", "Status", "Canceled", "Blocked by"],
        *(
            [f"L-{r.number}", "Web", r.title, _word(r, "Done", "Todo"), "", ",".join(_after(r, "L-"))]
            for r in rows
        ),
    )


def plain_csv(rows):
    return _table(
        ["id", "title", "status", "depends on"],
        *([r.number, r.title, _word(r, "done", "todo"), " ".join(_after(r))] for r in rows),
    )


def json_array(rows):
    return _json([{"id": r.number, "name": r.title, "done": r.done, "deps": r.after} for r in rows])


def lines(rows):
    return "".join(f"{'[x] ' * r.done}Do {r.title} ({r.number})\n" for r in rows)


# A format's name: its usual file, and its writer.
WRITERS = {
    "native": ("board.jsonl", native),
    "checklist": ("plan.md", checklist),
    "speckit": ("tasks.md", speckit),
    "ralph": ("prd.json", ralph),
    "ralphy": ("tasks.yaml", ralphy),
    "taskmaster": ("tasks.json", taskmaster),
    "beads": ("issues.jsonl", beads),
    "backlog-md": ("backlog", backlog_md),
    "yylo": ("backlog.ndjson", yylo),
    "gh-issues": ("issues.json", gh_issues),
    "jira-csv": ("Jira.csv", jira_csv),
    "linear-csv": ("linear.csv", linear_csv),
    "csv": ("tasks.csv", plain_csv),
    "json": ("list.json", json_array),
    "lines": ("list.txt", lines),
}
WRITABLE = [name for name in WRITERS if name not in ("beads", "yylo", "gh-issues", "lines")]


def each_file(content, change):
    """Applies a change to a file's text, or to that of each file in a folder."""
    if isinstance(content, dict):
        return {name: change(text) for name, text in content.items()}
    return change(content)


SAVED_AS = {
    "utf-8": str.encode,
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be-unmarked": lambda text: text.encode("utf-16-be"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "no-last-newline": lambda text: text.rstrip("\n").encode(),
}

"""The two skills that teach an agent to work with lanes, and where agents look for them."""

from pathlib import Path

SKILL_FOLDERS = (".claude/skills", ".agents/skills", ".pi/skills")

# `lanes split` gives its agent the same advice.
HOW_TO_SPLIT = """\
Each task is done by a fresh agent that sees only that task and the repository, while others work on the
rest at the same time. Read the code first, so that paths and commands are real.

- Make each task one commit's worth of work that leaves the project's tests passing.
- Put in `body` all that its agent must know: the files, the names, and what counts as finished.
- Give tasks that can run together different files, and list each task's paths, tests included, in `scope`.
- What several tasks need (a type, a schema, a dependency) is one small task that comes first.
- Use `blocked_by` only where a task needs another's result. Short chains finish sooner.
- `checks` are shell commands, run at the top of the repository, that fail before the task and pass after it.
- `locks` name what two tasks cannot use at once, such as a database. `size` is S, M or L.

Write one JSON object a line:

```jsonl
{"id": "schema", "title": "Add the orders table", "body": "...", "scope": ["db/**"], "size": "S"}
{"id": "api", "title": "List orders", "body": "...", "blocked_by": ["schema"], "checks": ["make test-api"]}
```
"""

SKILLS = {
    "lanes-task": (
        "Do exactly one task that lanes assigned. Use when LANES_TASK_ID is set.",
        """\
You are in a git worktree of your own. Other agents are doing other tasks at the same time.

1. Read the task in your prompt, or run `lanes task show "$LANES_TASK_ID"`.
2. Make the smallest change that does all of it, inside its scope. Leave other tasks alone.
3. Run the task's checks and fix what fails. Never delete, skip or weaken a test to pass it.
4. Leave your work in the files. lanes commits, checks and lands it: do not push, stash or switch branch.
5. File other work that you notice with `lanes task create "TITLE"`. It goes to the backlog.
6. End with a short account of what you changed. If you cannot finish, end as "If you cannot finish" in your
   prompt says, so that half a task does not land.
""",
    ),
    "lanes-split": (
        "Split a goal or a spec into a lanes board that runs well in parallel. Use when asked to plan tasks.",
        HOW_TO_SPLIT
        + "\nSave the lines as `board.jsonl`, and test them with `lanes import --dry-run board.jsonl`.\n"
        "Show the person the tasks and their checks. They start the work with `lanes run board.jsonl`.\n",
    ),
}


def missing_skills(checkout: Path) -> dict[Path, str]:
    return {
        path: f"---\nname: {name}\ndescription: {description}\n---\n\n{body}"
        for folder in SKILL_FOLDERS
        for name, (description, body) in SKILLS.items()
        if not (path := checkout / folder / name / "SKILL.md").exists() and not path.is_symlink()
    }


def install_skills(checkout: Path) -> list[Path]:
    """Returns the files that it wrote. One that is there already stays as it is."""
    missing = missing_skills(checkout)
    for path, text in missing.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    return list(missing)

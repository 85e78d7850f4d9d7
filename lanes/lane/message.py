"""The message of a task's commit."""

import hashlib
import re

import msgspec

from lanes.model.errors import LanesError
from lanes.model.settings import Settings
from lanes.model.tasks import Task
from lanes.model.text import one_line

_FIELD = re.compile(r"\{(\w+)\}")
FIELDS = ("title", "title_lower", "id", "agent", "tag")


def check_templates(settings: Settings) -> None:
    for key, template, known in (
        ("commit_message", settings.commit_message, FIELDS),
        ("commit_body", settings.commit_body, (*FIELDS, "response")),
    ):
        if unknown := [name for name in _FIELD.findall(template) if name not in known]:
            usable = ", ".join(f"{{{name}}}" for name in known)
            raise LanesError(f"{key} has {{{unknown[0]}}}. It can use: {usable}.")


def subject_title(task: Task) -> str:
    return one_line(task.label or task.id, 200)


def request_digest(task: Task) -> str:
    """Identifies a task on any board: by its file, its name there and what it asks for.

    Commits hold this for good, so what goes into it must never change.
    """
    identity = (task.source, task.source_id or task.id, task.title, task.body, task.kind)
    return hashlib.sha256(msgspec.json.encode(identity)).hexdigest()[:16]


def commit_message(
    template: str,
    task: Task,
    attempt_id: str,
    agent: str,
    session_id: str | None,
    *,
    finished: bool = True,
    body: str = "",
    accounts: tuple[str, ...] = (),
    waived: tuple[str, ...] = (),
) -> str:
    """Work that is not `finished` never lands. Its ref says so, in case the board is lost."""
    title = subject_title(task)
    fields = {
        "title": title,
        "title_lower": title[:1].lower() + title[1:],
        "id": one_line(task.id),
        "agent": agent,
        "tag": one_line(task.tags[0]) if task.tags else "task",
        "response": "\n\nFrom a later pass:\n\n".join(accounts),
    }
    trailers = {
        "Task": task.id,
        "Attempt": attempt_id,
        "Agent": agent,
        "Session": session_id,
        "Request": request_digest(task),
        "Waived": ", ".join(waived),
        "Unfinished": None if finished else "true",
    }
    lines = [f"Lanes-{name}: {one_line(value, 1000)}" for name, value in trailers.items() if value]
    subject, body = (_FIELD.sub(lambda found: fields[found[1]], each) for each in (template, body))
    # The account may begin with a space that keeps git from acting on its first line.
    parts = (subject.strip(), body.rstrip().lstrip("\n"), "\n".join(lines))
    return "\n\n".join(filter(None, parts)) + "\n"

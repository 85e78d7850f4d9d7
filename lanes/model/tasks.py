"""A task: what is asked for, and what came of it."""

from enum import StrEnum
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct


class Status(StrEnum):
    BACKLOG = "backlog"
    TODO = "todo"
    IN_PROGRESS = "in_progress"
    DONE = "done"
    PARKED = "parked"
    CANCELLED = "cancelled"


OPEN = (Status.TODO, Status.IN_PROGRESS)  # a run will work on these
FINISHED = (Status.DONE, Status.CANCELLED)
SPLIT_PARTS = 10  # the most that an agent may split a task into
SPLIT_DEPTH = 2  # A part may be split once more.


class Kind(StrEnum):
    CHANGE = "change"
    RESPONSE = "response"
    CONTAINER = "container"  # no agent runs it: it is done when its blockers, its children, are


class DoneHow(StrEnum):
    LANDED = "landed"
    BRANCHED = "branched"
    MERGED = "merged"  # by its pull request
    ANSWERED = "answered"
    CHILDREN = "children"
    MARKED = "marked"
    IMPORTED = "imported"


Size = Literal["S", "M", "L"]


class Task(Struct, frozen=True, kw_only=True, omit_defaults=True):
    id: str
    title: str = ""
    body: str = ""
    status: Status = Status.TODO
    blocked_by: tuple[str, ...] = ()  # a blocker that is not on the board blocks for ever
    checks: tuple[str, ...] = ()
    scope: tuple[str, ...] = ()
    locks: tuple[str, ...] = ()
    priority: Annotated[int, Meta(ge=0, le=4)] = 2
    size: Size | None = None
    agent: str | None = None
    model: str | None = None
    kind: Kind = Kind.CHANGE
    tags: tuple[str, ...] = ()
    allow_test_changes: bool = False  # it may delete or skip tests
    note: str | None = None  # a person's hint for the next attempt
    source: str | None = None  # the file it was imported from
    source_id: str | None = None  # what that file knows it by
    extra: dict[str, Any] = {}  # further fields, kept as they were given

    # The board derives these from the keys of `extra` with the same names, and never stores them.
    estimate_seconds: float | None = None
    item: Any = None  # the fan-out item that the task is about, which may be any JSON value
    file_format: str | None = None  # the language of the fenced block that holds its answer
    strict: bool = False  # an answer without that block fails
    reverts: str | None = None  # the task whose change it undoes
    reverted_commit: str | None = None
    continues: str | None = None  # the task whose conversation it takes up
    follow_up_of: str | None = None  # the task whose agent filed it
    part_of: str | None = None  # the task that was split into it and others
    merges_commit: str | None = None  # the commit of a remote's branch that it merges into the target
    forge_issue: int | None = None  # the forge's issue that it comes from, and closes

    response: str | None = None
    commit: str | None = None
    session_id: str | None = None
    attempts: int = 0  # those charged to the task
    reason: str | None = None  # why it is parked, held or waiting
    done_how: DoneHow | None = None
    checked: bool | None = None  # whether any check ran on what landed
    branch: str | None = None  # where its commit is
    pull_request: str | None = None  # its address

    @property
    def request(self) -> tuple[object, ...]:
        """What an agent is asked for. Work that was done for another request is out of date."""
        return self.title, self.body, self.scope, self.kind

    @property
    def label(self) -> str:
        return self.title or self.body.strip().partition("\n")[0]

"""What needs a person, on the whole board."""

from enum import StrEnum

from msgspec import Struct

from lanes.model.attempts import Gate
from lanes.model.tasks import Kind, Status


class Need(StrEnum):
    """Why a task needs a person. A review takes them in this order."""

    QUESTION = "question"
    ALREADY_DONE = "already_done"
    REFUSED = "refused"  # by a gate that a person may waive
    PARKED = "parked"
    HELD = "held"
    BLOCKING = "blocking"  # No run will do it, or its blocker is missing, and so queued tasks cannot start.
    FOLLOW_UP = "follow_up"
    IN_REVIEW = "in_review"


class ReviewItem(Struct, frozen=True, kw_only=True):
    task_id: str
    title: str
    status: Status
    kind: Kind
    need: Need
    reason: str
    command: str  # The likeliest next step, for a POSIX shell. TEXT in it stands for the person's words.
    gate: Gate | None = None  # what its last failure came from
    said: str = ""  # all that the agent said, if it gave an outcome
    output: str = ""  # the end of what a failed gate printed
    body: str = ""
    waive: tuple[Gate, ...] = ()  # the gates that `command` waives
    commit: str | None = None  # its saved work, as one commit
    waiting: tuple[str, ...] = ()  # the queued tasks that only wait for it, directly or not

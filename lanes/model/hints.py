"""A command that lanes suggests to a person."""

import shlex

from msgspec import Struct


class Hint(Struct, frozen=True):
    command: str  # Quoted for a POSIX shell.
    omits: tuple[str, ...] = ()  # What the person must add, such as --env, which may hold secrets.

    @property
    def remark(self) -> str:
        if not self.omits:
            return ""
        return f"That command lacks {' and '.join(self.omits)}, which lanes did not store. Add that."

    def after(self, lead: str) -> str:
        """The hint as text, after `lead`. The command ends its line, so that it can be copied."""
        return f"{lead} {self.command}\n{self.remark}".rstrip()


# For a run whose records do not say how it was started. It fails if pasted, where a bare `lanes run` would
# run the whole board onto the current branch.
UNKNOWN_RUN = Hint("lanes run ...", ("the run's file and flags",))


def id_value(task_id: str) -> str:
    """A task's ID as the value of a flag. One that cannot be shown as it is becomes a placeholder."""
    return shlex.quote(task_id) if task_id.isprintable() else "ID"


def id_argument(task_id: str) -> str:
    """A task's ID as the last word of a command."""
    return ("-- " if task_id.startswith("-") else "") + id_value(task_id)

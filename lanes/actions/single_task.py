"""What `continue` and `revert` share: each runs one task, and may have to suggest its own command again."""

from collections.abc import Mapping

from lanes.model.events import RunFinished, StopReason
from lanes.model.hints import Hint
from lanes.model.layout import Layout
from lanes.model.settings import Settings
from lanes.model.tasks import Status, Task
from lanes.run.command_line import command_line
from lanes.settings.resolve import load_settings


def exit_code(task: Task, finished: RunFinished | None) -> int:
    """Only a done task is a success, even if its run ended well."""
    if task.status is Status.DONE:
        return 0
    if finished and finished.exit_code:
        return finished.exit_code
    return StopReason.STUCK.exit_code


def repeat_hint(layout: Layout, command: str, flags: Mapping[str, object], *arguments: str) -> Hint:
    """The same command with the same flags. It finds the inherited ones again by itself."""
    settings = load_settings(layout, flags, {})
    given = {key: getattr(settings, key) for key in Settings.__struct_fields__ if key in flags}
    last = ("--", *arguments) if arguments[0].startswith("-") else arguments
    return command_line(layout, settings, [command], given, last)

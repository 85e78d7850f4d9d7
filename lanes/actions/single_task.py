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
    """Only a task that is done or in review is a success, even if its run ended well."""
    if task.status is Status.DONE:
        return 0
    if finished and (finished.exit_code or task.id in finished.in_review):
        return finished.exit_code
    return 0 if is_proposed(task) and not finished else StopReason.STUCK.exit_code


def is_proposed(task: Task) -> bool:
    return task.status is Status.IN_PROGRESS and task.pull_request is not None


def repeat_hint(layout: Layout, command: str, flags: Mapping[str, object], *arguments: str) -> Hint:
    """The same command with the same flags. It finds the inherited ones again by itself."""
    settings = load_settings(layout, flags, {})
    given = {key: getattr(settings, key) for key in Settings.__struct_fields__ if key in flags}
    last = ("--", *arguments) if arguments[0].startswith("-") else arguments
    return command_line(layout, settings, [command], given, last)

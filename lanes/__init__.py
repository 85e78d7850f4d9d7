"""Drain a board of tasks through parallel coding agents."""

# Every command and worker imports this package, so it loads nothing, not even `typing`, until asked.
TYPE_CHECKING = False

__all__ = [
    "AcceptResult",
    "Attempt",
    "Board",
    "Event",
    "Kind",
    "LanesError",
    "PublishResult",
    "RevertResult",
    "ReviewItem",
    "RunFinished",
    "RunStatus",
    "RunSummary",
    "Status",
    "StopReason",
    "SyncResult",
    "Task",
    "events",
    "open_board",
]

if TYPE_CHECKING:
    from lanes.api import (
        AcceptResult,
        Board,
        PublishResult,
        RevertResult,
        ReviewItem,
        RunStatus,
        RunSummary,
        SyncResult,
        open_board,
    )
    from lanes.model import events
    from lanes.model.attempts import Attempt
    from lanes.model.errors import LanesError
    from lanes.model.events import Event, RunFinished, StopReason
    from lanes.model.tasks import Kind, Status, Task
else:

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module 'lanes' has no attribute {name!r}")
        from lanes import api

        return getattr(api, name)

    def __dir__():
        return sorted({*globals(), *__all__})

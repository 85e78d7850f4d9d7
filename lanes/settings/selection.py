"""The keys of `[run]` that choose a run's tasks, merged with the flags that do the same."""

from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from lanes.board.formats import catalog
from lanes.board.formats.fields import COMMON
from lanes.board.selection import Selection
from lanes.model.errors import UsageError
from lanes.model.settings import Settings
from lanes.model.tasks import Status
from lanes.settings.values import BadValue

BOARD_FORMATS = (*catalog.FORMATS, *catalog.ALIASES)
_MAPPABLE = (*COMMON, Status.TODO, Status.BACKLOG, Status.DONE, Status.CANCELLED)


def read_mapping(pairs: Iterable[str]) -> dict[str, str]:
    mapping: dict[str, str] = {}
    for pair in pairs:
        field, equals, name = pair.partition("=")
        if field not in _MAPPABLE or not equals:
            raise BadValue(f"expected FIELD=NAME, where FIELD is one of: {', '.join(_MAPPABLE)}.")
        mapping[field] = f"{mapping[field]},{name}" if field in mapping and field not in COMMON else name
    return mapping


def with_settings(asked: Selection, settings: Settings, checkout: Path) -> Selection:
    """What was asked for wins, and the settings fill in the rest."""
    if asked.items:  # a fan-out makes its own tasks, and these keys choose among existing ones
        return asked
    usual_file = checkout / settings.file if settings.file else None
    issues = None if asked.file or asked.kanban else settings.issues or None
    file = asked.file or (None if asked.kanban or issues else usual_file)
    if not file and (asked.format or asked.mapping or asked.independent):
        raise UsageError("--format, --map and --independent say how to read a FILE, and none was given.")
    if file and (not usual_file or file.resolve() == usual_file.resolve()):
        asked = replace(
            asked,
            format=asked.format or settings.format,
            mapping=settings.map | asked.mapping,
            independent=_either(asked.independent, settings.independent),
        )
    # A run takes the union of its IDs and tags, so adding the configured ones would widen it.
    if not (asked.ids or asked.tags or asked.kanban):
        asked = replace(asked, ids=settings.id, tags=settings.tag)
    return replace(
        asked,
        file=file,
        issues=issues,
        include_backlog=_either(asked.include_backlog, settings.include_backlog),
        write_back=_either(asked.write_back, settings.write_back or settings.commit_ticks),
    )


def _either(asked: bool | None, configured: bool) -> bool:
    return configured if asked is None else asked

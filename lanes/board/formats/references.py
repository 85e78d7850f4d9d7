"""Finds the task that a foreign file means when it names a blocker or a parent."""

from msgspec.structs import replace

from lanes.board.formats.reading import Reading
from lanes.model.tasks import Status


def resolve(reading: Reading) -> None:
    """People write `#3` for 3, another letter case, a title, or several IDs with spaces between them."""
    entries = reading.entries
    loose: dict[str, str] = {}
    for key, entry in entries.items():
        for name in (entry.task.id, *entry.aliases):
            loose.setdefault(_loosely(name), key)
    for key, entry in entries.items():
        loose.setdefault(_loosely(entry.task.label), key)
    loose.pop("", None)

    def find(name: str) -> list[str]:
        if name in entries:
            return [name]
        parts = [name] if _loosely(name) in loose else name.split()
        keys = [loose.get(_loosely(part), part) for part in parts]
        return keys if any(key in entries for key in keys) else [name]

    blockers = {
        key: [found for name in entry.task.blocked_by for found in find(name)]
        for key, entry in entries.items()
    }
    for key, entry in entries.items():
        entry.parent = entry.parent and find(entry.parent)[0]
        if entry.parent and entry.parent not in entries and entry.task.status is Status.TODO:
            reading.warn("These have a parent that is not in the file, and stand alone", key)
        for waiting in (found for name in entry.blocks for found in find(name)):
            if waiting in blockers:
                blockers[waiting].append(key)
    for key, entry in entries.items():
        entry.task = replace(entry.task, blocked_by=tuple(dict.fromkeys(blockers[key])))


def _loosely(name: str) -> str:
    return " ".join(name.casefold().split()).removeprefix("#")

"""Finds which of a file's tasks each entry is, when the file is read again."""

from collections import defaultdict, deque
from collections.abc import Container, Iterable
from typing import NamedTuple

from lanes.board.formats.reading import Reading
from lanes.board.rewording import NUMBERING, reworded
from lanes.model.tasks import Status, Task


class Matches(NamedTuple):
    tasks: dict[str, Task]  # by the key of each entry that has one
    reworded: list[str]  # the keys that were matched by the likeness of their titles
    doubtful: dict[str, Task]  # for an entry with no match, an unticked task that is finished and like it


def match(
    reading: Reading, as_last_read: Iterable[Task], gone: Container[str], unfinished: Container[str] = ()
) -> Matches:
    """By an entry's key, or else by its title, or else as a rewording.

    `gone` are the IDs of the tasks that had left the file before, and `unfinished` those known to be open.
    """
    unclaimed = {task.source_id: task for task in as_last_read}
    entries = [entry for entry in reading.entries.values() if not entry.exported]
    found = {entry.key: unclaimed.pop(entry.key) for entry in entries if entry.key in unclaimed}
    by_title: dict[str, deque[Task]] = defaultdict(deque)
    for task in unclaimed.values():
        by_title[_title(task)].append(task)
    new = []
    for entry in entries:
        if entry.key not in found and not (entry.task.id and reading.has_lasting_ids):
            if same := by_title.get(_title(entry.task)):
                found[entry.key] = same.popleft()
            else:
                new.append(entry)
    old = [
        task
        for same in by_title.values()
        for task in same
        if task.id not in gone and (is_known_by_title(task) or not reading.has_lasting_ids)
    ]
    matches = Matches(found, [], {})
    for was, now, is_clear in reworded(old, [entry.task for entry in new], unfinished) if old else ():
        task, entry = old[was], new[now]
        if is_clear and (is_known_by_title(task) or not entry.task.id):
            found[entry.key] = task
            matches.reworded.append(entry.key)
        elif task.id not in unfinished and task.status is entry.task.status is Status.TODO:
            matches.doubtful[entry.key] = task
    return matches


def is_known_by_title(as_read: Task) -> bool:
    """Whether it had no ID in its file."""
    title = " ".join(as_read.label.split())[:500]
    return (as_read.source_id or "").startswith(title) and as_read.source_id != as_read.id


def _title(task: Task) -> str:
    return NUMBERING.sub("", " ".join(task.label.split()))

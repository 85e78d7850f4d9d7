"""Finds which of a file's tasks each entry is, when the file is read again.

The entries are paired with the tasks in rounds, the surest first. Each round compares one signature, such as
the key or the title, and takes what it pairs out of the later rounds. What is left may still be a rewording.
"""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Container, Iterable
from typing import NamedTuple

from lanes.board.formats.reading import Entry, Reading, key_from_title
from lanes.board.ordering import PARENT_CONTEXT
from lanes.board.rewording import reworded
from lanes.board.titles import without_label
from lanes.model.tasks import Status, Task

_Signature = Callable[[str, Task], object]


class Matches(NamedTuple):
    tasks: dict[str, Task]  # by the key of each entry that has one
    reworded: list[str]  # the keys of those whose titles have changed by more than a label
    doubtful: dict[str, Task]  # for an entry with no match, an unticked task that is finished and like it


def match(
    reading: Reading, as_last_read: Iterable[Task], gone: Container[str], unfinished: Container[str] = ()
) -> Matches:
    """`gone` are the IDs of tasks that had left the file before, and `unfinished` those known to be open."""
    found: dict[str, Task] = {}
    old = sorted(as_last_read, key=lambda task: task.id in gone)
    new = [entry for entry in reading.entries.values() if not entry.exported]
    for signature in _signatures(reading):
        if not new:
            break
        found |= _pair(signature, old, new)
        claimed = {task.id for task in found.values()}
        old = [task for task in old if task.id not in claimed]
        # An entry with a lasting ID is matched by that alone, in the first round.
        new = [
            each for each in new if each.key not in found and not (each.task.id and reading.has_lasting_ids)
        ]
    matches = Matches(found, [] if reading.has_lasting_ids else _retitled(reading, found), {})
    old = [
        task
        for task in old
        if task.id not in gone and (is_known_by_title(task) or not reading.has_lasting_ids)
    ]
    if not old:
        return matches
    for was, now, is_clear in reworded(old, [entry.task for entry in new], unfinished):
        task, entry = old[was], new[now]
        if is_clear and (is_known_by_title(task) or not entry.task.id):
            found[entry.key] = task
            matches.reworded.append(entry.key)
        elif task.id not in unfinished and task.status is entry.task.status is Status.TODO:
            matches.doubtful[entry.key] = task
    return matches


def _signatures(reading: Reading) -> list[_Signature]:
    signatures: list[_Signature] = [_by_key, _by_title]
    if not reading.has_lasting_ids:
        # People renumber the IDs that they type, so an unchanged title says more than an unchanged ID.
        signatures = [_by_id_and_title, _by_place_and_text, _by_place_and_title, _by_title, _by_key]
    if reading.document.encoding.codec == "cp1252":
        signatures.append(_without_accents)
    return signatures


def _pair(signature: _Signature, tasks: list[Task], entries: list[Entry]) -> dict[str, Task]:
    """Gives each entry the first task with its signature that no earlier entry has taken."""
    unclaimed: dict[object, deque[Task]] = defaultdict(deque)
    for task in tasks:
        unclaimed[signature(task.source_id or "", task)].append(task)
    paired = {}
    for entry in entries:
        if same := unclaimed.get(signature(entry.key, entry.task)):
            paired[entry.key] = same.popleft()
    return paired


def _retitled(reading: Reading, found: dict[str, Task]) -> list[str]:
    return [
        key
        for key, task in found.items()
        if task.title != reading.entries[key].task.title
        and _by_title(key, task) != _by_title(key, reading.entries[key].task)
    ]


def is_known_by_title(as_read: Task) -> bool:
    """Whether it had no ID in its file."""
    title = key_from_title(as_read.label)
    return (as_read.source_id or "").startswith(title) and as_read.source_id != as_read.id


def _by_key(key: str, _: Task) -> str:
    return key


def _by_title(_: str, task: Task) -> str:
    return without_label(" ".join(task.label.split()))


def _without_accents(key: str, task: Task) -> str:
    """One stray byte has a UTF-8 file read as Windows-1252, which garbles every accent in it."""
    return _by_title(key, task).encode("ascii", "ignore").decode()


def _by_id_and_title(_: str, task: Task) -> tuple[str, str]:
    return task.id, task.title


def _by_place_and_title(key: str, task: Task) -> tuple[str, str]:
    """Equal items under one heading differ only by a count in their keys, and that count may shift."""
    return re.sub(r"-\d+$", "", key), task.title


def _by_place_and_text(key: str, task: Task) -> tuple[object, str]:
    return _by_place_and_title(key, task), task.body.partition(PARENT_CONTEXT)[0].strip()

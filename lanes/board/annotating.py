"""Writes proposed blockers, scopes and sizes into a checklist, as sub-bullets.

The new text is read before it is saved, and must then say what was proposed. So an ID or a path that would
be misread leaves the file as it is.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace as with_text
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from lanes.board import naming, sources
from lanes.board.formats import catalog
from lanes.board.formats.reading import Reading, open_document
from lanes.board.matching import match
from lanes.board.store import Board
from lanes.board.writeback import patched, save
from lanes.model.errors import LanesError
from lanes.model.tasks import Size, Task
from lanes.model.text import listed

_FORMATS = ("checklist", "speckit")
_KEYS = {"id": "id", "blocked_by": "depends on", "scope": "scope", "size": "size"}


class Proposal(Struct, frozen=True, kw_only=True):
    """The blockers, scope and size to give a task. It holds only what the task does not have yet."""

    depends_on: tuple[str, ...] = ()
    scope: tuple[str, ...] = ()
    size: Size | None = None

    def applied_to(self, task: Task) -> Task:
        blockers = tuple(dict.fromkeys((*task.blocked_by, *self.depends_on)))
        return replace(task, blocked_by=blockers, scope=task.scope or self.scope, size=task.size or self.size)


class Checklist(NamedTuple):
    path: Path
    source: sources.Source


def checklist_of(board: Board, tasks: Sequence[Task]) -> Checklist | None:
    """The one Markdown file that all of these tasks came from, if there is one."""
    name, *others = {task.source for task in tasks}
    source = board.note(sources.note_key(name), sources.Source) if name and not others else None
    if name and source and source.format in _FORMATS and (path := board.layout.checkout / name).is_file():
        return Checklist(path, source)
    return None


def annotate(checklist: Checklist, proposals: Mapping[str, Proposal]) -> bool:
    """Returns whether there was anything to write. The proposals go by the board's IDs."""
    from lanes.board.formats.checklist.writer import add_sub_bullets

    path, source = checklist
    document = open_document(path, source.mapping, source.format)
    _, reading = catalog.read(document, source.format)
    keys = _keys(reading, source)
    blockers = dict.fromkeys(name for each in proposals.values() for name in each.depends_on)
    if missing := [name for name in (*proposals, *blockers) if name not in keys]:
        raise LanesError(f"Nothing was written, since {path} no longer has {listed(missing)}. Try again.")
    names = {
        name: reading.entries[keys[name]].task.id or naming.free_name(name, name, reading.entries.get)
        for name in blockers
    }
    bullets, keys_in_file = {}, _KEYS | source.mapping
    # A blocker with no proposal of its own may still need an `id:`.
    for name, proposal in (dict.fromkeys(blockers, Proposal()) | dict(proposals)).items():
        entry = reading.entries[keys[name]]
        values = {
            "id": "" if entry.task.id else names.get(name, ""),
            "blocked_by": ", ".join(names[each] for each in proposal.depends_on),
            "scope": ", ".join(f"`{pattern}`" for pattern in proposal.scope),
            "size": proposal.size,
        }
        bullets[entry.place] = [f"{keys_in_file[field]}: {value}" for field, value in values.items() if value]
    if not (patches := add_sub_bullets(document, bullets)):
        return False
    text = patched(document.text, patches)
    _, again = catalog.read(with_text(document, text=text), source.format)
    if misread := _misread(reading, again, source, proposals):
        raise LanesError(
            f"Nothing was written, since {path} would not be read as meant at {listed(misread)}. "
            "Write the sub-bullets by hand."
        )
    try:
        if not save(document, text):
            raise LanesError("it has just been changed. Try again.")
    except (LanesError, OSError, UnicodeEncodeError) as error:
        raise LanesError(f"Could not write to {path}: {error}") from None
    return True


def _keys(reading: Reading, source: sources.Source) -> dict[str, str]:
    """The key in the file for each of the board's IDs."""
    return {
        task.id: key for key, task in match(reading, source.last_read.values(), source.gone).tasks.items()
    }


def _misread(
    old: Reading, new: Reading, source: sources.Source, proposals: Mapping[str, Proposal]
) -> list[str]:
    """The places of the items that would become another task, or would not have what was proposed."""
    if len(old.entries) != len(new.entries):
        return ["its checkboxes"]
    if new.read_blockers:
        new.read_blockers({})
    keys, in_place = _keys(new, source), dict(zip(old.entries, new.entries.values(), strict=True))
    misread = []
    for name, key in _keys(old, source).items():
        was, now, proposal = old.entries[key], in_place[key], proposals.get(name, Proposal())
        wanted, task = proposal.applied_to(was.task), now.task
        has_fields = (wanted.title, wanted.scope, wanted.size) == (task.title, task.scope, task.size)
        is_same = keys.get(name) == now.key and has_fields
        if not (is_same and set(map(keys.get, proposal.depends_on)) <= set(task.blocked_by)):
            misread.append(was.place)
    return misread

"""Finds names that differ only by case, of which a disk that ignores case can hold just one."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterator

from lanes.git.objects import Entry, Objects


def added_case_twins(objects: Objects, old_tree: str, new_tree: str) -> list[str]:
    """The paths, of files or folders, in each set of twins to which `new_tree` adds a name."""
    if not (found := list(_twins(objects, old_tree, new_tree, b""))):
        return []
    removed = (change.raw_path for change in objects.changes(old_tree, new_tree) if not change.new)
    gone = {name for path in removed for name in path.split(b"/")}
    return [
        (folder + name).decode(errors="replace")
        for folder, names in found
        if not gone.issuperset(names)  # Twins that only moved are not new.
        for name in names
    ]


def _twins(objects: Objects, old: str | None, new: str, folder: bytes) -> Iterator[tuple[bytes, list[bytes]]]:
    differing = objects.differing(old, new)
    added = [name for name, (before, _) in differing.items() if not before]
    if added and _may_have_twins(objects.entries(new), added):
        names = defaultdict(list)
        for entry in map(Entry.parse, objects.entries(new)):
            names[_folded(entry.name)].append(entry.name)
        yield from ((folder, names[key]) for key in dict.fromkeys(map(_folded, added)) if len(names[key]) > 1)
    for name, (before, after) in differing.items():
        if after and after.is_tree:
            inner = before.oid if before and before.is_tree else None
            yield from _twins(objects, inner, after.oid, folder + name + b"/")


def _may_have_twins(entries: list[bytes], added: list[bytes]) -> bool:
    """A search of the bytes saves parsing a large folder for the sake of a few plain names."""
    if len(added) > 20 or not all(map(bytes.isascii, added)):
        return True
    listing = b"".join(entries).lower()
    return any(listing.count(b" %s\0" % name.lower()) > 1 for name in added)


def _folded(name: bytes) -> str:
    """macOS also takes a letter with an accent for the same, whether it is one code point or two."""
    return unicodedata.normalize("NFC", name.decode(errors="surrogateescape")).lower()

"""Puts a file's tasks on the board: all of them or none, and each only once however often it is read.

Importing a file again is a three-way merge of the file as it was last read, the file as it is now, and the
board. Each entry is first matched with its task: by its key, by its title or a rewording of that if it has
no ID, or as a task whose own file no longer exists. Its key and blockers are then translated to the board's
IDs. A field is copied to the board only if the file changed it since the last import, so edits made on the
board survive and an unchanged file changes nothing. Last, tasks that left the file are reported or
cancelled, and the blockers are checked. All of it happens in one transaction.
"""

from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from lanes.board import edits, graph, naming, ordering, reopened, sources, typed_fields, validity
from lanes.board.formats import catalog, folders
from lanes.board.formats.reading import Entry, Reading, open_document
from lanes.board.matching import is_known_by_title
from lanes.board.recognition import Recognition
from lanes.board.store import Board
from lanes.model.tasks import FINISHED, OPEN, DoneHow, Kind, Status, Task
from lanes.model.text import listed
from lanes.process.garbage import without_garbage_collection

# The fields that a later version of a file may change. `_Importer._status` decides the status.
_FILE_FIELDS = (
    *("title", "body", "blocked_by", "checks", "scope", "locks", "priority", "size", "agent", "model"),
    *("kind", "tags", "allow_test_changes", "note", "extra"),
)
_WITHDRAWN = "it is no longer in its file"
ISSUE_WITHDRAWN = "its issue was closed, or lost its label"


class Imported(Struct, frozen=True, kw_only=True):
    source: str
    format: str
    tasks: list[Task]  # the file's tasks, as the board now holds them
    created: int
    updated: int
    dependencies: int  # those that the file states
    order: str | None  # the order that was inferred, if any
    warnings: list[str]


@without_garbage_collection()
def import_file(
    board: Board,
    path: Path | None,
    format_name: str | None = None,
    *,
    mapping: Mapping[str, str] | None = None,
    independent: bool = False,
    include_backlog: bool = False,
    orders_backlog: bool = False,
) -> Imported:
    """Imports a file or a folder. If `path` is None, it reads standard input.

    `orders_backlog` gives backlog tasks their place in the file's order, for a caller that will queue them.
    """
    if path and format_name not in catalog.FOLDERS:
        path = folders.board_in(path)
    # The mapping is remembered for each file, or the next import without --map would drop the checks.
    before = path and board.note(sources.note_key(sources.source_name(board.layout, path)), sources.Choices)
    mapping = {**(before.mapping if before else {}), **(mapping or {})}
    mapping = {field: name for field, name in mapping.items() if name}
    format_name, reading = catalog.read(open_document(path, mapping, format_name), format_name)
    path = reading.document.path
    lasting = reading.document.is_lasting
    source = sources.source_name(board.layout, path) if path and lasting else f"stdin:{format_name}"
    if include_backlog:
        for entry in reading.entries.values():
            if entry.task.status is Status.BACKLOG:
                entry.task = replace(entry.task, status=Status.TODO)
    return import_reading(
        board, reading, source, format_name, independent=independent, orders_backlog=orders_backlog
    )


def import_reading(
    board: Board,
    reading: Reading,
    source: str,
    format_name: str,
    *,
    independent: bool = False,
    orders_backlog: bool = False,
) -> Imported:
    for entry in reading.entries.values():
        if fault := validity.fault(entry.task):
            raise reading.document.error(entry.place, fault)
    with board.transaction():
        importer = _Importer(board, reading, source)
        if reading.read_blockers:
            reading.read_blockers(importer.recognition.known_names())
        stated = sum(len(set(entry.task.blocked_by)) for entry in reading.entries.values())
        waiting = {*OPEN, Status.PARKED, *([Status.BACKLOG] if orders_backlog else [])}
        ordering.link(reading, lambda entry: importer.status_of(entry) in waiting, independent=independent)
        from_file = importer.translate()
        tasks = [importer.store(task) for task in from_file.values()]
        if reading.document.is_lasting:
            importer.withdraw_missing(from_file)
        importer.check_blockers(from_file)
        if reading.tracker:
            reopened.warn(reading, reopened.find(board, source, importer.last_read, from_file))
        remembered = replace(
            sources.describe(board.layout, reading, format_name, independent=independent),
            last_read=importer.last_read | from_file,
            gone=frozenset(importer.last_read.keys() - from_file.keys()),
            former_names=importer.recognition.former_names,
        )
        board.set_note(sources.note_key(source), remembered)
    name = reading.document.name
    warnings = [f"{name}: {what}: {listed(names, 20)}." for what, names in reading.warnings.items()]
    is_chained_again = importer.recognition.was_independent and remembered.order
    if is_chained_again and sum(task.status in OPEN for task in tasks) > 1:
        warnings.append(
            f"{name} was last read with --independent. Without it, its tasks are chained in file order "
            "again. Give that flag each time; for a run, `independent = true` in lanes.toml does so."
        )
    return Imported(
        source=source,
        format=format_name,
        tasks=tasks,
        created=importer.created,
        updated=importer.updated,
        dependencies=stated,
        order=remembered.order,
        warnings=warnings if tasks else [*warnings, f"{name} holds no tasks."],
    )


class _Importer:
    """Merges one file's tasks into the board, inside one transaction."""

    def __init__(self, board: Board, reading: Reading, source: str) -> None:
        self.board, self.reading, self.source = board, reading, source
        self.tasks = {task.id: task for task in board.tasks()}
        self.recognition = recognition = Recognition(board, self.tasks, reading, source)
        self.last_read, self.own, self.known = recognition.last_read, recognition.own, recognition.known
        self.ids: dict[str, str] = {}  # the board's ID for each of the file's keys
        self.entries_by_id: dict[str, Entry] = {}
        self.created = self.updated = 0

    def status_of(self, entry: Entry) -> Status:
        old = self.known.get(entry.key)
        return self._status(old, entry.task) if old else entry.task.status

    def translate(self) -> dict[str, Task]:
        """Gives the file's tasks and their blockers the board's IDs, and returns the tasks by those IDs."""
        entries = self.reading.entries
        matched = {task.id for task in self.known.values()}
        self.ids = {task.source_id: task.id for task in self.own if task.source_id and task.id not in matched}
        self.ids |= {key: task.id for key, task in self.known.items()}
        taken = set(self.tasks)
        if not self.reading.strict:
            # A new task must not take the ID of another file's missing blocker, and so stand in for it.
            others = (task for task in self.tasks.values() if task.source != self.source)
            taken.update(blocker for task in others for blocker in task.blocked_by)
        for entry in sorted(entries.values(), key=lambda entry: not entry.task.id):
            if entry.key not in self.ids:
                self.ids[entry.key] = self._new_id(entry, taken)
                taken.add(self.ids[entry.key])
        self.entries_by_id = {self.ids[key]: entry for key, entry in entries.items()}
        from_file = {}
        for key, entry in entries.items():
            task = entry.task
            blockers = (self.ids.get(name) or self._external_blocker(name, taken) for name in task.blocked_by)
            if not (entry.exported and self.ids[key] == task.id):
                task = replace(task, id=self.ids[key], source=self.source, source_id=key)
            how = (task.done_how or DoneHow.IMPORTED) if task.status is Status.DONE else None
            from_file[task.id] = replace(task, blocked_by=tuple(blockers), done_how=how)
        return from_file

    def _new_id(self, entry: Entry, taken: set[str]) -> str:
        wanted = entry.task.id or naming.slug(entry.task.label)
        if entry.task.id and entry.key.startswith(f"{wanted}-"):
            wanted = entry.key
        if entry.task.id and wanted in taken:
            wanted = self._qualified(wanted)
            self.reading.warn("These got longer IDs, because other tasks have theirs", wanted)
        return naming.free_name(wanted, self.source + entry.key, taken.__contains__)

    def _qualified(self, name: str) -> str:
        path = Path(self.source)
        stem = path.parent.name if path.stem == "tasks" and path.parent.name else path.stem
        return f"{naming.slug(stem)}.{name}"

    def _external_blocker(self, name: str, taken: set[str]) -> str:
        """Names a blocker that is not in the file. Only a native file may refer to another file's task."""
        if self.reading.strict or name not in taken or (name in self.tasks and not self.tasks[name].source):
            return name
        return naming.free_name(self._qualified(name), self.source, self.tasks.__contains__)

    def store(self, from_file: Task) -> Task:
        old = self.tasks.get(from_file.id)
        new = self._updated(old, from_file) if old else from_file
        if new.extra:
            self._check_extra(new, old)
            new = typed_fields.with_typed_fields(new)
        if old is None:
            self.board.put(new)
            self.created += 1
        elif new != old:
            new = edits.revise(self.board, old, new)
            self.updated += 1
        self.tasks[new.id] = new
        return new

    def _check_extra(self, new: Task, old: Task | None) -> None:
        entry = self.entries_by_id[new.id]
        # An export restores a board as it was, with any fault that it had.
        if not entry.exported and (fault := validity.new_fault(new, old)):
            raise self.reading.document.error(entry.place, fault)
        for warning in typed_fields.warnings(new):
            self.reading.warn(warning, new.id)

    def _updated(self, old: Task, from_file: Task) -> Task:
        """Applies what changed in the file, so that edits made on the board survive."""
        before = self.last_read.get(old.id, old)
        changes = {
            name: value
            for name in _FILE_FIELDS
            if (value := getattr(from_file, name)) != getattr(before, name)
        }
        if "blocked_by" in changes:
            dropped = set(before.blocked_by)
            added = (blocker for blocker in old.blocked_by if blocker not in dropped)
            changes["blocked_by"] = tuple(dict.fromkeys((*from_file.blocked_by, *added)))
        status = self._status(old, from_file)
        if status is not old.status and edits.is_landing(self.board, old.id):
            status = old.status
        if status is Status.DONE and old.status is not Status.DONE:
            changes |= {
                "done_how": from_file.done_how,
                "response": from_file.response,
                "commit": from_file.commit,
            }
        if (
            old.done_how is DoneHow.CHILDREN
            and from_file.status is Status.TODO
            and from_file.kind is Kind.CONTAINER
        ):
            children = (self.tasks.get(child) for child in from_file.blocked_by)
            if not all(child and child.status is Status.DONE for child in children):
                status = Status.TODO  # a finished container reopens when it gains an unfinished child
        return replace(old, status=status, source=from_file.source, source_id=from_file.source_id, **changes)

    def _status(self, old: Task, from_file: Task) -> Status:
        """Decides the status of a task that is already on the board.

        A withdrawn task that is back in its file takes the file's status. Otherwise the board's status
        stays if the task is done, or if the file's status did not change. A change to `todo` in the file
        applies only if the status has not changed on the board as well.
        """
        before = self.last_read.get(old.id)
        if old.status is Status.CANCELLED and old.reason in (_WITHDRAWN, ISSUE_WITHDRAWN):
            return from_file.status
        if old.status is Status.DONE or (before and before.status is from_file.status):
            return old.status
        if from_file.status is Status.DONE and old.id in self.recognition.ticked_before_rename:
            return old.status
        moved_on = old.status is not (before.status if before else Status.BACKLOG)
        return old.status if from_file.status is Status.TODO and moved_on else from_file.status

    def withdraw_missing(self, from_file: dict[str, Task]) -> None:
        """Cancels or reports the unfinished tasks that are no longer in the file.

        A task with no ID is known by its title, so quite another wording makes a new task. The old one is
        cancelled, or both would run. A task that has an ID, or is in progress, is only reported.
        """
        for old in self.own:
            if old.id in from_file or old.status in FINISHED:
                continue
            by_title = is_known_by_title(self.last_read.get(old.id, old)) or not self.reading.has_lasting_ids
            if by_title and old.status is not Status.IN_PROGRESS:
                new = replace(old, status=Status.CANCELLED, reason=_WITHDRAWN)
                self.tasks[old.id] = edits.revise(self.board, old, new)
                self.reading.warn("These are no longer in the file, and were cancelled", old.id)
            else:
                self.reading.warn("These are no longer in the file; `lanes task cancel ID` drops one", old.id)

    def check_blockers(self, from_file: dict[str, Task]) -> None:
        """An unknown blocker or a cycle is an error in a native file, and a warning in any other."""
        reading, entries = self.reading, self.entries_by_id
        for task_id, entry in entries.items():
            task = self.tasks[task_id]
            if missing := [blocker for blocker in task.blocked_by if blocker not in self.tasks]:
                if reading.strict and task.source == self.source:
                    raise reading.document.error(
                        entry.place, f"{task_id} has an unknown blocker, {listed(missing)}"
                    )
                if task.status not in FINISHED:
                    reading.warn(
                        "These are held back by a missing blocker", f"{task_id} (by {listed(missing)})"
                    )
        edges = {task.id: task.blocked_by for task in self.tasks.values() if task.status is not Status.DONE}
        for cycle in graph.cycles(edges):
            if not (ours := [task_id for task_id in cycle if task_id in from_file]):
                continue
            if reading.strict and any(from_file[task_id].source == self.source for task_id in ours):
                what = f"a cycle: {listed(cycle, 20)} wait for each other. Remove one blocker"
                raise reading.document.error(entries[ours[0]].place, what)
            for task_id in cycle:
                reading.warn("These are held back, because they wait for each other in a cycle", task_id)

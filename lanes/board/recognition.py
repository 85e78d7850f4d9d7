"""What the board already knows of a file that is being imported: its tasks, and the names that they had."""

from lanes.board import sources
from lanes.board.formats.reading import Reading
from lanes.board.matching import Matches, is_known_by_title, match
from lanes.board.store import Board
from lanes.model.tasks import FINISHED, Status, Task

_FORMER_NAMES = 10  # that are kept for a task


class Recognition:
    """Matches a file's entries with the board's tasks. `known` holds the result, by the file's keys."""

    def __init__(self, board: Board, tasks: dict[str, Task], reading: Reading, source: str) -> None:
        """`tasks` are all that the board has."""
        self.board, self.tasks, self.reading, self.source = board, tasks, reading, source
        remembered = board.note(sources.note_key(source), sources.Source) or sources.Source(format="")
        self.last_read, self.gone = remembered.last_read, remembered.gone
        self.former_names = dict(remembered.former_names)
        self.was_independent = remembered.independent
        self.own = [task for task in self.tasks.values() if task.source == source]
        self.known = self._recognise()
        self.ticked_before_rename = self._ticked_before_rename()

    def _recognise(self) -> dict[str, Task]:
        """The tasks that are on the board already, by the file's keys."""
        known = self._match_own()
        other_sources = {task.source for task in self.tasks.values()} - {self.source}
        vanished = {source for source in other_sources if not self._still_exists(source)}
        # A file that was renamed, or first piped in, brings its tasks along.
        orphans = {
            (task.source_id or task.id, task.label): task
            for task in self.tasks.values()
            if task.source in vanished
        }
        claimed = {task.id for task in known.values()}
        for key, entry in self.reading.entries.items():
            if entry.exported:
                same = self.tasks.get(entry.task.id)
                origin = (entry.task.source, entry.task.source_id)
                found = same if same and (same.source, same.source_id) == origin else None
            else:
                found = None if key in known else orphans.get((key, entry.task.label))
            if found and found.id not in claimed:
                known[key] = found
        for task in self.own:  # an exported record whose ID was taken became this file's own
            if task.source_id in self.reading.entries and self.reading.entries[task.source_id].exported:
                known.setdefault(task.source_id, task)
        return known

    def _still_exists(self, source: str | None) -> bool:
        if not source:
            return False
        return source.startswith(("items:", "issues:")) or (self.board.layout.checkout / source).exists()

    def _match_own(self) -> dict[str, Task]:
        # Titles are compared as the file last had them, in case they were edited on the board.
        as_read = (self.last_read.get(task.id, task) for task in self.own)
        unfinished = {task.id for task in self.own if task.status not in FINISHED}
        matches = match(self.reading, as_read, self.gone, unfinished)
        if self.reading.read_blockers:
            self._keep_former_names(matches)
        self._warn_of(matches)
        return {key: self.tasks[task.id] for key, task in matches.tasks.items()}

    def _keep_former_names(self, matches: Matches) -> None:
        """Another item may still name a renamed task as its blocker by the old title or ID."""
        for key, before in matches.tasks.items():
            if key != before.source_id or self.reading.entries[key].task.title != before.title:
                names = (*self.former_names.get(before.id, ()), *_names_of(before))
                self.former_names[before.id] = tuple(dict.fromkeys(names))[-_FORMER_NAMES:]

    def _warn_of(self, matches: Matches) -> None:
        reading = self.reading
        for key in matches.reworded:
            task = self.tasks[matches.tasks[key].id]
            if task.status is Status.DONE and reading.entries[key].task.status is not Status.DONE:
                what = "These were reworded, and stay done; `lanes task mark todo` has one done again"
                reading.warn(what, task.id)
            else:
                reading.warn("These were reworded, and keep their IDs and their history", task.id)
        for key, before in matches.tasks.items():
            is_unticked = before.status is Status.DONE and reading.entries[key].task.status is Status.TODO
            if is_unticked and not reading.tracker and self.tasks[before.id].status is Status.DONE:
                what = "These are open in the file, and stay done; `lanes task mark todo` has one done again"
                reading.warn(what, before.id)
        for key, before in matches.doubtful.items():
            if self.tasks[before.id].status is Status.DONE:
                what = "These are new tasks, although each is like a done one. If it is the same, tick it"
                reading.warn(what, f"{reading.entries[key].place} (like {before.id})")

    def known_names(self) -> dict[str, str | None]:
        """The key for each name that the board has had for a task. None is a done task that left the file."""
        names: dict[str, str | None] = {}
        present = {task.id for task in self.known.values()}
        for task in self.own:
            if task.status is Status.DONE and task.id not in present:
                names |= dict.fromkeys((task.id, *_names_of(task), *self.former_names.get(task.id, ())))
        for key, task in self.known.items():
            names |= dict.fromkeys((task.id, *self.former_names.get(task.id, ())), key)
        return names

    def _ticked_before_rename(self) -> set[str]:
        """The tasks that were ticked already when their file had its former name."""
        moved = (task for key, task in self.known.items() if not self.reading.entries[key].exported)
        names = {task.source for task in moved if task.source and task.source != self.source}
        former = filter(None, (self.board.note(sources.note_key(name), sources.Source) for name in names))
        return {task.id for each in former for task in each.last_read.values() if task.status is Status.DONE}


def _names_of(as_read: Task) -> tuple[str, ...]:
    return (as_read.title,) if is_known_by_title(as_read) else (as_read.title, as_read.source_id or "")

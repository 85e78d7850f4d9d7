"""Ticks each task in the commit that lands it.

The tick is made when the commit is built, in the file as the commit's parent has it. So it never takes part
in a merge, and the checks see it. A task that is done and still open in the file, such as one that only
answered, is ticked in the next commit. A file with uncommitted edits would keep every commit from landing,
so it is left alone for as long as it has them.
"""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress

from lanes.board import sources
from lanes.board.store import Board
from lanes.board.writeback import expect_ticks, is_to_tick
from lanes.git.merge import Merged
from lanes.git.objects import Objects
from lanes.landing import reverted_ticks
from lanes.landing.advance import Advancer
from lanes.landing.board_file import BoardFile, place_of
from lanes.landing.trailers import marks_in
from lanes.model.attempts import Failure, Work
from lanes.model.errors import LanesError
from lanes.model.layout import Layout
from lanes.model.tasks import OPEN, DoneHow, Kind, Status, Task
from lanes.model.text import listed, one_line

_MOST_VERSIONS = 512


class Ticks:
    """Until `begin` is called, it only takes back the tick of a task that is reverted."""

    def __init__(self, layout: Layout, objects: Objects, target: str) -> None:
        self.places: dict[str, str] = {}  # by source, for those whose ticks are committed
        self._layout = layout
        self._objects = objects
        self._target = target
        self._in_the_way = Advancer(layout, objects, target).in_the_way
        self._edited: set[str] = set()  # the files that are left alone
        self._written: set[str] = set()  # the files that any commit has ticked
        self._ticked: dict[str, set[str]] = {}  # by attempt ID: the tasks that its commits tick
        self._built: set[str] = set()  # the tasks that some commit finishes, whether or not it lands
        # A file is parsed once, and each version that follows from it is known by its ticks.
        self._versions: dict[tuple[str, str], tuple[BoardFile, tuple[str, ...]]] = {}
        # What the board held at this revision.
        self._revision = 0
        self._tasks: dict[str, Task] = {}  # by the ID as a trailer has it
        self._done: dict[str, Task] = {}  # on this target
        self._containers: dict[str, Task] = {}
        self._reverts: dict[str, Task] = {}

    def begin(self, board: Board, tasks: Iterable[Task], tip: str) -> list[str]:
        """Commits the ticks of these tasks' files from now on, and returns a warning where it cannot."""
        warnings = []
        for name in sorted({task.source for task in tasks if task.source}):
            if not (source := board.note(sources.note_key(name), sources.Source)) or source.unwritable:
                continue
            if self._objects.find(self._objects.tree_of(tip), place := place_of(name, source)):
                self.places[name] = place
                if edited := self._in_the_way(source.files):
                    warnings.append(self._leave_alone(edited))
            else:
                warnings.append(f"{name} is not committed on {self._target}, so it is ticked where it is.")
        return warnings

    def refresh(self) -> None:
        """Call this before each series of commits."""
        if edited := tuple(self._edited):
            self._edited.difference_update(set(edited) - self._in_the_way(edited))
        if not self.places:
            return
        with Board(self._layout) as board, board.snapshot():
            changed, self._revision = board.entries(since=self._revision), board.revision
        for task, _ in changed:
            self._tasks[one_line(task.id, 1000)] = task
            for group, belongs in (
                (self._done, self._is_done_here(task)),
                (self._containers, task.kind is Kind.CONTAINER and task.status in (*OPEN, Status.DONE)),
                (self._reverts, task.reverts and task.status is not Status.CANCELLED),
            ):
                group.pop(task.id, None)
                if belongs:
                    group[task.id] = task
        for revert in self._reverts.values():  # Its task stays done until just after it has landed.
            if (undone := self._done.get(revert.reverts or "")) and undone.commit == revert.reverted_commit:
                del self._done[undone.id]

    def apply(self, work: Work, tree: str) -> str:
        """Returns the tree that lands, given the one that the work's merge made."""
        is_revert = "\nLanes-Task: revert-" in work.message
        if work.merges or not (self.places or is_revert):
            return tree
        merged, ticked = tree, self._ticked.setdefault(work.attempt_id, set())
        task_id = next((mark.task_id for mark in marks_in("", 0, work.message)), "")
        for name in self.places:
            with suppress(LanesError):  # The run's end names a file that cannot be read.
                tree, added = self._tick(name, tree, self._tasks.get(task_id))
                ticked.update(added)
        if is_revert:
            with Board(self._layout) as board:
                tree, restored = reverted_ticks.restore(board, self._objects, task_id, tree, self._edited)
            ticked.update(restored)
        self._written.update(change.path for change in self._objects.changes(merged, tree))
        return tree

    def merge_around(self, base: str, ours: str, merge: Callable[[str], Merged | Failure]) -> Merged | None:
        """Merges as if `ours` had changed no tick since `base`, and then changes those ticks again."""
        with suppress(LanesError), Board(self._layout) as board:
            changes = []
            for name in self.places:
                old, new = (BoardFile(board, self._objects, name, tree) for tree in (base, ours))
                changes.append((name, new, old.done ^ new.done))
                ours = new.like(ours, old, new.task_ids)
            if isinstance(merged := merge(ours), Merged):
                tree = merged.tree
                for name, new, task_ids in changes:
                    tree = BoardFile(board, self._objects, name, tree).like(tree, new, task_ids)
                return merged._replace(tree=tree)
        return None

    def expect(self, board: Board, works: Iterable[Work]) -> None:
        """Call this before the works land, so that no import takes their ticks for a person's."""
        if task_ids := {each for work in works for each in tuple(self._ticked.get(work.attempt_id, ()))}:
            expect_ticks(board, filter(None, map(board.get, task_ids)))

    def give_way(self, paths: tuple[str, ...]) -> str | None:
        """Stops ticking the edited files that blocked a landing. After a warning, build the commits anew."""
        ticked = tuple(path for path in paths if path in self._written and path not in self._edited)
        edited = self._in_the_way(ticked) if ticked else None
        return self._leave_alone(edited) if edited else None

    def has_edits(self, board: Board, name: str) -> bool:
        source = board.note(sources.note_key(name), sources.Source)
        return bool(source and self._in_the_way(source.files))

    def warnings(self, board: Board, name: str, tasks: list[Task], new: Collection[str]) -> Iterator[str]:
        """Names the file's done tasks whose ticks the target lacks. This run finished the `new` ones."""
        done = [task.id for task in tasks if self._is_done_here(task) and is_to_tick(task)]
        if not (done and (tip := self._objects.resolve(f"refs/heads/{self._target}"))):
            return
        try:
            file, ticked = self._version(name, self._objects.tree_of(tip))
        except LanesError as error:
            yield f"Nothing can be ticked in {name} as {self._target} has it: {error}"
            return
        still_open = file.open.difference(ticked)
        if waiting := [each for each in done if each in still_open]:
            yield (
                f"These are done, and no commit has ticked them in {name}: {listed(waiting)}. "
                "The next task's commit will. To tick them now, run with --write-back --no-commit-ticks."
            )
        if missing := [each for each in done if each in new and each not in file.task_ids]:
            yield f"These are not ticked, since {name} on {self._target} lacks them: {listed(missing)}."

    def _is_done_here(self, task: Task) -> bool:
        is_elsewhere = task.done_how in (DoneHow.LANDED, DoneHow.BRANCHED) and task.branch != self._target
        return task.status is Status.DONE and not is_elsewhere

    def _leave_alone(self, paths: set[str]) -> str:
        self._edited.update(paths)
        return f"No tick in {listed(sorted(paths))} is committed while you have uncommitted edits there." + (
            " If they outlast the run, it writes the ticks to your checkout." if self.places else ""
        )

    def _version(self, name: str, tree: str) -> tuple[BoardFile, tuple[str, ...]]:
        if (key := self._key(name, tree)) not in self._versions:
            with Board(self._layout) as board:
                self._versions[key] = BoardFile(board, self._objects, name, tree), ()
        return self._versions[key]

    def _key(self, name: str, tree: str) -> tuple[str, str]:
        return name, found.oid if (found := self._objects.find(tree, self.places[name])) else ""

    def _tick(self, name: str, tree: str, own: Task | None) -> tuple[str, set[str]]:
        """Returns the tree with its new ticks, and the tasks that got one.

        Those are the commit's `own` task, any done task that is still open in the file, and then each
        container whose children are all finished, from the innermost out.
        """
        file, earlier = self._version(name, tree)
        if own and own.source == name and own.id not in file.task_ids:  # It may have been imported since.
            del self._versions[self._key(name, tree)]
            file, earlier = self._version(name, tree)
        still_open, added = file.open.difference(earlier), set[str]()

        def add(task_ids: Iterable[str]) -> bool:
            new = {
                each
                for each in still_open.intersection(task_ids)
                if self._edited.isdisjoint(file.paths(each))
            }
            still_open.difference_update(new)
            added.update(new)
            return bool(new)

        def is_finished(task_id: str) -> bool:
            """A tick in the file proves nothing by itself, since the task may have been reopened."""
            is_built = task_id in self._built and task_id in file.task_ids
            return (is_built or task_id in self._done) and task_id not in still_open

        def complete_containers() -> list[str]:
            return [
                task.id
                for task in self._containers.values()
                if task.id in still_open and task.blocked_by and all(map(is_finished, task.blocked_by))
            ]

        if own:
            self._built.add(own.id)
            add([own.id])
        done = (self._done[each] for each in self._done.keys() & still_open)
        add(task.id for task in done if task.kind is not Kind.CONTAINER and is_to_tick(task))
        while add(complete := complete_containers()):
            self._built.update(complete)
        tree = file.ticked(tree, added, earlier)
        if len(self._versions) >= _MOST_VERSIONS:
            del self._versions[next(iter(self._versions))]
        self._versions[self._key(name, tree)] = file, (*earlier, *added)
        return tree, added

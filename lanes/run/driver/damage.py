"""Finds out whether a job failed only because git has lost or damaged an object of unlanded work.

The merge queue's commits are then simply built again. A task whose saved work is damaged starts afresh.
Neither stops the run.
"""

from collections.abc import Collection
from pathlib import Path

from lanes.git.command import Git
from lanes.git.damage import has_whole_tree, is_intact, set_aside_damaged_objects
from lanes.git.pruning import is_collecting
from lanes.model.attempts import ATTEMPT_REFS, Work
from lanes.schedule.messages import ObjectsLost

_MOST_LOSSES = 50  # with no landing between them, after which the disk itself must be at fault


class Damage:
    def __init__(self, git_dir: Path, target: str) -> None:
        self._git_dir = git_dir
        self._git = Git(git_dir)
        self._target = f"refs/heads/{target}"
        self._needs: dict[str, tuple[str, Collection[Work]]] = {}  # by job ID
        self._losses = 0

    def begin(self, job_id: str, commit: str, works: Collection[Work]) -> None:
        self._needs[job_id] = commit, works

    def end(self, job_id: str, *, failed: bool) -> ObjectsLost | None:
        needs = self._needs.pop(job_id, None)
        return self.explain(*needs) if needs and failed else None

    def note_landing(self) -> None:
        self._losses = 0

    def explain(self, commit: str, works: Collection[Work], *, merging: bool = False) -> ObjectsLost | None:
        """Looks for lost objects in the commit and the works, and sets damaged ones aside.

        Returns None if all are sound, or if the target itself is damaged: the failure then stands.
        """
        git = self._git
        # A gc may have taken an object that only a merge needed. Other failures must not be retried for that.
        may_be_pruned = merging and is_collecting(self._git_dir)
        if self._losses >= _MOST_LOSSES or not has_whole_tree(git, self._target):
            return None
        damaged = [work for work in works if not is_intact(git, work.commit, self._target)]
        if not (damaged or may_be_pruned) and is_intact(git, commit, self._target):
            return None
        self._losses += 1
        set_aside_damaged_objects(self._git_dir)
        # A pack may hold a sound copy.
        lost = [work for work in damaged if not is_intact(git, work.commit, self._target)]
        for work in lost:  # A ref to a missing object makes the user's own `git gc` and `git fetch` fail.
            git.run("update-ref", "-d", ATTEMPT_REFS + work.attempt_id)
        return ObjectsLost(frozenset(work.attempt_id for work in lost))

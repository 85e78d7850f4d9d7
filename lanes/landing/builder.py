"""Makes the commits that land: each task's work on top of the one before."""

from functools import lru_cache, partial

from lanes.git.command import Git
from lanes.git.commits import write_commit
from lanes.git.identity import Identity
from lanes.git.merge import merge_trees
from lanes.git.objects import Objects
from lanes.model.attempts import Failure, Gate, Work
from lanes.model.text import listed
from lanes.schedule.messages import Build, Built

_MOST_BASES = 1024


class Builder:
    def __init__(self, git: Git, objects: Objects, identity: Identity) -> None:
        self._git = git
        self.objects = objects
        self._identity = identity
        # Each link of a chain starts on all the links before it, so those commits are made once.
        self.base_with = lru_cache(_MOST_BASES)(partial(self._apply, to_land=False))

    def build(self, build: Build) -> Built:
        results: list[str | Failure] = []
        onto = build.onto
        for work in build.works:
            results.append(result := self._apply(work, onto, to_land=True))
            onto = result if isinstance(result, str) else onto
        return Built(build.id, tuple(results))

    def _apply(self, work: Work, onto: str, *, to_land: bool) -> str | Failure:
        trees = map(self.objects.tree_of, (work.base, onto, work.commit))
        tree, conflicts = merge_trees(self._git, self.objects, *trees)
        if conflicts:
            return Failure(
                gate=Gate.CONFLICT, summary=f"It conflicts in {listed(conflicts)}", paths=conflicts
            )
        return self.commit(tree, (onto,), work.message, to_land=to_land)

    def commit(self, tree: str, parents: tuple[str, ...], message: str, *, to_land: bool) -> str:
        return write_commit(self._git, self.objects, self._identity, tree, parents, message, to_land=to_land)

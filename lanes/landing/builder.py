"""Makes the commits that land: each task's work on top of the one before."""

from functools import lru_cache

from lanes.git.additions import KeepBoth
from lanes.git.case_twins import added_case_twins
from lanes.git.command import Git
from lanes.git.commits import write_commit
from lanes.git.identity import Identity
from lanes.git.merge import Merged, merge_trees
from lanes.git.objects import Objects
from lanes.landing.queue_ref import QueueRef
from lanes.landing.ticks import Ticks
from lanes.model.attempts import Failure, Gate, Work
from lanes.model.settings import Settings
from lanes.model.text import listed
from lanes.schedule.messages import Build, Built

_MOST_BASES = 1024


class Builder:
    def __init__(
        self,
        git: Git,
        objects: Objects,
        queue_ref: QueueRef,
        identity: Identity,
        settings: Settings,
        ticks: Ticks,
    ) -> None:
        self._git = git
        self.objects = objects
        self._queue_ref = queue_ref
        self._identity = identity
        self._settings = settings
        self.ticks = ticks
        # Each link of a chain starts on all the links before it, so those commits are made once.
        self.base_with = lru_cache(_MOST_BASES)(self._base_with)

    def build(self, build: Build) -> Built:
        results: list[str | Failure] = []
        onto, kept_both = build.onto, {}
        self.ticks.refresh()
        for work in build.works:
            merged = self._merge(work, onto, has_own_checks=work.attempt_id in build.with_own_checks)
            if isinstance(merged, Failure):
                results.append(merged)
                continue
            parents = (onto, work.merges) if work.merges else (onto,)
            tree = self.ticks.apply(work, merged.tree)
            results.append(onto := self.commit(tree, parents, work.message, to_land=True))
            if merged.kept_both:
                kept_both[onto] = merged.kept_both
        if onto != build.onto:
            self._queue_ref.keep(onto, build.onto)
        return Built(build.id, tuple(results), kept_both)

    def merge_in(self, work: Work, onto: str) -> Merged | Failure:
        """Merges others' commits. If they conflict, it tries without the ticks, which may be the cause."""
        merged = self._merge(work, onto, has_own_checks=False)
        if isinstance(merged, Merged) or not self.ticks.places:
            return merged

        def merge_into(tree: str) -> Merged | Failure:
            return self._merge(
                work, self.commit(tree, (onto,), "Untick\n", to_land=False), has_own_checks=False
            )

        base, ours = map(self.objects.tree_of, (work.base, onto))
        return self.ticks.merge_around(base, ours, merge_into) or merged

    def keep(self, commit: str, parent: str) -> None:
        self._queue_ref.keep(commit, parent)

    def forget_commits(self) -> None:
        self.base_with.cache_clear()
        self._queue_ref.clear()

    def _base_with(self, work: Work, onto: str) -> str | Failure:
        if isinstance(merged := self._merge(work, onto, has_own_checks=False), Failure):
            return merged
        commit = self.commit(merged.tree, (onto,), work.message, to_land=False)
        self._queue_ref.keep(commit, onto)
        return commit

    def _merge(self, work: Work, onto: str, *, has_own_checks: bool) -> Merged | Failure:
        base, ours, theirs = map(self.objects.tree_of, (work.base, onto, work.commit))
        keep_both = KeepBoth(self._settings, has_own_checks, (work.base, onto))
        merged = merge_trees(self._git, self.objects, base, ours, theirs, keep_both)
        paths = merged.conflicts
        if not paths and merged.tree != theirs:  # The quick gates have seen the work's own tree.
            paths = tuple(added_case_twins(self.objects, ours, merged.tree))
        if paths:
            return Failure(gate=Gate.CONFLICT, summary=f"It conflicts in {listed(paths)}", paths=paths)
        return merged

    def commit(self, tree: str, parents: tuple[str, ...], message: str, *, to_land: bool) -> str:
        return write_commit(self._git, self.objects, self._identity, tree, parents, message, to_land=to_land)

"""Merges what others have pushed with the target, without moving any branch."""

from collections.abc import Callable
from contextlib import suppress

from msgspec.structs import replace

from lanes.git.command import Git
from lanes.git.merge import Merged
from lanes.git.remote import find_remote_branch, rewound
from lanes.landing.builder import Builder
from lanes.landing.rewrites import arrivals, read_commits
from lanes.landing.stack import combine
from lanes.landing.trailers import read_marks
from lanes.model.attempts import Work
from lanes.model.errors import LanesError
from lanes.model.remotes import Route
from lanes.model.text import listed
from lanes.schedule.messages import MergeUpstream, UpstreamMerged

_MOST_TRIED = 20


class UpstreamMerger:
    def __init__(
        self,
        git: Git,
        builder: Builder,
        target: str,
        route: Route,
        merged_heads: Callable[[str], list[str]],
        subject: Callable[[str], str],
    ) -> None:
        """`merged_heads` gives the commits of the target that the forge has merged into a given commit.

        `subject` puts a title into the repository's form of message.
        """
        self._subject = subject
        self._git = git
        self._builder = builder
        self._target = target
        self._route = route
        self._merged_heads = merged_heads

    def merge(self, asked: MergeUpstream) -> UpstreamMerged:
        git, head, onto = self._git, asked.head, asked.onto
        if self._route.proposes:
            is_own = asked.name.endswith(f"/{self._target}")
            return UpstreamMerged(commit=head, may_land=is_own and git.contains(head, asked.branch_tip))
        fork = git.ask("merge-base", onto, head)
        if refusal := self._refusal(asked, fork):
            return UpstreamMerged(commit=None, refusal=refusal)
        if not fork or fork == head:
            return UpstreamMerged(commit=onto)
        marks = read_marks(git, [head, f"^{onto}"]) if self._route.pushes_first else []
        merged = UpstreamMerged(commit=head) if fork == onto else self._merge_diverged(asked, fork)
        return replace(merged, landed={mark.attempt_id: mark.commit for mark in marks if mark.attempt_id})

    def _refusal(self, asked: MergeUpstream, fork: str | None) -> str | None:
        git, name, target = self._git, asked.name, self._target
        if not fork:
            return f"{name} shares no history with {target}. Give --base or --target another branch."
        if not (last := rewound(git, find_remote_branch(git, name), asked.onto)):
            return None
        dropped = git("rev-list", "--no-commit-header", "--format=%h %s", last, f"^{asked.head}", "--")
        return (
            f"Somebody has forced commits out of {name} that {target} still has: "
            f"{listed(dropped.splitlines())}. To follow: git rebase --onto {name} {last[:12]} {target}"
        )

    def _merge_diverged(self, asked: MergeUpstream, fork: str) -> UpstreamMerged:
        """After a squash, the merge starts from what was squashed, so that a reviewer's edit of it stands."""
        git, builder, head, onto = self._git, self._builder, asked.head, asked.onto
        own = git("rev-list", "--reverse", "--first-parent", "--no-merges", onto, f"^{head}", "--").split()
        arrived = arrivals(git, builder.objects, head, read_commits(git, [onto, f"^{head}"]), set(own))
        known = self._squashed(own, head) | self._squashed_unchanged(own, arrived)
        work = self._work(asked, self._merge_base(fork, own, known))
        merged = builder.merge_in(work, onto)
        if not isinstance(merged, Merged) or merged.kept_both:
            # A likeness of content is weaker proof, so it only serves to explain a clash.
            other = self._work(asked, self._merge_base(fork, own, known | arrived.keys()))
            if other.base != work.base and isinstance(again := builder.merge_in(other, onto), Merged):
                work, merged = other, again
        if not isinstance(merged, Merged):
            return UpstreamMerged(commit=None, work=work)
        commit = builder.commit(merged.tree, (onto, head), work.message, to_land=True)
        builder.keep(commit, onto)
        return UpstreamMerged(commit=commit, work=work)

    def _squashed(self, own: list[str], head: str) -> set[str]:
        """Those of the target's commits that the head has in another form."""
        if not own:
            return set()
        git = self._git
        there = {mark.attempt_id for mark in read_marks(git, [head, f"^{own[0]}"]) if mark.attempt_id}
        found = {mark.commit for mark in read_marks(git, own, walk=False) if mark.attempt_id in there}
        merged = set(self._merged_heads(head))
        for commit in merged.intersection(git("rev-list", own[-1], f"^{head}", "--").split()):
            found.update(git("rev-list", commit, f"^{head}", "--").split())
        return found

    def _squashed_unchanged(self, own: list[str], arrived: dict[str, str]) -> set[str]:
        """The commits up to the last one that adds nothing to the commit which seems to have brought it."""
        tree_of = self._builder.objects.tree_of
        for at in [at for at, commit in enumerate(own) if arrived.get(commit)][::-1][:_MOST_TRIED]:
            squash = arrived[own[at]]
            if self._git.ask("merge-tree", "--write-tree", squash, own[at]) == tree_of(squash):
                return set(own[: at + 1])
        return set()

    def _merge_base(self, fork: str, own: list[str], squashed: set[str]) -> str:
        """The merge's base: the fork, with the target's oldest commits for as long as they were squashed."""
        count = next((at for at, commit in enumerate(own) if commit not in squashed), len(own))
        with suppress(LanesError):  # They conflict if an earlier merge has taken in an edited squash.
            return combine(self._git, self._builder, [fork, *own[:count][-1:]])
        return fork

    def _work(self, asked: MergeUpstream, base: str) -> Work:
        objects = self._builder.objects
        changes = objects.changes(objects.tree_of(base), objects.tree_of(asked.head))
        return Work(
            attempt_id=f"merge-{asked.head[:12]}",
            base=base,
            commit=asked.head,
            paths=tuple(change.path for change in changes),
            agent="lanes",
            message=self._subject(f"Merge {asked.name} into {self._target}") + "\n",
            response=f"Merged {asked.name} at {asked.head}.",
            merges=asked.head,
            merges_from=base,
        )

"""What following and sending pull requests share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from msgspec.structs import replace

from lanes.board.graph import components
from lanes.board.store import Board
from lanes.forge.protocol import Forge, ForgeError
from lanes.git.command import Git
from lanes.git.remote import PushRefused, Remote, RemoteBranch
from lanes.landing.builder import Builder
from lanes.landing.proposals import Proposal, blockers_of, read_proposals
from lanes.model.attempts import Stage
from lanes.model.errors import LanesError
from lanes.model.tasks import Status, Task
from lanes.run.team.redaction import Redact, redactor
from lanes.run.team.team import Team


@dataclass
class Context:
    team: Team
    board: Board
    git: Git
    builder: Builder
    remote: Remote
    tell: Callable[[str], None]
    refusals: list[LanesError] = field(default_factory=list)

    @property
    def forge(self) -> Forge:
        return self.team.forge

    @property
    def base(self) -> RemoteBranch:
        assert self.team.base
        return self.team.base

    @property
    def base_tip(self) -> str:
        return self.builder.objects.resolve(self.base.ref) or ""

    @cached_property
    def redact(self) -> Redact:
        return redactor(self.team.layout, self.team.settings)

    def proposal(self, task_id: str) -> Proposal | None:
        return read_proposals(self.board).get(task_id)

    def in_order(self) -> Iterator[tuple[Task, Proposal]]:
        """Each task with its proposal, blockers first. Each is read in its turn, as it may have changed."""
        tasks = filter(None, map(self.board.get, read_proposals(self.board)))
        edges = {task.id: [each.id for each in blockers_of(task, self.board.get)[0]] for task in tasks}
        for task_id in (name for members in components(edges) for name in members):
            if proposal := self.proposal(task_id):
                yield self.board.task(task_id), proposal

    def stacked_on(self, task: Task) -> list[Proposal] | None:
        """The proposals of the task's unmerged blockers. None if one of those is not idle in review."""
        unmerged, proposals = blockers_of(task, self.board.get)[0], read_proposals(self.board)
        if all(each.id in proposals and self.is_in_review(each.id) for each in unmerged):
            return [proposals[each.id] for each in unmerged]
        return None

    def is_in_review(self, task_id: str) -> bool:
        """Whether the task is idle in review. Ask again in the transaction that changes it."""
        is_open = self.board.task(task_id).status is Status.IN_PROGRESS
        return is_open and self.board.progress(task_id).stage is Stage.REVIEW

    def put(self, task_id: str, **changes: Any) -> None:
        with self.board.transaction():
            self.board.put(replace(self.board.task(task_id), **changes))

    @contextmanager
    def collecting_refusals(self) -> Iterator[None]:
        """Keeps a refusal for later, so that one pull request does not hold up the others."""
        try:
            yield
        except LanesError as error:
            if not is_refusal(error):
                raise
            self.refusals.append(error)


def is_refusal(error: LanesError) -> bool:
    return isinstance(error, PushRefused) or (isinstance(error, ForgeError) and error.is_refusal)

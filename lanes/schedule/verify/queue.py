"""The merge queue: a stack of commits on top of the target, with one entry for each task that passed.

An entry first waits for its commit to be built on top of the last one. A probe then runs the checks on one
entry's tree, which holds all the entries before it. If it is green, they all land. If it is red, further
probes bisect the entries since the last green one. The first red entry is ejected, and goes back to a lane
for a presubmit of its own, while the entries behind it are built again without it.
"""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

from msgspec.structs import replace

from lanes.model.attempts import Check, Failure, Stage, Work
from lanes.model.events import QueueChanged, TargetAdvanced
from lanes.model.jobs import CheckResult
from lanes.model.settings import Settings
from lanes.model.tasks import DoneHow
from lanes.model.workers import Worker
from lanes.schedule.dispatch.workers import Workers
from lanes.schedule.graph import Node
from lanes.schedule.messages import Build, Built, CheckKind, Land, LandingBlocked, Outbox, StartCheck
from lanes.schedule.state import IN_QUEUE, AwaitingJudge, Behind, Claim, Idle, Landing, Queued, Stacked
from lanes.schedule.tasks import Tasks
from lanes.schedule.transitions import StateMachine
from lanes.schedule.verify import probing
from lanes.schedule.verify.blame import Blame
from lanes.schedule.verify.target import Target

_MOST_EJECTIONS = 8  # of one attempt's work, which passes its presubmit each time
# Landing rewrites the index of the user's checkout. While all lanes are busy it gets a tenth of the time.
_REST_FACTOR = 9
_LONGEST_REST = 1.0


@dataclass(slots=True, eq=False)
class _Entry:
    node: Node
    work: Work
    commit: str = ""
    probe: str | None = None  # the job that is checking its tree
    green: bool = False
    red: Failure | None = None
    checked: bool = False  # whether any check has run on a tree that holds it

    @property
    def claims(self) -> frozenset[Claim]:
        assert isinstance(self.node.state, IN_QUEUE)
        return self.node.state.claims


class MergeQueue:
    def __init__(
        self,
        out: Outbox,
        settings: Settings,
        states: StateMachine,
        tasks: Tasks,
        workers: Workers,
        target: Target,
        blame: Blame,
    ) -> None:
        self._out = out
        self._settings = settings
        self._states = states
        self._tasks = tasks
        self._workers = workers
        self._target = target
        self._blame = blame
        self._stack: list[_Entry] = []
        self._unbuilt: list[_Entry] = []
        self._building: tuple[str, list[_Entry]] | None = None
        self._landing = 0  # how many of the stack's first entries
        self._green = -1  # the position of the last entry that may land
        self._batch = probing.BatchSize(1 if settings.check_every_commit else settings.max_batch)
        self._ejections: Counter[str] = Counter()  # by attempt ID
        self._rested_at = 0.0
        self._shown = (0, 0, self._batch.value, 0)

    def base_for(self, node: Node) -> tuple[str, bool]:
        """The commit for a task to build on, and whether it is known to be green.

        That is the last green entry, or a later one if the task needs a blocker's work from there.
        """
        last = self._green
        if node.unmet:
            last = max(last, *(at for at, entry in enumerate(self._stack) if entry.node.id in node.unmet))
        return self._stack[last].commit if last >= 0 else self._target.tip, last == self._green

    def green_since(self, base: str) -> tuple[str, ...]:
        """The tasks that are about to land, and those that landed after `base`, the newest first."""
        green = (entry.node.id for entry in reversed(self._stack[: self._green + 1]))
        return (*green, *self._target.landed_since(base))

    def changed_since(self, base: str, paths: tuple[str, ...]) -> tuple[str, ...]:
        """The tasks that change any of these files, in the queue or on the target after `base`."""
        return (*self._touching(paths), *self._target.landed_since(base, paths))

    def _touching(self, paths: Collection[str]) -> list[str]:
        return [entry.node.id for entry in self._stack if not set(paths).isdisjoint(entry.work.paths)]

    def add(self, node: Node, work: Work, lane: int | None) -> None:
        self._states.transition(node, Queued(lane=lane, claims=self._states.claims.wanted(node)))
        self._unbuilt.append(_Entry(node, work))
        if node.unmet:
            self.drop_orphans()

    def remove(self, node: Node) -> None:
        self._drop({node})
        self._states.transition(node, Idle())
        self.drop_orphans()

    def drop_orphans(self) -> None:
        """Sends back each entry whose blockers are not all done or ahead of it."""
        ahead, orphans = {entry.node.id for entry in self._stack[: self._landing]}, []
        for entry in (*self._stack[self._landing :], *sorted(self._unbuilt, key=_rank)):
            if entry.node.unmet <= ahead:
                ahead.add(entry.node.id)
            else:
                orphans.append(entry.node)
        self._drop(set(orphans))
        for node in orphans:
            self._states.transition(node, Idle())

    def halt(self) -> None:
        for entry in self._unbuilt:
            self._states.transition(entry.node, Queued(lane=None, claims=entry.claims))

    def step(self, *, more_coming: bool, chain_is_running: bool) -> None:
        self._settle()
        self._build()
        self._probe(more_coming, self._workers.free_checks(spare_one=chain_is_running))

    def land(self) -> float | None:
        """Call once the lanes are filled. Returns when to call again, if it is too soon."""
        if self._green < 0 or self._landing:
            return None
        if self._out.now < self._rested_at and not self._workers.free_lanes:
            return self._rested_at
        entries = self._stack[: self._green + 1]
        self._landing = len(entries)
        for entry in entries:
            self._states.transition(entry.node, Landing(claims=entry.claims))
        works = {entry.node.id: entry.work for entry in entries}
        self._out.send(Land(self._target.tip, entries[-1].commit, works))
        return None

    def announce(self) -> None:
        probes = sum(entry.probe is not None for entry in self._stack)
        tasks, batch = len(self._stack) + len(self._unbuilt), self._batch.value
        unjudged = self._states.count(AwaitingJudge)
        shown = (tasks, probes, batch, unjudged)
        if shown != self._shown:
            self._shown = shown
            self._out.send(
                QueueChanged(
                    at=self._out.now, tasks=tasks, checking=probes, batch=batch, awaiting_judge=unjudged
                )
            )

    def _build(self) -> None:
        if self._unbuilt and not self._building:
            job_id, entries = self._building = self._out.new_id(), sorted(self._unbuilt, key=_rank)
            onto = self._stack[-1].commit if self._stack else self._target.tip
            self._out.send(Build(job_id, onto, tuple(entry.work for entry in entries), to_land=True))

    def built(self, built: Built) -> None:
        if not self._building or self._building[0] != built.id:
            return
        entries, self._building = self._building[1], None
        self._unbuilt = self._unbuilt[len(entries) :]
        for entry, result in zip(entries, built.results, strict=True):
            if isinstance(result, Failure):
                ahead = frozenset(self._touching(result.paths) or (each.node.id for each in self._stack))
                self._gate_again(entry.node, Behind(ahead=ahead) if ahead else Idle())
                self._states.note_conflict(result.paths)
            else:
                entry.commit = result
                self._stack.append(entry)
                self._states.transition(entry.node, Stacked(claims=entry.claims))
        if any(isinstance(result, Failure) for result in built.results):
            self.drop_orphans()

    def _gate_again(self, node: Node, state: Idle | Behind) -> None:
        """A lane will put its work on the newest base and check it there. No agent is paid for that."""
        self._tasks.store(node, replace(node.progress, stage=Stage.GATES))
        self._states.transition(node, state)

    def _settle(self) -> None:
        """Draws the conclusions from the probes that have answered."""
        if not (self._settings.check or self._settings.held_out_check):
            for entry in self._stack:
                if entry.node.task.checks:
                    break
                entry.green = True
        for position in range(self._green + 1, len(self._stack)):
            if self._stack[position].green:
                self._green = position
            elif self._settings.check_every_commit:
                break
        for entry in self._stack[: self._green + 1]:
            self._cancel_probe(entry)
        if self._green + 1 < len(self._stack) and (failure := self._stack[self._green + 1].red):
            self._eject(self._stack[self._green + 1], failure)

    def _eject(self, entry: _Entry, failure: Failure) -> None:
        node, attempt_id = entry.node, entry.work.attempt_id
        failure = replace(failure, clashed_with=self.green_since(entry.work.base))
        self._drop({node})
        self._batch.red()
        self._ejections[attempt_id] += 1
        if self._ejections[attempt_id] >= _MOST_EJECTIONS:
            self._tasks.fail(node, failure)
        else:
            self._blame.suspect(node, failure)
            self._gate_again(node, Idle())
        self.drop_orphans()

    def _probe(self, more_coming: bool, free_checks: int) -> None:
        stack, start = self._stack, self._green + 1
        red = next((position for position in range(start, len(stack)) if stack[position].red), None)
        for entry in () if red is None else stack[red + 1 :]:
            self._cancel_probe(entry)
        running = [position for position in range(start, len(stack)) if stack[position].probe]
        checkers = max(0, self._settings.queue_depth - len(running))
        room = min(checkers, free_checks)
        if self._settings.check_every_commit:
            unasked = [
                at for at in range(start, red or len(stack)) if not (stack[at].probe or stack[at].green)
            ]
            positions = unasked[: max(0, room)]
        elif red is not None:
            # A lane with nothing to do is warm, and can check one more cut.
            may_borrow = not (self._settings.held_out_check or self._states.ready.waits())
            lanes = self._workers.free_lanes if may_borrow else 0
            positions = probing.bisect(self._green, red, running, min(checkers + lanes, free_checks))
        else:
            furthest, eager = max(running, default=self._green), not (running and more_coming)
            positions = probing.advance(furthest, len(stack), self._batch.value, room, eager=eager)
        for number, position in enumerate(positions):
            lane = self._workers.free_lane(None) if number >= checkers else None
            self._start_probe(
                stack[: position + 1], Worker.lane(lane) if lane else self._workers.free_checker()
            )

    def _start_probe(self, entries: list[_Entry], worker: Worker) -> None:
        own = [
            Check(command=line, task_id=each.node.id) for each in entries for line in each.node.task.checks
        ]
        job_id = entries[-1].probe = self._out.new_id()
        self._workers.start_check(
            StartCheck(
                job_id=job_id,
                kind=CheckKind.PROBE,
                worker=worker,
                base=self._target.tip,
                commit=entries[-1].commit,
                checks=(*self._target.checks, *own),
                # A red probe is usually a real fault, so it is only run again once some check has flaked.
                retries=self._settings.check_retries if self._blame.any_flaked else 0,
                works={entry.node.id: entry.work for entry in entries},
                held_out=bool(self._settings.held_out_check),
            )
        )

    def probed(self, result: CheckResult) -> None:
        position = next((at for at, entry in enumerate(self._stack) if entry.probe == result.job_id), None)
        if position is None:
            return
        last = self._stack[position]
        last.probe = None
        if result.failure:
            last.red = result.failure
        elif not (result.cancelled or result.broken):
            last.green = True
            for entry in self._stack[: position + 1]:
                entry.checked |= bool(result.verdicts)

    def landed(self, seconds: float) -> None:
        entries, self._stack = self._stack[: self._landing], self._stack[self._landing :]
        self._green -= len(entries)
        self._landing = 0
        self._rested_at = self._out.now + min(_LONGEST_REST, seconds * _REST_FACTOR)
        self._batch.landed(len(entries))
        old, task_ids = self._target.tip, tuple(entry.node.id for entry in entries)
        self._out.send(TargetAdvanced(at=self._out.now, old=old, new=entries[-1].commit, task_ids=task_ids))
        for entry in entries:
            node = entry.node
            self._target.advance(node.id, entry.work, entry.commit)
            self._states.claims.note_landing()
            self._tasks.update(node, node.task, replace(node.progress, work=entry.work))
            self._tasks.finish(
                node, DoneHow.LANDED, commit=entry.commit, branch=self._target.name, checked=entry.checked
            )

    def target_moved(self) -> None:
        self._landing = 0
        self._unbuild(0)

    def blocked(self, blocked: LandingBlocked) -> None:
        entries, self._landing = self._stack[: self._landing], 0
        in_the_way = set(blocked.paths)
        held = [entry.node for entry in entries if not in_the_way.isdisjoint(entry.work.paths)]
        held = held or [entry.node for entry in entries]
        self._drop(set(held))
        for entry in self._stack:
            self._states.transition(entry.node, Stacked(claims=entry.claims))
        for node in held:
            self._tasks.hold(node, blocked.reason)
        self.drop_orphans()

    def _drop(self, nodes: set[Node]) -> None:
        """Forgets their entries. The caller gives each task its next state."""
        if nodes:
            positions = (at for at, entry in enumerate(self._stack) if entry.node in nodes)
            self._unbuild(next(positions, len(self._stack)))
            self._unbuilt = [entry for entry in self._unbuilt if entry.node not in nodes]

    def _unbuild(self, start: int) -> None:
        for entry in self._stack[start:]:
            self._cancel_probe(entry)
            self._states.transition(entry.node, Queued(lane=None, claims=entry.claims))
            self._unbuilt.append(_Entry(entry.node, entry.work))
        del self._stack[start:]
        self._building = None
        if self._green >= start:
            self._green = max((at for at, entry in enumerate(self._stack) if entry.green), default=-1)

    def _cancel_probe(self, entry: _Entry) -> None:
        if entry.probe:
            self._workers.cancel_check(entry.probe)
            entry.probe = None

    def validate(self) -> None:
        landing, stacked = self._stack[: self._landing], self._stack[self._landing :]
        for kind, entries in ((Landing, landing), (Stacked, stacked), (Queued, self._unbuilt)):
            in_state = sorted(node.id for node, _ in self._states.having(kind))
            assert sorted(entry.node.id for entry in entries) == in_state, kind
        assert self._landing <= self._green + 1 <= len(self._stack)
        assert self._green < 0 or self._stack[self._green].green
        ahead = {entry.node.id for entry in landing}
        for entry in stacked:
            assert entry.node.unmet <= ahead, f"{entry.node.id} is ahead of its blocker"
            assert entry.probe is None or self._workers.is_checking(entry.probe)
            ahead.add(entry.node.id)


def _rank(entry: _Entry) -> tuple[int, float, int]:
    return entry.node.rank

"""The merge queue: a train of commits on top of the target, one car for each task that passed.

A probe checks one car's tree. Green lands every car up to it. Red is bisected down to one car, which goes
back to a lane for a trial of its own, while the cars behind it are rebuilt.
"""

from collections.abc import Collection
from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from lanes.model.attempts import Check, Failure, Work
from lanes.model.events import QueueChanged, TargetAdvanced
from lanes.model.jobs import CheckResult
from lanes.model.settings import Settings
from lanes.model.tasks import DoneHow
from lanes.schedule.dispatch.workers import Slots
from lanes.schedule.graph import Node, Place
from lanes.schedule.messages import Build, Built, Land, LandingBlocked, Outbox, StartCheck
from lanes.schedule.tasks import Tasks
from lanes.schedule.verify import probing
from lanes.schedule.verify.target import Target

_MOST_EJECTIONS = 8  # of work that then passes its own trial
# Landing rewrites the index of the user's checkout. While all lanes are busy it gets a tenth of the time.
_REST_FACTOR = 9
_LONGEST_REST = 1.0


@dataclass(slots=True, eq=False)
class Car:
    node: Node
    work: Work
    lane: int | None  # kept until it is built, when the next task for that lane is known
    commit: str = ""
    probe: str | None = None
    green: bool = False
    red: Failure | None = None


class Train:
    def __init__(self, out: Outbox, settings: Settings, tasks: Tasks, slots: Slots, target: Target) -> None:
        self.flaky = False  # once a check has flaked, probes rerun it too
        self._out = out
        self._settings = settings
        self._tasks = tasks
        self._slots = slots
        self._target = target
        self._cars: list[Car] = []
        self._waiting: list[Car] = []
        self._building: tuple[str, list[Car]] | None = None
        self._landing = 0  # how many of the first cars
        self._green = -1  # the last car that may land
        self._batch = probing.BatchSize(1 if settings.check_every_commit else settings.max_batch)
        self._rested_at = 0.0
        self._shown = (0, 0, self._batch.value)

    @property
    def empty(self) -> bool:
        return not (self._cars or self._waiting)

    @property
    def landing(self) -> bool:
        return self._landing > 0

    def base_for(self, node: Node) -> tuple[str, bool]:
        """The newest commit that holds its blockers' work and no more risk, and whether that one passed."""
        last = self._green
        if node.unmet:
            last = max(last, *(at for at, car in enumerate(self._cars) if car.node.id in node.unmet))
        return self._cars[last].commit if last >= 0 else self._target.tip, last == self._green

    def touching(self, paths: Collection[str]) -> list[Node]:
        return [car.node for car in self._cars if not set(paths).isdisjoint(car.work.paths)]

    def proven(self) -> tuple[str, ...]:
        return tuple(car.node.id for car in reversed(self._cars[: self._green + 1]))

    def add(self, node: Node, lane: int | None) -> None:
        assert node.progress.work
        node.place = Place.TRAIN
        self._waiting.append(Car(node, node.progress.work, lane))
        if node.unmet:
            self.shed()

    def remove(self, node: Node) -> bool:
        """False if it is too late."""
        if any(car.node is node for car in self._cars[: self._landing]):
            return False
        self._drop({node})
        self.shed()
        return True

    def shed(self) -> None:
        """Sends back each car whose blockers are not all ahead of it."""
        ahead, orphans = {car.node.id for car in self._cars[: self._landing]}, []
        for car in (*self._cars[self._landing :], *sorted(self._waiting, key=lambda car: car.node.rank)):
            if car.node.unmet <= ahead:
                ahead.add(car.node.id)
            else:
                orphans.append(car.node)
        self._drop(set(orphans))
        for node in orphans:
            self._tasks.release(node)

    def halt(self) -> None:
        for car in self._waiting:
            self._free_lane(car)

    def step(self, *, more_coming: bool) -> None:
        self._settle()
        self._build()
        self._probe(more_coming)

    def land(self) -> float | None:
        """Call once the lanes are filled. Returns when to call again, if it is too soon."""
        if self._green < 0 or self._landing:
            return None
        if self._out.now < self._rested_at and not self._slots.free_lanes:
            return self._rested_at
        cars = self._cars[: self._green + 1]
        self._landing = len(cars)
        self._out.send(Land(self._target.tip, cars[-1].commit, {car.node.id: car.work for car in cars}))
        return None

    def announce(self) -> None:
        probes = sum(car.probe is not None for car in self._cars)
        shown = (len(self._cars) + len(self._waiting), probes, self._batch.value)
        if shown != self._shown:
            self._shown = shown
            self._out.send(QueueChanged(at=self._out.now, tasks=shown[0], checking=probes, batch=shown[2]))

    def _build(self) -> None:
        if self._waiting and not self._building:
            cars = sorted(self._waiting, key=lambda car: car.node.rank)
            self._building = self._out.new_id(), cars
            onto = self._cars[-1].commit if self._cars else self._target.tip
            self._out.send(Build(self._building[0], onto, tuple(car.work for car in cars), to_land=True))

    def built(self, built: Built) -> None:
        if not self._building or self._building[0] != built.id:
            return
        cars, self._building = self._building[1], None
        self._waiting = self._waiting[len(cars) :]
        for car, result in zip(cars, built.results, strict=True):
            self._free_lane(car)
            if isinstance(result, Failure):
                self._tasks.claims.conflicted(result.paths)
                behind = self.touching(result.paths) or [each.node for each in self._cars]
                self._tasks.regate(car.node, behind)
            else:
                car.commit = result
                self._cars.append(car)
                self._tasks.ride(car.node)
        if any(isinstance(result, Failure) for result in built.results):
            self.shed()

    def _settle(self) -> None:
        """Draws the conclusions from the probes that have answered."""
        unchecked = not (self._settings.check or self._settings.held_out_check)
        for car in self._cars:
            if not unchecked or car.node.task.checks:
                break
            car.green = True
        for position in range(self._green + 1, len(self._cars)):
            if self._cars[position].green:
                self._green = position
            elif self._settings.check_every_commit:
                break
        for car in self._cars[: self._green + 1]:
            self._cancel_probe(car)
        if self._green + 1 < len(self._cars) and (failure := self._cars[self._green + 1].red):
            self._eject(self._cars[self._green + 1], failure)

    def _eject(self, car: Car, failure: Failure) -> None:
        node = car.node
        clashed = (*self.proven(), *self._target.landed_since(car.work.base))
        failure = replace(failure, clashed_with=clashed)
        self._drop({node})
        self._batch.red()
        node.ejections += 1
        if node.ejections >= _MOST_EJECTIONS:
            self._tasks.fail(node, failure)
        else:
            node.suspicion = failure
            self._tasks.regate(node)
        self.shed()

    def _probe(self, more_coming: bool) -> None:
        cars, start = self._cars, self._green + 1
        red = next((position for position in range(start, len(cars)) if cars[position].red), None)
        for car in () if red is None else cars[red + 1 :]:
            self._cancel_probe(car)
        flying = [position for position in range(start, len(cars)) if cars[position].probe]
        checkers = max(0, self._settings.queue_depth - len(flying))
        room = min(checkers, self._slots.spare_checks)
        if self._settings.check_every_commit:
            unasked = [at for at in range(start, red or len(cars)) if not (cars[at].probe or cars[at].green)]
            positions = unasked[: max(0, room)]
        elif red is not None:
            # A lane with nothing to do is warm, and makes for one more cut.
            idle = 0 if self._settings.held_out_check or self._tasks.ready.waits() else self._slots.free_lanes
            positions = probing.bisect(
                self._green, red, flying, min(checkers + idle, self._slots.spare_checks)
            )
        else:
            furthest, eager = max(flying, default=self._green), not (flying and more_coming)
            positions = probing.advance(furthest, len(cars), self._batch.value, room, eager=eager)
        for number, position in enumerate(positions):
            self._start_probe(cars[: position + 1], self._slots.take_checker(borrowed=number >= checkers))

    def _start_probe(self, cars: list[Car], checker: int) -> None:
        own = [Check(command=line, task_id=car.node.id) for car in cars for line in car.node.task.checks]
        job_id = cars[-1].probe = self._out.new_id()
        command = StartCheck(
            job_id=job_id,
            lane=checker,
            base=self._target.tip,
            commit=cars[-1].commit,
            checks=(*self._target.checks, *own),
            retries=self._settings.check_retries if self.flaky else 0,
            works={car.node.id: car.work for car in cars},
            held_out=bool(self._settings.held_out_check),
        )
        self._slots.start_check(command, partial(self._probed, cars))

    def _probed(self, cars: list[Car], result: CheckResult) -> None:
        car = cars[-1]
        if car.probe != result.job_id:
            return
        car.probe = None
        if result.failure:
            car.red = result.failure
        elif not (result.cancelled or result.broken):
            car.green = True
            for each in cars:
                each.node.checked |= bool(result.verdicts)

    def landed(self, seconds: float) -> None:
        cars, self._cars = self._cars[: self._landing], self._cars[self._landing :]
        self._green -= len(cars)
        self._landing = 0
        self._rested_at = self._out.now + min(_LONGEST_REST, seconds * _REST_FACTOR)
        self._batch.landed(len(cars))
        old, task_ids = self._target.tip, tuple(car.node.id for car in cars)
        self._out.send(TargetAdvanced(at=self._out.now, old=old, new=cars[-1].commit, task_ids=task_ids))
        for car in cars:
            self._target.advance(car.node.id, car.work, car.commit)
            self._tasks.riding.discard(car.node.id)
            self._tasks.claims.landed()
            car.node.progress = replace(car.node.progress, work=car.work)
            self._tasks.finish(car.node, DoneHow.LANDED, car.commit, self._target.name)

    def rebase(self) -> None:
        self._landing = 0
        self._unbuild(0)

    def blocked(self, blocked: LandingBlocked) -> None:
        cars, self._landing = self._cars[: self._landing], 0
        in_the_way = set(blocked.paths)
        held = [car.node for car in cars if not in_the_way.isdisjoint(car.work.paths)]
        held = held or [car.node for car in cars]
        self._drop(set(held))
        for node in held:
            self._tasks.hold(node, blocked.reason)
        self.shed()

    def _drop(self, nodes: set[Node]) -> None:
        if not nodes:
            return
        self._unbuild(next((at for at, car in enumerate(self._cars) if car.node in nodes), len(self._cars)))
        for car in self._waiting:
            if car.node in nodes:
                self._free_lane(car)
        self._waiting = [car for car in self._waiting if car.node not in nodes]

    def _unbuild(self, start: int) -> None:
        for car in self._cars[start:]:
            self._cancel_probe(car)
            self._tasks.riding.discard(car.node.id)
            self._waiting.append(Car(car.node, car.work, None))
        del self._cars[start:]
        self._building = None
        if self._green >= start:
            self._green = max((at for at, car in enumerate(self._cars) if car.green), default=-1)

    def _cancel_probe(self, car: Car) -> None:
        if car.probe:
            self._slots.cancel_check(car.probe)
            car.probe = None

    def _free_lane(self, car: Car) -> None:
        if car.lane is not None:
            self._slots.vacate(car.lane)
            car.lane = None

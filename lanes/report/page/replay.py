"""One run, read back from its events."""

import time
from pathlib import Path

from msgspec.structs import replace

from lanes.model import events
from lanes.model.attempts import Attempt, Phase
from lanes.model.errors import LanesError
from lanes.model.layout import Layout
from lanes.report.follow import read_events
from lanes.report.records.folder import EVENTS_FILE
from lanes.report.records.runs import read_status
from lanes.report.records.status import died
from lanes.report.records.tally import Tally

# The events that tell why lanes could not work.
Holdup = events.LimitChanged | events.AgentChanged | events.RunAdjusted


class Replay:
    def __init__(self, layout: Layout, folder: Path) -> None:
        state = read_status(layout, folder).state
        stream = read_events(folder)
        started = next(stream, None) if (folder / EVENTS_FILE).exists() else None
        if not isinstance(started, events.RunStarted):
            raise LanesError(f"{folder / EVENTS_FILE} has lost its start, so this run has no report.")
        self.tally = Tally(started)
        self.changes: dict[str, events.TaskChanged] = {}
        self.attempts: dict[str, Attempt] = {}  # also those of earlier runs whose work this one took up
        self.passes: set[str] = set()  # the attempts whose agents worked in this run
        self.lanes: list[events.LaneChanged | events.GateFinished] = []
        self.holdups: list[Holdup] = []
        self.warnings: dict[str, None] = {}
        for event in stream:
            self._add(event)
        if state == "running" and not self.tally.finished:
            # A pause sends no events, so the time since the last one would be missing.
            now = max(time.time(), self.tally.status().updated_at.timestamp())
            self.tally.add(events.Notice(at=now, level="info", text=""))
        self.status = self.tally.status()
        self.lost_reviews: list[str] = []  # the judges that were at work when it died
        if state == "died":
            judges = (lane.agent for lane in self.status.lanes if lane.phase is Phase.JUDGE)
            self.lost_reviews = list(filter(None, judges))
            unknown = self.status.unknown_cost_passes + len(self.lost_reviews)
            self.status = died(replace(self.status, unknown_cost_passes=unknown))
        self.start, self.end = started.at, max(started.at, self.status.updated_at.timestamp())

    def _add(self, event: events.Event) -> None:
        self.tally.add(event)
        match event:
            case events.TaskChanged():
                self.changes[event.task_id] = event
            case events.AttemptStarted() | events.AgentFinished():
                self.attempts[event.attempt.id] = event.attempt
                self.passes.add(event.attempt.id)
            case events.AttemptFinished():
                self.attempts[event.attempt.id] = event.attempt
            case events.LaneChanged() | events.GateFinished():
                self.lanes.append(event)
            case events.LimitChanged() | events.AgentChanged() | events.RunAdjusted():
                self.holdups.append(event)
            case events.Notice(level="warning"):
                self.warnings[event.text] = None
            case events.HookFinished(ok=False):
                self.warnings[f"The {event.hook} hook failed: {event.detail}"] = None
            case _:
                pass

    @property
    def seconds(self) -> float:
        return round(self.end - self.start, 3)

    @property
    def needs_person(self) -> dict[str, str]:
        """By task ID: why. Parked tasks come before those that only wait for them."""
        finished = self.tally.finished
        return self.status.needs_person | (finished.needs_person if finished else self.tally.parked)

    @property
    def task_ids(self) -> list[str]:
        tried = (attempt.task_id for attempt in self.attempts.values())
        return list(dict.fromkeys([*self.changes, *tried, *self.needs_person]))

    def task_times(self) -> dict[str, tuple[float, float]]:
        """By task ID: from its first attempt in this run to the end of its last."""
        times: dict[str, tuple[float, float]] = {}
        # Work of an earlier run starts here when a lane takes it up, or else with the run.
        taken_up = {
            each.task_id: each.at for each in self.lanes[::-1] if isinstance(each, events.LaneChanged)
        }
        for attempt in self.attempts.values():
            task_id, is_new = attempt.task_id, attempt.started_at >= self.start
            first = attempt.started_at if is_new else taken_up.get(task_id, self.start)
            began = times[task_id][0] if task_id in times else first
            times[task_id] = began, max(began, attempt.finished_at or self.end)
        return times

"""One job's way to a node and back: its commits out, then its logs, its commit and its result home."""

import io
import threading
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from queue import SimpleQueue

import ray
from msgspec.structs import replace
from ray.exceptions import RayError, RayTaskError

from lanes.executors.local.executor import LocalExecutor
from lanes.executors.protocol import Deliver
from lanes.executors.ray import assignments, logs, packs
from lanes.executors.ray.actor import JobUpdate, Result
from lanes.executors.ray.fleet import Fleet, explain
from lanes.executors.ray.node import Actor, Node
from lanes.executors.ray.wire import Start
from lanes.git.command import Git
from lanes.lane.workspace import WORKERS_LOG
from lanes.model.agents import AgentReport, Ending
from lanes.model.errors import LanesError
from lanes.model.jobs import (
    AgentChoice,
    AttemptJob,
    AttemptResult,
    CancelJob,
    CheckJob,
    CheckResult,
    Job,
    RecoverJob,
)
from lanes.model.workers import Role, role_of
from lanes.process.files import private_dir
from lanes.schedule.messages import WorkerLost

_NODE_LOST = AgentReport(ending=Ending.INTERRUPTED, detail="its node was lost")


class RemoteJob:
    def __init__(
        self, start: Start, fleet: Fleet, deliver: Deliver, sessions: dict[str, str], lane: int, job: Job
    ) -> None:
        """`sessions` has, by session ID, the node on which this run's agents left each conversation."""
        self.lane = lane
        self.job = job
        self._start = start
        self._fleet = fleet
        self._deliver = deliver
        self._sessions = sessions
        self._logs = Path(start.config.logs)
        self._turn = threading.Lock()
        self._unwanted = threading.Event()
        self._cancel: CancelJob | None = None
        self._actor: Actor | None = None  # once it has the job
        self._local: LocalExecutor | None = None

    def cancel(self, cancel: CancelJob) -> None:
        with self._turn:
            self._cancel = cancel
            self._unwanted.set()
            self._pass_cancel_on()

    def call_off(self) -> None:
        """Keeps it from starting, and leaves it alone if it has."""
        self._unwanted.set()

    def _pass_cancel_on(self) -> None:
        if self._cancel and self._actor is not None:
            self._actor.cancel.remote(self._cancel)
        if self._cancel and self._local:
            self._local.cancel(self._cancel)

    def make(self) -> Result:
        job, seat = self.job, self._fleet.seat(self.lane)
        if isinstance(job, RecoverJob):
            if not (assigned := assignments.find(self._start.layout, self.lane, job.id)):
                return self._recover_here()
            if not (node := self._fleet.node_with(assigned.mirror_id)):
                return AttemptResult(job_id=job.id, cancelled=True, node=assigned.node)
            self._logs = private_dir(Path(assigned.logs))
            seat = seat if seat and seat.node.stock.mirror_id == assigned.mirror_id else None
        node = seat.node if seat else node if isinstance(job, RecoverJob) else self._wait_for_node()
        if not node:
            return self._cancelled()
        try:
            return self._run(node, seat.actor if seat else node.node_actor, guest=not seat)
        except (RayTaskError, LanesError, OSError) as error:
            blank = CheckResult if isinstance(job, CheckJob) else AttemptResult
            result = blank(job_id=job.id, broken=f"On node {node.name}: {explain(error)}")
            # Whatever it did is in the node's journal, for the next run.
            return replace(result, unsaved=True) if isinstance(result, AttemptResult) else result
        except RayError:
            if seat:
                self._fleet.unseat(self.lane, seat)
            if node.answers():
                return WorkerLost(job.id)
            self._fleet.drop(node)
            return self._cancelled(node)

    def _wait_for_node(self) -> Node | None:
        """For a job whose lane has no actor. Only a check can run anywhere."""
        while isinstance(self.job, CheckJob):
            if (node := self._fleet.node_for_check(self.lane)) or self._unwanted.wait(0.2):
                return node
        return None

    def _cancelled(self, node: Node | None = None) -> Result:
        if isinstance(self.job, CheckJob):
            return CheckResult(job_id=self.job.id, cancelled=True)
        # With a report it counts as a loss, so a task that brings down every node it runs on is held at last.
        was_running = self._actor is not None and isinstance(self.job, AttemptJob) and self.job.agent_choice
        report = _NODE_LOST if was_running else None
        return AttemptResult(
            job_id=self.job.id, cancelled=True, report=report, node=node.name if node else None
        )

    def _run(self, node: Node, actor: Actor, *, guest: bool) -> Result:
        job, lane = self.job, self.lane
        if (
            isinstance(job, AttemptJob)
            and job.agent_choice
            and job.agent_choice.spec.name not in node.survey.specs
        ):
            return self._cancelled()  # the lane has just moved to another node
        node.supply(actor, str(lane), _commits(job))
        if isinstance(job, AttemptJob):
            assigned = assignments.NodeAssignment(
                job_id=job.id, mirror_id=node.stock.mirror_id, node=node.name, logs=str(self._logs)
            )
            assignments.note(self._start.layout, lane, assigned)
        if self._unwanted.is_set() and not isinstance(job, RecoverJob):
            return self._cancelled()
        ray.get(actor.begin.remote(lane, self._for(node)))
        with self._turn:
            self._actor = actor
            self._pass_cancel_on()
        result = self._follow(node, actor)
        if guest and role_of(lane) is Role.LANE:
            with suppress(RayError):
                ray.get(actor.dismiss.remote(lane))
        return result

    def _for(self, node: Node) -> Job:
        def there(agent_choice: AgentChoice) -> AgentChoice:
            command = node.survey.specs[agent_choice.spec.name].command
            return AgentChoice(replace(agent_choice.spec, command=command), agent_choice.model)

        job = self.job
        if isinstance(job, CheckJob):
            return replace(job, judges=tuple(map(there, job.judges)))
        if isinstance(job, AttemptJob) and job.agent_choice:
            at_home = job.resume and self._sessions.get(job.resume.id) == node.id
            return replace(job, agent_choice=there(job.agent_choice), resume=job.resume if at_home else None)
        return job

    def _follow(self, node: Node, actor: Actor) -> Result:
        while True:
            news: JobUpdate = ray.get(actor.news.remote(self.lane))
            for piece in news.logs:
                logs.store(self._logs, piece)
            for activity in news.activities:
                self._deliver(activity)
            if news.last_words:
                with (self._logs / WORKERS_LOG).open("ab") as file:
                    file.write(f"On {node.name}:\n".encode() + news.last_words)
            if packed := news.packed:
                packs.take(Git(self._start.layout.git_dir), io.BytesIO(packed.pack), packed.refs)
                node.returned(packed.refs.values(), len(packed.pack))
            if news.result:
                return self._signed(news.result, node)

    def _signed(self, result: Result, node: Node) -> Result:
        if isinstance(result, WorkerLost):
            return result
        if isinstance(result, AttemptResult):
            result = replace(result, node=node.name)
            if result.report and result.report.session:
                self._sessions[result.report.session.id] = node.id
        return replace(
            result,
            verdicts=tuple(replace(verdict, node=node.name) for verdict in result.verdicts),
            broken=result.broken and f"On node {node.name}: {result.broken}",
        )

    def _recover_here(self) -> Result:
        """The job never left this machine, so a run without --ray may have done it."""
        heard: SimpleQueue[object] = SimpleQueue()
        with closing(LocalExecutor(self._start.layout, heard.put)) as local:
            local.start(self._start.config, self._start.tip)
            local.submit(self.lane, self.job)
            with self._turn:
                self._local = local
                self._pass_cancel_on()
            while not isinstance(result := heard.get(), Result):
                if isinstance(result, Exception):
                    raise result
            return result


def _commits(job: Job) -> Iterator[str]:
    if isinstance(job, RecoverJob):
        return
    yield job.base
    if isinstance(job, CheckJob):
        yield job.commit
    if work := job.work if isinstance(job, CheckJob) else job.progress.work:
        yield from (work.base, work.commit)

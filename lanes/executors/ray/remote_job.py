"""Runs one job on a node: sends its commits, and brings back its logs, its work and its result."""

import io
import threading
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from queue import SimpleQueue

from msgspec.structs import replace
from ray.exceptions import RayError, RayTaskError

from lanes.executors.local.executor import LocalExecutor
from lanes.executors.protocol import Deliver
from lanes.executors.ray import assignments, logs, packs
from lanes.executors.ray.actor import JobUpdate, Result
from lanes.executors.ray.calls import Actor, answer_to
from lanes.executors.ray.fleet import Fleet, explain
from lanes.executors.ray.node import Node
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
    JudgeJob,
    JudgeResult,
    RecoverJob,
    empty_result,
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
        self._mutex = threading.Lock()
        self._unwanted = threading.Event()
        self._cancel: CancelJob | None = None
        self._actor: Actor | None = None  # once it has the job
        self._local: LocalExecutor | None = None

    def cancel(self, cancel: CancelJob) -> None:
        with self._mutex:
            self._cancel = cancel
            self._unwanted.set()
            self._forward_cancel()

    def prevent_start(self) -> None:
        """Keeps it from starting, and leaves it alone if it has."""
        self._unwanted.set()

    def _forward_cancel(self) -> None:
        if self._cancel and self._actor is not None:
            self._actor.cancel.remote(self._cancel)
        if self._cancel and self._local:
            self._local.cancel(self._cancel)

    def run(self) -> Result:
        job, placed = self.job, self._fleet.placed_lane(self.lane)
        if isinstance(job, RecoverJob):
            if not (assigned := assignments.find(self._start.layout, self.lane, job.id)):
                return self._recover_here()
            if not (node := self._fleet.node_with(assigned.mirror_id)):
                return AttemptResult(job_id=job.id, cancelled=True, node=assigned.node)
            self._logs = private_dir(Path(assigned.logs))
            placed = placed if placed and placed.node.mirror.mirror_id == assigned.mirror_id else None
        else:
            node = placed.node if placed else self._wait_for_node()
        if not node:
            return self._cancelled()
        try:
            return self._run_on(node, placed.actor if placed else node.node_actor, on_node_actor=not placed)
        except (RayTaskError, LanesError, OSError) as error:
            result = replace(empty_result(job), broken=f"On node {node.name}: {explain(error)}")
            # Whatever it did is in the node's journal, for the next run.
            return replace(result, unsaved=True) if isinstance(result, AttemptResult) else result
        except RayError:
            if placed:
                self._fleet.close_lane(self.lane, placed)
            if node.is_alive():
                return WorkerLost(job.id)
            self._fleet.drop(node)
            return self._cancelled(node)

    def _wait_for_node(self) -> Node | None:
        """Finds a node for a job whose lane has no actor. Only a check can run on any node."""
        while isinstance(self.job, CheckJob):
            if (node := self._fleet.node_for_check(self.lane)) or self._unwanted.wait(0.2):
                return node
        return None

    def _cancelled(self, node: Node | None = None) -> Result:
        if isinstance(self.job, CheckJob):
            return CheckResult(job_id=self.job.id, cancelled=True)
        # A report makes it count as a lost worker, so a task that brings down every node is held in the end.
        was_running = (
            self._actor is not None and not isinstance(self.job, RecoverJob) and self.job.agent_choice
        )
        report = _NODE_LOST if was_running else None
        if isinstance(self.job, JudgeJob):
            return JudgeResult(job_id=self.job.id, cancelled=True, report=report)
        return AttemptResult(
            job_id=self.job.id, cancelled=True, report=report, node=node.name if node else None
        )

    def _run_on(self, node: Node, actor: Actor, *, on_node_actor: bool) -> Result:
        job, lane = self.job, self.lane
        if (
            isinstance(job, AttemptJob | JudgeJob)
            and job.agent_choice
            and job.agent_choice.spec.name not in node.availability.specs
        ):
            return self._cancelled()  # the lane has just moved to another node
        node.send_commits(actor, str(lane), _commits(job))
        if isinstance(job, AttemptJob):
            assigned = assignments.NodeAssignment(
                job_id=job.id, mirror_id=node.mirror.mirror_id, node=node.name, logs=str(self._logs)
            )
            assignments.note(self._start.layout, lane, assigned)
        if self._unwanted.is_set() and not isinstance(job, RecoverJob):
            return self._cancelled()
        answer_to(actor.begin.remote(lane, self._job_for(node)), actor)
        with self._mutex:
            self._actor = actor
            self._forward_cancel()
        result = self._follow(node, actor)
        if on_node_actor and role_of(lane) is Role.LANE:
            with suppress(RayError):
                answer_to(actor.release_lane.remote(lane), actor)
        return result

    def _job_for(self, node: Node) -> Job:
        """Gives the job the node's own path to each agent, and drops a session that another node has."""

        def there(agent_choice: AgentChoice) -> AgentChoice:
            command = node.availability.specs[agent_choice.spec.name].command
            return AgentChoice(replace(agent_choice.spec, command=command), agent_choice.model)

        job = self.job
        if isinstance(job, JudgeJob):
            return replace(job, agent_choice=there(job.agent_choice))
        if isinstance(job, AttemptJob) and job.agent_choice:
            same_node = job.resume and self._sessions.get(job.resume.id) == node.id
            return replace(
                job, agent_choice=there(job.agent_choice), resume=job.resume if same_node else None
            )
        return job

    def _follow(self, node: Node, actor: Actor) -> Result:
        while True:
            update: JobUpdate = answer_to(actor.poll.remote(self.lane), actor)
            for chunk in update.logs:
                logs.store(self._logs, chunk)
            for activity in update.activities:
                self._deliver(activity)
            if update.workers_log:
                with (self._logs / WORKERS_LOG).open("ab") as file:
                    file.write(f"On {node.name}:\n".encode() + update.workers_log)
            if packed := update.packed:
                packs.take(Git(self._start.layout.git_dir), io.BytesIO(packed.pack), packed.refs)
                node.note_received(packed.refs.values(), len(packed.pack))
            if update.result:
                return self._with_node_name(update.result, node)

    def _with_node_name(self, result: Result, node: Node) -> Result:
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
        messages: SimpleQueue[object] = SimpleQueue()
        with closing(LocalExecutor(self._start.layout, self._start.config.settings, messages.put)) as local:
            local.start(self._start.config, self._start.tip)
            local.submit(self.lane, self.job)
            with self._mutex:
                self._local = local
                self._forward_cancel()
            while not isinstance(result := messages.get(), Result):
                if isinstance(result, Exception):
                    raise result
            return result


def _commits(job: Job) -> Iterator[str]:
    if isinstance(job, RecoverJob):
        return
    if not isinstance(job, JudgeJob):
        yield job.base
    if not isinstance(job, AttemptJob):
        yield job.commit
    if isinstance(job, CheckJob):
        yield from (owner.commit for owner in job.owners.values() if owner.commit and not owner.landed)
    if work := job.progress.work if isinstance(job, AttemptJob) else job.work:
        yield from (work.base, work.commit)

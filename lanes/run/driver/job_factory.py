"""Turns the scheduler's commands into jobs that hold all that a worker needs."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property

from msgspec.structs import replace

from lanes.board import origins
from lanes.board.encoding import decode
from lanes.board.graph import nearest_blockers
from lanes.board.items import fill
from lanes.board.splitting import parts_of, why_not_split
from lanes.board.store import Board
from lanes.model.attempts import Progress, Purpose, Work
from lanes.model.errors import LanesError
from lanes.model.globs import matcher
from lanes.model.jobs import AttemptJob, CheckJob, JudgeJob, Owner
from lanes.model.settings import Settings
from lanes.model.tasks import Kind, Status, Task
from lanes.process.files import is_locked
from lanes.run.agent_set import AgentSet
from lanes.schedule.messages import StartAttempt, StartCheck, StartJudge


class JobFactory:
    def __init__(
        self,
        board: Board,
        settings: Settings,
        agent_set: AgentSet,
        instructions: str | None,
        terminal: str | None,
        tasks: Iterable[Task] = (),
    ) -> None:
        self._files_of_run = origins.files_of(board.layout.checkout, tasks)
        self._board = board
        self._settings = settings
        self._agent_set = agent_set
        self._instructions = instructions
        self._terminal = terminal
        self._prompt_file_text = ""

    def attempt(self, start: StartAttempt) -> AttemptJob:
        """Raises LanesError for a task that cannot be attempted as it stands."""
        task = start.task
        matcher(task.scope)
        job = AttemptJob(
            id=start.assignment.job_id,
            attempt_id=start.assignment.attempt_id,
            number=task.attempts + 1,
            task=task,
            progress=start.progress,
            base=start.base,
            board_files=self._board_files_of(task),
        )
        if not start.agent:
            return job
        request = start.progress.manual_request
        model = task.model or (request.model if request and request.agent == start.agent else None)
        self._agent_set.require_judge(start.agent, model)
        templates = (self._read_prompt_file(), self._instructions)
        resumes = self._settings.continue_sessions or start.progress.conversation
        return replace(
            job,
            agent_choice=self._agent_set.agent_choice(start.agent, model),
            instructions="\n\n".join(fill(template, task) for template in templates if template),
            blockers=tuple(self._blockers(task)),
            resume=start.progress.session if resumes else None,
            terminal=self._terminal_for(start.progress),
            whole=self._whole(task),
            may_split=task.kind is Kind.CHANGE and not why_not_split(self._board, task),
        )

    def _board_files_of(self, task: Task) -> tuple[str, ...]:
        """The task's own file and those of the run. A task from a file also gets all the board's files."""
        own = origins.paths_of(self._board.layout.checkout, origins.source_of(self._board, task))
        return tuple(dict.fromkeys((*own, *self._files_of_run, *(self._files_of_board if own else ()))))

    @cached_property
    def _files_of_board(self) -> list[str]:
        return origins.files_of(self._board.layout.checkout, self._board.tasks(long_answers=False))

    def _terminal_for(self, progress: Progress) -> str | None:
        request = progress.manual_request
        if not (request and request.terminal and progress.purpose is Purpose.CONTINUE):
            return self._terminal
        # By now that terminal may be anybody's.
        if not is_locked(self._board.layout.terminal_lock(request.terminal)):
            raise LanesError("the `lanes continue` that asked for a conversation has ended")
        return request.terminal

    def _whole(self, part: Task) -> Task | None:
        whole = self._board.get(part.part_of) if part.part_of else None
        return whole and Task(id=whole.id, title=whole.title, body=whole.body)

    def check(self, start: StartCheck) -> CheckJob:
        paths = tuple(sorted({path for work in start.works.values() for path in work.paths}))
        task = start.task
        work = start.works[task.id] if task else None
        # These run even if the change touches none of their `paths`.
        retested = start.checks[-1:] if start.tests else ()
        needed = start.checks if start.every_check or not start.works else retested
        return CheckJob(
            id=start.job_id,
            base=start.base,
            commit=start.commit,
            paths=paths,
            checks=tuple(
                check
                for check in start.checks
                if not check.paths or check in needed or any(map(matcher(check.paths), paths))
            ),
            retries=start.retries,
            held_out_for=tuple(start.works) if start.held_out and not start.tests else (),
            task=task,
            work=work,
            number=max(1, task.attempts) if task else None,
            tests=start.tests,
            owners={
                check.task_id: self._owner(check.task_id, start.works.get(check.task_id))
                for check in start.checks
                if check.task_id and not (task and start.works.keys() == {task.id} == {check.task_id})
            },
        )

    def _owner(self, task_id: str, work: Work | None) -> Owner:
        """What a task's own check is told of that task: its saved work, or else the commit that landed."""
        task = self._board.get(task_id)
        owner = Owner(number=max(1, task.attempts) if task else 1)
        is_done = task and task.status is Status.DONE
        if work := work or (None if is_done else self._board.progress(task_id).work):
            return replace(owner, commit=work.commit if work.paths else None, response=work.response)
        landed = (attempt.landed_commit for attempt in reversed(self._board.attempts(task_id)))
        response = task.response if task else None
        return replace(owner, commit=next(filter(None, landed), None), landed=True, response=response or "")

    def judge(self, start: StartJudge) -> JudgeJob:
        return JudgeJob(
            id=start.job_id,
            commit=start.commit,
            task=start.task,
            work=start.work,
            number=max(1, start.task.attempts),
            agent_choice=self._agent_set.agent_choice(start.agent),
            exchanges=self._board.progress(start.task.id).exchanges,
            whole=self._whole(start.task),
            parts=tuple(
                Task(id=each.id, title=each.label, commit=each.commit)
                for each in parts_of(self._board, start.task)
            ),
        )

    def _read_prompt_file(self) -> str:
        if name := self._settings.prompt:
            # An editor may be saving it at this moment, and then the last text serves.
            with suppress(OSError, LanesError):
                self._prompt_file_text = decode((self._board.layout.checkout / name).read_bytes(), name)
        return self._prompt_file_text

    def _blockers(self, task: Task) -> Iterator[Task]:
        for blocker in nearest_blockers(
            task, self._board.get, lambda blocker: blocker.kind is not Kind.CONTAINER
        ):
            if blocker.status is not Status.DONE and (work := self._board.progress(blocker.id).work):
                blocker = replace(blocker, response=work.response)
            yield Task(id=blocker.id, title=blocker.label, response=blocker.response)

"""What a run would do: its order, its command lines and its first prompt. It changes nothing."""

import os
from pathlib import Path

from msgspec import Struct

from lanes.agents.passes import AgentPass, command_line
from lanes.board.selection import Selection, choose
from lanes.board.store import Board
from lanes.git.command import Git
from lanes.git.identity import find_identity
from lanes.lane.prompt import build_prompt, visible_checks
from lanes.lane.site import run_secrets, worker_name, worktrees_folder
from lanes.model.attempts import Assignment, Stage
from lanes.model.errors import LanesError
from lanes.model.jobs import AttemptJob
from lanes.model.layout import Layout
from lanes.model.settings import Settings
from lanes.model.tasks import Kind, Status
from lanes.model.text import one_line
from lanes.plan.planner import Planner, Step, recorded_pace
from lanes.process.log import Mask
from lanes.run.agent_set import AgentSet
from lanes.run.driver.board_feed import BoardFeed
from lanes.run.driver.job_factory import JobFactory
from lanes.run.startup import repository
from lanes.schedule.messages import StartAttempt
from lanes.settings.resolve import lane_count


class DryRun(Struct, frozen=True, kw_only=True):
    schema_version: int = 1
    target: str
    base: str
    lanes: int
    order: list[Step]  # if every attempt passes, and takes as long as expected
    saved: list[str]  # tasks whose saved work needs no agent
    left_out: dict[str, str]
    copy: tuple[str, ...]
    setup: list[str]
    checks: list[str]
    commands: dict[str, list[str]]  # of each agent's first pass
    first_prompt: str | None
    warnings: list[str]


def rehearse(layout: Layout, settings: Settings, selection: Selection) -> DryRun:
    git, agent_set = Git(layout.checkout), AgentSet(layout, settings)
    repository.require_git(git)
    target, identity = repository.find_target(git, settings.target), find_identity(git)
    tip = repository.find_tip(git, target, create=False)
    repository.check_settings(layout, settings, tip)
    lanes = 1 if settings.live else lane_count(settings)
    with (
        Board(layout) as board,
        board.rolled_back(),
    ):
        chosen = choose(board, selection)
        entries = BoardFeed(board, chosen.task_ids).read()
        planner = Planner(entries, settings, recorded_pace(board))
        order = planner.order(lanes)[: settings.max_iterations]
        job_factory = JobFactory(board, settings, agent_set, chosen.instructions, None)
        firsts: dict[str, tuple[Step, AttemptJob]] = {}
        for step in order:
            if step.agent not in firsts:
                task, progress = board.task(step.task_id), board.progress(step.task_id)
                assignment = Assignment("dry-run", step.lane, "dry-run")
                start = StartAttempt(
                    assignment=assignment, task=task, progress=progress, base=tip, agent=step.agent
                )
                firsts[step.agent] = step, job_factory.attempt(start)
    config = repository.lane_config(layout, settings, layout.records, identity, chosen.own_files)
    mask = Mask(run_secrets(layout, config, tip)).text
    warnings = [*chosen.warnings, *filter(None, (repository.unseen_edits(layout, config),))]
    commands = {}
    for agent, (step, job) in firsts.items():
        if fault := agent_set.pool(agent).dropped:
            warnings.append(f"{agent} cannot start: {fault}")
        try:
            commands[agent] = list(map(mask, command_line(_pass(layout, settings, step.lane, job))))
        except LanesError as error:
            warnings.append(f"{agent} cannot do task {one_line(step.task_id)}: {error}")
    return DryRun(
        target=target,
        base=tip,
        lanes=lanes,
        order=order,
        saved=[
            task.id
            for task, progress in entries
            if task.status is Status.IN_PROGRESS and progress.stage is not Stage.AGENT
        ],
        left_out=planner.left_out(),
        copy=config.copied,
        setup=list(map(mask, settings.setup)),
        checks=[mask(check.command) for check in settings.check],
        commands=commands,
        first_prompt=next((mask(build_prompt(job, settings)) for _, job in firsts.values()), None),
        warnings=warnings,
    )


def _pass(layout: Layout, settings: Settings, lane: int, job: AttemptJob) -> AgentPass:
    assert job.agent_choice
    return AgentPass(
        spec=job.agent_choice.spec,
        model=job.agent_choice.model,
        prompt=build_prompt(job, settings),
        directory=worktrees_folder(layout) / worker_name(lane),
        scratch=Path("$TMPDIR"),
        env=os.environ | settings.env,
        timeout=settings.timeout,
        max_turns=settings.max_turns,
        max_cost=settings.max_attempt_cost,
        checks=visible_checks(job.task, settings),
        read_only=job.task.kind is not Kind.CHANGE,
    )

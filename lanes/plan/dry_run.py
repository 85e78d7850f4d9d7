"""What a run would do: its order, its command lines and its first prompt. It changes nothing."""

import os
from contextlib import closing
from pathlib import Path

from msgspec import Struct

from lanes.agents.passes import AgentPass, command_line
from lanes.board.selection import Selection
from lanes.board.store import Board
from lanes.lane.environment.task_paths import TaskPaths
from lanes.lane.prompt import build_prompt, visible_checks
from lanes.lane.sandbox.trial import trial_sandbox
from lanes.lane.site import run_secrets, worker_name, worktrees_folder
from lanes.model.attempts import Assignment, Stage
from lanes.model.errors import LanesError
from lanes.model.jobs import AttemptJob
from lanes.model.layout import Layout
from lanes.model.remotes import Route
from lanes.model.settings import Settings
from lanes.model.tasks import Kind, Status
from lanes.model.text import one_line
from lanes.plan.planner import Planner, Step, recorded_pace
from lanes.process.log import Mask
from lanes.run.driver.job_factory import JobFactory
from lanes.run.startup import repository
from lanes.run.startup.startup import Prepared, Startup, other_run_error, require_for_a_plan
from lanes.schedule.messages import StartAttempt


class DryRun(Struct, frozen=True, kw_only=True):
    schema_version: int = 1
    target: str
    base: str
    remote: Route  # what it would fetch and push, and whether work would leave as pull requests
    lanes: int
    order: list[Step]  # if every attempt passes, and takes as long as expected
    saved: list[str]  # tasks whose saved work needs no agent
    left_out: dict[str, str]
    copy: tuple[str, ...]
    setup: list[str]
    checks: list[str]
    commands: dict[str, list[str]]  # the command line of each agent's first pass
    first_prompt: str | None
    warnings: list[str]
    refusal: str | None  # why a run would not start as things are


def dry_run(layout: Layout, settings: Settings, selection: Selection) -> DryRun:
    """Raises the LanesError with which a run would refuse to begin.

    What is only wrong with this machine or this moment is a warning, such as a missing agent or another run.
    The plan is then still of use for another machine, or as a look ahead.
    """
    with closing(Startup(layout, settings, selection)) as startup:
        refusal = require_for_a_plan(startup.all_requirements())
        with Board(layout) as board, startup.preview(board) as prepared:
            planner = Planner(prepared.entries, settings, recorded_pace(board, settings))
            order = planner.order(startup.lanes)[: settings.max_iterations]
            firsts = _first_jobs(board, startup, prepared, order)
    config, tip = prepared.config, prepared.tip
    mask = Mask(run_secrets(layout, config, tip)).text
    refusal = refusal or other_run_error(layout) or prepared.refusal
    if prepared.stop and not refusal:
        refusal = prepared.stop.detail
    warnings = [f"A run would not start. {refusal}"] if refusal else []
    warnings += (notice.text for notice in prepared.notices if notice.level == "warning")
    if edits := repository.unseen_edits(layout, config):
        warnings.append(edits)
    if settings.hooks.get("PRE_RUN"):
        warnings.append("A run begins with its PRE_RUN hooks. A dry run does not, so it lacks what they add.")
    commands = {}
    for agent, (step, job) in firsts.items():
        try:
            commands[agent] = list(map(mask, command_line(_pass(layout, settings, step.lane, job))))
        except LanesError as error:
            warnings.append(f"{agent} cannot do task {one_line(step.task_id)}: {error}")
    return DryRun(
        target=startup.target,
        base=tip,
        remote=startup.team.route,
        lanes=startup.lanes,
        order=order,
        saved=[
            task.id
            for task, progress in prepared.entries
            if task.status is Status.IN_PROGRESS and progress.stage in (Stage.GATES, Stage.LANDING)
        ],
        left_out=planner.left_out(),
        copy=config.copied,
        setup=list(map(mask, settings.setup)),
        checks=[mask(check.command) for check in settings.check],
        commands=commands,
        first_prompt=next((mask(build_prompt(job, settings)) for _, job in firsts.values()), None),
        warnings=warnings,
        refusal=refusal,
    )


def _first_jobs(
    board: Board, startup: Startup, prepared: Prepared, order: list[Step]
) -> dict[str, tuple[Step, AttemptJob]]:
    """The first step and job of each agent."""
    instructions, tasks = prepared.chosen.instructions, (task for task, _ in prepared.entries)
    job_factory = JobFactory(board, startup.settings, startup.agent_set, instructions, None, tasks)
    entries = {task.id: (task, progress) for task, progress in prepared.entries}
    firsts: dict[str, tuple[Step, AttemptJob]] = {}
    for step in order:
        if step.agent not in firsts:
            task, progress = entries[step.task_id]
            assignment = Assignment("dry-run", step.lane, "dry-run")
            start = StartAttempt(
                assignment=assignment, task=task, progress=progress, base=prepared.tip, agent=step.agent
            )
            paths = TaskPaths(prepared.config, worktrees_folder(startup.layout) / worker_name(step.lane))
            firsts[step.agent] = step, paths.job(job_factory.attempt(start))
    return firsts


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
        sandbox=trial_sandbox(settings, layout),
    )

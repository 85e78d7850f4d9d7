"""The first half of an attempt: reset the worktree, carry saved work over to the base, and run the agent."""

import time
from pathlib import Path

from msgspec.structs import replace

from lanes.agents.catalog import can_resume
from lanes.agents.passes import AgentPass, run_pass
from lanes.agents.request import CannotResume
from lanes.git.additions import KeepBoth
from lanes.git.merge import Merged, merge_trees
from lanes.lane.environment.own_command import path_with_lanes
from lanes.lane.environment.setup import Setup
from lanes.lane.environment.variables import task_variables
from lanes.lane.follow_ups import FOLLOW_UPS
from lanes.lane.gates.commit_hooks import CommitHooks
from lanes.lane.journal import Begun
from lanes.lane.prompt import Files, build_prompt, describe_conflict, visible_checks
from lanes.lane.sandbox.policy import for_agent
from lanes.lane.workspace import Cancelled, JobContext, Workspace
from lanes.model.agents import AgentReport, Ending
from lanes.model.attempts import Failure, Gate, Phase
from lanes.model.errors import LanesError
from lanes.model.globs import matcher
from lanes.model.jobs import AttemptJob
from lanes.model.tasks import Kind
from lanes.model.text import listed

_LOG_OF_WHAT_LANDED = (
    "log",
    "--no-show-signature",
    "-n20",
    "--format=%h %s [%(trailers:key=Lanes-Task,valueonly,separator=%x20)]",
)


class AttemptStarter:
    def __init__(self, workspace: Workspace, setup: Setup, hooks: CommitHooks) -> None:
        self._workspace = workspace
        self._setup = setup
        self._hooks = hooks

    def prepare(self, context: JobContext, job: AttemptJob) -> tuple[Begun, tuple[str, ...]] | Failure:
        """Readies the files. Returns what to journal, and the paths that conflict."""
        workspace = self._workspace
        if failure := self._setup.prepare(context, job.base, for_agent=True):
            raise LanesError(f"Set-up failed, so no task was charged: {failure.summary}. Log: {failure.log}")
        if job.agent_choice and job.task.kind is Kind.CHANGE:
            agent = job.agent_choice.spec.name
            if _is_all_protected(job.task.scope, workspace.config.protected):
                summary = f"All of its scope ({listed(job.task.scope)}) is protected, so no agent was paid"
                return Failure(gate=Gate.TASK, summary=f"{summary}. Change one of the two", final=True)
            if failure := self._hooks.preflight(context, job.task, job.attempt_id, agent):
                return failure
        merged = self._merge_saved_work(job)
        stale = tuple(filter(matcher(tuple(workspace.settings.regenerate)), merged.conflicts))
        conflicts = tuple(path for path in merged.conflicts if path not in stale)
        if conflicts and not job.agent_choice:
            summary = f"It conflicts with newer work in {listed(conflicts)}"
            return Failure(gate=Gate.CONFLICT, summary=summary, paths=conflicts)
        self._setup.check_out(job.base, merged.tree)
        workspace.worktree.hand_over()
        workspace.worktree.take_files(job.base, stale)
        if context.cancel.requested:
            raise Cancelled
        return Begun(job, merged.tree, stale, time.time(), merged.kept_both), conflicts

    def run_agent(self, context: JobContext, begun: Begun, conflicts: tuple[str, ...]) -> AgentReport:
        with context.phase(Phase.AGENT), self._setup.watching_installs() as added:
            try:
                report = self._run_pass(context, begun, conflicts)
            except CannotResume:  # A new conversation needs the whole prompt.
                Path(self._workspace.site.logs, f"{begun.job.attempt_id}.prompt.md").unlink(missing_ok=True)
                afresh = replace(begun, job=replace(begun.job, resume=None))
                report = self._run_pass(context, afresh, conflicts)
        return replace(report, installed=tuple(added))

    def _merge_saved_work(self, job: AttemptJob) -> Merged:
        workspace, work = self._workspace, job.progress.work
        if not work or job.task.kind is not Kind.CHANGE:
            return Merged(workspace.objects.tree_of(job.base))
        base, ours, theirs = map(workspace.objects.tree_of, (work.base, job.base, work.commit))
        has_failed = bool(job.agent_choice and job.progress.failure and job.progress.failure.kept_both)
        keep_both = KeepBoth(workspace.settings, bool(job.task.checks), (work.base, job.base), has_failed)
        return merge_trees(workspace.worktree.git, workspace.objects, base, ours, theirs, keep_both)

    def _run_pass(self, context: JobContext, begun: Begun, conflicts: tuple[str, ...]) -> AgentReport:
        job = self._workspace.task_paths.job(begun.job)
        workspace, settings, work = self._workspace, self._workspace.settings, job.progress.work
        assert job.agent_choice
        conflict = ""
        if conflicts and work:
            commits = f"{work.base}..{job.base}"
            landed = workspace.worktree.git.ask(*_LOG_OF_WHAT_LANDED, commits, "--", *conflicts[:50])
            conflict = describe_conflict(conflicts, landed or "")
        spec, directory = job.agent_choice.spec, workspace.worktree.path
        resume = job.resume if job.resume and can_resume(spec, job.resume, directory) else None
        files = Files(
            conflict=conflict,
            kept_both=begun.kept_both,
            removed_packages=self._setup.removed_packages(work) if work else [],
            moved_to=str(directory) if resume and resume.directory != str(directory) else None,
        )
        prompt = build_prompt(replace(job, resume=resume), settings, files)
        request = job.progress.manual_request
        with workspace.log(f"{job.attempt_id}.prompt.md") as copy:
            copy.write(prompt.encode(errors="replace"))
        env = task_variables(job.task.id, job.number) | {"LANES_FOLLOW_UPS": str(workspace.temp / FOLLOW_UPS)}
        env["PATH"] = path_with_lanes(workspace.env["PATH"], workspace.temp)
        agent_pass = AgentPass(
            spec=spec,
            model=job.agent_choice.model,
            prompt=prompt,
            directory=directory,
            scratch=workspace.temp,
            also_writes=workspace.support_paths,
            env=workspace.env | env,
            timeout=(request and request.timeout) or settings.timeout,
            idle_timeout=None if request and job.terminal else settings.idle_timeout,
            max_turns=settings.max_turns,
            max_cost=settings.max_attempt_cost,
            checks=visible_checks(job.task, settings),
            read_only=job.task.kind is not Kind.CHANGE,
            resume=resume,
            terminal=job.terminal,
            sandbox=for_agent(workspace.sandbox, spec),
        )
        with workspace.log(f"{job.attempt_id}.log") as log_file:
            report = run_pass(agent_pass, log_file, context.cancel, context.act)
        if report.ending is Ending.FAILED:
            workspace.require_space()
        return report


def _is_all_protected(scope: tuple[str, ...], protected: tuple[str, ...]) -> bool:
    """Only plain files and whole folders count. A pattern with no slash in it may match at any depth."""
    if not scope or any(pattern.startswith("!") for pattern in protected):
        return False
    for pattern in scope:
        path = pattern.removesuffix("**").lstrip("/")
        inside = [f"{path}x", f"{path}x/y"] if path.endswith("/") else [path]
        if "/" not in pattern[:-1] or set(path) & set("*?[!") or not all(map(matcher(protected), inside)):
            return False
    return True

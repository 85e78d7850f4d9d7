"""The user's pre-commit and commit-msg hooks, as gates, and tried before an agent is paid."""

import os
import shlex
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from lanes.git.command import Git, join_paths, split_paths
from lanes.lane.gates.hook_trials import lacks_a_program, why_it_cannot_pass
from lanes.lane.message import commit_message
from lanes.lane.workspace import JobContext, Workspace
from lanes.lane.worktree.private.files import read_file
from lanes.model.attempts import Failure, Gate, Work
from lanes.model.errors import LanesError
from lanes.model.tasks import Task
from lanes.process.child import shell
from lanes.process.files import write_anew
from lanes.process.supervisor import Exit

_PLAIN_TASK = Task(id="task-1", title="Update the docs")
_OR_SKIP = "or skip the hooks with `commit_hooks = false`. No task was charged"


class CommitHooks:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._listed: dict[Gate, list[str]] = {}

    def _file(self, hook: Gate) -> Path:
        worktree = self._workspace.worktree
        return worktree.private.hook_file(hook, worktree.git_state.folder)

    def has(self, hook: Gate) -> bool:
        return self._workspace.settings.commit_hooks and bool(self._commands(hook))

    def run(self, context: JobContext, hook: Gate, *args: str) -> Failure | None:
        return self._failure(context, hook, self._run(context, hook, *args))

    def check_work(self, context: JobContext, task: Task, work: Work) -> tuple[str, Failure | None]:
        """Returns the message as the commit-msg hook left it. A refused body is dropped, to save a repair."""
        message, failure = self._check_message(context, work.message)
        template = self._workspace.settings.commit_message
        bare = commit_message(
            template, task, work.attempt_id, work.agent, work.session_id, waived=work.waived
        )
        if failure and bare != work.message:
            self._workspace.worktree.hand_over()
            message, failure = self._check_message(context, bare)
        # What is left is the title and the trailers, which no agent writes.
        return message, failure and replace(failure, final=True)

    def _check_message(self, context: JobContext, message: str) -> tuple[str, Failure | None]:
        """The hook may add to the message, but recovery needs its trailers."""
        file = self._workspace.temp / "COMMIT_EDITMSG"
        write_anew(file, message.encode(errors="replace"))
        failure = self.run(context, Gate.COMMIT_MSG, str(file))
        left = read_file(file)
        edited = left.content.decode(errors="replace").replace("\r\n", "\n") if left else ""
        trailers = message.rstrip("\n").rpartition("\n\n")[2].split("\n")
        return edited if all(trailer in edited for trailer in trailers) else message, failure

    def preflight(
        self, context: JobContext, task: Task | None, attempt_id: str, agent: str
    ) -> Failure | None:
        """Tries the hooks before an agent is paid.

        A refusal of this task's title is returned. A fault that would fail every task is raised. To tell
        them apart, the commit-msg hook also gets the message of a task with a harmless title.
        """
        if self.has(Gate.PRE_COMMIT):
            self._require_pre_commit(context)
        if not self.has(Gate.COMMIT_MSG):
            return None
        template = self._workspace.settings.commit_message

        def refusal(task: Task) -> Failure | None:
            self._workspace.worktree.hand_over()
            return self._check_message(context, commit_message(template, task, attempt_id, agent, None))[1]

        own = refusal(task) if task else None
        if task and not own:
            return None
        # A project may keep the bare title as its template, and write titles that follow the hook's rules.
        conventional = replace(_PLAIN_TASK, title="chore: update the docs")
        general = refusal(_PLAIN_TASK)
        if general and not (task and self._titles_keep_rules() and not refusal(conventional)):
            subject = commit_message(template, _PLAIN_TASK, attempt_id, agent, None).partition("\n")[0]
            raise LanesError(
                f'Your commit-msg hook refuses a message such as "{subject}": {_gist(general)}. Set '
                f'`commit_message` to suit it, such as "chore: {{title_lower}}", {_OR_SKIP}. '
                f"Log: {general.log}"
            )
        if not own:
            return None
        summary = f"The commit-msg hook refuses its title, so no agent was paid: {_gist(own)}. Edit the title"
        return replace(own, summary=summary, final=True)

    def _titles_keep_rules(self) -> bool:
        """Whether some task has landed with its bare title, so that the template is not at fault."""
        return bool(self._workspace.worktree.git.ask("log", "-n1", "--format=%H", "--grep=^Lanes-Task: "))

    def _require_pre_commit(self, context: JobContext) -> None:
        """Tries it once a lane, and again when it changes."""
        workspace = self._workspace
        proof = workspace.worktree.notes / "pre-commit-tried"
        file, commands = self._file(Gate.PRE_COMMIT), join_paths(self._commands(Gate.PRE_COMMIT))
        commands += b"confined" if workspace.sandbox else b""
        with suppress(OSError):
            changed_at = file.stat().st_mtime if file.exists() else 0
            if proof.stat().st_mtime >= changed_at and proof.read_bytes() == commands:
                return
        exit = why_it_cannot_pass(workspace, lambda: self._run(context, Gate.PRE_COMMIT))
        if exit and (failure := self._failure(context, Gate.PRE_COMMIT, exit)):
            if lacks_a_program(exit) or exit.stopped:
                fault, fix = "cannot run in a lane", "Give the lanes what it lacks with `setup`"
            else:
                fault = "refuses every commit in a lane, even your newest and one that adds a text file"
                fix = "Give it what it lacks with `setup` or `copy`, use --allow-red if a task fixes it"
            raise LanesError(
                f"Your pre-commit hook {fault}: {failure.summary}. {fix}, {_OR_SKIP}. Log: {failure.log}"
            )
        proof.write_bytes(commands)

    def _run(self, context: JobContext, hook: Gate, *args: str) -> Exit:
        """Starts the hook as git would, but not through `git hook run`.

        In a linked worktree git exports GIT_DIR to its hooks. That aims every git command of the hook at the
        lane's repository, so that a test's `git init` in a temporary folder would make it bare.
        """
        workspace, log_name = self._workspace, _log_name(context, hook)
        env = {
            "GIT_EDITOR": ":",
            "GIT_PREFIX": "",
            "GIT_EXEC_PATH": self._exec_path,
            "PATH": f"{self._exec_path}{os.pathsep}{workspace.env['PATH']}",
        }
        for command in self._commands(hook) or ["true"]:  # It may just have been removed.
            # The shell also runs a script that has no #! line, as git does.
            argv = [*shell(f'{command} "$@"'), hook, *args]
            exit = workspace.run(context, argv, log_name, workspace.settings.check_timeout, env)
            if not exit.ok:
                break
        return exit

    @cached_property
    def _exec_path(self) -> str:
        """git puts this folder on a hook's PATH, for scripts such as git-sh-setup."""
        return self._workspace.worktree.git("--exec-path")

    def _commands(self, hook: Gate) -> list[str]:
        file = self._file(hook)
        # One that set-up installed is put back before it runs, whatever an agent did to it.
        is_there = os.access(file, os.X_OK) or self._workspace.worktree.private.has_hook(file)
        own = [f"exec {shlex.quote(str(file))}"] if is_there else []
        if not self._config:
            return own
        return [] if self._config.get(f"hook.{hook}.enabled") == "false" else [*self._configured(hook), *own]

    @cached_property
    def _git(self) -> Git:
        """Do not read this before set-up has run, since set-up may be what installs the hooks."""
        worktree = self._workspace.worktree
        git = Git(worktree.path, settings=worktree.private.hook_settings())
        git.aim_at(worktree.git_state.folder, worktree.path)
        return git

    @cached_property
    def _config(self) -> dict[str, str]:
        return self._git.config(r"hook\..+\.(event|enabled)")

    def _configured(self, hook: Gate) -> list[str]:
        """The `hook.NAME.command` settings that git 2.54 and later run before the hook's file."""
        git = self._git
        if hook not in self._listed:
            # An older git refuses this command. A disabled hook is listed under a name that has no setting.
            names = split_paths(git.run("hook", "list", "-z", hook).stdout)
            self._listed[hook] = list(
                filter(None, (git.ask("config", f"hook.{name}.command") for name in names))
            )
        return self._listed[hook]

    def _failure(self, context: JobContext, hook: Gate, exit: Exit) -> Failure | None:
        if exit.ok:
            return None
        return self._workspace.failure(hook, f"the {hook} hook", exit, _log_name(context, hook))


def _log_name(context: JobContext, hook: Gate) -> str:
    return f"{hook}-{context.job_id}.log"


def _gist(failure: Failure) -> str:
    """Picks the line with the complaint, since commitlint ends with a link and husky with its exit code."""
    marked = (line for line in failure.output.splitlines() if "✖" in line)
    return " ".join(next(marked, failure.summary).split()).rstrip(".")

"""What a worker works with: its worktree, its temporary folder, its variables and its logs."""

import os
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec.structs import replace

from lanes.agents.advice import how_to_allow
from lanes.git.objects import Objects
from lanes.git.pruning import secure
from lanes.lane.environment.task_paths import TaskPaths
from lanes.lane.environment.variables import PYTHON_LAYER, lane_environment
from lanes.lane.follow_ups import file_asked_tasks
from lanes.lane.sandbox.places import home_of, temporary_roots
from lanes.lane.sandbox.policy import build_sandbox
from lanes.lane.site import lack_of_space, layout_of, worker_name
from lanes.lane.worktree.disk import remove
from lanes.lane.worktree.leftovers import Leftovers
from lanes.lane.worktree.private.config import withheld_settings
from lanes.lane.worktree.worktree import Worktree
from lanes.model.attempts import Failure, Gate, Phase, Span
from lanes.model.errors import LanesError
from lanes.model.jobs import Activity, LaneConfig, Site
from lanes.model.text import one_line
from lanes.process.cancel import Cancel
from lanes.process.child import Access, Child, Sandbox, shell
from lanes.process.files import private_dir
from lanes.process.log import CappedLog, Mask
from lanes.process.refusals import lacked_network, refused_path
from lanes.process.supervisor import Exit, Stopped, supervise

WORKERS_LOG = "workers.log"  # It gets the stderr of all workers.
_LONGEST_TEMP = 32  # a socket's whole path has room for about 100 bytes
_SPARE_CACHES = "caches"  # among a worktree's notes
_ASKED_TASKS = "asked-tasks.jsonl"
_SHOWN_TO_A_REPAIR = 8000  # characters from the end of a log


class Cancelled(Exception):
    """The job was told to end."""


class JobContext:
    """One job's cancellation, its timed phases, and its way to report progress."""

    def __init__(self, job_id: str, cancel: Cancel, notify: Callable[[Activity], None]) -> None:
        self.job_id = job_id
        self.cancel = cancel
        self.spans: list[Span] = []
        self._notify = notify

    @contextmanager
    def phase(self, phase: Phase, *, announce: bool = True) -> Iterator[None]:
        if announce:
            self._notify(Activity(self.job_id, phase))
        start = time.time()
        try:
            yield
        finally:
            self.spans.append(Span(phase, start, time.time()))

    def act(self, action: str) -> None:
        self._notify(Activity(self.job_id, action=action))


class Workspace:
    def __init__(self, config: LaneConfig, site: Site, number: int) -> None:
        self.config = config
        self.settings = config.settings
        self.site = site
        self.layout = layout_of(site)
        self.objects = Objects(self.layout.git_dir)
        path = Path(site.worktrees, worker_name(number))
        leftovers = Leftovers(self.settings.keep, path.parent / "notes")
        withheld = withheld_settings(sandbox=self.settings.sandbox, forge=site.has_forge_login)
        self.worktree = Worktree(self.layout, path, leftovers, self.objects, config.target, withheld)
        self.temp = _temporary_folder(path.parent / "notes" / f"{path.name}.temp", self._temporary_root)
        self.env = lane_environment(config, self.layout, number, path, self.worktree.notes, self.temp)
        self.env |= {
            name: value
            for name, value in self.worktree.private.variables.items()
            if name not in self.settings.env
        }
        self.task_paths = TaskPaths(config, path)
        self.mask = Mask(secret for secret, _ in site.secrets)
        spare = self.worktree.notes / _SPARE_CACHES
        reads = (self.worktree.notes / PYTHON_LAYER, self.worktree.private.folder)
        self.sandbox = build_sandbox(self.settings, self.layout, spare, reads, config.hidden)
        if self.sandbox:
            self.worktree.scanner.access = self._access(self.sandbox)

    def close(self) -> None:
        self.worktree.close()
        self.objects.close()
        remove(self.temp)

    @property
    def support_paths(self) -> tuple[Path, ...]:
        """What `pip install` and `git add` write outside the worktree, when they run in it."""
        notes = self.worktree.notes
        # A sandbox would make a missing layer, which would then look like an agent's install.
        layer = filter(os.path.isdir, (notes / PYTHON_LAYER,))
        return *layer, notes / _SPARE_CACHES, self.worktree.private.folder

    def _access(self, sandbox: Sandbox | None) -> Access:
        return Access(writes=(self.worktree.path, self.temp, *self.support_paths), sandbox=sandbox)

    def _temporary_root(self) -> Path:
        """A sandbox hides the other lanes' temporary folders only in a place that it makes private."""
        roots = (Path(tempfile.gettempdir()).resolve(), Path("/tmp"))
        usable = (
            temporary_roots(self.layout.checkout, home_of(os.environ)) if self.settings.sandbox else roots
        )
        short = (root for root in usable if len(str(root)) <= _LONGEST_TEMP and os.access(root, os.W_OK))
        return next(short, roots[0])

    def keep_commit(self, ref: str, commit: str, parent: str) -> None:
        """Puts a new commit under a ref. A GitError may mean that `git gc` pruned some of it first."""
        self.worktree.git_state.set_ref(ref, commit)
        secure(self.layout.git_dir, self.objects, commit, parent)

    def empty_temp(self) -> None:
        for name in os.listdir(private_dir(self.temp)):
            remove(self.temp / name)

    def log(self, name: str) -> CappedLog:
        return CappedLog(Path(self.site.logs, name), self.settings.max_log_mb << 20, self.mask)

    def shown(self, log_name: str) -> str:
        """Where the user finds that log."""
        return f"{self.config.logs}/{log_name}"

    def run(
        self,
        context: JobContext,
        argv: Sequence[str],
        log_name: str,
        timeout: float,
        env: Mapping[str, str],
        *,
        is_check: bool = False,
    ) -> Exit:
        """Runs a command in the worktree. It raises if the job is cancelled, or the disk is full."""
        if context.cancel.requested:
            raise Cancelled
        sandbox, asked = self.sandbox, self.temp / _ASKED_TASKS
        if sandbox:
            sandbox = replace(sandbox, network=self.settings.check_network or not is_check)
            env = {**env, "LANES_FOLLOW_UPS": str(asked)}
        child = Child(
            argv=argv,
            env={**self.env, **env},
            directory=self.worktree.path,
            timeout=timeout,
            access=self._access(sandbox),
        )
        with self.log(log_name) as log:
            exit = supervise(child, log, cancel=context.cancel)
        if sandbox and "LANES_HELD_OUT_DIR" not in env:  # Agents read the board, so those tests file nothing.
            file_asked_tasks(asked, self.layout, env.get("LANES_TASK_ID", self.config.run_id), self.mask)
        if exit.stopped is Stopped.CANCELLED:
            raise Cancelled
        if not exit.ok:
            self.require_space()
        return exit

    def run_until_failure(
        self, context: JobContext, gate: Gate, commands: Iterable[str], env: Mapping[str, str]
    ) -> Failure | None:
        """Runs the shell commands of `setup` or `regenerate` in turn."""
        log_name = f"{gate}-{context.job_id}.log"
        for command in commands:
            exit = self.run(context, shell(command), log_name, self.settings.setup_timeout, env)
            if not exit.ok:
                return self.failure(gate, command, exit, log_name)
        return None

    def lack_of_space(self) -> str | None:
        return lack_of_space(
            (self.site.git_dir, self.site.worktrees, self.site.logs), self.settings.min_free_mb
        )

    def require_space(self) -> None:
        if lack := self.lack_of_space():
            raise LanesError(lack)

    def failure(self, gate: Gate, command: str, exit: Exit, log_name: str) -> Failure:
        summary = f"`{one_line(self.mask.text(command), 120)}` {exit.describe()}"
        failure = Failure(
            gate=gate,
            summary=f"{summary}: {one_line(exit.last_line, 160)}" if exit.last_line else summary,
            output=exit.output[-_SHOWN_TO_A_REPAIR:],
            log=self.shown(log_name),
        )
        return self.with_refusal(failure, exit)

    def with_refusal(self, failure: Failure, exit: Exit) -> Failure:
        """Adds what the sandbox refused, if the output shows that."""
        is_check = failure.gate not in (Gate.SETUP, Gate.PRE_COMMIT, Gate.COMMIT_MSG, Gate.REGENERATE)
        hint = None
        if self.sandbox and (path := refused_path(exit.output)):
            fix = how_to_allow(self.env, self._access(self.sandbox), path)
            hint = f"The sandbox refused a write to {one_line(path, 200)}{fix}"
        elif is_check and not self.settings.check_network and lacked_network(exit.output):
            hint = "Checks have no network. Fetch what it needs in `setup`, or set check_network = true"
        if not hint or hint in failure.summary:
            return failure
        return replace(failure, summary=f"{failure.summary.rstrip('.')}. {hint}")


def _temporary_folder(link: Path, root: Callable[[], Path]) -> Path:
    """It is not beside the worktree, since a long path breaks sockets. A dead worker's folder is reused."""
    with suppress(OSError):
        folder = link.readlink()
        if not folder.is_symlink() and folder.stat().st_uid == os.getuid():
            return folder
    remove(link)
    link.symlink_to(folder := Path(tempfile.mkdtemp(prefix="lanes-", dir=root())).resolve())
    return folder

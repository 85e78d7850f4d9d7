"""Three simpler ways to drain a board. They keep no records, and their clocks start with Python loaded."""

import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from lanes.bench.results import Timing
from lanes.bench.scratch_repo import TARGET, ScratchRepo
from lanes.bench.workloads import AGENT, OUTPUT_FOLDER, SHARED_FILE, ScriptedTask
from lanes.git.command import Git
from lanes.model.errors import LanesError
from lanes.process.child import Access, Child, TimedOut, capture, shell

_REF = f"refs/heads/{TARGET}"
_SLACK = 3600.0  # A script may take this many seconds longer than it means to.


class _Agents:
    """Runs the same scripted agent as the lanes do, twice if it fails, then commits and checks."""

    def __init__(self, repo: ScratchRepo, check: str | None) -> None:
        self._env = repo.env
        self._check = check
        self._pass_seconds: list[float] = []
        self._tried: set[str] = set()

    def perform(self, task: ScriptedTask, git: Git) -> None:
        is_first = task.id not in self._tried
        self._tried.add(task.id)
        if self._run_agent(task, git, attempt=1 if is_first else 2) != 0 and is_first:
            self._run_agent(task, git, attempt=2)
        _commit(git, task)
        self.check(git.directory)

    def _run_agent(self, task: ScriptedTask, git: Git, attempt: int) -> int:
        self._pass_seconds.append(task.seconds)
        env = self._env | {"LANES_TASK_ID": task.id, "LANES_ATTEMPT": str(attempt)}
        return _run(AGENT, git.directory, env, task.seconds + _SLACK)

    def check(self, directory: Path) -> None:
        if self._check:
            _run(self._check, directory, self._env, _SLACK)

    def timing(self, began: float, done: int) -> Timing:
        return Timing(time.perf_counter() - began, done, len(self._pass_seconds), sum(self._pass_seconds))


def serial(repo: ScratchRepo, scripted: list[ScriptedTask], check: str | None) -> Timing:
    """One task after another, in the checkout itself."""
    agents = _Agents(repo, check)
    _warm(repo.git)
    began = time.perf_counter()
    for task in scripted:
        agents.perform(task, repo.git)
    return agents.timing(began, len(scripted))


def waves(repo: ScratchRepo, scripted: list[ScriptedTask], check: str | None, lanes: int) -> Timing:
    """All ready tasks go through a pool, each in a fresh worktree. After the barrier, they are merged.

    A task that conflicts runs again in the next wave.
    """
    agents, git, listing = _Agents(repo, check), repo.git, threading.Lock()

    def work(task: ScriptedTask) -> str:
        own = Git(repo.root / task.name)
        with listing:  # git does not guard its list of worktrees
            git("worktree", "add", "-q", "--detach", "--no-checkout", str(own.directory), TARGET)
        own("reset", "-q", "--hard")
        agents.perform(task, own)
        commit = own("rev-parse", "HEAD")
        shutil.rmtree(own.directory)
        return commit

    done: set[str] = set()
    began, pool = time.perf_counter(), ThreadPoolExecutor(lanes)
    try:
        while wave := [each for each in scripted if each.name not in done and done.issuperset(each.after)]:
            commits, tip = list(pool.map(work, wave)), git("rev-parse", _REF)
            for task, commit in zip(wave, commits, strict=True):
                if landed := _land(git, tip, commit, task):
                    tip = landed
                    done.add(task.name)
            git("worktree", "prune")
            git("reset", "-q", "--hard")
            agents.check(git.directory)
    finally:
        pool.shutdown(cancel_futures=True)
    return agents.timing(began, len(done))


def bare_git(repo: ScratchRepo, scripted: list[ScriptedTask]) -> Timing:
    """What git alone costs: no agent, no sleep and no check. Making the worktree is off the clock."""
    git, setting_up = Git(repo.root / "warm"), time.perf_counter()
    repo.git("worktree", "add", "-q", "--detach", str(git.directory), TARGET)
    startup = time.perf_counter() - setting_up
    _warm(git)
    tip, began = git("rev-parse", _REF), time.perf_counter()
    for task in scripted:
        git("reset", "-q", "--hard", tip)
        (git.directory / OUTPUT_FOLDER / task.name).write_text(f"{task.name}\n")
        if task.shares:
            with (git.directory / SHARED_FILE).open("a") as shared:
                shared.write(f"{task.name}\n")
        _commit(git, task)
        tip = _land(git, tip, "HEAD", task) or tip
    seconds = time.perf_counter() - began
    return Timing(seconds, len(scripted), len(scripted), 0.0, startup, len(scripted) / seconds)


def _run(script: str, directory: Path, env: dict[str, str], timeout: float) -> int:
    access = Access(writes=(directory,))
    child = Child(
        argv=shell(script), env=env, directory=directory, timeout=timeout, access=access, foreground=True
    )
    try:
        return capture(child).returncode
    except TimedOut:
        raise LanesError(f"A script of the benchmark was still running after {timeout:g} s.") from None


def _warm(git: Git) -> None:
    """git reads every file again that was written in the same second as its index."""
    time.sleep(1.02 - time.time() % 1)
    git("update-index", "--refresh", "--force-write-index")


def _commit(git: Git, task: ScriptedTask) -> None:
    git("add", "-A")
    git("commit", "-q", "-m", task.name)


def _land(git: Git, tip: str, commit: str, task: ScriptedTask) -> str | None:
    if not (tree := git.ask("merge-tree", "--write-tree", tip, commit)):
        return None
    landed = git("commit-tree", tree, "-p", tip, "-m", task.name)
    git("update-ref", _REF, landed, tip)
    return landed

"""Three simpler ways to drain a board. They keep no records, and their clocks start with Python loaded."""

import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from lanes.bench.arena import TARGET, Arena
from lanes.bench.results import Timing
from lanes.bench.workloads import AGENT, OUTPUT_FOLDER, SHARED_FILE, Chore
from lanes.git.command import Git
from lanes.model.errors import LanesError
from lanes.process.child import Access, Child, TimedOut, capture, shell

_REF = f"refs/heads/{TARGET}"
_SLACK = 3600.0  # A script may take this many seconds longer than it means to.


class _Agents:
    """Runs the same scripted agent as the lanes do, until it succeeds, then commits and checks."""

    def __init__(self, arena: Arena, check: str | None) -> None:
        self._env = arena.env
        self._check = check
        self._pass_seconds: list[float] = []
        self._tried: set[str] = set()

    def perform(self, chore: Chore, git: Git) -> None:
        failed = True
        while failed:
            told = {"LANES_TASK_ID": chore.id, "LANES_ATTEMPT": "2" if chore.id in self._tried else "1"}
            self._tried.add(chore.id)
            self._pass_seconds.append(chore.seconds)
            code = _run(AGENT, git.directory, self._env | told, chore.seconds + _SLACK)
            failed = code != 0 and told["LANES_ATTEMPT"] == "1"
        _commit(git, chore)
        self.check(git.directory)

    def check(self, directory: Path) -> None:
        if self._check:
            _run(self._check, directory, self._env, _SLACK)

    def timing(self, began: float, done: int) -> Timing:
        return Timing(time.perf_counter() - began, done, len(self._pass_seconds), sum(self._pass_seconds))


def serial(arena: Arena, chores: list[Chore], check: str | None) -> Timing:
    """One task after another, in the checkout itself."""
    agents = _Agents(arena, check)
    _warm(arena.git)
    began = time.perf_counter()
    for chore in chores:
        agents.perform(chore, arena.git)
    return agents.timing(began, len(chores))


def waves(arena: Arena, chores: list[Chore], check: str | None, lanes: int) -> Timing:
    """All ready tasks go through a pool, each in a fresh worktree. After the barrier, they are merged.

    A task that conflicts runs again in the next wave.
    """
    agents, git, listing = _Agents(arena, check), arena.git, threading.Lock()

    def work(chore: Chore) -> str:
        own = Git(arena.root / chore.name)
        with listing:  # git does not guard its list of worktrees
            git("worktree", "add", "-q", "--detach", "--no-checkout", str(own.directory), TARGET)
        own("reset", "-q", "--hard")
        agents.perform(chore, own)
        commit = own("rev-parse", "HEAD")
        shutil.rmtree(own.directory)
        return commit

    done: set[str] = set()
    began, pool = time.perf_counter(), ThreadPoolExecutor(lanes)
    try:
        while wave := [each for each in chores if each.name not in done and done.issuperset(each.after)]:
            commits, tip = list(pool.map(work, wave)), git("rev-parse", _REF)
            for chore, commit in zip(wave, commits, strict=True):
                if landed := _land(git, tip, commit, chore):
                    tip = landed
                    done.add(chore.name)
            git("worktree", "prune")
            git("reset", "-q", "--hard")
            agents.check(git.directory)
    finally:
        pool.shutdown(cancel_futures=True)
    return agents.timing(began, len(done))


def bare_git(arena: Arena, chores: list[Chore]) -> Timing:
    """What git alone costs: no agent, no sleep and no check. Making the worktree is off the clock."""
    git, setting_up = Git(arena.root / "warm"), time.perf_counter()
    arena.git("worktree", "add", "-q", "--detach", str(git.directory), TARGET)
    startup = time.perf_counter() - setting_up
    _warm(git)
    tip, began = git("rev-parse", _REF), time.perf_counter()
    for chore in chores:
        git("reset", "-q", "--hard", tip)
        (git.directory / OUTPUT_FOLDER / chore.name).write_text(f"{chore.name}\n")
        if chore.shares:
            with (git.directory / SHARED_FILE).open("a") as shared:
                shared.write(f"{chore.name}\n")
        _commit(git, chore)
        tip = _land(git, tip, "HEAD", chore) or tip
    seconds = time.perf_counter() - began
    return Timing(seconds, len(chores), len(chores), 0.0, startup, len(chores) / seconds)


def _run(script: str, directory: Path, env: dict[str, str], timeout: float) -> int:
    access = Access(trusted=False, writes=(directory,))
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


def _commit(git: Git, chore: Chore) -> None:
    git("add", "-A")
    git("commit", "-q", "-m", chore.name)


def _land(git: Git, tip: str, commit: str, chore: Chore) -> str | None:
    if not (tree := git.ask("merge-tree", "--write-tree", tip, commit)):
        return None
    landed = git("commit-tree", tree, "-p", tip, "-m", chore.name)
    git("update-ref", _REF, landed, tip)
    return landed

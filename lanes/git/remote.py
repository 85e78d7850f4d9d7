"""Fetches from a remote and pushes to it: never by force, never with a prompt, and never for ever."""

import os
import re
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from lanes.git.command import TIMEOUT, Git
from lanes.git.locks import clear_ref_lock
from lanes.model.errors import LanesError
from lanes.model.layout import Layout
from lanes.model.settings import Settings
from lanes.model.text import listed, one_line
from lanes.process.cancel import Cancel
from lanes.process.log import CappedLog
from lanes.process.supervisor import Exit, Reading, Stopped, supervise

# The child has no terminal. These keep ssh and credential helpers from opening a window instead.
_NO_PROMPTS = {"SSH_ASKPASS_REQUIRE": "never", "GCM_INTERACTIVE": "never"}
_FETCH = ("--progress", "--no-tags", "--no-prune", "--no-write-fetch-head", "--no-recurse-submodules")
_PUSH = ("--progress", "--porcelain", "--no-follow-tags", "--recurse-submodules=no")
_NOISE = re.compile(
    r"(remote: *)?(\w[\w ]*: +\d+.*|Total \d.*|Delta compression .*|(hint|warning): .*|To .*|Done|"
    r"error: failed to push .*|Please make sure .*|and the repository exists\.|)"
)
_LOGIN_IN_URL = re.compile(r"(?<=://)[^/@\s]+@")
_WANTS_LOGIN = ("terminal prompts disabled", "Authentication failed", "Permission denied (", "Host key verif")


class RemoteBranch(NamedTuple):
    remote: str
    branch: str

    def __str__(self) -> str:
        return f"{self.remote}/{self.branch}"

    @property
    def ref(self) -> str:
        """The remote-tracking ref, which holds its commit as of the last fetch or push."""
        return f"refs/remotes/{self}"


class RemoteError(LanesError):
    """Its text has no capital and no full stop, so that it fits into a sentence."""


class PushRefused(RemoteError):
    """The remote answered, and a rule or a hook refused the push."""


class RemoteMoved(RemoteError):
    """The remote's branch has commits that the push lacks, or has dropped some that it holds."""


def rewound(git: Git, there: RemoteBranch, commit: str) -> str | None:
    """The newest commit in this one's history that somebody has since forced out of the remote's branch."""
    fork = git.ask("merge-base", "--fork-point", there.ref, commit)
    return fork if fork and not git.contains(there.ref, fork) else None


def find_remote_branch(git: Git, name: str) -> RemoteBranch:
    remotes, short = git("remote").splitlines(), name.removeprefix("refs/").removeprefix("remotes/")
    for remote in sorted(remotes, key=len, reverse=True):
        branch = short.removeprefix(f"{remote}/")
        if branch == "HEAD" and (head := git.ask("symbolic-ref", "-q", f"refs/remotes/{short}")):
            return find_remote_branch(git, head)
        if branch not in (short, "HEAD") and git.ask("check-ref-format", f"refs/heads/{branch}") is not None:
            return RemoteBranch(remote, branch)
    known = f"The remotes are: {listed(remotes)}" if remotes else "Add one: git remote add origin URL"
    raise LanesError(
        f'base must name a remote and its branch, as in origin/main, not "{one_line(name)}". {known}'
    )


def upstream_of(git: Git, branch: str) -> RemoteBranch | None:
    remote, merge = (git.ask("config", f"branch.{branch}.{key}") for key in ("remote", "merge"))
    if remote and merge and remote in git("remote").splitlines():
        return RemoteBranch(remote, merge.removeprefix("refs/heads/"))
    return None


def usual_remote(git: Git, branch: str) -> str:
    remotes = git("remote").splitlines()
    if upstream := upstream_of(git, branch):
        return upstream.remote
    if "origin" in remotes:
        return "origin"
    if len(remotes) == 1:
        return remotes[0]
    if remotes:
        raise LanesError(f"Choose among the remotes {listed(remotes)}: --base {remotes[0]}/BRANCH")
    raise LanesError("This repository has no remote. Add one: git remote add origin URL")


def default_base(git: Git, target: str) -> RemoteBranch:
    """For a pull request: the branch that the target tracks, if it has another name, or the remote's own."""
    remote, upstream = usual_remote(git, target), upstream_of(git, target)
    if upstream and upstream.branch != target:
        return upstream
    for name in ("HEAD", "main", "master"):
        if git.resolve(f"refs/remotes/{remote}/{name}"):
            return find_remote_branch(git, f"{remote}/{name}")
    if upstream:
        return upstream
    raise LanesError(f"Say which branch pull requests are for, as in: --base {remote}/main")


class Remote:
    def __init__(self, layout: Layout, name: str, settings: Settings, cancel: Cancel | None = None) -> None:
        self.name = name
        self._git_dir = layout.git_dir
        self._git = Git(layout.checkout)
        # The pre-push hook runs, since Git LFS sends its files from there.
        self._pusher = Git(layout.checkout, hooks=True, settings=(f"remote.{name}.mirror=false", "gc.auto=0"))
        self._timeout = settings.remote_timeout
        self._cancel = cancel

    @property
    def url(self) -> str:
        """As it is configured, before any `insteadOf`."""
        return self._git.ask("config", f"remote.{self.name}.url") or ""

    def last_seen(self, branch: str) -> str | None:
        return self._git.resolve(f"{RemoteBranch(self.name, branch).ref}^{{commit}}")

    def fetch(self, branches: Collection[str]) -> dict[str, str]:
        """The commit of each of these branches that the remote has."""
        asked = {f"refs/heads/{branch}": branch for branch in branches}
        exit, output = self._run(self._git, "ls-remote", "--heads", "--", self.name, *asked)
        if not exit.ok:
            raise RemoteError(self._failure("fetch from", exit))
        pairs = (line.partition("\t") for line in output.splitlines())
        tips = {asked[ref]: commit for commit, _, ref in pairs if ref in asked}
        if moved := [RemoteBranch(self.name, name) for name in tips if self.last_seen(name) != tips[name]]:
            self._fetch(*(f"+refs/heads/{each.branch}:{each.ref}" for each in moved))
            tips |= {each.branch: self._git("rev-parse", each.ref) for each in moved}
        return tips

    def fetch_ref(self, theirs: str, ours: str) -> str:
        self._fetch(f"+{theirs}:{ours}")
        return self._git("rev-parse", ours)

    def _fetch(self, *refspecs: str) -> None:
        for refspec in refspecs:
            clear_ref_lock(self._git_dir, refspec.partition(":")[2])
        exit, _ = self._run(self._git, "fetch", *_FETCH, "--refmap=", "--", self.name, *refspecs)
        if not exit.ok:
            raise RemoteError(self._failure("fetch from", exit))

    def push(self, commit: str, branch: str, *, must_exist: bool = False) -> None:
        """After a RemoteError that is neither of its two kinds, the push may still have happened."""
        there, tip = RemoteBranch(self.name, branch), self.fetch([branch]).get(branch)
        if tip == commit:
            return
        # git would call it a fast-forward, and put back what the team has taken out.
        if tip and (not self._git.contains(commit, tip) or rewound(self._git, there, commit)):
            raise RemoteMoved(f"{there} has moved")
        if not tip and must_exist and self.last_seen(branch):
            raise RemoteError(f"{self.name} no longer has a branch {branch}")
        exit, output = self._run(
            self._pusher, "push", *_PUSH, "--", self.name, f"{commit}:refs/heads/{branch}"
        )
        if exit.ok:
            self._git.run("update-ref", there.ref, commit)  # A clone of one branch tracks no other.
        elif "[rejected]" in output or "cannot lock ref" in exit.stderr or "incorrect old value" in output:
            raise RemoteMoved(f"{there} has moved")
        elif "[remote rejected]" in output:
            raise PushRefused(f"{there} refused the push: {_cause(exit.stderr) or _cause(output)}")
        else:
            raise RemoteError(self._failure("push to", exit, output))

    def _run(self, git: Git, *args: str) -> tuple[Exit, str]:
        output = bytearray()

        def keep(chunk: bytes) -> Reading:
            output.extend(chunk)
            return Reading.MORE

        child = git.child(args, TIMEOUT, _NO_PROMPTS)
        with CappedLog(Path(os.devnull)) as log:
            exit = supervise(child, log, idle_timeout=self._timeout, on_stdout=keep, cancel=self._cancel)
        return exit, os.fsdecode(bytes(output))

    def _failure(self, action: str, exit: Exit, output: str = "") -> str:
        """A pre-push hook may tell its reason on either stream."""
        cause = _cause(f"{output}\n{exit.stderr}") or f"git {exit.describe()}"
        if exit.stopped in (Stopped.IDLE, Stopped.TIMEOUT):
            cause = f"it was silent for {self._timeout:g} s (remote_timeout)"
        elif any(sign in exit.stderr for sign in _WANTS_LOGIN):
            cause += ". lanes cannot answer a prompt, so use a credential helper or ssh-agent"
        return f"git cannot {action} {self.name}: {cause}"


def _cause(output: str) -> str:
    lines = (line.strip() for line in re.split(r"[\r\n]", _LOGIN_IN_URL.sub("", output)))
    causes = (
        re.sub(r"^(remote: *|fatal: |error: )+", "", line) for line in lines if not _NOISE.fullmatch(line)
    )
    return one_line(" ".join(dict.fromkeys(causes)), 400).rstrip(".")

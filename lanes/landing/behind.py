"""Warns of a target that lacks commits of its upstream, or of the branch that it came from."""

import re
from collections.abc import Iterator
from shlex import quote
from typing import NamedTuple

from lanes.git.command import Git

_FORMAT = "--format=%(refname)%00%(objectname)%00%(upstream)%00%(symref)%00%(HEAD)"
_CREATED = re.compile(r"^(lanes|branch): [cC]reated from (\S+)$", re.MULTILINE)
_USUAL_SOURCES = ("refs/heads/main", "refs/heads/master")


class _Ref(NamedTuple):
    name: str
    commit: str
    upstream: str
    points_at: str
    head: str  # "*" if it is checked out here

    def __str__(self) -> str:
        return self.name.split("/", 2)[2]


def behind_warning(git: Git, target: str) -> Iterator[str]:
    if not (own := _read(git, f"refs/heads/{target}")):
        return
    source = _source(git, own)
    upstreams = (_read(git, ref.upstream) for ref in (own, source) if ref and ref.upstream)
    others = [ref for ref in (*upstreams, source) if ref and ref.commit != own.commit]
    # The merge that took the target's work in brings nothing new.
    counts = {
        ref: int(git("rev-list", "--count", "--no-merges", ref.commit, f"^{own.commit}", "--"))
        for ref in others
    }
    if not any(counts.values()):
        return
    ahead, count = max(counts.items(), key=lambda pair: pair[1])
    name, other = quote(target), quote(str(ahead))
    if own.head == "*":
        fix = f"git merge {other}"
    elif git.contains(ahead.commit, own.commit):
        fix = f"git fetch . {other}:{name}"
    else:
        fix = f"git switch {name} && git merge {other}"
        fix += f". Or, if all of its work is merged: git branch -f {name} {other}"
    always = f" To have every run keep up: --base {other}." if ahead.name.startswith("refs/remotes/") else ""
    yield (
        f"{target} is {count} commit{'s' * (count > 1)} behind {ahead}, so agents start from old code."
        f"{always} To catch up now: {fix}"
    )


def _source(git: Git, own: _Ref) -> _Ref | None:
    """The branch that it came from, by its reflog, and otherwise the main one."""
    log = git.ask(
        "log", "-g", "--no-show-signature", "--format=%gs", "--grep-reflog=reated from", own.name, "--"
    )
    maker, name = (_CREATED.findall(log or "") or [("", "HEAD")])[-1]
    # A person's own branch is not meant to follow the one that it came from.
    if own.name in _USUAL_SOURCES or (own.head == "*" and maker != "lanes"):
        return None
    named = (name, f"refs/heads/{name}", f"refs/remotes/{name}") if name != "HEAD" else ()
    return _read(git, *named, "refs/remotes/origin/HEAD", *_USUAL_SOURCES)


def _read(git: Git, *names: str) -> _Ref | None:
    """The first of these refs that exists. For a remote's HEAD, the local branch of that name comes first."""
    refs = (_Ref(*line.split("\0")) for line in git("for-each-ref", _FORMAT, *names).splitlines())
    by_name = {ref.name: ref for ref in refs}
    found = next(filter(None, map(by_name.get, names)), None)
    if found and found.points_at:
        return _read(git, f"refs/heads/{found.points_at.split('/', 3)[-1]}", found.points_at)
    return found

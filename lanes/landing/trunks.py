"""The branches into which a team merges its work, as they were last fetched."""

from lanes.git.command import Git
from lanes.git.remote import upstream_of
from lanes.landing.recognition import resolve
from lanes.model.settings import Settings

_USUAL_NAMES = ("main", "master")


def main_refs(git: Git) -> list[str]:
    """The main branch of each remote, or with no remote the repository's own."""
    remote = (f"refs/remotes/*/{name}" for name in ("HEAD", *_USUAL_NAMES))
    local = (f"refs/heads/{name}" for name in _USUAL_NAMES)
    refs = git("for-each-ref", "--format=%(refname)", *remote, *local).splitlines()
    return [ref for ref in refs if ref.startswith("refs/remotes/")] or refs


def merged_tips(git: Git, settings: Settings) -> list[str]:
    """Wherever the work of a run with these settings may have been merged."""
    target = settings.target or git.ask("symbolic-ref", "-q", "--short", "HEAD") or ""
    refs = [*(f"refs/heads/{name}" for name in (target, *_USUAL_NAMES)), *main_refs(git)]
    refs += (f"refs/remotes/{name}" for name in (settings.base, upstream_of(git, target)) if name)
    return list(dict.fromkeys(resolve(git, refs).values()))

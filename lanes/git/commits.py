"""Writes the commits that lanes makes in the user's name."""

from lanes.git.command import Git, GitError
from lanes.git.identity import Identity
from lanes.git.objects import Objects

_SIGNING_TIMEOUT = 120.0


def write_commit(
    git: Git,
    objects: Objects,
    identity: Identity,
    tree: str,
    parents: tuple[str, ...],
    message: str,
    *,
    to_land: bool,
) -> str:
    if not (to_land and identity.signs):
        return objects.commit(tree, parents, message, identity.author, identity.committer)
    args = ("commit-tree", "-S", tree, *(word for parent in parents for word in ("-p", parent)))
    done = git.run(*args, stdin=message.encode(errors="replace"), timeout=_SIGNING_TIMEOUT)
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip()
        raise GitError(args, f"{said}. commit.gpgsign is set: unlock the key, so that git need not ask.")
    return done.stdout.decode().strip()

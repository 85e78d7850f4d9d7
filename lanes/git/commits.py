"""Writes the commits that lanes makes in the user's name, as `git commit -m` would."""

import os
import re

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
    if to_land:
        message = _tidied(git, message, identity.cleanup)
    if not (to_land and (identity.signs or identity.encoding)):
        return objects.commit(tree, parents, message, identity.author, identity.committer)
    encoding = _encoding_for(message + identity.author + identity.committer, identity.encoding)
    env: dict[str, str] = {}
    for role, person in (("AUTHOR", identity.author), ("COMMITTER", identity.committer)):
        name, _, address = os.fsdecode(person.encode(encoding)).removesuffix(">").rpartition(" <")
        env |= {f"GIT_{role}_NAME": name, f"GIT_{role}_EMAIL": address}
    args = (
        *("-c", f"i18n.commitEncoding={encoding}", "commit-tree", *(["-S"] if identity.signs else []), tree),
        *(word for parent in parents for word in ("-p", parent)),
    )
    done = git.run(*args, stdin=message.encode(encoding, "replace"), env=env, timeout=_SIGNING_TIMEOUT)
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip()
        if identity.signs:
            cause += ". commit.gpgsign is set: unlock the key, so that git need not ask."
        raise GitError(args, cause)
    return done.stdout.decode().strip()


def _tidied(git: Git, message: str, cleanup: str | None) -> str:
    if cleanup == "verbatim":
        return message
    if cleanup == "strip":
        # A title such as "#12 Fix it" stays, since git would not take a first paragraph for trailers.
        title, _, rest = message.partition("\n")
        rest = git.raw("stripspace", "--strip-comments", stdin=f"title\n{rest}".encode()).decode()
        message = title + rest.removeprefix("title")
    lines = "\n".join(line.rstrip(" \t\r") for line in message.split("\n"))
    return re.sub("\n{3,}", "\n\n", lines).strip("\n") + "\n"


def _encoding_for(text: str, wanted: str | None) -> str:
    """Each commit names its own encoding, so one that does not fit the user's can be in UTF-8."""
    try:
        text.encode(wanted or "UTF-8")
    except (LookupError, UnicodeError):
        return "UTF-8"
    return wanted or "UTF-8"

"""Who the user commits as, and how: signed or not, in which encoding, and with what tidying."""

import os
from contextlib import suppress

from msgspec import Struct

from lanes.git.command import Git
from lanes.model.errors import LanesError


class Identity(Struct, frozen=True):
    author: str  # "Name <address>"
    committer: str
    signs: bool
    encoding: str | None = None  # i18n.commitEncoding
    cleanup: str | None = None  # commit.cleanup


def find_identity(git: Git) -> Identity:
    author, committer = (git.ask("var", f"GIT_{role}_IDENT") for role in ("AUTHOR", "COMMITTER"))
    if not (author and committer):
        raise LanesError(
            "git does not know who you are, so it cannot commit. Set it: "
            'git config user.name "Your Name" && git config user.email you@example.com'
        )
    config = git.config(r"commit\.(gpgsign|cleanup)|i18n\.commitencoding")
    encoding = config.get("i18n.commitencoding")
    return Identity(
        _person(author, encoding),
        _person(committer, encoding),
        signs=config.get("commit.gpgsign") == "true",
        encoding=encoding,
        cleanup=config.get("commit.cleanup"),
    )


def _person(ident: str, encoding: str | None) -> str:
    """git takes a name to be in the commits' encoding, and one that is not valid UTF-8 to be Latin-1."""
    raw = os.fsencode(ident.rsplit(" ", 2)[0])
    with suppress(LookupError, UnicodeError):
        return raw.decode(encoding or "utf-8")
    return raw.decode("latin-1")

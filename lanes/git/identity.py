"""Who the user commits as, and whether they sign."""

from msgspec import Struct

from lanes.git.command import Git
from lanes.model.errors import LanesError


class Identity(Struct, frozen=True):
    author: str  # "Name <address>"
    committer: str
    signs: bool


def find_identity(git: Git) -> Identity:
    author, committer = (git.ask("var", f"GIT_{role}_IDENT") for role in ("AUTHOR", "COMMITTER"))
    if not (author and committer):
        raise LanesError(
            "git does not know who you are, so it cannot commit. Set it: "
            'git config user.name "Your Name" && git config user.email you@example.com'
        )
    signs = git.ask("config", "--type=bool", "commit.gpgsign") == "true"
    return Identity(author.rsplit(" ", 2)[0], committer.rsplit(" ", 2)[0], signs)

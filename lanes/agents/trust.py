"""Finds the checkout that a lane stands for.

claude and codex trust a worktree if the user trusts its repository. A lane's repository is its own, so they
have to be told, or they would skip the project's settings, and ask again in each lane.
"""

from contextlib import suppress
from pathlib import Path

from lanes.agents.request import AgentPass
from lanes.git.discover import OWNER_FILE


def common_git_dir(worktree: Path) -> Path | None:
    with suppress(OSError):
        own = worktree / (worktree / ".git").read_text().removeprefix("gitdir:").strip()
        return (own / (own / "commondir").read_text().strip()).resolve()
    return None


def checkouts_of(request: AgentPass) -> tuple[Path, ...]:
    """The user's checkout and, since that may be a worktree too, the main one."""
    with suppress(OSError, ValueError):
        if folder := common_git_dir(request.directory):
            checkout, git_dir = map(Path, (folder / OWNER_FILE).read_text().split("\0"))
            return (checkout, git_dir.parent) if git_dir.name == ".git" else (checkout,)
    return ()

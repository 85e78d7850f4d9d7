"""Finds the branches to compare the board with, for a command that is not a run."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from lanes.board.store import Board
from lanes.git.command import Git
from lanes.git.objects import Objects
from lanes.model.errors import LanesError
from lanes.run.reconcile.branch import Branch
from lanes.run.startup.repository import find_target


@contextmanager
def branches(board: Board, *names: str | None) -> Iterator[list[Branch]]:
    """The named branches that exist, where None names the current one.

    Call it in a transaction, so that a live run cannot change the board in the meantime.
    """
    git, found = Git(board.layout.checkout), {}
    with closing(Objects(board.layout.git_dir)) as objects:
        for wanted in dict.fromkeys(names):
            with suppress(LanesError):
                name = find_target(git, wanted)
                if tip := objects.resolve(f"refs/heads/{name}"):
                    found[name] = Branch(board, git, objects, name, tip)
        yield list(found.values())

"""Finds out, before an agent is paid, whether any work could pass the pre-commit hook in a lane."""

import re
from collections.abc import Callable

from lanes.lane.workspace import Workspace
from lanes.process.files import write_anew
from lanes.process.supervisor import Exit

_NOT_FOUND = re.compile(
    r"(: |command )not found$|No module named|Cannot find module|spawn \S+ ENOENT", re.MULTILINE
)
_TEXT_FILE = "lanes-trial.txt"


def lacks_a_program(exit: Exit) -> bool:
    return not exit.ok and (exit.code in (126, 127) or bool(_NOT_FOUND.search(exit.output)))


def why_it_cannot_pass(workspace: Workspace, run_hook: Callable[[], Exit]) -> Exit | None:
    """A hook may rightly refuse any one of these trials, so it takes all of them to find it at fault."""
    worktree, objects, settings = workspace.worktree, workspace.objects, workspace.settings
    head = worktree.head
    tree = objects.tree_of(head)

    def staged_since(commit: str, *, with_new_file: bool = False) -> Exit:
        worktree.check_out(commit, tree)
        worktree.hand_over()
        if with_new_file and not objects.find(tree, _TEXT_FILE):
            write_anew(worktree.path / _TEXT_FILE, b"A trial of the hook.\n")
            index = {"GIT_INDEX_FILE": str(worktree.private.index)}
            worktree.git("update-index", "--add", _TEXT_FILE, env=index)
        return run_hook()

    def before_any_file() -> str:
        return objects.commit(objects.write(b"tree", b"", like=head), (), "Empty\n", workspace.config.author)

    try:
        nothing = staged_since(head)
        if nothing.stopped or nothing.code in (126, 127):
            return nothing
        if settings.allow_red or settings.known_failures:  # The hook may run the tests that are to be mended.
            return None
        # Most hooks call their tools only for staged files.
        newest = staged_since(
            worktree.git.ask("rev-parse", "-q", "--verify", f"{head}~") or before_any_file()
        )
        if nothing.ok or newest.ok:
            return newest if lacks_a_program(newest) else None
        passes = staged_since(head, with_new_file=True).ok or staged_since(before_any_file()).ok
        return None if passes else newest
    finally:
        worktree.check_out(head, tree)

"""Finds out, before an agent is paid, whether any work could pass the pre-commit hook in a lane."""

import re
from collections import defaultdict
from collections.abc import Callable

from lanes.git.command import Git, split_paths
from lanes.lane.workspace import Workspace
from lanes.lane.worktree.ignored_source import CODE
from lanes.process.files import is_plain_file, lies_inside, write_anew
from lanes.process.supervisor import Exit

# These are the words of a shell, Python and Node. A linter's own "not found" is about the code.
_NOT_FOUND = re.compile(
    r"^.*(sh|pre-commit): (line )?\d+: .*: (command )?not found$"
    r"|python[\d.]*: No module named|^Error: Cannot find module|spawn \S+ ENOENT",
    re.MULTILINE,
)
_TEXT_FILE = "lanes-trial.txt"


def lacks_a_program(exit: Exit) -> bool:
    return not exit.ok and (exit.code in (126, 127) or bool(_NOT_FOUND.search(exit.output)))


def why_it_cannot_pass(workspace: Workspace, run_hook: Callable[[], Exit]) -> Exit | None:
    """Returns the exit that shows the hook to be at fault, or None if some work could pass it.

    The hook is tried with nothing staged, and then with the newest commit's change. If it passes either, an
    edit of a source file shows whether it has all of its tools. If it refuses both, it may be right to. So it
    is at fault only if it also refuses a new text file, and the whole tree as a first commit.
    """
    worktree, objects, settings = workspace.worktree, workspace.objects, workspace.settings
    head = worktree.head
    tree = objects.tree_of(head)

    def staged_since(commit: str, edited: str | None = None) -> Exit:
        worktree.check_out(commit, tree)
        worktree.hand_over()
        if edited and lies_inside(file := worktree.path / edited, worktree.path):
            old = file.read_bytes() if is_plain_file(file, worktree.path) else b"A trial of the hook."
            write_anew(file, old + b"\n")
            worktree.git.run(
                "update-index", "--add", "--", edited, env={"GIT_INDEX_FILE": str(worktree.private.index)}
            )
        return run_hook()

    def before_any_file() -> str:
        return objects.commit(objects.write(b"tree", b"", like=head), (), "Empty\n", workspace.config.author)

    try:
        nothing = staged_since(head)
        if nothing.stopped or nothing.code in (126, 127):
            return nothing
        if settings.allow_red or settings.known_failures:  # The hook may run the tests that are to be fixed.
            return None
        # Most hooks call their tools only for staged files.
        newest = staged_since(worktree.git.resolve(f"{head}~") or before_any_file())
        if lacks_a_program(newest):
            return newest
        if nothing.ok or newest.ok:
            source = _usual_source_file(worktree.git)
            edit = staged_since(head, source) if source else newest
            return edit if lacks_a_program(edit) else None
        passes = staged_since(head, _TEXT_FILE).ok or staged_since(before_any_file()).ok
        return None if passes else newest
    finally:
        worktree.check_out(head, tree)


def _usual_source_file(git: Git) -> str | None:
    """One in the project's main language."""
    by_ending = defaultdict(list)
    for name in split_paths(git.raw("ls-files", "-z")):
        if found := CODE.search(name):
            by_ending[found[0]].append(name)
    return max(by_ending.values(), key=len)[0] if by_ending else None

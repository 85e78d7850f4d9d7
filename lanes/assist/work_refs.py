"""Decides which refs to attempts' work `lanes clean` may remove."""

from collections.abc import Iterator
from contextlib import closing, suppress

from lanes.board.store import Board
from lanes.git.command import Git, GitError
from lanes.git.objects import Objects
from lanes.landing.contribution import pull_range
from lanes.landing.recognition import DONE_REFS, Trace, copies, recognise, resolve, traces_of
from lanes.landing.rewrites import rev_list
from lanes.landing.trailers import read_marks
from lanes.landing.trunks import main_refs, merged_tips
from lanes.model.attempts import ATTEMPT_REFS, HEAD_REFS, PULL_REFS, START_REFS, Attempt
from lanes.model.errors import LanesError
from lanes.model.settings import Settings
from lanes.model.tasks import DoneHow, Status, Task
from lanes.model.text import one_line
from lanes.run.startup.saved_flags import inherited_settings

_DAY = 86_400


def unneeded_refs(board: Board, attempts: list[Attempt]) -> Iterator[tuple[str, str | None]]:
    """Yields each ref that may be removed, with a description of any unlanded work that it holds."""
    git = Git(board.layout.checkout)
    listing = git("for-each-ref", "--format=%(refname)", ATTEMPT_REFS, HEAD_REFS, START_REFS, DONE_REFS)
    refs = {ref: ref.rpartition("/")[2] for ref in listing.splitlines()}
    landed = _landed(board, git, attempts, set(refs.values())) if refs else set()
    needed = {DONE_REFS + attempt_id for attempt_id in _at_risk(board, git).keys() & landed}
    owners = {attempt.id: attempt.task_id for attempt in attempts}
    for ref, attempt_id in refs.items():
        if ref not in needed:
            yield ref, None if attempt_id in landed else _unlanded(owners.get(attempt_id, "an attempt"))
    yield from _unneeded_pulls(board, git, landed)


def keep_done_work(board: Board, going: set[str]) -> None:
    """Keeps a ref to each done task's commit that the main branch lacks, if its attempt's ref is `going`.

    The branch may later be squashed, and then only that commit shows which part of the squash is the task's.
    """
    git = Git(board.layout.checkout)
    kept = {name: commit for name, commit in _at_risk(board, git).items() if ATTEMPT_REFS + name in going}
    commands = "".join(f"update {DONE_REFS}{name} {commit}\n" for name, commit in kept.items())
    git("update-ref", "--stdin", stdin=commands.encode())


def _at_risk(board: Board, git: Git) -> dict[str, str]:
    """By attempt, the done tasks' commits that the main branch lacks."""
    done = board.tasks(status=Status.DONE, long_answers=False)
    traces = traces_of(board, git, (task for task in done if task.done_how is not DoneHow.MERGED)).values()
    commits = {trace.attempt_id: trace.commit for trace in traces if trace.attempt_id and trace.commit}
    lacking = _off_main(git, list(commits.values()))
    return {name: commit for name, commit in commits.items() if commit in lacking}


def _off_main(git: Git, commits: list[str]) -> set[str]:
    return set(rev_list(git, [*commits, *(f"^{ref}" for ref in main_refs(git))]))


def _landed(board: Board, git: Git, attempts: list[Attempt], with_refs: set[str]) -> set[str]:
    """The IDs of the attempts whose work has landed, or that a later attempt of a done task has replaced."""
    # Landed work is found by its trailer. So it still counts after a rebase, and does not after a reset.
    since = int(attempts[0].started_at) - _DAY if attempts else 0
    tips = git("rev-parse", "--branches", "--remotes", "--tags").split()
    landed = {mark.attempt_id for mark in read_marks(git, tips, since=since)}
    tasks = {task.id: task for task in board.tasks(long_answers=False)}
    unmarked = [
        each for each in attempts if each.landed_commit and each.id in with_refs and each.id not in landed
    ]
    landed |= _landed_without_trailer(board, git, unmarked, tasks)
    superseded = {task.id for task in tasks.values() if task.done_how is DoneHow.MERGED}
    for attempt in reversed(attempts):
        task = tasks.get(attempt.task_id)
        if task and task.status is Status.DONE and (attempt.id in landed or task.id in superseded):
            superseded.add(task.id)
            landed.add(attempt.id)
    return landed


def _landed_without_trailer(
    board: Board, git: Git, attempts: list[Attempt], tasks: dict[str, Task]
) -> set[str]:
    """A squash can drop the trailer, so these are looked for by their commits, titles and changes."""
    names = {each.id: copies(str(each.landed_commit), each.id) for each in attempts}
    readable = resolve(git, [name for each in names.values() for name in each])
    traces = {
        each.id: Trace(
            tasks[each.task_id], each.id, next(filter(None, map(readable.get, names[each.id])), None)
        )
        for each in attempts
    }
    landed: set[str] = set()
    with closing(Objects(board.layout.git_dir)) as objects, suppress(GitError):  # Damaged work stays.
        for tip in merged_tips(git, _last_settings(board)) if traces else ():
            landed.update(recognise(git, objects, tip, {key: traces[key] for key in traces.keys() - landed}))
    return landed


def _last_settings(board: Board) -> Settings:
    with suppress(LanesError):  # A mistake in the settings must not keep a person from cleaning up.
        return inherited_settings(board, "", {})
    return Settings()


def _unneeded_pulls(board: Board, git: Git, landed: set[str]) -> Iterator[tuple[str, str | None]]:
    """A merged pull request's head stays for `lanes revert`, unless the main branch has that very commit."""
    listing = git("for-each-ref", "--format=%(refname) %(objectname)", PULL_REFS)
    if not (heads := dict(line.split(" ") for line in listing.splitlines())):
        return
    merged = (pull_range(board, task) for task in board.tasks(status=Status.DONE, long_answers=False))
    merged_heads, lacking = {each.after for each in merged if each}, _off_main(git, list(heads.values()))
    for ref, head in heads.items():
        if head in merged_heads:
            if head not in lacking:
                yield ref, None
            continue
        own = rev_list(git, [head], "--first-parent", "-n1", "--fixed-strings", "--grep=Lanes-Task: ")
        for mark in read_marks(git, own, walk=False)[-1:] if lacking.issuperset(own) else ():
            if (task := board.get(mark.task_id)) and task.status is Status.CANCELLED:
                yield ref, None if mark.attempt_id in landed else _unlanded(task.id)


def _unlanded(task_id: str) -> str:
    return f"work of {one_line(task_id)} that is on no branch"

"""The target is behind: a done task's work has left it, by a reset, a dropped commit or a power cut.

A person may have meant that, so the task is parked with its work, which holds its dependents. It is done
again as soon as its work is seen on the target.
"""

from collections import defaultdict
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from lanes.board.store import Board
from lanes.git.command import Git, GitError
from lanes.landing.rewrites import kept_changes
from lanes.landing.trailers import read_marks
from lanes.model.attempts import ATTEMPT_REFS, Progress, Stage
from lanes.model.hints import id_argument, id_value
from lanes.model.tasks import DoneHow, Status, Task
from lanes.model.text import listed
from lanes.run.reconcile.branch import Branch
from lanes.run.reconcile.saved import work_of

NOTE = "kept-1"  # The number is the format's version.


class Kept(Struct, frozen=True):
    """The commits that were rewritten, and whose work was found at this tip."""

    tip: str
    commits: dict[str, str | None]  # Each with the commit that has its trailer, if one does.


def parked_as_lost(board: Board, target: str) -> list[Task]:
    marked = (board.task(name) for name, progress in board.progress_by_task().items() if progress.left_target)
    return [task for task in marked if task.status is Status.PARKED and task.branch == target]


def recheck_done(branch: Branch) -> list[str]:
    """Parks the tasks whose work has left, and finishes those whose work is back. Returns what to tell."""
    board = branch.board
    with board.transaction():
        done, parked = board.tasks(status=Status.DONE, long_answers=False), parked_as_lost(board, branch.name)
        landed = [task for task in done if task.done_how is DoneHow.LANDED and task.branch == branch.name]
        missing = _missing(branch, [*landed, *parked])
        back = [task for task in parked if task.id not in missing]
        lost = [task.id for task in landed if task.id in missing]
        for task in back:
            board.put(replace(task, status=Status.DONE, done_how=DoneHow.LANDED, reason=None))
            board.set_progress(task.id, Progress())
        reasons = [_park(branch, board.task(task_id), missing[task_id]) for task_id in lost]
        _reopen_containers(board, done, lost)
    told = []
    if back:
        told.append(f"These are back on {branch.name}, and done again: {listed([task.id for task in back])}.")
    if lost:
        told.append(
            f"These were done, and are now parked, so what depends on them waits: {listed(lost, 20)}. "
            f"{listed(lost[:1])}: {reasons[0]}"
        )
    return told


def recheck_after_move(branch: Branch, old_tip: str) -> list[str]:
    """For a run, which sees many of a person's commits. One that only adds to the branch loses nothing."""
    if branch.holds(old_tip) and not parked_as_lost(branch.board, branch.name):
        return []
    return recheck_done(branch)


def _missing(branch: Branch, tasks: list[Task]) -> dict[str, str | None]:
    """The tasks whose work the branch lacks, each with a commit that has that work, if one is left."""
    on_branch = {mark.commit for mark in branch.marks} if tasks else set()
    rewritten = {task.commit: task for task in tasks if task.commit and task.commit not in on_branch}
    if not rewritten:
        return {}
    key = f"{NOTE}:{branch.name}"
    earlier = branch.board.note(key, Kept) or Kept(branch.tip, {})
    kept = dict(earlier.commits) if branch.holds(earlier.tip) else {}
    attempts = _attempt_ids(branch, {commit: rewritten[commit] for commit in rewritten.keys() - kept.keys()})
    kept |= {
        commit: mark.commit for commit, name in attempts.items() if (mark := branch.by_attempt.get(name))
    }
    # git collects a rewritten commit in the end. Its attempt's ref or its rebased form may outlast it.
    names = {
        commit: (commit, ATTEMPT_REFS + attempts.get(commit, ""), earlier.commits.get(commit) or commit)
        for commit in rewritten.keys() - kept.keys()
    }
    found = _resolve(branch.git, [name for each in names.values() for name in each])
    copies = {commit: [found[name] for name in each if name in found] for commit, each in names.items()}
    readable = {commit: each[0] for commit, each in copies.items() if each}
    # What was once found by its content stays so, if nothing is left to compare.
    by_content = {commit for commit in names if commit in earlier.commits and not earlier.commits[commit]}
    if readable:
        with suppress(GitError):  # A power cut may have cost their files too.
            same = kept_changes(branch.git, branch.objects, branch.name, branch.tip, set(readable.values()))
            by_content -= readable.keys()
            by_content |= {commit for commit, copy in readable.items() if copy in same}
    kept |= dict.fromkeys(by_content)
    if (now := Kept(branch.tip, kept)) != earlier:
        branch.board.set_note(key, now)
    # A ref keeps its commit from being collected while the task waits.
    saved = {
        commit: found.get(names[commit][1], readable.get(commit)) for commit in names.keys() - by_content
    }
    return {task.id: saved[task.commit] for task in tasks if task.commit in saved}


def _attempt_ids(branch: Branch, tasks: dict[str, Task]) -> dict[str, str]:
    """The attempt that landed as each of these commits. A board that was rebuilt has no record of it."""
    found = {
        commit: attempt.id
        for commit, task in tasks.items()
        for attempt in branch.board.attempts(task.id, long_answers=False)
        if attempt.landed_commit == commit
    }
    if others := [commit for commit in tasks if commit not in found]:
        found |= {commit: mark.attempt_id for commit in others if (mark := branch.newest_for(tasks[commit]))}
        with suppress(GitError):
            marks = read_marks(branch.git, others, walk=False)
            own = (mark for mark in marks if mark.commit in tasks and mark.task_id == tasks[mark.commit].id)
            found |= {mark.commit: mark.attempt_id for mark in own}
    return found


def _resolve(git: Git, names: list[str]) -> dict[str, str]:
    """The commit of each name. One that a power cut left as an empty file counts as missing."""
    if not names:
        return {}
    asked = "".join(f"{name}\n" for name in names).encode()
    answers = git.run("cat-file", "--batch-check=%(objectname) %(objecttype)", stdin=asked).stdout
    pairs = zip(names, map(bytes.split, answers.splitlines()), strict=False)
    return {name: words[0].decode() for name, words in pairs if words[1:] == [b"commit"]}


def _park(branch: Branch, task: Task, saved: str | None) -> str:
    work = work_of(branch, saved) if saved else None
    name, flags = id_argument(task.id), f"--id {id_value(task.id)} --response WHY"
    ways = [
        f"Land its saved work again, with no agent: `lanes task retry {name}`"
        if work
        else "git no longer has that commit, so lanes cannot tell whether its work is there",
        f"If it is done: `lanes task mark done {flags}`",
        f"To give it up: `lanes task cancel {name}`",
        f"To have it redone: `lanes task mark todo {flags}`",
    ]
    reason = f"Its commit {str(task.commit)[:8]} is no longer on {branch.name}. {'. '.join(ways)}."
    branch.board.put(replace(task, status=Status.PARKED, done_how=None, reason=reason))
    work = work and replace(work, response=task.response or "", session_id=task.session_id)
    progress = Progress(stage=Stage.GATES if work else Stage.AGENT, work=work, left_target=True)
    branch.board.set_progress(task.id, progress)
    return reason


def _reopen_containers(board: Board, done: list[Task], lost: list[str]) -> None:
    """What waits for a container must wait for its lost child too. A run finishes it again."""
    containers = defaultdict(list)
    for task in done if lost else ():
        for child in task.blocked_by if task.done_how is DoneHow.CHILDREN else ():
            containers[child].append(task)
    reopened = list(lost)
    while reopened:
        for container in containers.pop(reopened.pop(), ()):
            board.put(replace(board.task(container.id), status=Status.TODO, done_how=None))
            reopened.append(container.id)

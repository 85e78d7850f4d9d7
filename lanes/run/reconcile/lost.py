"""Parks a done task whose work has left the target, by a reset, a dropped commit or a power cut.

A person may have meant that, so the task keeps its work, and its dependents wait. It is done again as
soon as its work is seen on the target.
"""

from collections import defaultdict
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from lanes.board.store import Board
from lanes.git.command import GitError
from lanes.landing.recognition import Found, Trace, copies, recognise, resolve
from lanes.landing.trailers import read_marks
from lanes.model.attempts import Progress, Stage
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


def recheck_done(branch: Branch, base_tip: str | None = None) -> list[str]:
    """Parks the tasks whose work has left, and finishes those whose work is back. Returns the notices.

    Work that only the base has is not lost, since the run brings the target up to date.
    """
    board = branch.board
    with board.transaction():
        done, parked = board.tasks(status=Status.DONE, long_answers=False), parked_as_lost(board, branch.name)
        landed = [task for task in done if task.done_how is DoneHow.LANDED and task.branch == branch.name]
        missing = _missing(branch, [*landed, *parked], base_tip)
        back = [task for task in parked if task.id not in missing]
        lost = [task.id for task in landed if task.id in missing]
        for task in back:
            board.put(replace(task, status=Status.DONE, done_how=DoneHow.LANDED, reason=None))
            board.set_progress(task.id, Progress())
        reasons = [_park(branch, board.task(task_id), missing[task_id]) for task_id in lost]
        _reopen_containers(board, done, lost)
    notices = []
    if back:
        notices.append(
            f"These are back on {branch.name}, and done again: {listed([task.id for task in back])}."
        )
    if lost:
        notices.append(
            f"These were done, and are now parked, so what depends on them waits: {listed(lost, 20)}. "
            f"{listed(lost[:1])}: {reasons[0]}"
        )
    return notices


def recheck_after_move(branch: Branch, old_tip: str) -> list[str]:
    """As `recheck_done`, but it skips the search if the branch only gained commits and none is parked."""
    if branch.holds(old_tip) and not parked_as_lost(branch.board, branch.name):
        return []
    return recheck_done(branch)


def _missing(branch: Branch, tasks: list[Task], base_tip: str | None) -> dict[str, str | None]:
    """The tasks whose work the branch lacks, each with a commit that has that work, if one is left.

    A task's commit may be gone only because a person rebased or squashed it. So for each commit that is not
    on the branch, this finds a copy that git still has, and looks for the same work in the branch's history,
    and then in the base's. What it finds on the branch is remembered, and holds while the branch only grows.
    """
    on_branch = {mark.commit for mark in branch.marks} if tasks else set()
    rewritten = {task.commit: task for task in tasks if task.commit and task.commit not in on_branch}
    if not rewritten:
        return {}
    key = f"{NOTE}:{branch.name}"
    earlier = branch.board.note(key, Kept) or Kept(branch.tip, {})
    kept = dict(earlier.commits) if branch.holds(earlier.tip) else {}
    unknown = {commit: task for commit, task in rewritten.items() if commit not in kept}
    attempts = _attempt_ids(branch, unknown)
    names = {
        commit: (*copies(commit, attempts.get(commit, "")), earlier.commits.get(commit) or commit)
        for commit in unknown
    }
    readable = resolve(branch.git, [name for each in names.values() for name in each])
    left = {commit: [readable[name] for name in each if name in readable] for commit, each in names.items()}
    traces = {
        commit: Trace(rewritten[commit], attempts.get(commit, ""), next(iter(each), None))
        for commit, each in left.items()
    }
    # What was once found by its content stays so, if nothing is left to compare.
    kept |= {commit: None for commit in names if not left[commit] and earlier.commits.get(commit, "") is None}
    found = _recognise(branch, traces, branch.tip)
    kept |= {commit: each.commit if each.by == "trailer" else None for commit, each in found.items()}
    if (now := Kept(branch.tip, kept)) != earlier:
        branch.board.set_note(key, now)
    if base_tip:
        coming = _recognise(branch, {c: traces[c] for c in traces.keys() - kept.keys()}, base_tip)
        kept = kept | dict.fromkeys(coming)
    # The attempt's ref comes first, since it keeps its commit from being collected while the task waits.
    saved = {
        commit: readable.get(names[commit][1], traces[commit].commit) for commit in names.keys() - kept.keys()
    }
    return {task.id: saved[task.commit] for task in tasks if task.commit in saved}


def _recognise(branch: Branch, traces: dict[str, Trace], tip: str) -> dict[str, Found]:
    marks = branch.marks if tip == branch.tip else None
    try:
        return recognise(branch.git, branch.objects, tip, traces, marks)
    except GitError:  # A power cut may have cost their files too. Then only trailers can tell.
        bare = {commit: trace._replace(commit=None) for commit, trace in traces.items()}
        return recognise(branch.git, branch.objects, tip, bare, marks)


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

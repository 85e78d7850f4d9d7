"""Takes tasks from a forge's issues.

It works in two steps, so that no transaction waits for the network. `_fetch` reads the labelled issues, with
their blockers and comments. Later, `_import` compares those with the board and changes it.
"""

import os
import re
from contextlib import closing
from functools import cache, partial
from typing import NamedTuple

from msgspec.structs import replace

from lanes.board import edits, reopened, sources
from lanes.board.formats import github, issue_links
from lanes.board.formats.issue_links import Link
from lanes.board.formats.reading import Document, Entry, Reading
from lanes.board.importing import ISSUE_WITHDRAWN, Imported, import_reading
from lanes.board.selection import Selection
from lanes.board.store import Board
from lanes.forge.protocol import Forge, ForgeError, Issue
from lanes.git.command import Git
from lanes.git.remote import Remote, find_remote_branch, usual_remote
from lanes.landing.proposals import read_proposals
from lanes.model.attempts import Stage
from lanes.model.errors import LanesError
from lanes.model.settings import Settings
from lanes.model.tasks import FINISHED, Status, Task
from lanes.model.text import one_line
from lanes.run.startup.repository import find_target
from lanes.run.team.conversation import OWN_MARKER
from lanes.run.team.issue_closing import once_closed

NOTE = "issue-texts-1"
Texts = dict[int, tuple[str, str]]  # By number, the title and the body that were last accepted.

_UNSEEN = re.compile(r"<!--.*?(?:-->|\Z)|[\U000e0000-\U000e007f]", re.DOTALL)
_MOST_LOOKUPS = 100  # of one issue's blockers, since prose may name a long range
_FIRST_READ = "These are by people without write access, so their text is fixed as it is now"
_EDIT_IGNORED = (
    "These were edited, which is ignored since their authors have no write access. "
    "A maintainer's comment adds to a task"
)
_TEXT_KEPT = (
    "These changed after their work was done, and keep their text. "
    "`lanes task mark todo --id ID --response WHY` has a finished one redone"
)


class _Fetched(NamedTuple):
    reading: Reading  # Its blockers are numbers, or `owner/name#3` in another repository.
    texts: Texts
    closed: set[str]  # among those blockers
    once_closed: set[int]
    open_pulls: set[str]  # Their addresses, if a task that left the label has a pull request.


def with_issues(board: Board, settings: Settings, selection: Selection) -> Selection:
    """Asks the forge now, so that `choose` can import the issues in a transaction."""
    if not (label := selection.issues) or selection.import_issues:
        return selection
    from lanes.forge.connect import connect

    with closing(connect(settings, _remote_url(board, settings), os.environ)) as forge:
        source = f"issues:{forge.repository}"
        try:
            importer = partial(_import, source, label, _fetch(board, forge, source, label))
        except ForgeError as error:
            problem = f"Cannot read the issues of {forge.repository}: {str(error).rstrip('.')}."
            if all(task.status in FINISHED for task in _labelled(board, source, label)):
                raise LanesError(
                    f"{problem} The board has no open task from them, so nothing can run."
                ) from None
            importer = partial(_as_last_read, source, label, problem)
    return replace(selection, import_issues=importer)


def _remote_url(board: Board, settings: Settings) -> str:
    git = Git(board.layout.checkout)
    if settings.forge.url and settings.forge.repository:
        return ""
    base = settings.base and find_remote_branch(git, settings.base)
    name = base.remote if base else usual_remote(git, find_target(git, settings.target))
    return Remote(board.layout, name, settings).url


def _last_read(board: Board, source: str) -> dict[str, Task]:
    remembered = board.note(sources.note_key(source), sources.Source)
    return remembered.last_read if remembered else {}


def _labelled(board: Board, source: str, label: str) -> list[Task]:
    """Every label shares one source, so that an issue with two is one task."""
    read, tasks = _last_read(board, source), board.tasks(source=source)
    return [task for task in tasks if label.casefold() in map(str.casefold, read.get(task.id, task).tags)]


def _fetch(board: Board, forge: Forge, source: str, label: str) -> _Fetched:
    texts, closed = board.note(f"{NOTE}:{source}", Texts) or {}, set[str]()
    reading = Reading(Document(f"The label {one_line(label)}"), tracker="The forge")
    issues, can_write = {issue.number: issue for issue in forge.issues(label)}, cache(forge.can_write)

    @cache
    def is_closed(number: int) -> bool:
        try:
            return number not in issues and not forge.issue(number).is_open
        except ForgeError as error:
            if error.is_refusal:
                return False
            raise

    for number, issue in issues.items():
        texts[number] = title, body = _accepted(issue, can_write(issue.author), texts.get(number), reading)
        home = issue_links.repository_of(issue.url)  # After a rename, only the address has the new name.
        linked = {
            Link(issue_links.repository_of(each.url), each.number).name(home): each.is_open
            for each in forge.blockers(number)
        }
        in_text = (each.name(home) for each in issue_links.in_prose(body))
        named = [each for each in in_text if each != str(number) and each not in linked]
        closed.update(each for each, is_open in linked.items() if not is_open)
        closed.update(each for each in named[:_MOST_LOOKUPS] if each.isdigit() and is_closed(int(each)))
        comments = [
            f"## A comment by {one_line(each.author)}\n\n{_plain(each.body)}"
            for each in forge.comments(number)
            if OWN_MARKER not in each.body and each.body.strip() and can_write(each.author)
        ]
        task = Task(
            id=f"issue-{number}",
            title=title or f"Issue {number}",
            body="\n\n".join(filter(None, (body, *comments))),
            blocked_by=tuple(dict.fromkeys((*linked, *named))),
            priority=github.priority_of(issue.labels),
            tags=tuple(filter(str.strip, issue.labels)),
            extra={"forge_issue": number},
        )
        reading.add(Entry(task=task, place=f"#{number}", key=str(number)))
    gone = (task for task in _labelled(board, source, label) if task.forge_issue not in issues)
    pulls = forge.open_pull_requests() if any(_is_in_review(board, task) for task in gone) else []
    return _Fetched(
        reading, texts, closed, once_closed(board, forge.repository), {each.url for each in pulls}
    )


def _accepted(
    issue: Issue, trusted: bool, before: tuple[str, str] | None, reading: Reading
) -> tuple[str, str]:
    """The title and the body that the task gets.

    A label approves an outsider's text as a maintainer saw it: with no hidden part, and no later edit.
    """
    title, body = (_plain(text if trusted else _UNSEEN.sub("", text)) for text in (issue.title, issue.body))
    now = " ".join(title.split()), body
    if trusted or now == before:
        return now
    reading.warn(_EDIT_IGNORED if before else _FIRST_READ, f"#{issue.number}")
    return before or now


def _plain(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\0", "").encode(errors="replace").decode().strip()


def _import(source: str, label: str, fetched: _Fetched, board: Board) -> Imported:
    reading, last_read = fetched.reading, _last_read(board, source)
    own = {task.source_id: task for task in board.tasks(source=source)}
    for task in _labelled(board, source, label):
        if task.source_id not in reading.entries and task.status not in FINISHED:
            _withdraw(board, task, fetched)
    # A closed blocker counts as done. One that left work behind stays, so that its dependents build on that.
    dropped = fetched.closed - {
        key for key, task in own.items() if task.status is Status.DONE or _is_in_review(board, task)
    }
    for key, entry in reading.entries.items():
        task, old = entry.task, own.get(key)
        before = old and last_read.get(old.id)
        if old and before and (before.title, before.body) != (task.title, task.body):
            if _has_finished_work(board, old):
                task = replace(task, title=before.title, body=before.body)
                reading.warn(_TEXT_KEPT, old.id)
            elif old.status is Status.PARKED:
                reading.warn("These were parked, and run again since their issues changed", old.id)
        blockers = [name for name in task.blocked_by if name not in dropped]
        entry.task = replace(task, blocked_by=_blocker_names(key, blockers, fetched, own))
    done = (own[key] for key in reading.entries if key in own and own[key].status is Status.DONE)
    reopened.warn(reading, [task.id for task in done if task.forge_issue in fetched.once_closed])
    board.set_note(f"{NOTE}:{source}", fetched.texts)
    imported = import_reading(board, reading, source, "issues")
    return replace(imported, warnings=[each for each in imported.warnings if "missing blocker" not in each])


def _blocker_names(
    key: str, blockers: list[str], fetched: _Fetched, own: dict[str | None, Task]
) -> tuple[str, ...]:
    """Names an issue's blockers for the import, and remarks on those that this run will not finish."""
    reading = fetched.reading
    if elsewhere := [name for name in blockers if not name.isdigit()]:
        reading.warn(github.ELSEWHERE, f"issue-{key} (for {', '.join(elsewhere)})")
    local = filter(str.isdigit, blockers)
    outside = [name for name in local if name not in reading.entries and name not in fetched.closed]
    if waits := [f"#{name}" for name in outside if name not in own or own[name].status is not Status.DONE]:
        reading.warn("These wait for an issue without the label", f"#{key} (for {', '.join(waits)})")
    # A bare number could be the ID of an unrelated task.
    return tuple(f"issue-{name}" if name in outside and name not in own else name for name in blockers)


def _has_finished_work(board: Board, task: Task) -> bool:
    progress = board.progress(task.id)
    if task.status is Status.PARKED:  # Its work failed, unless it was rejected in review or left the target.
        return bool(task.pull_request or progress.left_target)
    return bool(
        task.status is Status.DONE
        or _is_in_review(board, task)
        or progress.assignment
        or progress.stage is not Stage.AGENT
    )


def _is_in_review(board: Board, task: Task) -> bool:
    proposal = read_proposals(board).get(task.id) if task.pull_request else None
    return proposal is not None and not proposal.is_closed


def _withdraw(board: Board, task: Task, fetched: _Fetched) -> None:
    """Cancels a task whose issue was closed or lost the label.

    A task in review is left to its pull request, whose merge may be what closed the issue.
    """
    lead = "These tasks' issues were closed or lost the label"
    if _is_in_review(board, task):
        if task.pull_request in fetched.open_pulls:
            fetched.reading.warn(f"{lead}. To drop one, close its pull request", task.id)
    elif not edits.is_landing(board, task.id):
        edits.cancel(board, task.id, ISSUE_WITHDRAWN)
        fetched.reading.warn(f"{lead}, so they were cancelled", task.id)


def _as_last_read(source: str, label: str, problem: str, board: Board) -> Imported:
    return Imported(
        source=source,
        format="issues",
        tasks=_labelled(board, source, label),
        created=0,
        updated=0,
        dependencies=0,
        order=None,
        warnings=[f"{problem} The run goes on with the issues as they were last read."],
    )

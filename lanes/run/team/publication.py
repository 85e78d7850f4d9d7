"""Keeps track of the pull requests that `lanes publish` opened, and has their feedback repaired."""

from typing import Any, Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from lanes.board import edits, naming
from lanes.board.selection import REPAIRS_PULL_REQUEST
from lanes.board.store import Board
from lanes.forge.protocol import Forge, ForgeError, PullRequest, PullState
from lanes.forge.text import as_text
from lanes.git.command import Git
from lanes.git.remote import RemoteBranch
from lanes.landing.recognition import resolve
from lanes.model.attempts import ManualRequest, Progress
from lanes.model.hints import id_value
from lanes.model.settings import Settings
from lanes.model.tasks import FINISHED, Status, Task
from lanes.model.text import one_line
from lanes.report.wording import counted
from lanes.run.startup.repository import find_target
from lanes.run.team.conversation import comment_once, last_word
from lanes.run.team.feedback import Feedback, answered_marker, gather
from lanes.run.team.overview import Contents, contents_of, overview
from lanes.run.team.redaction import redactor

NOTE = "publications-1"
_STATES = {PullState.OPEN: "open", PullState.MERGED: "merged", PullState.CLOSED: "closed"}


class Repair(Struct, frozen=True):
    task_id: str
    keys: tuple[str, ...]  # of its feedback


class Publication(Struct, frozen=True, kw_only=True):
    number: int
    url: str
    target: str
    branch: str
    base: RemoteBranch
    head: str  # the commit that its body is about, or that was merged
    state: Literal["open", "merged", "closed"] = "open"
    merge_commit: str | None = None
    repairs: tuple[Repair, ...] = ()
    answered: int = 0  # how many of those are over
    told: tuple[str, ...] = ()  # the notices that are not to be repeated


class Followed(NamedTuple):
    notices: list[str]
    push: tuple[str, str] | None  # a commit, and the remote's branch that should get it
    is_open: bool


def publications(board: Board) -> list[Publication]:
    """Oldest first."""
    return board.note(NOTE, list[Publication]) or []


def store(board: Board, publication: Publication, **changes: Any) -> Publication:
    """Changes only these fields of what is stored, since a run and `lanes publish` may both be at work."""
    with board.transaction():
        by_url = {each.url: each for each in publications(board)}
        by_url[publication.url] = new = replace(by_url.get(publication.url, publication), **changes)
        board.set_note(NOTE, list(by_url.values()))
    return new


def merged_heads(board: Board, base_tip: str) -> list[str]:
    """The head commits of the published pull requests that are merged into `base_tip`, if git has them."""
    git, merged = Git(board.layout.checkout), (each for each in publications(board) if each.state == "merged")
    return list(
        resolve(git, [each.head for each in merged if git.contains(base_tip, each.merge_commit or each.head)])
    )


def moved_hint(there: RemoteBranch, target: str) -> str:
    push = " --push" if there.branch == target else ""
    return (
        f"{there} has commits that {target} lacks, and lanes never forces a push. "
        f"To merge them: lanes run --target {id_value(target)} --base {id_value(str(there))}{push}"
    )


def note_end(board: Board, forge: Forge, publication: Publication, pull: PullRequest) -> str:
    """Stores that the pull request was merged or closed, and cancels its repairs. Returns a notice."""
    git, head, notice = Git(board.layout.checkout), publication.head, f"{pull.url} was merged."
    # Gitea gives the branch's newest commit as the head, even one that came after the merge.
    if (merge := pull.merge_commit) and pull.head != head:
        tree = git.ask("merge-tree", "--write-tree", merge, pull.head)
        head = pull.head if tree and tree == git.ask("rev-parse", f"{merge}^{{tree}}") else head
    if pull.state is PullState.CLOSED:
        why = one_line(last_word(forge, pull.number), 400)
        notice = (
            f"{pull.url} was closed without a merge. {why}. Its tasks are still on "
            f"{publication.target}, and so in its next pull request. To take one out: lanes revert ID"
        )
    with board.transaction():
        state = _STATES[pull.state]
        now = store(board, publication, state=state, head=head, merge_commit=pull.merge_commit)
        for task in filter(None, (board.get(each.task_id) for each in now.repairs)):
            if task.status not in FINISHED and not edits.is_landing(board, task.id):
                edits.cancel(board, task.id, f"{pull.url} was {state}")
    return notice


def note_contents(board: Board, publication: Publication, contents: Contents) -> None:
    with board.transaction():
        store(board, publication, head=contents.tip, state="open", base=publication.base)
        for task in contents.tasks:
            if task.status is Status.DONE:
                edits.edit(board, task.id, pull_request=publication.url)


def update_text(forge: Forge, pull: PullRequest, title: str, body: str) -> bool:
    changed = (title, body) != (pull.title, pull.body)
    if changed:
        forge.edit_pull_request(pull.number, title=None if title == pull.title else title, body=body)
    return changed


def follow_publication(board: Board, forge: Forge, settings: Settings) -> Followed:
    """Notes which pull requests have ended. Only the target's own gets repairs, and counts as open."""
    notices, push, is_open = [], None, False
    for publication in (each for each in publications(board) if each.state == "open"):
        try:
            pull = forge.pull_request(publication.number)
        except ForgeError as error:
            if error.status != 404:
                raise
            notices += _once(board, publication, f"The forge no longer shows {publication.url}.")
            continue
        if pull.head_branch != publication.branch:  # The remote now leads to another repository.
            continue
        if pull.state is not PullState.OPEN:
            notices.append(note_end(board, forge, publication, pull))
        elif publication.target == find_target(Git(board.layout.checkout), settings.target):
            more, push, is_open = _follow_open(board, forge, settings, publication, pull)
            notices += more
    return Followed(notices, push, is_open)


def _follow_open(
    board: Board, forge: Forge, settings: Settings, publication: Publication, pull: PullRequest
) -> Followed:
    """Updates the text, then pushes and answers the last repair, and only then files the next."""
    git, target, notices = Git(board.layout.checkout), publication.target, list[str]()
    tips = resolve(git, (f"refs/heads/{target}", publication.base.ref))
    if len(tips) < 2:
        return Followed([], None, True)
    tip, base_tip = tips.values()
    if git.contains(tip, pull.head) and not git.contains(publication.head, pull.head):
        contents = contents_of(board, pull.head, base_tip, merged_heads(board, base_tip))
        update_text(forge, pull, *overview(board, contents, target, pull, redactor(board.layout, settings)))
        note_contents(board, publication, contents)
    for repair in publication.repairs[publication.answered :]:
        task = board.task(repair.task_id)
        if task.status not in FINISHED:
            return Followed([], None, True)
        commit = task.commit if task.status is Status.DONE else None
        if commit and git.contains(tip, commit) and not git.contains(pull.head, commit):
            if git.contains(tip, pull.head):
                return Followed([], (tip, publication.branch), True)
            hint = moved_hint(RemoteBranch(publication.base.remote, publication.branch), target)
            return Followed(_once(board, publication, f"{task.id} is not in {pull.url}. {hint}"), None, True)
        if task.status is Status.DONE:
            account = as_text(redactor(board.layout, settings)(task.response or ""), 20_000)
            lead = f"Addressed in {commit}." if commit else "The agent changed nothing."
            if comment_once(forge, pull.number, answered_marker(repair.keys), f"{lead}\n\n{account}"):
                notices.append(f"Answered the feedback on {pull.url}.")
        store(board, publication, answered=len(publication.repairs))
    handled = {key for each in publication.repairs for key in each.keys}
    if feedback := gather(forge, pull, handled, base_tip, notices.append):
        if len(publication.repairs) < settings.review_repairs:
            notices += _file_repair(board, publication, feedback)
        else:
            used = f"It has had {counted(len(publication.repairs), 'repair')} (review_repairs)"
            notices += _once(board, publication, f"{pull.url} needs a person for {feedback.summary}. {used}.")
    return Followed(notices, None, True)


def _file_repair(board: Board, publication: Publication, feedback: Feedback) -> list[str]:
    wanted = f"review-{publication.number}-{len(publication.repairs) + 1}"
    with board.transaction():
        if store(board, publication).repairs != publication.repairs:  # Another sync was first.
            return []
        task = Task(
            id=naming.free_name(wanted, publication.url, board.get),
            title=f"Address {one_line(feedback.summary, 150)}",
            body=f"This branch is in review, as a pull request. Address this feedback.\n\n{feedback.text}",
            priority=0,
            extra={REPAIRS_PULL_REQUEST: publication.url},
        )
        edits.create(board, task)
        board.set_progress(task.id, Progress(manual_request=ManualRequest(may_only_answer=True)))
        store(board, publication, repairs=(*publication.repairs, Repair(task.id, feedback.keys)))
    return [f"Filed {task.id} for {feedback.summary} on {publication.url}."]


def _once(board: Board, publication: Publication, text: str) -> list[str]:
    """The text as a notice, unless it was given before."""
    if text in publication.told:
        return []
    store(board, publication, told=(*publication.told, text))
    return [text]

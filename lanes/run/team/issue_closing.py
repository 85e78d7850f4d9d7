"""Closes the issues whose work is on the base."""

from typing import Literal

from lanes.board.store import Board
from lanes.forge.protocol import Forge, ForgeError
from lanes.git.command import Git
from lanes.landing.recognition import resolve
from lanes.landing.trailers import read_marks
from lanes.model.tasks import DoneHow, Status, Task
from lanes.report.diffs import task_commit
from lanes.run.team.conversation import has_comment
from lanes.run.team.publication import merged_heads

NOTE = "closed-issues-1"
# An issue is "closed" while it still lacks its comment, and "settled" once nothing is left to do.
Step = Literal["closing", "refused", "closed", "settled"]
_MARKER = "<!-- lanes:closed -->"
_CLOCK_SLACK = 86_400  # A forge dates a squash by its own clock.


def has_issue_tasks(board: Board) -> bool:
    return any(source.startswith("issues:") for source in board.sources())


def once_closed(board: Board, repository: str) -> set[int]:
    """The issues that lanes closed, or saw closed, after their work was merged."""
    steps = board.note(f"{NOTE}:{repository}", dict[int, Step]) or {}
    return {number for number, step in steps.items() if step in ("closed", "settled")}


def close_issues(board: Board, forge: Forge, git: Git, base_tip: str) -> list[str]:
    """Returns the notices for a person. Each issue is closed only once, so that it can be reopened."""
    key = f"{NOTE}:{forge.repository}"
    steps, notices = board.note(key, dict[int, Step]) or {}, []

    def note(number: int, step: Step) -> None:
        steps[number] = step
        board.set_note(key, steps)

    done = board.tasks(status=Status.DONE, source=f"issues:{forge.repository}", long_answers=False)
    unsettled = [task for task in done if task.forge_issue and steps.get(task.forge_issue) != "settled"]
    for task in _on_base(board, git, base_tip, unsettled) if unsettled else ():
        number = task.forge_issue or 0
        before = steps.get(number)
        try:
            is_open = forge.issue(number).is_open
            # The comment follows the closing, so an open issue that has it was reopened.
            if (is_open or before in ("closing", "closed")) and not has_comment(forge, number, _MARKER):
                if is_open and before != "closed":
                    note(number, "closing")
                    forge.close_issue(number)
                note(number, "closed")
                where = task.pull_request or task_commit(task, ()) or base_tip
                forge.comment(number, f"The work for this is merged: {where}\n\n{_MARKER}")
                notices.append(f"Closed issue #{number}, since its work is on the base.")
            note(number, "settled")
        except ForgeError as error:
            if not error.is_refusal:
                raise
            # Gitea refuses while a blocker is open, so the next sync tries again.
            note(number, "settled" if steps.get(number) == "closed" else "refused")
            if before != "refused":
                notices.append(f"The work for issue #{number} is on the base, but the forge refused: {error}")
    return notices


def _on_base(board: Board, git: Git, base_tip: str, tasks: list[Task]) -> list[Task]:
    """Those of the tasks whose work the base has, by their commit, a pull request or a trailer."""
    commits = resolve(git, [commit for task in tasks if (commit := task_commit(task, ()))])
    revisions = (*commits.values(), *(f"^{tip}" for tip in (base_tip, *merged_heads(board, base_tip))))
    lacking = set(git("rev-list", "--stdin", stdin="\n".join(revisions).encode() + b"\n").split())
    held = {name for name, commit in commits.items() if commit not in lacking}
    found = {task.id for task in tasks if task.done_how is DoneHow.MERGED or task.commit in held}
    # An earlier attempt's commit on the base would not show that the task's newest work is there.
    attempts = (board.attempts(task.id, long_answers=False) for task in tasks if task.id not in found)
    if newest := {each.task_id: each for some in attempts for each in some if each.commit}:
        since = int(min(each.started_at for each in newest.values())) - _CLOCK_SLACK
        merged = {mark.attempt_id for mark in read_marks(git, [base_tip], since=since)}
        found |= {task_id for task_id, each in newest.items() if each.id in merged}
    return [task for task in tasks if task.id in found]

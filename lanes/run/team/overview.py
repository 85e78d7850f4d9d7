"""What one pull request says of all the tasks on a target."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from lanes.board.naming import digest
from lanes.board.store import Board
from lanes.forge.protocol import PullRequest
from lanes.forge.text import as_line
from lanes.git.command import Git
from lanes.landing.trailers import Mark, read_marks
from lanes.model.attempts import Attempt
from lanes.model.tasks import Status, Task
from lanes.model.text import listed
from lanes.report.wording import counted
from lanes.run.team.description import MOST_CHARACTERS, cautions_of, closing_line, describe, fitting
from lanes.run.team.redaction import Redact

# The marker has the commit that is described, and a digest of the title, by which a person's edit is known.
_OURS = re.compile(r"<!-- lanes:publication ([0-9a-f]+) (\w+) -->.*?(?:<!-- lanes:end -->|\Z)", re.DOTALL)
_SMALLEST_SECTION = 1200
_SHORTEST_LINE = 50


class Contents(NamedTuple):
    tip: str
    tasks: list[Task]  # Oldest first. One that is not on this board has only an ID and a title.
    subject: str  # of the newest task's commit
    commits: int  # without merges
    others: int  # the commits that no task made


def contents_of(board: Board, tip: str, base_tip: str, merged_heads: Sequence[str]) -> Contents:
    """What `tip` has and the base lacks, also after a squash or a rebase."""
    git, new = Git(board.layout.checkout), [tip, *(f"^{each}" for each in (base_tip, *merged_heads))]
    on_base = {mark.attempt_id for mark in read_marks(git, [base_tip, f"^{tip}"])}
    commits = set(git("rev-list", "--no-merges", *new, "--").split())
    marks = [mark for mark in read_marks(git, new) if mark.task_id and mark.commit in commits]
    others = len(commits - {mark.commit for mark in marks})
    marks = [mark for mark in marks if not (mark.attempt_id and mark.attempt_id in on_base)]
    tasks = {mark.task_id: _task_of(board, mark) for mark in marks}
    return Contents(
        tip, list(tasks.values()), marks[-1].subject if marks else "", len(marks) + others, others
    )


def _task_of(board: Board, mark: Mark) -> Task:
    task = board.get(mark.task_id)
    if task and (task.commit == mark.commit or board.attempt(mark.attempt_id)):
        return task
    return Task(id=mark.task_id, title=mark.subject)


def described_in(pull: PullRequest) -> str | None:
    """The commit that the pull request's body describes, if lanes wrote that body."""
    return ours[1] if (ours := _OURS.search(pull.body)) else None


def overview(
    board: Board, contents: Contents, target: str, pull: PullRequest | None, redact: Redact
) -> tuple[str, str]:
    """The title and the body. A person's title stays, and so does their text before and after ours."""
    tasks = contents.tasks
    what = counted(len(tasks), "task") if tasks else counted(contents.commits, "commit")
    title = as_line(redact(contents.subject if len(tasks) == 1 else f"{what} from {target}"), 240)
    old = pull.body if pull else ""
    ours = _OURS.search(old)
    before, after = (old[: ours.start()], old[ours.end() :]) if ours else (old and f"{old}\n\n", "")
    text = _body(board, contents, max(MOST_CHARACTERS - len(before + after), 2000), redact)
    marker = f"<!-- lanes:publication {contents.tip} {digest(title)} -->"
    body = f"{before}{marker}\n\n{text}\n\n<!-- lanes:end -->{after}"
    return pull.title if pull and not (ours and ours[2] == digest(pull.title)) else title, body


def _body(board: Board, contents: Contents, room: int, redact: Redact) -> str:
    tasks = contents.tasks
    done = [task for task in tasks if task.status is Status.DONE]
    lead = [f"This holds {counted(len(tasks), 'task')}, oldest first."]
    if contents.others:
        lead.append(f"It also holds {counted(contents.others, 'commit')} that no task made.")
    attempts = {task.id: board.attempts(task.id, long_answers=False) for task in done}
    if len(tasks) * _SMALLEST_SECTION > room:
        lead.append(fitting(list(filter(None, map(closing_line, done))), room // 3))
        return "\n\n".join(
            filter(None, (*lead, *_in_brief(tasks, attempts, room - len("".join(lead)), redact)))
        )
    for task in tasks:
        heading, limit = f"## {as_line(redact(task.label), 150)}", (room - 200) // len(tasks) - 160
        if task.id in attempts:
            text = describe(task, task.response or "", attempts[task.id], redact=redact, limit=limit)
        else:
            text = f"Task {as_line(task.id, 80)}. {as_line(redact(task.reason or ''), 300)}".rstrip()
        lead += (heading, text)
    return "\n\n".join(lead)


def _in_brief(tasks: list[Task], attempts: dict[str, list[Attempt]], room: int, redact: Redact) -> list[str]:
    """A line for each task, and each caution and gate once."""
    concerned, gates = defaultdict(list), defaultdict[str, int](int)
    for task in (task for task in tasks if task.id in attempts):
        for caution in cautions_of(task, attempts[task.id]):
            concerned[caution].append(task.id)
        last = next((each.gates for each in reversed(attempts[task.id]) if each.gates), ())
        for gate in dict.fromkeys(each.gate for each in last if each.passed):
            gates[gate] += 1
    cautions = [f"- {as_line(redact(f'{listed(ids)}: {text}'), 400)}" for text, ids in concerned.items()]
    passed = ", ".join(f"{gate} ({counted(count, 'task')})" for gate, count in gates.items())
    blocks = ["## Worth a look", fitting(cautions, room // 4)] if cautions else []
    blocks += ["## Gates", f"Passed: {passed}"] if passed else []
    room -= len("".join(blocks)) + 100
    width = max(room // len(tasks) - 4, _SHORTEST_LINE)
    texts = (f"{task.id}: {task.label}. {(task.response or task.reason or '')[:5000]}" for task in tasks)
    return [*blocks, "## Tasks", fitting([f"- {as_line(redact(text), width)}" for text in texts], room)]

"""Writes an agent's prompt: the rules, the task, and the state that earlier passes left the work in."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import astuple

from lanes.model.attempts import Exchange, Failure, Gate, Handover, Purpose
from lanes.model.jobs import AttemptJob
from lanes.model.reports import name_of
from lanes.model.settings import Settings
from lanes.model.tasks import SPLIT_PARTS, Kind, Task
from lanes.model.text import listed, one_line, printable

_BLOCKERS_BUDGET = 24_000  # characters, shared by their responses
_MOST_BLOCKERS = 40

_CONTRACT = """\
You have exactly one task, below. Other agents are working on other tasks at the same time.

- Work only in the current directory, which is a git worktree of your own.
- Do this task and no other. If you notice other work, file it: `lanes task create "TITLE"`.
- Nobody is watching. Where the task leaves a choice open, decide, and say what you decided.
"""
_FOR_A_CHANGE = """\
- Leave your changes in the files. Do not commit, stash, push or switch branch: lanes makes the commit.
- The task is done when its checks pass on your files. Never delete, skip or weaken a test to get there.
- End with a short account of what you did. Tasks that build on this one will read it.
"""
_FOR_A_RESPONSE = """\
- Your final message is the result. Change no file: changes are thrown away.
"""
_OUTCOMES = """\
## If you cannot finish

Only then, explain why, and end your final message with one of the OUTCOME lines below: as plain text, by
itself on the very last line. Your files are kept, and nothing lands. If you did the task, write no such line.

If a wrong guess would do harm, and the repository cannot tell you, ask one clear question. The answer may
take hours, so deciding is nearly always better.
OUTCOME: question

If you tried and cannot do it, say what stopped you. Never leave a plan or a stub in place of the work.
OUTCOME: gave_up
"""
_ALREADY_DONE = """
If the task needs no change, say where you saw that.
OUTCOME: already_done
"""
_SPLIT = f"""
If it is too big for one pass, file 2 to {SPLIT_PARTS} parts that together do all of it, each with
`lanes task create "TITLE" --id ID --body "WHAT TO DO"`, and `--blocked-by ID` for an earlier part that it
needs. Other agents do them, without your files.
OUTCOME: split
"""
_SET_UP = """\
## Set-up

These commands have prepared this directory, and prepare a clean one for the checks. So a package must be
declared in a manifest that they read: one that is only installed is removed after your pass.

"""
_FEEDBACK = """\
## Feedback on this task's pull request

The pull request's changes are in your files (`git diff HEAD`). Do what the reviews below ask, and fix what
CI found. If something needs no change, say why. Your final message is posted as the reply.

"""
_HANDED_OVER = """\
## What earlier agents tried

They could not do this task, so it has come to you. What they said may be wrong: check before you rely on it.
"""
_IGNORED = """\
## Files that git ignores

An earlier pass wrote the files below. An ignore rule hides them, so they are not committed, and no check sees
them. If one belongs in the repository, run `git add -f` on it, or narrow the rule that `git check-ignore -v`
names. If it does not, delete it.

"""


class Files(NamedTuple):
    """What the lane has found or done on the way to this pass."""

    conflict: str = ""  # describes what is left to merge by hand
    kept_both: tuple[str, ...] = ()
    removed_packages: Sequence[str] = ()
    moved_to: str | None = None  # the lane's folder, if the conversation began in another


def build_prompt(job: AttemptJob, settings: Settings, files: Files | None = None) -> str:
    manual_request = job.progress.manual_request
    if manual_request and job.resume and job.terminal and not manual_request.message:
        return ""  # the person speaks first
    words = list(_reply(job)) if job.resume else []
    sections = [*(words or _sections(job, settings)), *_state_of_the_work(job, files or Files())]
    return "\n\n".join(section.strip("\n") for section in sections) + "\n"


def visible_checks(task: Task, settings: Settings) -> tuple[str, ...]:
    of_the_run = [check.command for check in settings.check if task.kind is Kind.CHANGE]
    return tuple(dict.fromkeys((*task.checks, *of_the_run)))


def describe_task(task: Task) -> str:
    return f"# Task {one_line(task.id)}: {task.title}".rstrip(": ") + f"\n\n{task.body}".rstrip()


def describe_whole(whole: Task | None) -> Iterator[str]:
    if whole:
        about = f"{whole.title}\n\n{whole.body}".strip()
        yield f"## The larger task that this is a part of\n\nOnly the part above is asked for.\n\n{about}"


def describe_exchanges(exchanges: Sequence[Exchange]) -> Iterator[str]:
    for question, answer in map(astuple, exchanges):
        quoted = "\n".join(f"> {line}".rstrip() for line in question.splitlines())
        yield f"## A question that the user has answered\n\n{quoted}\n\nThe answer:\n\n{answer}"


def describe_note(note: str | None) -> list[str]:
    return [f"## A note from the user\n\n{note}"] if note else []


def _reply(job: AttemptJob) -> Iterator[str]:
    """What a person has said, for a conversation that knows the task already."""
    progress = job.progress
    if progress.purpose in (Purpose.ANSWER, Purpose.NOTE):
        if progress.purpose is Purpose.ANSWER:
            yield f"## The user's answer to your last question\n\n{progress.exchanges[-1].answer}"
        yield from describe_note(job.task.note)
        yield f"Finish task {one_line(job.task.id)} with that in mind. The same rules hold as before."
    elif progress.manual_request and progress.manual_request.message:
        yield progress.manual_request.message


def _sections(job: AttemptJob, settings: Settings) -> Iterator[str]:
    task, progress = job.task, job.progress
    yield _CONTRACT + (_FOR_A_CHANGE if task.kind is Kind.CHANGE else _FOR_A_RESPONSE)
    # An agent that finds an earlier pass's work sound should simply finish, so that it can land.
    has_work = bool(progress.work and progress.work.paths)
    yield _OUTCOMES + ("" if has_work else _ALREADY_DONE) + (_SPLIT if job.may_split else "")
    if job.instructions.strip():
        yield f"# Standing instructions\n\n{job.instructions}"
    yield describe_task(task)
    yield from describe_whole(job.whole)
    source = task.source or ""
    if source.endswith((".md", "prd.json")) and not source.startswith("/"):  # prose surrounds their tasks
        yield f"This task is from `{one_line(source, 500)}`, which may give context. Do not tick it there."
    if job.board_files and task.kind is Kind.CHANGE:
        yield (
            f"Edits of the board's own files ({listed(job.board_files, 20)}) are left out of your work. "
            "A tick there finishes nothing, and notes belong in your final message."
        )
    if language := task.file_format:
        yield f"Put the answer in one fenced ```{language} block in your final message."
    yield from describe_exchanges(progress.exchanges)
    yield from describe_note(task.note)
    if (request := progress.manual_request) and not task.body.endswith(request.message):
        yield from describe_note(request.message)
    if settings.setup and task.kind is Kind.CHANGE:
        yield _SET_UP + "\n".join(f"    {command}" for command in settings.setup)
    if checks := visible_checks(task, settings):
        yield "## Checks\n\nEach of these must exit 0:\n\n" + "\n".join(f"    {check}" for check in checks)
    if task.scope:
        yield f"## Scope\n\nChange only: {', '.join(task.scope)}"
    if settings.protect and task.kind is Kind.CHANGE:
        yield f"## Protected\n\nNever change: {', '.join(settings.protect)}"
    if job.blockers:
        yield "## Tasks that this one builds on\n\nTheir work is in your files."
        yield from _blockers(job.blockers)
    if progress.handovers:
        yield _HANDED_OVER
        # A cluster's node has only the commits that its job starts from.
        yield from (
            _handover(each, progress.failure, has_commit=not settings.ray) for each in progress.handovers
        )


def _state_of_the_work(job: AttemptJob, files: Files) -> Iterator[str]:
    progress, (conflict, kept_both, removed_packages, moved_to) = job.progress, files
    saved = progress.work and progress.work.paths
    if moved_to:
        yield f"## A new directory\n\nYour files are now in {moved_to}. The earlier one is another agent's."
    if conflict:
        yield f"## Resolve a merge conflict first\n\n{conflict}"
    if kept_both:
        yield (
            f"## Merged for you\n\nThis task and newer work both added lines to {listed(kept_both, 50)}. "
            "Both were kept, one after the other. See that they fit together."
        )
    if progress.feedback:
        yield _FEEDBACK + progress.feedback
    if progress.failure and (progress.failure.gate is not Gate.CONFLICT or progress.failure.kept_both):
        yield _failure(progress.failure, saved=bool(saved))
    if removed_packages:
        yield (
            "## Packages that were removed\n\n"
            f"An earlier pass installed {listed(list(removed_packages), 50)}. "
            "No manifest declares these, so they were removed, and the checks run without them. "
            "If the work needs one, declare it in the project's manifest."
        )
    if progress.work and progress.work.ignored:
        yield _IGNORED + "\n".join(f"    {one_line(path, 500)}" for path in progress.work.ignored[:200])
    if saved and progress.purpose is Purpose.RESUME:
        yield "## Carry on\n\nAn earlier pass was cut short. `git diff HEAD` shows its work: finish the task."
    if saved and progress.purpose in (Purpose.ANSWER, Purpose.NOTE):
        yield "## Carry on\n\nThe work so far is in your files (`git diff HEAD`). None of it has landed."


def _blockers(blockers: tuple[Task, ...]) -> Iterator[str]:
    shown = blockers[-_MOST_BLOCKERS:]
    share = _BLOCKERS_BUDGET // len(shown)
    for blocker in shown:
        response = (blocker.response or "").strip()
        cut = response if len(response) <= share else f"{response[:share]}\n[cut short]"
        yield f"### {one_line(blocker.id)}: {one_line(blocker.label, 200)}\n\n{cut}"
    if len(blockers) > len(shown):
        yield f"There are {len(blockers) - len(shown)} more."


def _handover(handover: Handover, shown_later: Failure | None, *, has_commit: bool) -> str:
    parts = [f"### {one_line(handover.agent)}"]
    if handover.failure != shown_later:
        parts += _causes(handover.failure)
    # The failure of an agent that gave up has its words already.
    if handover.response.strip() and handover.failure.gate is not Gate.GAVE_UP:
        parts += ["Its last message:", _indented(handover.response)]
    if handover.commit and has_commit:
        parts.append(f"`git show {handover.commit}` has its changes. Take what is sound from them.")
    return "\n\n".join(parts)


def _failure(failure: Failure, *, saved: bool) -> str:
    parts = ["## The last attempt failed", *_causes(failure)]
    if saved:
        parts.append("Its changes are in your files (`git diff HEAD`), on the newest base. Fix them.")
    return "\n\n".join(parts)


def _causes(failure: Failure) -> list[str]:
    parts = []
    if failure.tests:
        lines = (f"    {printable(name_of(test.id))}: {test.message}".rstrip(": ") for test in failure.tests)
        parts += ["These tests failed:", "\n".join(lines)]
    parts.append(failure.summary)
    if failure.lost_race:
        parts.append("Your work passed by itself. It fails together with work that landed first.")
    if failure.output.strip():
        parts.append(_indented(failure.output))
    if failure.clashed_with:
        names = ", ".join(one_line(name) for name in failure.clashed_with)
        parts.append(f"It failed once merged with these tasks, whose work must keep working: {names}.")
    return parts


def _indented(text: str) -> str:
    return "\n".join(f"    {line}" for line in text.strip().splitlines())


def describe_conflict(paths: tuple[str, ...], other_side: str) -> str:
    return (
        "An earlier pass did this task, and other tasks landed meanwhile. Both changed:\n\n"
        + "\n".join(f"    {path}" for path in paths[:200])
        + "\n\nThe merge is in your files. Between conflict markers, the first side is what landed and the "
        "second is this task's. Keep the intent of both, and remove every marker. A file with no markers is "
        "binary, or was deleted or renamed on one side: decide what becomes of it. One that the other side "
        "made a folder is beside that, with ~ and a hash after its name: move it or delete it. "
        "What landed:\n\n" + "\n".join(f"    {line}" for line in other_side.splitlines())
    )

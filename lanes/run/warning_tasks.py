"""Files a warning as a task, once: for a stalled run, or an instruction file over its budget."""

from lanes.board.edits import file_once
from lanes.board.store import Board
from lanes.model.events import RunFinished, StopReason
from lanes.model.settings import Settings
from lanes.model.tasks import Status, Task
from lanes.model.text import one_line, safe_name

INSTRUCTION_FILES = ("CLAUDE.md", "AGENTS.md", "GEMINI.md")


def check_instruction_files(board: Board, settings: Settings) -> dict[str, str]:
    """Returns a warning for each file that is too large, and files a task for it unless one is open."""
    budget = settings.prompt_budget
    if not budget:
        return {}
    checkout = board.layout.checkout.resolve()
    names = (*INSTRUCTION_FILES, settings.prompt) if settings.prompt else INSTRUCTION_FILES
    warnings = {}
    # CLAUDE.md is often a link to AGENTS.md.
    for path in dict.fromkeys((checkout / name).resolve() for name in names if (checkout / name).is_file()):
        size = path.stat().st_size
        if size <= budget:
            continue
        name = str(path.relative_to(checkout) if path.is_relative_to(checkout) else path)
        warning = f"{name} has {size:,} bytes, over the prompt_budget of {budget:,}."
        task = Task(
            id=safe_name(f"shorten-{path.stem.lower()}"),
            title=f"Shorten {name} to at most {budget:,} bytes",
            body=f"{warning} Every attempt reads it. Keep the rules that every task needs, remove what is "
            "out of date or said twice, and move detail into documents that it points to.",
            status=Status.BACKLOG,
        )
        if filed := file_once(board, f"oversize:{name}", task):
            warning += f" Task {filed.id} on the backlog asks to shorten it."
        warnings[name] = warning
    return warnings


def report_stall(board: Board, finished: RunFinished) -> None:
    if finished.stop_reason in (StopReason.STALE, StopReason.STUCK):
        file_once(board, "stalled", _stall_warning(finished))


def _stall_warning(finished: RunFinished) -> Task:
    lines = [
        f"- {one_line(name)}: {one_line(why, 300)}" for name, why in list(finished.needs_person.items())[:50]
    ]
    return Task(
        id="needs-attention",
        title=f"Warning: a run was {finished.stop_reason}, and needs a person",
        body="\n".join(
            [
                finished.detail,
                *lines,
                "",
                "`lanes review` has more. Cancel this task once seen.",
            ]
        ).strip(),
        status=Status.BACKLOG,
        tags=("lanes-warning",),
    )

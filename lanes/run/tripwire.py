"""Opens a task when an instruction file, which every attempt pays to read, outgrows its budget."""

from lanes.board.edits import file_once
from lanes.board.store import Board
from lanes.model.settings import Settings
from lanes.model.tasks import Status, Task
from lanes.model.text import safe_name

INSTRUCTION_FILES = ("CLAUDE.md", "AGENTS.md", "GEMINI.md")


def check_instruction_files(board: Board, settings: Settings) -> dict[str, str]:
    """Returns each file that is too large, with a warning. It has at most one open task."""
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

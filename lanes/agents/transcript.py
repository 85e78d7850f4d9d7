"""Any agent's raw log, in one readable form."""

from collections.abc import Iterable, Iterator

from lanes.agents.catalog import BUILT_IN
from lanes.agents.program import Step, StepKind, load
from lanes.agents.request import ACP
from lanes.model.text import one_line, printable

_OUTPUT_LINES = 8
_WIDTH = 400


def render(program: str, lines: Iterable[bytes]) -> Iterator[str]:
    """Yields lines without their endings, each as soon as its event has been read."""
    if program == ACP:
        from lanes.agents.acp.transcript import steps_of

        for each in steps_of(lines):
            yield from _show(each) if isinstance(each, Step) else [_plain(each)]
        return
    reader = load(program).reader() if program in BUILT_IN else None
    for line in lines:
        if reader and line.startswith(b'{"'):
            for step in reader.read(line):
                yield from _show(step)
        else:
            yield _plain(line)


def _plain(line: bytes) -> str:
    return printable(line.decode(errors="replace").rstrip("\r\n"))


def _show(step: Step) -> list[str]:
    text = step.text.strip("\n")
    lines = printable(text).split("\n") if text else []
    match step.kind:
        case StepKind.SAID:
            return lines
        case StepKind.TOOL:
            return [f"> {one_line(text, _WIDTH)}"]
        case StepKind.NOTE:
            return [f"[{one_line(text, _WIDTH)}]"]
        case StepKind.OUTPUT:
            if (hidden := len(lines) - _OUTPUT_LINES) > 1:
                lines[_OUTPUT_LINES // 2 : -_OUTPUT_LINES // 2] = [f"({hidden} lines left out)"]
            return [f"  | {line[:_WIDTH]}" for line in lines]

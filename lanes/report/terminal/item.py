"""One item of a review: why it needs a person, and its diff."""

from rich.cells import cell_len

from lanes.model.attempts import AGENT_OUTCOMES
from lanes.model.review import ReviewItem
from lanes.model.text import listed, printable, without_colours
from lanes.report import diffs
from lanes.report.failures import outcome_lead_in
from lanes.report.terminal.lines import Line, named, plain
from lanes.report.wording import counted

_LEAST_ROWS = 16
_OTHER_ROWS = 5  # for the menu, and for the lines that tell what was cut


def whole_item(item: ReviewItem, patch: str) -> list[Line]:
    task: list[Line] = [[], [("The task", "strong")], *_indented(item.body)] if item.body else []
    return [*_head(item, ""), *_indented(item.said or item.output), *task, [], *diffs.toned(patch)]


def item_on_screen(item: ReviewItem, place: str, patch: str, size: tuple[int, int]) -> list[Line]:
    """The reason and the diff are cut so that both fit."""
    (width, height), head, diff = size, _head(item, f"{place}  "), diffs.toned(patch)
    room = max(_LEAST_ROWS, height - _OTHER_ROWS - _rows(head, width))
    detail = _indented(item.said or item.output or item.body)
    # An output ends with its failure, and an agent's words end with their point.
    shown_detail = _fitting(detail[::-1], width, room - min(len(diff), room // 2))[::-1]
    shown_diff = _fitting(diff, width, room - _rows(shown_detail, width))
    if len(shown_detail) < len(detail):
        shown_detail.insert(0, [("  …", "faint")])
    if len(shown_diff) < len(diff):
        files = counted(patch.count("\ndiff --git ") + 1, "file")
        shown_diff.append([(f"… the diff has {len(diff):,} lines, in {files}", "faint")])
    return [[], *head, *shown_detail, *([[], *shown_diff] if shown_diff else []), []]


def _head(item: ReviewItem, place: str) -> list[Line]:
    # The reason has only the gist of what the agent said, and all of that follows.
    reason = outcome_lead_in(item.reason) if item.said and item.gate in AGENT_OUTCOMES else item.reason
    title: Line = [(place, "faint"), (named(item.task_id, item.title), "strong")]
    waiting: list[Line] = [[(f"Waiting for it: {listed(item.waiting, 10)}", "faint")]] if item.waiting else []
    return [title, *waiting, [(printable(reason), "warn")]]


def _indented(text: str) -> list[Line]:
    lines = printable(without_colours(text)).strip("\n").splitlines()
    return [[(f"  {line}", "plain")] for line in lines]


def _rows(lines: list[Line], width: int) -> int:
    return sum(1 + cell_len(plain(line)) // (width + 1) for line in lines)


def _fitting(lines: list[Line], width: int, rows: int) -> list[Line]:
    """The first lines. A question may be one long line, which is better shown than left out."""
    for count, line in enumerate(lines):
        if (rows := rows - _rows([line], width)) < 0:
            return lines[: max(count, 1)]
    return list(lines)

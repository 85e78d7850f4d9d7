"""A Markdown checklist, and what people write around its checkboxes."""

from lanes.board.formats.checklist.reader import read

__all__ = ["read"]

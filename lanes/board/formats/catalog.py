"""The formats by name, and which of them a file is in."""

from collections.abc import Callable

from lanes.board.formats import native
from lanes.board.formats.reading import Document, Reading

FORMATS: dict[str, Callable[[Document], Reading]] = {"native": native.read}


def read(document: Document, name: str | None = None) -> tuple[str, Reading]:
    return "native", FORMATS[name or "native"](document)

"""Any agent's raw log, in one readable form."""

from collections.abc import Iterable, Iterator

from lanes.model.text import printable


def render(program: str, lines: Iterable[bytes]) -> Iterator[str]:
    for line in lines:
        yield printable(line.decode(errors="replace").rstrip("\r\n"))

"""An agent's answer, collected within a bound."""

RESPONSE_LIMIT = 1 << 20
_HALF = RESPONSE_LIMIT // 2


class Response:
    """Keeps the start and the end of a long answer: a verdict or a summary comes last."""

    def __init__(self, text: str = "") -> None:
        self._kept = bytearray()
        self._dropped = 0
        self.add(text.encode(errors="replace"))

    def add(self, data: bytes) -> None:
        self._kept += data
        excess = len(self._kept) - RESPONSE_LIMIT
        if excess > 0:
            self._dropped += excess
            del self._kept[_HALF : _HALF + excess]

    def text(self) -> str:
        gap = b"\n[lanes: %d bytes left out]\n" % self._dropped if self._dropped else b""
        return (self._kept[:_HALF] + gap + self._kept[_HALF:]).decode(errors="replace").strip()

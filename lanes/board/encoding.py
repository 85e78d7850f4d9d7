"""Reads text as editors and spreadsheets save it, and writes it back the same way."""

import codecs

from msgspec import Struct

from lanes.model.errors import LanesError

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),  # before UTF-16, whose mark it starts with
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)


class Encoding(Struct, frozen=True):
    codec: str = "utf-8"
    mark: bytes = b""

    def encode(self, text: str) -> bytes:
        return self.mark + text.encode(self.codec)


def decode(data: bytes, where: str) -> str:
    """UTF-8, UTF-16 or Windows-1252, without its byte-order mark. Line endings stay as they are."""
    return recognise(data, where)[0]


def recognise(data: bytes, where: str) -> tuple[str, Encoding]:
    """The text, and the encoding that turns it back into exactly these bytes."""
    for encoding in _candidates(data):
        try:
            text = data[len(encoding.mark) :].decode(encoding.codec)
        except UnicodeDecodeError:
            continue
        if "\0" in text:
            break
        if encoding.codec == "cp1252":
            _refuse_mixture(data, where)
        return text, encoding
    raise LanesError(f"{where} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")


def _candidates(data: bytes) -> list[Encoding]:
    for mark, codec in _MARKS:
        if data.startswith(mark):
            return [Encoding(codec, mark)]
    head = data[:400]
    if head.count(0) * 4 > len(head):
        return [Encoding("utf-16-be" if head[::2].count(0) > head[1::2].count(0) else "utf-16-le")]
    return [Encoding(), Encoding("cp1252")]


def _refuse_mixture(data: bytes, where: str) -> None:
    """Windows-1252 accepts nearly anything, and would garble a UTF-8 file that has one stray byte."""
    stray = data.decode(errors="replace").count("\ufffd")
    sound = sum(not character.isascii() for character in data.decode(errors="ignore"))
    if sound >= stray:
        line = data.decode(errors="replace").partition("\ufffd")[0].count("\n") + 1
        raise LanesError(f"{where}, line {line}: UTF-8 is mixed with another encoding. Save it as UTF-8.")

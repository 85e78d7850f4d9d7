"""Reads text as editors and spreadsheets save it, and writes it back the same way."""

from msgspec import Struct

from lanes.model.errors import LanesError

_CODECS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_NOT_TEXT = "is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8."


class Encoding(Struct, frozen=True):
    codec: str = "utf-8"
    mark: bytes = b""

    def encode(self, text: str) -> bytes:
        return self.mark + text.encode(self.codec)


def encoding_of(data: bytes) -> Encoding:
    import chardet  # It takes a tenth of a second to load.

    found = chardet.detect(
        data, max_bytes=len(data) + 1, include_encodings=_CODECS, no_match_encoding=None, compat_names=False
    )
    match codec := found["encoding"]:
        case "ascii" | None:  # ASCII that is rich in control characters, such as a coloured log, has no name.
            return Encoding()
        case "cp1252" if data.isascii():  # It reads the same, and what is written back should be UTF-8.
            return Encoding()
        case "utf-8-sig":
            return Encoding("utf-8", data[:3])
        case "utf-16" | "utf-32":  # These names would write the machine's byte order, not the file's.
            return Encoding(codec + ("-le" if data[0] == 0xFF else "-be"), data[: len("".encode(codec))])
        case _:
            return Encoding(codec)


def decode(data: bytes, where: str) -> str:
    """UTF-8, UTF-16 or Windows-1252, without its byte-order mark. Line endings stay as they are."""
    return recognise(data, where)[0]


def recognise(data: bytes, where: str) -> tuple[str, Encoding]:
    """The text, and the encoding that turns it back into exactly these bytes."""
    encoding = encoding_of(data)
    try:
        text = data[len(encoding.mark) :].decode(encoding.codec)
    except UnicodeDecodeError:
        raise LanesError(f"{where} {_NOT_TEXT}") from None
    refuse_binary(text, where)
    return text, encoding


def refuse_binary(text: str, where: str) -> None:
    if (at := text.find("\0")) >= 0:
        line = text.count("\n", 0, at) + 1
        raise LanesError(f"{where} has a NUL character on line {line}, so it {_NOT_TEXT}")

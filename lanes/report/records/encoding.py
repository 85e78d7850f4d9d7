"""Encodes records and events as JSON.

orjson writes them. msgspec still reads them, because it decodes straight into typed structs and validates
them on the way, where orjson gives plain dicts and rounds an integer beyond 64 bits to a float.
"""

import msgspec
import orjson

# Keys may be enums. Times are left to msgspec, so that they are spelt the same inside and outside a struct.
_COMPACT = orjson.OPT_NON_STR_KEYS | orjson.OPT_PASSTHROUGH_DATETIME
_INDENTED = _COMPACT | orjson.OPT_INDENT_2


def encode(value: object, *, indent: bool = False) -> bytes:
    """NaN and infinity become null. An `orjson.Fragment` outside any struct is written as it is."""
    option = _INDENTED if indent else _COMPACT
    try:
        return orjson.dumps(value, default=msgspec.to_builtins, option=option)
    except orjson.JSONEncodeError:
        return orjson.dumps(_encodable(value), option=option)


def encode_nested(value: object, depth: int) -> bytes:
    """For a place `depth` levels down in an indented file that is written piece by piece."""
    return encode(value, indent=True).replace(b"\n", b"\n" + b"  " * depth)


def _encodable(value: object) -> object:
    """Replaces the two things that orjson refuses: lone surrogates, and integers beyond 64 bits."""
    match value:
        case None | bool() | float() | orjson.Fragment():
            return value
        case str():  # a file name that is not UTF-8 has a lone surrogate for each stray byte
            return value.encode(errors="replace").decode()
        case int():
            return orjson.Fragment(str(value))
        case dict():
            return {_encodable(str(key)): _encodable(each) for key, each in value.items()}
        case list() | tuple():
            return [_encodable(each) for each in value]
        case _:
            return _encodable(msgspec.to_builtins(value))

"""Tells whether two machines run the same lanes."""

from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version


def release() -> str:
    with suppress(PackageNotFoundError):
        return version("lanes-executor")
    return "of no known version"

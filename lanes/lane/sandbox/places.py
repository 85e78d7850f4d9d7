"""The places that a sandbox's rules start from."""

import os
import tempfile
from collections.abc import Mapping
from pathlib import Path

from lanes.process.child import TEMPORARY_ROOTS


def home_of(env: Mapping[str, str]) -> Path:
    return Path(os.path.abspath(env.get("HOME") or os.path.expanduser("~")))


def temporary_roots(checkout: Path, home: Path) -> tuple[Path, ...]:
    """The folders that each child gets empty. A write to the home or the checkout must fail instead."""
    roots = dict.fromkeys(Path(each).resolve() for each in (tempfile.gettempdir(), *TEMPORARY_ROOTS))
    return tuple(root for root in roots if root != home.resolve() and not root.is_relative_to(checkout))

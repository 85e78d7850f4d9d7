"""Makes up IDs for tasks that have none."""

import hashlib
import re
import unicodedata
from collections.abc import Callable


def fingerprint(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:24]


def digest(text: str) -> str:
    return fingerprint(text)[:8]


def slug(text: str) -> str:
    plain = unicodedata.normalize("NFKD", text[:200]).encode("ascii", "ignore").decode().lower()
    words = "-".join(re.findall(r"[a-z0-9]+", plain))
    return (words if len(words) <= 32 else words[:33].rpartition("-")[0] or words[:32]) or "task"


def free_name(wanted: str, salt: str, taken: Callable[[str], object]) -> str:
    """`wanted`, or that with a short hash appended. The hash grows with each try, so a name is found."""
    name, length = wanted, 4
    while taken(name):
        salt = fingerprint(salt + name)
        name, length = f"{wanted}-{salt[:length]}", length + 2
    return name

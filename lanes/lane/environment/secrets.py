"""Finds the secrets in a lane's environment and copied files, for logs to mask and a gate to refuse."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import msgspec

from lanes.git.command import Git
from lanes.model.errors import LanesError

_LARGEST_FILE = 1 << 20
_SHORTEST_REMOVED = 8
_LONG = 12
_LONG_IF_MIXED = 8  # with both letters and digits, a value this short is still unlikely to turn up by chance

# A name is judged with its words joined by single underscores, in lower case.
_SURE_NAME = (
    r"(secrets?|token|passw(or)?d|passphrase|credentials?|apikey|webhook|dsn|authorization"
    r"|(api|access|private|signing|encryption|master|license)_keys?)(_|$)"
)
_LIKELY_NAME = r"(^|_)(keys?|auth|pass|pwd?|pat|salt|cookie|private)(_|$)"
_ABOUT_A_SECRET = (
    r"(^|_)(public|publishable)_|^git_config_key"
    r"|_(files?|path|dir|sock|id|name|user|username|email|host|domain|type|method|mode|provider|helper|command"
    r"|cmd|header|prefix|algorithm|scopes?|issuer|audience|backend|store|arn|endpoint)$"
)
_NOT_A_VALUE = (
    r"[\d.,:_ -]{1,15}$"  # a number
    r"|/[\w.@ /-]*\.\w+$|(~|\.\.?)/|[\w./-]+\.(json|pem|key|p12|txt|ya?ml)$"  # a path
    r"|\$\{|\$\(|\$[A-Z_]+$|\{\{|<.*>$|process\.env|os\.environ|[\w.]+\(.*\);?$"  # a reference
    r"|(?i:your[-_ ]|change[-_ ]?me|replace[-_ ]?me|placeholder)|(?P<filler>.)(?P=filler)*$"
)
_ASSIGNMENT = (
    r"""(?<![\w.-])([\w.-]{1,100})["']?[ \t]*(?:=>?|:)[ \t]*"""
    r"""(?=("(?:\\.|[^"\\\n]){0,8192}"|'[^'\n]{0,8192}'"""
    r"""|[|>][+-]?\n[ \t]+[^\n]{1,8192}|[^\s"'{\[][^\n]{0,8192}))"""
)
_URL_PASSWORD = r"://[^\s/:@]*:([^\s/\"']{1,1000})@"
_PRIVATE_KEY = r"(?s)-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(.*?)(?:-----END|$)"
_OPENSSH_PREAMBLE = "b3BlbnNzaC1rZXktdjE"  # the first line of every such key is the same


def find_secrets(env: Mapping[str, str], files: Iterable[Path], git: Git, commit: str) -> dict[bytes, str]:
    """Each secret value, with a name for it that is safe to show. Text that `commit` holds is no secret."""
    found: dict[bytes, str] = {}
    for name, value in env.items():
        for secret in (*_under_name(name, value), *_by_shape(value)):
            found.setdefault(os.fsencode(secret), name)
    for path in files:
        for secret, name in _in_file(path):
            found.setdefault(secret.encode(errors="replace"), name)
    if not found:
        return found
    # On stdin, since any user of the machine can read a command line.
    options = ("--no-color", "--no-recurse-submodules", "--fixed-strings", "--only-matching", "-h", "-I")
    known = git.run("grep", *options, "-f", "-", commit, "--", stdin=b"\n".join(found) + b"\n").stdout
    return {secret: name for secret, name in found.items() if secret not in known}


def is_secret_like(name: str, value: str) -> bool:
    """Unlike a value to mask, a short or plain one counts too: leaving it out cannot garble a log."""
    if name == "PWD" or value.lower() in ("", "0", "1", "true", "false"):
        return False
    if name.lower().endswith("_proxy"):  # Its password is the only way to the network.
        return False
    words = _words(name)
    named = re.search(f"{_SURE_NAME}|{_LIKELY_NAME}", words) and not re.search(_ABOUT_A_SECRET, words)
    return bool(named or any(_by_shape(value)))


def likely_secrets(env: Mapping[str, str]) -> list[str]:
    """The values to take out of a text where there is no repository to ask."""
    return [
        value
        for name, value in env.items()
        if len(value) >= _SHORTEST_REMOVED and is_secret_like(name, value)
    ]


def _in_file(path: Path) -> Iterator[tuple[str, str]]:
    text = _read(path)
    for secret in _by_shape(text):
        yield secret, f"a key or password in {path.name}"
    for name, written in re.findall(_ASSIGNMENT, text):
        if re.search(f"{_SURE_NAME}|{_LIKELY_NAME}", _words(name)):
            for value in _readings(written):
                yield from ((secret, f"{name} in {path.name}") for secret in _under_name(name, value))
    # A file such as master.key holds the bare value.
    if re.fullmatch(r"[^\s=:]+=*", text.strip()):
        yield from ((secret, path.name) for secret in _under_name(path.name, text))


def _read(path: Path) -> str:
    from lanes.board.encoding import decode

    with suppress(OSError, LanesError):
        if path.is_file() and path.stat().st_size <= _LARGEST_FILE:
            return re.sub(r"\r\n?", "\n", decode(path.read_bytes(), path.name))
    return ""


def _readings(written: str) -> set[str]:
    """The value as the file spells it, and as a program that loads the file would print it."""
    if written[0] == "'":
        return {written[1:-1]}
    if written[0] == '"':
        with suppress(msgspec.DecodeError):
            return {written[1:-1], msgspec.json.decode(written, type=str)}
        return {written[1:-1]}
    if "\n" in written:
        return {written.partition("\n")[2]}
    return {re.split(r"\s#|,\s+[\w\"-]+\s?[:=]|,?\s*\}\s*$|[,;]\s*$", written)[0]}


def _words(name: str) -> str:
    return "_".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)).lower()


def _under_name(name: str, value: str) -> Iterator[str]:
    words = _words(name)
    sure = re.search(_SURE_NAME, words)
    if not (sure or re.search(_LIKELY_NAME, words)) or re.search(_ABOUT_A_SECRET, words):
        return
    if "-----BEGIN" in value or ("://" in value and not re.search("webhook|dsn", words)):
        return  # only a part of it is secret, if any, and its shape tells which
    for line in value.splitlines():
        line = re.sub(r"^(Bearer|Basic|token) ", "", line.strip())
        if _could_be_secret(line) and (sure or _is_mixed(line)):
            yield line


def _by_shape(text: str) -> Iterator[str]:
    """What is a secret under any name: a private key's lines, and the password in a URL."""
    if "PRIVATE KEY" in text:
        for body in re.findall(_PRIVATE_KEY, text.replace("\\n", "\n")):
            lines = re.findall(r"[A-Za-z0-9+/]{32,}=*", body)
            yield from (line for line in lines if not line.startswith(_OPENSSH_PREAMBLE))
    if "://" in text and "@" in text:
        from urllib.parse import unquote

        for password in re.findall(_URL_PASSWORD, text):
            yield from filter(_could_be_secret, {password, unquote(password)})


def _is_mixed(value: str) -> bool:
    return any(map(str.isdigit, value)) and any(map(str.isalpha, value))


def _could_be_secret(value: str) -> bool:
    if len(value) < (_LONG_IF_MIXED if _is_mixed(value) else _LONG) or not value.isprintable():
        return False
    # Base64 may begin with a slash too, so a path is known by its first folder.
    is_path = value[0] == "/" and value[1] != "/" and os.path.isdir("/" + value.split("/")[1])
    return not is_path and not re.match(_NOT_A_VALUE, value)

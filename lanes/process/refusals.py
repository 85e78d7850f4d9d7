"""Reads what a sandbox refused from a command's output.

A sandbox refuses silently. All that shows is the error that the command got, so this is only ever a hint.
"""

import re

_TAIL = 4000
_READ_ONLY = re.compile(
    r"""(?<![\w.])(/[^\s'"`\u2019:]+)['"`\u2019]?: [Rr]ead-only file system"""  # shells, coreutils, Go
    r"""|[Rr]ead-only file system[:,] \w* ?'(/[^']+)'"""  # Python, Node
    r"""|Read-only file system \(os error 30\) at path "(/[^"]+)\""""  # uv
    r"""|`(/[^`\n]+)`\s+Caused by:\s+Read-only file system"""  # cargo, uv
    r"""|(/[^\s'":]+) \(Read-only file system\)"""  # Java
    r"""|Read-only file system @ \w+ - (/\S+)"""  # Ruby
)
_OFFLINE = re.compile(
    r"Could not resolve host|Temporary failure in name resolution|[Nn]etwork is unreachable|ENETUNREACH"
    r"|getaddrinfo (ENOTFOUND|EAI_AGAIN)|Couldn't connect to server|deny network-outbound"
)


def refused_path(output: str) -> str | None:
    """The path that could not be written."""
    output = output[-_TAIL:]
    found = "ead-only file system" in output and _READ_ONLY.search(output)
    return next(filter(None, found.groups())) if found else None


def lacked_network(output: str) -> bool:
    return bool(_OFFLINE.search(output[-_TAIL:]))

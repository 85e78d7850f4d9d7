"""The user's git settings, written out afresh for a lane.

They are copied and not included. An include cannot take a setting away, such as a remote's `pushurl`, and the
user's own `includeIf "gitdir:..."` would not match a repository that lies elsewhere.
"""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from lanes.git.command import Git

Setting = tuple[bytes, bytes | None]  # A name with no value means true.

# git's error names this transport: "transport 'push-from-a-lane' not allowed".
NOWHERE = b"push-from-a-lane::"
_NO_TRANSPORT = (b"protocol.push-from-a-lane.allow", b"never")
# git would read these as saying where the repository is and how it is stored, or where to push.
_LEFT_OUT = re.compile(
    rb"include(if\..*)?\.path|core\.(bare|worktree|repositoryformatversion|sharedrepository)"
    rb"|extensions\.(?!(objectformat|partialclone)$).*|remote\..*\.pushurl|url\..*\.pushinsteadof"
)
_LOGINS = rb".*\.(extraheader|cookiefile|\w*token|\w*pass(word)?|\w*secret|\w*apikey)"
# The signing key is hidden too, and without it every commit that a test makes would fail.
_HIDDEN_BY_A_SANDBOX = rb"(commit|tag|push)\.gpgsign|credential\..*"
_USER_IN_URL = re.compile(rb"(?<=://)[^/@]*:[^/]*@|(?<=http://)[^/]*@|(?<=https://)[^/]*@")
_OWN = (
    (b"core.repositoryformatversion", b"1"),
    (b"core.bare", b"false"),
    (b"core.splitindex", b"false"),
    (b"core.fsmonitor", b"false"),  # Its daemon would outlive the job.
    (b"gc.auto", b"0"),
    (b"maintenance.auto", b"false"),
)


class UserConfig(NamedTuple):
    of_the_user: list[Setting]
    of_the_repository: list[Setting]
    hooks_path: str | None


def withheld_settings(*, sandbox: bool, forge: bool) -> bytes | None:
    """A pattern for the names that a lane does not get. With one, its addresses lose their logins too."""
    if sandbox:
        return _LOGINS + b"|" + _HIDDEN_BY_A_SANDBOX
    return _LOGINS if forge else None


def read_config(git_dir: Path, withheld: bytes | None) -> UserConfig:
    listing = Git(git_dir).raw("--git-dir=.", "config", "-z", "--list", "--show-scope").split(b"\0")
    scopes: dict[bytes, list[Setting]] = {b"system": [], b"global": [], b"local": [], b"worktree": []}
    for scope, setting in zip(listing[::2], map(_parse, listing[1::2]), strict=False):
        if not _LEFT_OUT.fullmatch(setting[0]):
            scopes.get(scope, []).extend(_without_secrets(setting, withheld) if withheld else [setting])
    named = hooks_path(setting for settings in scopes.values() for setting in settings)
    return UserConfig(scopes[b"global"], scopes[b"local"] + scopes[b"worktree"], named)


def added_settings(git_dir: Path, before: bytes, after: bytes) -> list[Setting]:
    """Those that one version of a config file has, and an earlier one had not."""
    if before == after:
        return []
    old, new = (
        Git(git_dir).run("config", "-z", "--list", "--file=-", stdin=text).stdout.split(b"\0")[:-1]
        for text in (before, after)
    )
    return [_parse(entry) for entry in new if entry not in old]


def hooks_path(settings: Iterable[Setting]) -> str | None:
    named = dict(settings).get(b"core.hookspath")
    return None if named is None else os.path.expanduser(os.fsdecode(named))


def no_push(remotes: Iterable[bytes]) -> list[Setting]:
    """Settings that make a push fail. The last has an empty prefix, and so covers any address at all."""
    each = [(b"remote.%s.pushurl" % name, NOWHERE) for name in dict.fromkeys(remotes)]
    return [*each, _NO_TRANSPORT, (b"url.%s.pushinsteadof" % NOWHERE, b"")]


def included_in(git_dirs: Iterable[Path], file: Path) -> list[Setting]:
    """Has each repository below these folders include that file."""
    patterns = (os.fsencode(gitdir_pattern(each)) for each in git_dirs)
    return [(b"includeif.gitdir:%s/.path" % pattern, bytes(file)) for pattern in patterns]


def gitdir_pattern(git_dir: Path) -> str:
    """Escapes a path for `includeIf "gitdir:..."`, which takes a glob and cannot hold a newline."""
    return re.sub(r"[\\*?\[]", r"\\\g<0>", str(git_dir)).replace("\n", "?")


def repository_file(settings: list[Setting], checkout: Path) -> bytes:
    settings = [_with_full_address(setting, checkout) for setting in settings]
    remotes = (found[1] for name, _ in settings if (found := re.fullmatch(rb"remote\.(.+)\.url", name)))
    return config_file([*settings, *_OWN, *no_push(remotes)])


def config_file(settings: Iterable[Setting]) -> bytes:
    lines, last_header = [], b""
    for name, value in settings:
        path, _, key = name.rpartition(b".")
        section, has_subsection, subsection = path.partition(b".")
        header = b"[%s %s]" % (section, _quoted(subsection)) if has_subsection else b"[%s]" % section
        if header != last_header:
            lines.append(header)
        lines.append(b"\t%s" % key if value is None else b"\t%s = %s" % (key, _quoted(value)))
        last_header = header
    return b"".join(line + b"\n" for line in lines)


def _with_full_address(setting: Setting, checkout: Path) -> Setting:
    name, value = setting
    if value and value.startswith((b"./", b"../")) and re.fullmatch(rb"remote\..+\.url", name):
        return name, os.path.normpath(bytes(checkout) + b"/" + value)
    return setting


def _parse(entry: bytes) -> Setting:
    name, has_value, value = entry.partition(b"\n")
    return name, value if has_value else None


def _without_secrets(setting: Setting, withheld: bytes) -> list[Setting]:
    name, value = setting
    if re.fullmatch(withheld, name) or (name.startswith(b"credential.") and b"password=" in (value or b"")):
        return []
    return [(_USER_IN_URL.sub(b"", name), value and _USER_IN_URL.sub(b"", value))]


def _quoted(text: bytes) -> bytes:
    return b'"%s"' % text.replace(b"\\", b"\\\\").replace(b'"', b'\\"').replace(b"\n", b"\\n")

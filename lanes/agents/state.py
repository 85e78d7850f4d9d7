"""What of a program's own files and login a pass needs, and what of them it must not change."""

import os
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

NO_LOGIN = "no login"  # how each adapter begins to say that it found none
# Users keep their instructions, and the scripts that their hooks run, under such names.
_USERS_FILES = ("*.md", "*.sh", "*.py", "*.js", "*.mjs", "*.ts", ".env", ".git", "bin", "hooks", "scripts")
_EMPTY = {"models.json": '{"providers": {}}\n', "mcp.json": '{"mcpServers": {}}\n'}


def home(env: dict[str, str]) -> Path:
    return Path(env.get("HOME") or os.path.expanduser("~"))


class Login(Struct, frozen=True):
    variables: tuple[str, ...] = ()  # patterns
    files: tuple[Path, ...] = ()  # outside the program's state, where a sandbox may hide them

    def __add__(self, other: "Login") -> "Login":
        return Login(self.variables + other.variables, self.files + other.files)


class State(Struct, frozen=True, kw_only=True):
    """The folder is writable, since a program locks and replaces its login with files beside it.

    The user's next session would run or obey what `settings` and `always` name, so those are read-only.
    """

    folder: Path
    also_writes: tuple[Path, ...] = ()
    settings: tuple[str, ...] = ()  # Patterns, within the folder.
    always: tuple[str, ...] = ()  # Names that mean the same empty as missing. A folder's ends in a slash.

    def protect(self) -> tuple[Path, ...]:
        """Returns the paths to keep read-only. It creates those of `always`, or else an agent could."""
        with suppress(OSError):
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for name in self.always:
            with suppress(OSError):
                self._create(name)
        patterns = (*_USERS_FILES, *self.settings, *(name.rstrip("/") for name in self.always))
        found = dict.fromkeys(path for pattern in patterns for path in self.folder.glob(pattern))
        return tuple(filter(self._is_direct, found))

    def _create(self, name: str) -> None:
        path = self.folder / name
        if not self._is_direct(path):
            return
        if name.endswith("/"):
            path.mkdir(parents=True, exist_ok=True)
        else:
            with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
                file.write(_EMPTY.get(name, "{}\n" if name.endswith(".json") else ""))

    def _is_direct(self, path: Path) -> bool:
        """A read-only path is shown even if it is hidden, and an agent may have made a link to a key."""
        return Path(os.path.realpath(path)) == os.path.realpath(self.folder) / path.relative_to(self.folder)

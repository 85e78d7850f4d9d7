"""Runs git with a clean environment and a deadline."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import cache
from pathlib import Path

from lanes.model.errors import LanesError
from lanes.process.child import AS_THE_USER, Access, Child, Completed, TimedOut, capture
from lanes.process.piped import PipedChild

# Any other GIT_* variable, such as the GIT_DIR that a hook inherits, could aim git at the wrong repository.
_INHERITED = (
    "GIT_ALLOW_PROTOCOL",
    "GIT_ASKPASS",
    "GIT_AUTHOR_EMAIL",
    "GIT_AUTHOR_NAME",
    "GIT_COMMITTER_EMAIL",
    "GIT_COMMITTER_NAME",
    "GIT_CONFIG_",
    "GIT_EXEC_PATH",
    "GIT_HTTP_",
    "GIT_LFS_",
    "GIT_SSH",
    "GIT_SSL_",
)
# These turn off hooks and background work. lanes runs the user's commit hooks itself, as a gate.
_QUIET = (
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.ignoreStat=false",
    "core.quotePath=false",
    "gc.auto=0",
    "hook.post-checkout.enabled=false",
    "hook.post-index-change.enabled=false",
    "hook.post-merge.enabled=false",
    "hook.reference-transaction.enabled=false",
    "maintenance.auto=false",
    "submodule.recurse=false",
)
# lanes reads messages as UTF-8. With reftable all lanes share one lock, for which git would wait only 0.1 s.
_NEEDED = ("i18n.logOutputEncoding=UTF-8", "reftable.lockTimeout=5000")
_QUIET_FLAGS = tuple(word for setting in (*_QUIET, *_NEEDED) for word in ("-c", setting))
# These only catch a git that hangs. They leave room for checking out a huge tree through slow filters.
TIMEOUT = 1800.0
_STREAM_TIMEOUT_FACTOR = 8  # Packing or indexing a whole history can be silent for much longer.
# What git says when TERM or HUP has ended a filter or a signing program, or the command in its shell.
_HELPER_TERMINATED = re.compile(r"(died of signal (1|15)|failed (129|143))$", re.MULTILINE)


class GitError(LanesError):
    def __init__(self, args: Sequence[str], stderr: str, *, killed: bool = False) -> None:
        name = next((word for word in args if not word.startswith("-") and "=" not in word), "")
        self.stderr = stderr.strip()
        # A git that fails by itself says why. One that was killed behind a wrapper script only shows silence.
        self.killed = killed or not self.stderr or bool(_HELPER_TERMINATED.search(self.stderr))
        # Under core.autocrlf there is a warning for each file, and those would bury the cause.
        cause = "\n".join(line for line in self.stderr.splitlines() if not line.startswith("warning: "))
        super().__init__(f"git {name} failed: {cause or self.stderr or 'no message'}")


class GitTimeout(GitError):
    """git ran past its deadline, and was ended."""


def without_git_variables(env: Mapping[str, str]) -> dict[str, str]:
    return {key: value for key, value in env.items() if key[:4] != "GIT_" or key.startswith(_INHERITED)}


@cache
def git_program() -> str:
    if found := shutil.which("git"):
        return found
    raise LanesError("git is not installed, or not on PATH. lanes needs git 2.38 or newer.")


def is_own_call(argv: Sequence[str]) -> bool:
    """Whether lanes started the git with this command line, in any of its processes."""
    return tuple(argv[1 : 1 + len(_QUIET_FLAGS)]) == _QUIET_FLAGS


def split_paths(output: bytes) -> list[str]:
    """Splits git's -z output into its fields."""
    return [os.fsdecode(field) for field in output.split(b"\0") if field]


def join_paths(paths: Sequence[str]) -> bytes:
    return b"".join(os.fsencode(path) + b"\0" for path in paths)


class Git:
    """Runs git in one directory, which is a worktree or, for plumbing commands, a git dir."""

    def __init__(
        self,
        directory: Path,
        *,
        hooks: bool = False,
        settings: Iterable[str] = (),
        access: Access = AS_THE_USER,
    ) -> None:
        """git runs as the user by default, since their filters and merge drivers may write anywhere."""
        self._access = access
        self.directory = directory
        self._argv = [git_program(), *(() if hooks else _QUIET_FLAGS)]
        self._argv += (word for setting in settings for word in ("-c", setting))
        self._env = without_git_variables(os.environ) | {
            "GIT_OPTIONAL_LOCKS": "0",
            "GIT_TERMINAL_PROMPT": "0",
            "GIT_LITERAL_PATHSPECS": "1",
            "LC_ALL": "C",
        }

    def aim_at(self, git_dir: Path, worktree: Path) -> None:
        """From now on git does not look for a `.git`, which another program may have written."""
        self._env |= {"GIT_DIR": str(git_dir), "GIT_WORK_TREE": str(worktree)}

    def __call__(self, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> str:
        return os.fsdecode(self.raw(*args, stdin=stdin, env=env)).rstrip("\n")

    def raw(self, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> bytes:
        done = self.run(*args, stdin=stdin, env=env)
        if done.returncode:
            raise GitError(args, done.stderr.decode(errors="replace"))
        return done.stdout

    def ask(self, *args: str) -> str | None:
        """Returns the output, or None if git exits with an error."""
        done = self.run(*args)
        return None if done.returncode else os.fsdecode(done.stdout).rstrip("\n")

    def config(self, pattern: str) -> dict[str, str]:
        """The settings whose names, in lower case, match. Each spelling of a boolean is "true" or "false"."""
        done = self.run("config", "-z", "--type=bool-or-str", "--get-regexp", f"^({pattern})$")
        if done.returncode not in (0, 1):
            raise GitError(["config"], done.stderr.decode(errors="replace"))
        return dict(entry.partition("\n")[::2] for entry in split_paths(done.stdout))

    def resolve(self, name: str) -> str | None:
        """The ID that a ref or another revision stands for, or None if there is no such thing."""
        return self.ask("rev-parse", "-q", "--verify", name)

    def contains(self, tip: str, commit: str) -> bool:
        return self.ask("merge-base", "--is-ancestor", commit, tip) is not None

    def run(
        self,
        *args: str,
        stdin: bytes = b"",
        env: Mapping[str, str] | None = None,
        timeout: float | None = None,
        keep_fd: int | None = None,
    ) -> Completed:
        """Returns any exit code. It raises only if git cannot start, is killed, or runs past the timeout."""
        try:
            done = capture(self.child(args, timeout or TIMEOUT, env), stdin, keep_fd=keep_fd)
        except TimedOut:
            raise self.timed_out(args, timeout) from None
        except (FileNotFoundError, NotADirectoryError) as error:
            raise GitError(args, f"{self.directory} is gone") from error
        # A killed git has given no answer. Only a caller that gave it a lock is told, in order to clean up.
        if done.returncode < 0 and keep_fd is None:
            raise GitError(args, done.stderr.decode(errors="replace"), killed=True)
        return done

    def stream(self, *args: str, stdin: Iterable[bytes], chunk_size: int) -> Iterator[bytes]:
        """Sends the input and then yields the output, for data that may not fit in memory."""
        timeout = TIMEOUT * _STREAM_TIMEOUT_FACTOR
        with closing(self.start(*args, timeout=timeout)) as piped:
            try:
                for chunk in stdin:
                    piped.write(chunk)
                piped.close_stdin()
                while chunk := piped.read(chunk_size):
                    yield chunk
                code = piped.finish()
            except TimedOut:
                raise self.timed_out(args, timeout) from None
        if code:
            raise GitError(args, piped.stderr.decode(errors="replace"), killed=code < 0)

    def start(self, *args: str, timeout: float | None = None) -> PipedChild:
        try:
            return PipedChild(self.child(args, timeout or TIMEOUT))
        except (FileNotFoundError, NotADirectoryError) as error:
            raise GitError(args, f"{self.directory} is gone") from error

    def timed_out(self, args: Sequence[str], timeout: float | None = None) -> GitTimeout:
        return GitTimeout(
            args,
            f"it gave no answer in {timeout or TIMEOUT:g} s, so lanes ended it. Look for a filter, merge "
            f"driver, signing program or file system that hangs in {self.directory}",
            killed=True,
        )

    def child(self, args: Sequence[str], timeout: float, env: Mapping[str, str] | None = None) -> Child:
        return Child(
            argv=[*self._argv, *args],
            env={**self._env, **env} if env else self._env,
            directory=self.directory,
            timeout=timeout,
            access=self._access,
        )

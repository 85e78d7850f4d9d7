"""Spawns git with a clean environment and a deadline."""

import os
import select
import shutil
import subprocess
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from lanes.model.errors import LanesError
from lanes.process.deadline import Deadline
from lanes.process.tree import spare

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
# No hook and no background work: lanes runs the user's commit hooks itself, as a gate.
_QUIET = (
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.ignoreStat=false",
    "core.quotePath=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "submodule.recurse=false",
)
_QUIET_FLAGS = tuple(word for setting in _QUIET for word in ("-c", setting))
TIMEOUT = 1800.0


class GitError(LanesError):
    def __init__(self, args: Sequence[str], stderr: str) -> None:
        name = next((word for word in args if not word.startswith("-") and "=" not in word), "")
        super().__init__(f"git {name} failed: {stderr.strip() or 'no message'}")
        self.stderr = stderr.strip()


def without_git_variables(env: Mapping[str, str]) -> dict[str, str]:
    return {key: value for key, value in env.items() if key[:4] != "GIT_" or key.startswith(_INHERITED)}


@cache
def git_program() -> str:
    if found := shutil.which("git"):
        return found
    raise LanesError("git is not installed, or not on PATH. lanes needs git 2.38 or newer.")


def split_paths(output: bytes) -> list[str]:
    """The fields of git's -z output."""
    return [os.fsdecode(field) for field in output.split(b"\0") if field]


def join_paths(paths: Sequence[str]) -> bytes:
    return b"".join(os.fsencode(path) + b"\0" for path in paths)


class Git:
    """git in one directory: a worktree, or a git dir for plumbing."""

    def __init__(self, directory: Path, *, hooks: bool = False) -> None:
        self.directory = directory
        self._argv = [git_program(), *(() if hooks else _QUIET_FLAGS)]
        self._env = without_git_variables(os.environ) | {
            "GIT_OPTIONAL_LOCKS": "0",
            "GIT_TERMINAL_PROMPT": "0",
            "GIT_LITERAL_PATHSPECS": "1",
            "LC_ALL": "C",
        }

    def __call__(self, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> str:
        return os.fsdecode(self.raw(*args, stdin=stdin, env=env)).rstrip("\n")

    def raw(self, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> bytes:
        done = self.run(*args, stdin=stdin, env=env)
        if done.returncode:
            raise GitError(args, done.stderr.decode(errors="replace"))
        return done.stdout

    def ask(self, *args: str) -> str | None:
        """The output, or None if git says no."""
        done = self.run(*args)
        if done.returncode < 0:  # killed, which is no answer
            raise GitError(args, "")
        return None if done.returncode else os.fsdecode(done.stdout).rstrip("\n")

    def contains(self, tip: str, commit: str) -> bool:
        return self.ask("merge-base", "--is-ancestor", commit, tip) is not None

    def run(
        self,
        *args: str,
        stdin: bytes = b"",
        env: Mapping[str, str] | None = None,
        timeout: float = TIMEOUT,
        keep_fd: int | None = None,
    ) -> "subprocess.CompletedProcess[bytes]":
        with self.spawn(*args, env=env, keep_fd=keep_fd) as process:
            output = _exchange(process, stdin, Deadline(timeout))
            if output is None:
                os.killpg(process.pid, 9)
                raise GitError(args, f"no answer after {timeout:.0f} s")
        return subprocess.CompletedProcess(args, process.returncode, *output)

    def spawn(
        self, *args: str, env: Mapping[str, str] | None = None, keep_fd: int | None = None
    ) -> "subprocess.Popen[bytes]":
        try:
            # In its own session, Ctrl-C cannot cut a write short, and nothing can prompt on the terminal.
            return subprocess.Popen(
                [*self._argv, *args],
                cwd=self.directory,
                env={**self._env, **env} if env else self._env,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
                pass_fds=() if keep_fd is None else (keep_fd,),
            )
        except (FileNotFoundError, NotADirectoryError) as error:
            raise GitError(args, f"{self.directory} is gone") from error


def _exchange(
    process: "subprocess.Popen[bytes]", stdin: bytes, deadline: Deadline
) -> tuple[bytes, bytes] | None:
    """Popen.communicate with a timeout sleeps in a loop for the exit, which costs a millisecond a call."""
    assert process.stdin and process.stdout and process.stderr
    received: dict[int, list[bytes]] = {process.stdout.fileno(): [], process.stderr.fileno(): []}
    poller = select.poll()
    for fd in received:
        poller.register(fd, select.POLLIN)
    unsent = memoryview(stdin)
    if unsent:
        poller.register(process.stdin, select.POLLOUT)
    else:
        process.stdin.close()
    reading = len(received)
    while reading:
        if not (wait := deadline.next_wait()):
            return None
        for fd, _ in poller.poll(wait * 1000):
            if fd not in received:
                try:
                    unsent = unsent[os.write(fd, unsent[: select.PIPE_BUF]) :]
                except BrokenPipeError:
                    unsent = unsent[:0]
                if not unsent:
                    poller.unregister(fd)
                    process.stdin.close()
            elif data := os.read(fd, 1 << 16):
                received[fd].append(data)
            else:
                poller.unregister(fd)
                reading -= 1
    stdout, stderr = (b"".join(chunks) for chunks in received.values())
    return stdout, stderr


class Coprocess:
    """A git that stays up and answers requests line by line, to save a spawn on each."""

    def __init__(self, git: Git, *args: str) -> None:
        self._git = git
        self._args = args
        self._process: subprocess.Popen[bytes] | None = None
        self._turn = threading.Lock()

    def request(self, text: bytes, lines: int = 1) -> bytes:
        """Returns the last of the answer's lines or, if that announces an object, the object."""
        with self._turn:
            if self._process is None or self._process.poll() is not None:
                self._process = self._git.spawn(*self._args)
                spare(self._process.pid)
            process = self._process
            assert process.stdin and process.stdout and process.stderr
            with suppress(BrokenPipeError):
                process.stdin.write(text)
                process.stdin.flush()
            answer = [process.stdout.readline() for _ in range(lines)][-1]
            if not answer:
                stderr = process.stderr.read().decode(errors="replace")
                self.close()
                raise GitError(self._args, stderr)
            size = answer.rpartition(b" ")[2].strip()
            if not size.isdigit():
                return answer
            if len(data := process.stdout.read(int(size) + 1)) <= int(size):
                self.close()  # it was killed, and a tree that is cut short would parse as a smaller one
                raise GitError(self._args, "")
            return data[:-1]

    def close(self) -> None:
        if self._process:
            process, self._process = self._process, None
            with suppress(BrokenPipeError), process:
                pass

"""Runs one child to its end, with bounded time and memory, and leaves nothing of it running."""

import os
import selectors
import threading
from collections.abc import Callable
from contextlib import ExitStack
from enum import Enum, auto
from typing import IO, Protocol

from msgspec import Struct
from msgspec.structs import replace

from lanes.model.text import without_colours
from lanes.process.cancel import Cancel
from lanes.process.child import PIPE, TERM_GRACE, Child, Process, start
from lanes.process.deadline import Deadline
from lanes.process.log import CappedLog, Mask
from lanes.process.shutdown import ShutdownSigns
from lanes.process.tree import TAG_VARIABLE, end_tree, new_tag, tag_file

LINGER_GRACE = 3.0
FIRST_ANSWER_TIMEOUT = 120.0
_TAIL = 16 << 10
_CHUNK = 256 << 10


class Stopped(Enum):
    """Why the supervisor ended a child that had not exited, or does not believe its exit."""

    TIMEOUT = auto()
    IDLE = auto()
    UNANSWERED = auto()  # It never took up its dialogue.
    CANCELLED = auto()
    LINGERED = auto()  # It gave its result, and then did not exit.
    ABORTED = auto()  # The reader of its output asked for the end.


class Reading(Enum):
    """What the reader of a child's output makes of it so far."""

    MORE = auto()
    COMPLETE = auto()  # The result has come, and the child has a short while to exit.
    ABORT = auto()


class Dialogue(Protocol):
    """Speaks to a child while it runs. Its stdin stays open until the reading is complete."""

    unsent: bytearray  # The supervisor takes from the front what the child will read.

    @property
    def is_answered(self) -> bool: ...

    def ask_to_stop(self) -> bool:
        """Whether it has asked. The child then has a short while to complete the reading."""


class Exit(Struct, frozen=True):
    code: int  # negative for a signal; 126 or 127 if it could not start, as in a shell
    stopped: Stopped | None
    output: str  # the end of both streams, masked
    stderr: str  # the end of that stream, masked

    @property
    def ok(self) -> bool:
        return self.code == 0 and self.stopped is None

    @property
    def last_line(self) -> str:
        return without_colours(self.output).strip().rpartition("\n")[2]

    def describe(self) -> str:
        if self.stopped in (Stopped.TIMEOUT, Stopped.IDLE):
            return "timed out"
        return f"was ended by signal {-self.code}" if self.code < 0 else f"exited {self.code}"


def supervise(
    child: Child,
    log: CappedLog,
    *,
    stdin: bytes | Dialogue = b"",
    idle_timeout: float | None = None,
    on_stdout: Callable[[bytes], Reading] | None = None,
    cancel: Cancel | None = None,
    terminal: str | None = None,
) -> Exit:
    """`on_stdout` gets raw chunks. With `terminal`, a tty's path, the child talks to that and not to us."""
    tag = new_tag()
    tags = f"{child.env.get(TAG_VARIABLE, '')} {tag}".lstrip()
    child = replace(child, env={**child.env, TAG_VARIABLE: tags})
    with ExitStack() as stack:
        streams = PIPE
        if terminal:
            streams = os.open(terminal, os.O_RDWR | os.O_NOCTTY)
            stack.callback(os.close, streams)
        tag_fd = stack.enter_context(tag_file(tags))
        try:
            process = start(child, stdin=streams, stdout=streams, stderr=streams, keep_fd=tag_fd)
        except OSError as error:
            return _not_started(child, error, log)
        stack.enter_context(process)
        pipes = stack.enter_context(_Pipes(process, stdin, log, on_stdout, cancel))
        try:
            stopped = pipes.pump(child.timeout, idle_timeout)
            if stopped:
                pipes.end_dialogue()
        finally:
            process.wait_until_stable()
            end_tree(tag, process.pid, TERM_GRACE, cancel, leader_only_waits=process.is_monitor)
        pipes.read_rest()
    try:
        code = process.exit_code(bytes(pipes.stderr_tail))
    except OSError as error:
        return _not_started(child, error, log)
    output, stderr = (_masked(bytes(tail), log.mask) for tail in (pipes.output_tail, pipes.stderr_tail))
    if cancel and not stopped and cancel.wait(pipes.signs.seconds_to_wait(code, stderr)):
        stopped = Stopped.CANCELLED
    return Exit(code, stopped, output, stderr)


def _not_started(child: Child, error: OSError, log: CappedLog) -> Exit:
    message = f"cannot start {child.argv[0]}: {error.strerror}\n"
    log.write(message.encode())
    return Exit(127 if isinstance(error, FileNotFoundError) else 126, None, message, message)


def _masked(tail: bytes, mask: Mask) -> str:
    is_whole = len(tail) < _TAIL
    return (mask.data(tail) if is_whole else mask.tail(tail)).decode(errors="replace")


class _Pipes:
    """Moves bytes to and from a child until it exits or has to be stopped."""

    def __init__(
        self,
        process: Process,
        stdin: bytes | Dialogue,
        log: CappedLog,
        on_stdout: Callable[[bytes], Reading] | None,
        cancel: Cancel | None,
    ) -> None:
        self.output_tail = bytearray()  # of both streams together
        self.stderr_tail = bytearray()
        self.signs = ShutdownSigns(process.pid, gone_at_exit=process.is_monitor)
        self._process = process
        self._dialogue = None if isinstance(stdin, bytes) else stdin
        self._unsent = bytearray(stdin) if isinstance(stdin, bytes) else stdin.unsent
        self._log = log
        self._on_stdout = on_stdout
        self._cancel = cancel
        self._reading = Reading.MORE
        self._has_exited = False
        # The end of the output does not tell of the exit, since a grandchild may hold the pipes open.
        self._exited = _exit_descriptor(process)
        self._selector = selectors.PollSelector()
        self._selector.register(self._exited, selectors.EVENT_READ)
        if cancel:
            self._selector.register(cancel, selectors.EVENT_READ)
        for pipe in (process.stdin, process.stdout, process.stderr):
            if pipe:
                os.set_blocking(pipe.fileno(), False)
                if pipe is not process.stdin:
                    self._selector.register(pipe, selectors.EVENT_READ, pipe)

    def __enter__(self) -> "_Pipes":
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self._exited)

    def pump(self, timeout: float | None, idle_timeout: float | None) -> Stopped | None:
        deadlines = {Stopped.TIMEOUT: Deadline(timeout)}
        if idle_timeout:
            deadlines[Stopped.IDLE] = Deadline(idle_timeout)
        if self._dialogue:
            deadlines[Stopped.UNANSWERED] = Deadline(FIRST_ANSWER_TIMEOUT)
        while not (self._cancel and self._cancel.requested):
            wait = min(self.signs.look_if_due(), *(each.next_wait() for each in deadlines.values()))
            if self._move(wait) and Stopped.IDLE in deadlines:
                deadlines[Stopped.IDLE] = Deadline(idle_timeout)
            if self._has_exited:
                return None
            if self._dialogue and self._dialogue.is_answered:
                deadlines.pop(Stopped.UNANSWERED, None)
            if self._reading is Reading.ABORT:
                return Stopped.ABORTED
            if self._reading is Reading.COMPLETE and Stopped.LINGERED not in deadlines:
                deadlines = {Stopped.LINGERED: Deadline(LINGER_GRACE)}
            for reason, deadline in deadlines.items():
                if not deadline.left():
                    return reason
        return Stopped.CANCELLED

    def end_dialogue(self) -> None:
        """A child that is asked to stop, and not just ended, can still say what it has done."""
        if not (self._dialogue and self._dialogue.ask_to_stop()):
            return
        if self._cancel:
            self._selector.unregister(self._cancel)
        self._reading, deadline = Reading.MORE, Deadline(LINGER_GRACE)
        while self._reading is Reading.MORE and not self._has_exited and (wait := deadline.next_wait()):
            if self._cancel and self._cancel.at_once:
                return
            self._move(wait)

    def read_rest(self) -> None:
        """Reads what is still in the pipes. It is bounded, since a writer may have escaped `end_tree`."""
        for pipe in (self._process.stdout, self._process.stderr):
            for _ in range(16):
                if not (pipe and pipe in self._selector.get_map() and self._receive(pipe)):
                    break

    def _move(self, wait: float) -> bool:
        """Serves the pipes that are ready within that time. Returns whether the child printed anything."""
        self._tend_stdin()
        printed = False
        for key, _ in self._selector.select(wait):
            if key.fd == self._exited:
                self.signs.look()
                self._process.wait()
                self._has_exited = True
                break
            if key.events == selectors.EVENT_WRITE:
                self._send(key.data)
            elif key.data:
                printed |= self._receive(key.data)
        return printed

    def _tend_stdin(self) -> None:
        """Watches it while there is something to send, and closes it once there will be no more."""
        pipe = self._process.stdin
        if not pipe or pipe.closed or pipe in self._selector.get_map():
            return
        if self._unsent:
            self._selector.register(pipe, selectors.EVENT_WRITE, pipe)
        elif not self._dialogue or self._reading is Reading.COMPLETE:
            pipe.close()

    def _send(self, pipe: IO[bytes]) -> None:
        try:
            del self._unsent[: os.write(pipe.fileno(), self._unsent[:_CHUNK])]
        except BlockingIOError:
            return
        except BrokenPipeError:
            self._unsent.clear()
        if not self._unsent:
            self._selector.unregister(pipe)

    def _receive(self, pipe: IO[bytes]) -> bool:
        try:
            data = os.read(pipe.fileno(), _CHUNK)
        except BlockingIOError:
            return False
        if not data:
            self._selector.unregister(pipe)
            return False
        self._log.write(data)
        _add_to_tail(self.output_tail, data)
        if pipe is self._process.stderr:
            _add_to_tail(self.stderr_tail, data)
        if self._on_stdout and pipe is self._process.stdout:
            reading = self._on_stdout(data)
            if self._reading is Reading.MORE:
                self._reading = reading
        return True


def _add_to_tail(tail: bytearray, data: bytes) -> None:
    tail += data[-_TAIL:]
    del tail[:-_TAIL]


def _exit_descriptor(process: Process) -> int:
    """A descriptor that becomes readable when the process exits."""
    if (descriptor := process.exit_descriptor()) is not None:
        return descriptor
    read_end, write_end = os.pipe()

    def wait() -> None:
        process.wait()
        os.close(write_end)

    threading.Thread(target=wait, daemon=True).start()
    return read_end

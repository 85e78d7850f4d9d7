"""What `lanes` needs to know of a built-in agent program. Each has one package that subclasses these."""

import importlib
from abc import ABC, abstractmethod
from collections.abc import Iterator
from enum import Enum, auto
from pathlib import Path

import msgspec
from msgspec import Struct

from lanes.agents.denials import Denial
from lanes.agents.jsonlines import decode
from lanes.agents.request import AgentPass
from lanes.agents.state import Login, State
from lanes.agents.trouble import is_lasting, known_cause
from lanes.agents.usage import Usage
from lanes.model.agents import AgentSpec, Ending
from lanes.model.text import one_line
from lanes.process.child import Sandbox

_LONGEST_ARGUMENT = 100_000  # Linux allows 128 KiB


class StepKind(Enum):
    SAID = auto()
    TOOL = auto()
    OUTPUT = auto()
    NOTE = auto()  # from the program, not the model


class Step(Struct, frozen=True):
    kind: StepKind
    text: str


class _ToolInput(Struct):
    command: str = ""
    file_path: str = ""
    path: str = ""
    pattern: str = ""
    url: str = ""
    query: str = ""
    description: str = ""


def subject(tool_input: msgspec.Raw) -> str:
    """The command, path or pattern that a tool was called with."""
    fields = decode(tool_input, _ToolInput) or _ToolInput()
    return next(filter(None, msgspec.structs.astuple(fields)), "")


class _Part(Struct):
    type: str
    text: str = ""


def text_of(output: msgspec.Raw) -> str:
    """A tool's output, which is a string or a list of parts."""
    parts = decode(output, list[_Part])
    return "\n".join(part.text for part in parts) if parts else decode(output, str) or ""


def tool_step(name: str, target: str) -> Step:
    return Step(StepKind.TOOL, f"{name} {target}".strip())


class Reader(ABC):
    """Follows one pass's events, and keeps what its report needs."""

    def __init__(self) -> None:
        self.session_id: str | None = None
        self.model: str | None = None
        self.response = ""
        self.usage: Usage | None = None
        self.turns = 0
        self.denial: Denial | None = None
        self.unwritten: list[str] = []  # The paths that its tools failed to write.
        self.ending = Ending.FINISHED  # if nothing more comes
        self.detail = ""
        self.retry_at: float | None = None  # where an event has a field for it
        self.has_worked = False  # the model has thought, spoken or used a tool
        self.retried = False  # The program has retried since then, so it took its error for a passing one.
        self.unexplained = False
        self.complete = False  # the final event has come
        self.retrying_in_vain = False  # it is retrying what cannot work

    @abstractmethod
    def read(self, line: bytes) -> Iterator[Step]: ...

    def fail(self, message: str, ending: Ending | None = None, status: int | None = None) -> Step:
        """Give `ending` where the program's own code for the error tells it."""
        if ending is Ending.LIMITED and not self.retry_at and is_lasting(message):
            ending = Ending.UNUSABLE
        cause = ending or known_cause(message, status) or (Ending.OVERLOADED if self.retried else None)
        self.unexplained = not cause and not self.has_worked
        self.ending = cause or (Ending.OVERLOADED if self.unexplained else Ending.FAILED)
        self.detail = message
        return Step(StepKind.NOTE, message)

    def recover(self) -> None:
        """The model has answered, so an earlier error was not the end."""
        self.ending, self.detail, self.retry_at = Ending.FINISHED, "", None
        self.has_worked, self.retried, self.unexplained = True, False, False

    def begin(self, session_id: str, model: str | None = None) -> Step:
        self.session_id, self.model = one_line(session_id, 200), model
        return Step(StepKind.NOTE, f"session {session_id}" + (f", model {model}" if model else ""))


class Launch(Struct, kw_only=True):
    argv: list[str]
    env: dict[str, str]
    files: dict[Path, str] = {}  # to write first
    session_id: str | None = None  # where it is known in advance

    def first_message(self, request: AgentPass) -> list[str]:
        """The prompt as an argument, for an interactive interface: there, stdin is the user's."""
        prompt = request.prompt.encode(errors="replace").replace(b"\0", b"")
        if len(prompt) > _LONGEST_ARGUMENT:
            path = request.scratch / "first-message.md"
            self.files[path] = prompt.decode()
            return [f"Read {path} and do what it says."]
        # The space keeps it from being taken for an option, a file or a subcommand.
        return [" " + prompt.decode()] if prompt.strip() else []


class SessionLog(Struct, kw_only=True):
    """What a program's own file on a conversation says. It outlives a pass that was cut short."""

    usage: Usage = Usage()  # of the whole conversation
    unreported: Usage = Usage()  # the part of that which its events leave out
    model: str | None = None  # the last that ran
    response: str = ""
    denial: Denial | None = None
    causes: dict[str, Ending] = {}  # of errors, by their messages, where only this file has their codes


class Program(ABC):
    package: str  # on npm
    log_in: str  # what to do about bad credentials
    carries_usage = False  # after a resume, its events count the earlier passes too
    caps_itself = False
    has_sandbox = False
    exits_with_status = False  # on an API error, its exit code is the low byte of the HTTP status

    @abstractmethod
    def launch(self, request: AgentPass) -> Launch:
        """Raises LanesError if the pass could not do its work."""

    @abstractmethod
    def reader(self) -> Reader: ...

    @abstractmethod
    def login(self, spec: AgentSpec, env: dict[str, str]) -> str:
        """Which kind of login will pay."""

    @abstractmethod
    def confinement(self, spec: AgentSpec, env: dict[str, str], sandbox: Sandbox | None) -> str:
        """What confines its commands on this machine."""

    @abstractmethod
    def state(self, env: dict[str, str]) -> State:
        """Where it keeps its login, its settings and its conversations."""

    @abstractmethod
    def credentials(self, request: AgentPass) -> Login:
        """What it needs to reach the provider in use. An agent must not be able to change the answer."""

    def gives_way(self, spec: AgentSpec, env: dict[str, str], sandbox: Sandbox | None) -> str | None:
        """Why it runs without its own sandbox inside that of lanes, if it has one and does."""
        return None

    def obstacle(self, spec: AgentSpec, env: dict[str, str], *, sandboxed: bool) -> str | None:
        """Why it would refuse to start, and the fix."""
        return None

    def session_log(self, request: AgentPass, session_id: str) -> SessionLog | None:
        return None

    def find_session(self, request: AgentPass, since: float) -> str | None:
        """The conversation that an interactive pass began, where its ID cannot be chosen."""
        return None

    def clean_up(self, request: AgentPass) -> None:  # noqa: B027
        """Removes what it left behind that is not the agent's work."""


def load(name: str) -> Program:
    program: Program = importlib.import_module(f"lanes.agents.{name}.program").PROGRAM
    return program

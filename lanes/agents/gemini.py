"""Gemini CLI: its command line, its events and its files."""

import json
import uuid
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from msgspec import Raw, Struct, field

from lanes.agents import clouds, permissions
from lanes.agents.jsonlines import decode
from lanes.agents.program import Launch, Program, Reader, Step, StepKind, subject, tool_step
from lanes.agents.request import AgentPass
from lanes.agents.response import RESPONSE_LIMIT
from lanes.agents.state import Login, State
from lanes.agents.usage import Usage
from lanes.model.agents import AgentSpec, Ending, Tokens
from lanes.process.child import Sandbox

_SHELL = "run_shell_command"
_WEB_TOOLS = ("web_fetch", "google_web_search")
_HARMLESS = (
    "cat",
    "git diff",
    "git log",
    "git show",
    "git status",
    "grep",
    "head",
    "ls",
    "pwd",
    "tail",
    "wc",
)
_LOGINS = {
    "oauth-personal": "its Google login pays",
    "vertex-ai": "your Google Vertex AI account pays",
    "gemini-api-key": "its Gemini API key pays by the token",
}
_LOGIN_VARIABLES = {
    "GOOGLE_GENAI_USE_GCA": "oauth-personal",
    "GOOGLE_GENAI_USE_VERTEXAI": "vertex-ai",
    "GEMINI_API_KEY": "gemini-api-key",
}
_SETTINGS = (
    "keybindings.json",
    "agents.json",
    "trusted_hooks.json",
    "policy_integrity.json",
    "acknowledgments",
)
_ALWAYS_PROTECTED = (
    *("settings.json", "trustedFolders.json", "GEMINI.md"),
    *("agents/", "commands/", "extensions/", "policies/", "skills/", "tmp/bin/"),
)


class _Error(Struct):
    type: str = ""
    message: str = ""


class _Stats(Struct):
    input_tokens: int = 0  # with the cached ones
    output_tokens: int = 0
    cached: int = 0


class _Event(Struct):
    type: str
    session_id: str = ""
    model: str | None = None
    role: str = ""
    content: str = ""
    tool_name: str = ""
    tool_id: str = ""
    parameters: Raw = Raw(b"{}")
    output: str = ""
    status: str = ""
    message: str = ""
    error: _Error | None = None
    stats: _Stats | None = None


class _Reader(Reader):
    def __init__(self) -> None:
        super().__init__()
        self._calls: dict[str, tuple[str, str]] = {}
        self._replying = False
        self._unsaid = ""  # text comes in fragments, and is passed on in whole lines
        self._warning = ""

    def read(self, line: bytes) -> Iterator[Step]:
        event = decode(line, _Event)
        if event and event.type != "message" and self._unsaid:
            yield Step(StepKind.SAID, self._unsaid)
            self._unsaid = ""
        match event:
            case _Event(type="init"):
                yield self.begin(event.session_id, event.model)
            case _Event(type="message", role="assistant"):
                self._reply()
                self.response = (self.response + event.content)[-RESPONSE_LIMIT:]
                lines, _, self._unsaid = (self._unsaid + event.content)[-RESPONSE_LIMIT:].rpartition("\n")
                yield Step(StepKind.SAID, lines)
            case _Event(type="tool_use"):
                self._reply()
                call = self._calls[event.tool_id] = event.tool_name, subject(event.parameters)[:2000]
                yield tool_step(*call)
            case _Event(type="tool_result"):
                self._replying = False
                self.denial = self.denial or _denial(event, *self._calls.pop(event.tool_id, ("", "")))
                yield Step(StepKind.OUTPUT, event.output)
            case _Event(type="error"):
                self._warning = event.message
                yield Step(StepKind.NOTE, event.message)
            case _Event(type="result"):
                yield from self._result(event)
            case _:
                pass

    def _reply(self) -> None:
        if not self._replying:
            self._replying, self.response = True, ""
            self.turns += 1

    def _result(self, event: _Event) -> Iterator[Step]:
        self.complete = True
        if stats := event.stats:
            self.usage = Usage(Tokens(stats.input_tokens - stats.cached, stats.output_tokens, stats.cached))
        if event.error:
            capped = event.error.type == "FatalTurnLimitedError"
            yield self.fail(event.error.message, Ending.CAPPED if capped else None)
        elif event.status != "success" or "Loop detected" in self._warning:  # it exits 0 after these
            self.fail(self._warning or "it gave up without a reason", Ending.FAILED)


def _denial(result: _Event, tool: str, target: str) -> permissions.Denial | None:
    if not result.error:
        return None
    if result.error.type in ("policy_violation", "tool_not_registered"):
        if tool == _SHELL:
            return permissions.denied_command(target)
        if tool in _WEB_TOOLS:
            return permissions.NO_NETWORK
    outside = "not in workspace" in result.error.message or "outside" in result.error.message
    return permissions.denied_path(target) if outside and target.startswith("/") else None


class _Auth(Struct, rename="camel"):
    selected_type: str = ""


class _Security(Struct):
    auth: _Auth = field(default_factory=_Auth)


class _Settings(Struct):
    security: _Security = field(default_factory=_Security)


class Gemini(Program):
    package = "@google/gemini-cli"
    log_in = "start `gemini` and sign in, or set GEMINI_API_KEY"
    exits_with_status = True

    def launch(self, request: AgentPass) -> Launch:
        session_id = request.resume.id if request.resume else str(uuid.uuid4())
        env = request.environment | {"GEMINI_CLI_TRUST_WORKSPACE": "true"}
        launch = Launch(argv=list(request.spec.command), env=env, session_id=session_id)
        launch.argv += [] if request.terminal else ["--output-format", "stream-json"]
        launch.argv += ["--model", request.model] if request.model else []
        launch.argv += ["--resume" if request.resume else "--session-id", session_id]
        if request.spec.bypass and not request.read_only:
            launch.argv += ["--approval-mode", "yolo"]
        else:
            allowed = permissions.allowance(request)
            policy = request.scratch / "gemini-policy.toml"
            launch.files[policy] = _policy(request, allowed)
            # Naming a policy hides the user's own, unless they are named too.
            launch.argv += [f"--policy={policy}", f"--policy={_home(env) / 'policies'}"]
            launch.argv += [f"--include-directories={folder}" for folder in allowed.folders]
            launch.argv += ["--approval-mode", "default" if request.read_only else "auto_edit"]
        launch.argv += request.spec.args
        if request.terminal and (message := launch.first_message(request)):
            launch.argv += ["--prompt-interactive", *message]
        return launch

    def reader(self) -> Reader:
        return _Reader()

    def login(self, spec: AgentSpec, env: dict[str, str]) -> str:
        if not (chosen := _login_method(env)):
            return f"no login was found, unless it is in a .env file: {self.log_in}"
        return _LOGINS.get(chosen, f"its {chosen} login pays")

    def state(self, env: dict[str, str]) -> State:
        return State(folder=_home(env), settings=_SETTINGS, always=_ALWAYS_PROTECTED)

    def credentials(self, request: AgentPass) -> Login:
        env = request.environment
        own = Login(("GEMINI_CLI_*", "GEMINI_DEFAULT_AUTH_TYPE", "GEMINI_API_KEY_AUTH_MECHANISM"))
        match _login_method(env):
            case "vertex-ai":
                return own + (Login(("GOOGLE_API_KEY",)) if env.get("GOOGLE_API_KEY") else clouds.vertex(env))
            case "oauth-personal":
                return own + Login(("GOOGLE_CLOUD_ACCESS_TOKEN",))
            case _:
                return own + Login(("GEMINI_API_KEY", "GOOGLE_API_KEY"))

    def confinement(self, spec: AgentSpec, env: dict[str, str], sandbox: Sandbox | None) -> str:
        where = "it runs in the sandbox of lanes, and" if sandbox else "no sandbox, so it"
        return f"{where} may run only the checks and the commands in `allow`"


def _home(env: dict[str, str]) -> Path:
    return Path(env.get("GEMINI_CLI_HOME") or permissions.home(env)) / ".gemini"


def _login_method(env: dict[str, str]) -> str:
    chosen = next((kind for name, kind in _LOGIN_VARIABLES.items() if env.get(name)), "")
    with suppress(OSError):
        settings = decode((_home(env) / "settings.json").read_bytes(), _Settings) or _Settings()
        return settings.security.auth.selected_type or chosen
    return chosen


def _policy(request: AgentPass, allowed: permissions.Allowance) -> str:
    """The lowest priorities, so that the user's own rules win."""

    def rule(decision: str, priority: int, tools: str | list[str], **more: object) -> str:
        fields = {"toolName": tools, "decision": decision, "priority": priority, **more}
        lines = (f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in fields.items())
        return "[[rule]]\n" + "".join(lines)

    rules = [rule("allow", 1, ["activate_skill", *allowed.tools])]
    rules.append(rule("allow" if request.spec.network else "deny", 1, list(_WEB_TOOLS)))
    if not request.read_only:
        rules.append(rule("allow", 1, _SHELL, commandPrefix=_HARMLESS))
    trusted = {"allowRedirection": True, "allowCommandSubstitution": True}
    if permissions.EVERY_COMMAND in allowed.commands:
        rules.append(rule("allow", 2, _SHELL, **trusted))
    elif allowed.commands:
        rules.append(rule("allow", 2, _SHELL, commandPrefix=allowed.commands, **trusted))
    return "\n".join(rules)


PROGRAM = Gemini()

"""Codex: its command line, its events and its files."""

import glob
import json
import os
import sys
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from msgspec import Raw, Struct, convert

from lanes.agents import clouds, permissions
from lanes.agents.jsonlines import decode, read_file
from lanes.agents.program import Launch, Program, Reader, SessionLog, Step, StepKind, text_of, tool_step
from lanes.agents.request import AgentPass
from lanes.agents.sandbox import bubblewrap_failure, stands_in
from lanes.agents.state import Login, State
from lanes.agents.trust import checkouts_of
from lanes.agents.usage import Usage
from lanes.model.agents import AgentSpec, Tokens
from lanes.model.errors import LanesError
from lanes.process.child import Sandbox

_TOOLS = {"command_execution": "run", "file_change": "edit", "mcp_tool_call": "call", "web_search": "search"}
_OPENAI_LOGIN = ("CODEX_API_KEY", "CODEX_ACCESS_TOKEN", "OPENAI_API_KEY")
_SETTINGS = ("*.toml", "packages", "memories")
_ALWAYS_PROTECTED = (
    *("config.toml", "hooks.json", "AGENTS.md", ".env"),
    *("agents/", "plugins/", "prompts/", "rules/", "skills/"),
)


class _Usage(Struct):
    input_tokens: int = 0  # with the cached ones
    cached_input_tokens: int = 0
    cache_write_input_tokens: int = 0
    output_tokens: int = 0

    def usage(self) -> Usage:
        read, written = self.cached_input_tokens, self.cache_write_input_tokens
        return Usage(Tokens(max(0, self.input_tokens - read - written), self.output_tokens, read, written))


class _Change(Struct):
    path: str


class _Item(Struct):
    type: str
    id: str = ""
    text: str = ""
    message: str = ""
    command: str = ""
    query: str = ""
    tool: str = ""
    changes: list[_Change] = []
    aggregated_output: str = ""
    status: str = ""


class _Error(Struct):
    message: str = ""


class _Event(Struct):
    type: str
    thread_id: str = ""
    message: str = ""
    item: _Item | None = None
    error: _Error | None = None
    usage: _Usage | None = None


class _Reader(Reader):
    def __init__(self) -> None:
        super().__init__()
        self._running: set[str] = set()

    def read(self, line: bytes) -> Iterator[Step]:
        match event := decode(line, _Event):
            case _Event(type="thread.started"):
                yield self.begin(event.thread_id)
            case _Event(item=_Item(type="error") as item):
                yield Step(StepKind.NOTE, item.message)
            case _Event(type="item.completed", item=_Item(type="agent_message") as item):
                self.recover()
                self.response = item.text
                yield Step(StepKind.SAID, item.text)
            case _Event(type="item.started" | "item.completed", item=_Item() as item) if item.type in _TOOLS:
                yield from self._tool(item, finished=event.type == "item.completed")
            case _Event(type="error"):
                yield self.fail(event.message)
            case _Event(type="turn.failed", error=_Error(message=message)):
                self.complete = True
                if message != self.detail:
                    yield self.fail(message)
            case _Event(type="turn.completed"):
                self.complete = True
                self.usage = event.usage.usage() if event.usage else None
                self.recover()
            case _:
                pass

    def _tool(self, item: _Item, *, finished: bool) -> Iterator[Step]:
        if item.id not in self._running:
            self.recover()
            self._running.add(item.id)
            self.turns += 1  # its events do not show the model's turns, so each tool call counts as one
            paths = " ".join(change.path for change in item.changes)
            yield tool_step(_TOOLS[item.type], item.command or paths or item.query or item.tool)
        if finished:
            self._running.discard(item.id)
            if item.status == "failed":  # It does not say why.
                self.unwritten += (change.path for change in item.changes)
            self.denial = self.denial or permissions.denied_by_sandbox(item.aggregated_output)
            yield Step(StepKind.OUTPUT, item.aggregated_output)


class _Totals(Struct):
    total_token_usage: _Usage


class _Payload(Struct):
    type: str = ""
    id: str | None = None
    cwd: str = ""
    thread_source: str = "user"
    info: _Totals | None = None
    output: Raw = Raw(b'""')
    last_agent_message: str | None = None


class _Entry(Struct):
    payload: _Payload


class _Auth(Struct):
    tokens: Raw = Raw(b"null")


class _Provider(Struct):
    env_key: str | None = None
    env_http_headers: dict[str, str] = {}
    requires_openai_auth: bool = False


class _Project(Struct):
    trust_level: str = ""


class _Config(Struct):
    projects: dict[str, _Project] = {}
    model_provider: str = "openai"
    model_providers: dict[str, _Provider] = {}


class Codex(Program):
    package = "@openai/codex"
    log_in = "run `codex login`, or set CODEX_API_KEY"
    carries_usage = True
    has_sandbox = True

    def launch(self, request: AgentPass) -> Launch:
        spec, resume = request.spec, request.resume
        launch = Launch(
            argv=list(spec.command), env=request.environment, session_id=resume.id if resume else None
        )
        launch.env.setdefault("TMPDIR", str(request.scratch))
        if request.terminal:
            launch.argv += ["resume"] if resume else []
            launch.argv += ["--no-daemon"]  # a daemon would outlive the pass
        else:
            launch.argv += ["exec", "--json", "--skip-git-repo-check", "-c", 'approval_policy="never"']
            # Without this it waits for an unreachable API for ever.
            launch.argv += ["-c", "features.unbounded_connection_retries=false"]
        launch.argv += ["--model", request.model] if request.model else []
        launch.argv += ["--cd", str(request.directory), *_trust_flags(request)]
        launch.argv += [*_permission_flags(request), *spec.args]
        if request.terminal:
            launch.argv += [*([resume.id] if resume else []), *launch.first_message(request)]
        else:
            launch.argv += ["resume", resume.id, "-"] if resume else ["-"]
        return launch

    def reader(self) -> Reader:
        return _Reader()

    def login(self, spec: AgentSpec, env: dict[str, str]) -> str:
        if (provider := _config(env).model_provider) != "openai":
            return f"the provider {provider!r} in its config.toml pays"
        if env.get("CODEX_API_KEY"):
            return "the key in CODEX_API_KEY pays by the token; unset it to use a subscription"
        with suppress(OSError):
            auth = decode((_home(env) / "auth.json").read_bytes(), _Auth) or _Auth()
            return "its stored API key pays by the token" if auth == _Auth() else "its ChatGPT login pays"
        return f"no login was found, unless it is in the system's keyring: {self.log_in}"

    def state(self, env: dict[str, str]) -> State:
        databases = (Path(env["CODEX_SQLITE_HOME"]),) if env.get("CODEX_SQLITE_HOME") else ()
        return State(folder=_home(env), also_writes=databases, settings=_SETTINGS, always=_ALWAYS_PROTECTED)

    def credentials(self, request: AgentPass) -> Login:
        env = request.environment
        config = _config(env)
        if config.model_provider == "amazon-bedrock":
            return clouds.bedrock(env)
        provider = config.model_providers.get(config.model_provider, _Provider(requires_openai_auth=True))
        named = filter(None, (provider.env_key, *provider.env_http_headers.values()))
        return Login((*named, *(_OPENAI_LOGIN if provider.requires_openai_auth else ())))

    def confinement(self, spec: AgentSpec, env: dict[str, str], sandbox: Sandbox | None) -> str:
        if failure := _no_sandbox(spec, env, sandbox):
            return _cannot_run(spec, failure, sandbox)
        return "commands run in its sandbox" + (", inside that of lanes" if sandbox else "")

    def gives_way(self, spec: AgentSpec, env: dict[str, str], sandbox: Sandbox | None) -> str | None:
        return _no_sandbox(spec, env, sandbox) if stands_in(sandbox) else None

    def session_log(self, request: AgentPass, session_id: str) -> SessionLog | None:
        for path in _rollouts(request, glob.escape(session_id)):
            session_log = SessionLog()
            for entry in read_file(path, _Entry):
                match payload := entry.payload:
                    case _Payload(type="task_started"):
                        session_log.denial = None
                    case _Payload(type="token_count", info=_Totals() as totals):
                        session_log.usage = totals.total_token_usage.usage()
                    case _Payload(type="function_call_output" | "custom_tool_call_output"):
                        # A command that the sandbox stopped is left out of the events.
                        output = text_of(payload.output)
                        session_log.denial = session_log.denial or permissions.denied_by_sandbox(output)
                    case _Payload(type="task_complete"):
                        session_log.response = payload.last_agent_message or ""
                    case _:
                        pass
            return session_log
        return None

    def find_session(self, request: AgentPass, since: float) -> str | None:
        for path in sorted(_rollouts(request, "*"), reverse=True):
            if os.path.getmtime(path) >= since:
                first = next(read_file(path, _Entry), _Entry(_Payload())).payload
                if first.thread_source == "user" and Path(first.cwd).resolve() == request.directory.resolve():
                    return first.id
        return None

    def clean_up(self, request: AgentPass) -> None:
        """The sandbox guards these names with empty folders, and a kill leaves them."""
        for folder in (request.directory, request.scratch):
            for name in (".agents", ".aws", ".codex", ".git"):
                with suppress(OSError):
                    (folder / name).rmdir()


def _home(env: dict[str, str]) -> Path:
    return Path(env.get("CODEX_HOME") or permissions.home(env) / ".codex")


def _config(env: dict[str, str]) -> _Config:
    with suppress(OSError, ValueError):
        return convert(tomllib.loads((_home(env) / "config.toml").read_text()), _Config)
    return _Config()


def _rollouts(request: AgentPass, pattern: str) -> Iterator[Path]:
    return _home(request.environment).glob(f"sessions/*/*/*/rollout-*-{pattern}.jsonl")


def _no_sandbox(spec: AgentSpec, env: dict[str, str], sandbox: Sandbox | None) -> str | None:
    if sys.platform != "linux":
        return None
    helpers = _home(env) / "tmp"  # It starts its sandbox through a link that it makes there.
    with suppress(OSError):
        helpers.mkdir(mode=0o700)
    command = (*spec.command, "sandbox", "--", "true")
    return bubblewrap_failure(command, env, sandbox, reads=(_home(env),), writes=(helpers,))


def _cannot_run(spec: AgentSpec, failure: str, sandbox: Sandbox | None) -> str:
    fix = "Allow user namespaces or, in a container that may be thrown away,"
    if sandbox:
        fix = "If sandbox_command confines it enough,"
    return (
        f"its sandbox cannot start here, so no command would run ({failure}). {fix} "
        f"add bypass = true under [agents.{spec.name}]"
    )


def _trust_flags(request: AgentPass) -> list[str]:
    projects = _config(request.environment).projects
    for checkout in map(str, checkouts_of(request)):
        if level := projects.get(checkout, _Project()).trust_level:
            lane = json.dumps(str(request.directory), ensure_ascii=False)
            return ["-c", f"projects={{{lane}={{trust_level={json.dumps(level)}}}}}"]
    return []


def _permission_flags(request: AgentPass) -> list[str]:
    spec, unconfined = request.spec, ["--sandbox", "danger-full-access"]
    if spec.bypass and not request.read_only:
        return unconfined
    if failure := _no_sandbox(spec, request.environment, request.sandbox):
        if spec.bypass or stands_in(request.sandbox):
            return unconfined
        raise LanesError(_cannot_run(spec, failure, request.sandbox))
    if request.read_only:
        return ["--sandbox", "read-only"]
    network = f"sandbox_workspace_write.network_access={str(request.spec.network).lower()}"
    folders = (f"--add-dir={folder}" for folder in permissions.allowance(request).folders)
    # With /tmp writable, a killed pass would leave a /tmp/.git, and other tools take that for a repository.
    private_tmp = "sandbox_workspace_write.exclude_slash_tmp=true"
    return ["--sandbox", "workspace-write", "-c", network, "-c", private_tmp, *folders]


PROGRAM = Codex()

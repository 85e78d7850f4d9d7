"""pi: its command line, its events and its files."""

import fnmatch
import glob
import re
import uuid
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from msgspec import Raw, Struct

from lanes.agents import clouds, permissions
from lanes.agents.jsonlines import decode, read_file
from lanes.agents.program import Launch, Program, Reader, SessionLog, Step, StepKind, subject, tool_step
from lanes.agents.request import AgentPass
from lanes.agents.state import Login, State
from lanes.agents.usage import Usage
from lanes.model.agents import AgentSpec, Ending, Tokens
from lanes.process.child import Sandbox

# By patterns for providers. Any other provider's variable is its name, then _API_KEY.
_KEY_VARIABLES = {
    "anthropic": ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_OAUTH_TOKEN"),
    "azure*": ("AZURE_OPENAI_API_KEY",),
    "cloudflare-*": ("CLOUDFLARE_API_KEY",),
    "github-copilot": ("COPILOT_GITHUB_TOKEN",),
    "google": ("GEMINI_API_KEY",),
    "google-vertex": ("GOOGLE_CLOUD_API_KEY",),
    "huggingface": ("HF_TOKEN",),
    "kimi-coding": ("KIMI_API_KEY",),
    "moonshotai*": ("MOONSHOT_API_KEY",),
    "opencode-go": ("OPENCODE_API_KEY",),
    "qwen-token-plan*": ("QWEN_TOKEN_PLAN_*",),
    "vercel-ai-gateway": ("AI_GATEWAY_API_KEY",),
}
# Where the provider is not known, it may pick any of these that has a key.
_USUAL_PROVIDERS = (
    *("anthropic", "openai", "google", "openrouter", "xai", "groq", "mistral", "deepseek", "cerebras", "zai"),
)
_SETTINGS = ("keybindings.json", "tools")
_ALWAYS_PROTECTED = (
    *("settings.json", "trust.json", "mcp.json", "models.json"),
    *("bin/", "extensions/", "git/", "npm/", "prompts/", "skills/"),
)


class _Cost(Struct):
    total: float = 0


class _Usage(Struct, rename="camel"):
    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cost: _Cost | None = None

    def usage(self) -> Usage:
        # It says 0 for a model whose price it does not know.
        cost = self.cost.total if self.cost and self.cost.total else None
        return Usage(Tokens(self.input, self.output, self.cache_read, self.cache_write), cost)


class _Block(Struct):
    type: str
    text: str = ""
    name: str = ""
    arguments: Raw = Raw(b"{}")


class _Message(Struct, rename="camel"):
    role: str
    content: list[_Block] = []
    provider: str = ""
    model: str = ""
    usage: _Usage | None = None
    stop_reason: str = ""
    error_message: str = ""

    @property
    def text(self) -> str:
        return "".join(block.text for block in self.content)


class _Compaction(Struct):
    usage: _Usage | None = None


class _Event(Struct, rename="camel"):
    type: str
    id: str = ""
    message: _Message | None = None
    result: _Compaction | None = None
    usage: _Usage | None = None  # in the session log
    error_message: str = ""
    aborted: bool = False


class _Reader(Reader):
    def read(self, line: bytes) -> Iterator[Step]:
        match event := decode(line, _Event):
            case _Event(type="session"):
                yield self.begin(event.id)
            case _Event(type="message_end", message=_Message(role="assistant") as message):
                yield from self._reply(message)
            case _Event(type="message_end", message=_Message(role="toolResult") as message):
                yield Step(StepKind.OUTPUT, message.text)
            case _Event(type="compaction_end"):
                self._count(event.result.usage if event.result else None)
                yield Step(StepKind.NOTE, event.error_message or "compacted the conversation")
            case _Event(type="agent_settled"):
                self.complete = True
                if event.aborted and self.ending is Ending.FINISHED:
                    yield self.fail("it was aborted", Ending.FAILED)
            case _:
                pass

    def _count(self, usage: _Usage | None) -> None:
        if usage:
            self.usage = (self.usage or Usage()) + usage.usage()

    def _reply(self, message: _Message) -> Iterator[Step]:
        self._count(message.usage)
        self.model = f"{message.provider}/{message.model}"
        if message.stop_reason == "error":
            yield self.fail(message.error_message or "the model's reply failed")
            return
        self.recover()
        self.turns += 1
        if message.text:
            self.response = message.text
            yield Step(StepKind.SAID, message.text)
        for block in message.content:
            if block.type == "toolCall":
                yield tool_step(block.name, subject(block.arguments))
        if message.stop_reason in ("aborted", "length"):
            yield self.fail(f"the model's reply was cut off ({message.stop_reason})", Ending.FAILED)


class _Settings(Struct, rename="camel"):
    default_provider: str = ""


class _Credential(Struct, rename="camel"):
    type: str = ""
    api_key: str = ""
    headers: dict[str, str] = {}


class _Models(Struct):
    providers: dict[str, _Credential] = {}


class Pi(Program):
    package = "@earendil-works/pi-coding-agent"
    log_in = "start `pi` and type /login, or set the provider's API key"

    def launch(self, request: AgentPass) -> Launch:
        session_id = request.resume.id if request.resume else str(uuid.uuid4())
        launch = Launch(argv=list(request.spec.command), env=request.environment, session_id=session_id)
        launch.argv += [] if request.terminal else ["--mode", "json"]
        launch.argv += ["--model", request.model] if request.model else []
        launch.argv += ["--session-id", session_id]
        # Trust loads the project's extensions, which a reader of an agent's work must not run.
        launch.argv += (
            ["--no-approve", "--tools", "read,grep,find,ls"] if request.read_only else ["--approve"]
        )
        launch.argv += [*request.spec.args, *(launch.first_message(request) if request.terminal else ())]
        return launch

    def reader(self) -> Reader:
        return _Reader()

    def login(self, spec: AgentSpec, env: dict[str, str]) -> str:
        if not (provider := _provider(spec.model, env)):
            return "the login of whichever provider it picks pays; choose one with -m PROVIDER/MODEL"
        if entry := (decode(_stored(env, "auth.json"), dict[str, _Credential]) or {}).get(provider):
            if entry.type == "oauth" and provider == "anthropic":
                return "its anthropic login pays, by the token as extra usage"
            return (
                f"its {provider} login pays" if entry.type == "oauth" else f"its stored {provider} key pays"
            )
        if _configured(provider, env).api_key:
            return f"the key for {provider} in its models.json pays"
        for pattern in _key_variables(provider):
            if variable := next(filter(env.get, fnmatch.filter(env, pattern)), None):
                return f"the key in {variable} pays by the token"
        return f"no login for {provider} was found: {self.log_in}"

    def state(self, env: dict[str, str]) -> State:
        sessions = env.get("PI_CODING_AGENT_SESSION_DIR")
        stored = decode(_stored(env, "auth.json"), dict[str, _Credential]) or {}
        # A stored key may be a command to run, so the file is writable only if it has a login to refresh.
        refreshes = any(entry.type == "oauth" for entry in stored.values())
        return State(
            folder=_agent_dir(env),
            also_writes=(Path(sessions),) if sessions else (),
            settings=_SETTINGS,
            always=_ALWAYS_PROTECTED if refreshes else (*_ALWAYS_PROTECTED, "auth.json"),
        )

    def credentials(self, request: AgentPass) -> Login:
        env = request.environment
        if not (provider := _provider(request.model, env)):
            return Login(tuple(name for each in _USUAL_PROVIDERS for name in _key_variables(each)))
        configured = _configured(provider, env)
        named = re.findall(r"\$\{?(\w+)", " ".join((configured.api_key, *configured.headers.values())))
        login = Login((*_key_variables(provider), *named))
        if provider == "amazon-bedrock":
            return login + clouds.bedrock(env)
        if provider == "google-vertex" and not env.get("GOOGLE_CLOUD_API_KEY"):
            return login + clouds.vertex(env)
        return login

    def confinement(self, spec: AgentSpec, env: dict[str, str], sandbox: Sandbox | None) -> str:
        if sandbox:
            return "it runs in the sandbox of lanes, and may use the network"
        return "it has no sandbox, and may do whatever you may"

    def session_log(self, request: AgentPass, session_id: str) -> SessionLog | None:
        env = request.environment
        folder = Path(env.get("PI_CODING_AGENT_SESSION_DIR") or _agent_dir(env) / "sessions")
        for path in folder.rglob(f"*_{glob.escape(session_id)}.jsonl"):
            session_log = SessionLog()
            for entry in read_file(path, _Event):
                if usage := entry.usage or (entry.message and entry.message.usage):
                    session_log.usage += usage.usage()
                if entry.message and entry.message.role == "assistant":
                    session_log.response = entry.message.text
            return session_log
        return None


def _agent_dir(env: dict[str, str]) -> Path:
    return Path(env.get("PI_CODING_AGENT_DIR") or permissions.home(env) / ".pi/agent")


def _stored(env: dict[str, str], name: str) -> bytes:
    with suppress(OSError):
        return (_agent_dir(env) / name).read_bytes()
    return b"{}"


def _provider(model: str | None, env: dict[str, str]) -> str:
    provider, slash, _ = (model or "").partition("/")
    if slash:
        return provider
    return (decode(_stored(env, "settings.json"), _Settings) or _Settings()).default_provider


def _configured(provider: str, env: dict[str, str]) -> _Credential:
    return (decode(_stored(env, "models.json"), _Models) or _Models()).providers.get(provider, _Credential())


def _key_variables(provider: str) -> tuple[str, ...]:
    usual = (glob.escape(provider.upper().replace("-", "_")) + "_API_KEY",)
    return next((names for each, names in _KEY_VARIABLES.items() if fnmatch.fnmatch(provider, each)), usual)


PROGRAM = Pi()

"""Claude Code: its command line, its events and its files."""

import glob
import json
import os
import shutil
import stat
import sys
import uuid
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from msgspec import Raw, Struct, field

from lanes.agents import clouds, permissions
from lanes.agents.jsonlines import decode, read_file
from lanes.agents.program import (
    Launch,
    Program,
    Reader,
    SessionLog,
    Step,
    StepKind,
    subject,
    text_of,
    tool_step,
)
from lanes.agents.request import AgentPass
from lanes.agents.sandbox import bubblewrap_failure, stands_in
from lanes.agents.state import Login, State
from lanes.agents.trouble import classify
from lanes.agents.trust import checkouts_of, common_git_dir
from lanes.agents.usage import Usage
from lanes.model.agents import AgentSpec, Ending, Tokens
from lanes.process.child import Sandbox

_ERRORS = {
    "authentication_failed": Ending.UNUSABLE,
    "billing_error": Ending.UNUSABLE,
    "model_not_found": Ending.UNUSABLE,
    "rate_limit": Ending.LIMITED,
    "overloaded": Ending.OVERLOADED,
    "server_error": Ending.OVERLOADED,
}
_CAPS = {"error_max_turns": "--max-turns", "error_max_budget_usd": "--max-attempt-cost"}
_FILE_TOOLS = ("Edit", "Write", "NotebookEdit")
_WEB_TOOLS = ("WebFetch", "WebSearch")
_CLOUDS = {
    "BEDROCK": ("Amazon Bedrock", clouds.bedrock),
    "VERTEX": ("Google Vertex AI", clouds.vertex),
    "FOUNDRY": ("Microsoft Foundry", clouds.foundry),
}
_SETTINGS = (
    "*settings*.json",
    ".config.json",
    "keybindings.json",
    "daemon.json",
    "local",
    "*_plugins",
    "ide",
)
# Not shell-snapshots: unable to write one, it runs commands in a login shell, which drops the lane's PATH.
_ALWAYS_PROTECTED = (
    *("settings.json", "CLAUDE.md", "agents/", "commands/", "output-styles/", "plugins/", "rules/"),
    *("skills/", "workflows/"),
)
_SANDBOX_PROBE = ("bwrap", "--ro-bind", "/", "/", "--unshare-all", "--proc", "/proc", "--dev", "/dev", "true")


class _Block(Struct):
    type: str
    text: str = ""
    name: str = ""
    input: Raw = Raw(b"{}")
    content: Raw = Raw(b'""')


class _Message(Struct):
    id: str = ""
    content: str | list[_Block] = ""

    @property
    def blocks(self) -> list[_Block]:
        return [_Block("text", self.content)] if isinstance(self.content, str) else self.content


class _ModelUsage(Struct, rename="camel"):
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_input_tokens: int = 0
    cache_creation_input_tokens: int = 0


class _Limit(Struct, rename="camel"):
    status: str = ""
    resets_at: float | None = None


class _Denied(Struct):
    tool_name: str = ""
    tool_input: Raw = Raw(b"{}")


class _Event(Struct):
    type: str
    subtype: str = ""
    session_id: str = ""
    model: str | None = None
    message: _Message | str = ""
    parent_tool_use_id: str | None = None
    error: str | None = None
    error_status: int | None = None
    attempt: int = 0
    rate_limit_info: _Limit | None = None
    is_error: bool = False
    result: str | None = None
    errors: list[str] = []
    api_error_status: int | None = None
    total_cost_usd: float | None = None
    models: dict[str, _ModelUsage] = field(default={}, name="modelUsage")
    permission_denials: list[_Denied] = []
    saved_cost: float | None = field(default=None, name="totalCostUSD")  # in the session log

    def usage(self, cost: float | None) -> Usage:
        each = (
            Tokens(m.input_tokens, m.output_tokens, m.cache_read_input_tokens, m.cache_creation_input_tokens)
            for m in self.models.values()
        )
        return sum(map(Usage, each), Usage(cost=cost))


class _Reader(Reader):
    _message_id = ""  # a reply comes as one event for each of its blocks

    def read(self, line: bytes) -> Iterator[Step]:
        match event := decode(line, _Event):
            case _Event(type="system", subtype="init"):
                yield self.begin(event.session_id, event.model)
            case _Event(type="system", subtype="api_retry"):
                cause = _ERRORS.get(event.error or "", Ending.OVERLOADED)
                yield self.fail(f"the API answered {event.error_status or 'nothing'} ({event.error})", cause)
                # It would go on for minutes. The first retries may refresh a login.
                self.retrying_in_vain = cause is Ending.UNUSABLE and event.attempt >= 3
            case _Event(rate_limit_info=_Limit(status="rejected") as limit):
                self.retry_at = limit.resets_at
            case _Event(type="assistant", message=_Message() as message):
                yield from self._reply(event, message)
            case _Event(type="user", message=_Message() as message):
                for block in message.blocks:
                    if block.type == "tool_result":
                        output = text_of(block.content)
                        self.denial = self.denial or permissions.denied_by_sandbox(output)
                        yield Step(StepKind.OUTPUT, output)
            case _Event(type="result"):
                yield from self._result(event)
            case _:
                pass

    def _reply(self, event: _Event, message: _Message) -> Iterator[Step]:
        if event.error:
            text = " ".join(block.text for block in message.blocks)
            yield self.fail(text, _ERRORS.get(event.error), event.api_error_status)
            return
        self.recover()
        if not event.parent_tool_use_id and message.id != self._message_id:
            self._message_id = message.id
            self.turns += 1
        for block in message.blocks:
            if block.type == "tool_use":
                yield tool_step(block.name, subject(block.input))
            elif block.text:
                self.response = self.response if event.parent_tool_use_id else block.text
                yield Step(StepKind.SAID, block.text)

    def _result(self, event: _Event) -> Iterator[Step]:
        self.complete = True
        self.usage = event.usage(event.total_cost_usd)
        if event.permission_denials:
            self.denial = _denial(event.permission_denials[-1])
        message = event.result or "; ".join(event.errors) or event.subtype
        if event.subtype in _CAPS:
            yield self.fail(f"{message} ({_CAPS[event.subtype]})", Ending.CAPPED)
        elif not event.is_error:
            self.recover()
            self.response = event.result or self.response
        elif message != self.detail:
            cause = classify(message, event.api_error_status)
            yield self.fail(message, cause if self.session_id or not cause.charged else Ending.UNUSABLE)


def _denial(denied: _Denied) -> permissions.Denial:
    if denied.tool_name == "Bash":
        return permissions.denied_command(subject(denied.tool_input))
    if denied.tool_name in (*_FILE_TOOLS, "Read"):
        return permissions.denied_path(subject(denied.tool_input))
    return (
        permissions.NO_NETWORK
        if denied.tool_name in _WEB_TOOLS
        else permissions.denied_tool(denied.tool_name)
    )


class _Settings(Struct, rename="camel"):
    api_key_helper: str | None = None
    env: dict[str, str] = {}


class _Project(Struct, rename="camel"):
    has_trust_dialog_accepted: bool = False


class _Record(Struct):
    projects: dict[str, _Project] = {}


class Claude(Program):
    package = "@anthropic-ai/claude-code"
    log_in = "run `claude auth login`, or set ANTHROPIC_API_KEY"
    carries_usage = True
    caps_itself = True
    has_sandbox = True

    def launch(self, request: AgentPass) -> Launch:
        env = request.environment
        # The first makes it think that it runs nested. The second makes it wait hours for a limit to end.
        for name in ("CLAUDECODE", "CLAUDE_CODE_RETRY_WATCHDOG"):
            env.pop(name, None)
        if _trusts_checkout(request):
            env["CLAUDE_CODE_SANDBOXED"] = "1"  # It makes it trust the folder, for which it has no flag.
        if request.sandbox and request.spec.bypass:
            env["IS_SANDBOX"] = "1"  # Or it refuses to run as root.
        session_id = request.resume.id if request.resume else str(uuid.uuid4())
        launch = Launch(argv=list(request.spec.command), env=env, session_id=session_id)
        if not request.terminal:
            env.setdefault("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1")  # Or it may give several results.
            launch.argv += ["-p", "--output-format", "stream-json", "--verbose"]
            launch.argv += ["--permission-prompts", "none", "--max-turns", str(request.max_turns)]
            launch.argv += ["--max-budget-usd", str(request.max_cost)] if request.max_cost else []
        launch.argv += ["--model", request.model] if request.model else []
        launch.argv += ["--resume" if request.resume else "--session-id", session_id]
        launch.argv += [*_permission_flags(request), *request.spec.args]
        if request.terminal and (message := launch.first_message(request)):
            launch.argv += ["--", *message]
        return launch

    def reader(self) -> Reader:
        return _Reader()

    def obstacle(self, spec: AgentSpec, env: dict[str, str], *, sandboxed: bool) -> str | None:
        if spec.bypass and not sandboxed and os.geteuid() == 0 and env.get("IS_SANDBOX") != "1":
            return (
                "claude refuses `bypass = true` as root. Set sandbox = true, run as another user or, in a "
                'container that may be thrown away, add env = { IS_SANDBOX = "1" } '
                f"under [agents.{spec.name}]."
            )
        return None

    def login(self, spec: AgentSpec, env: dict[str, str]) -> str:
        settings = _user_settings(env)
        env = env | settings.env
        if cloud := _cloud(env):
            return f"your {_CLOUDS[cloud][0]} account pays (CLAUDE_CODE_USE_{cloud})"
        for name in ("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY"):
            if env.get(name):
                return f"the key in {name} pays by the token; unset it to use a subscription"
        if settings.api_key_helper:
            return "the key from apiKeyHelper in its settings pays by the token"
        if env.get("CLAUDE_CODE_OAUTH_TOKEN"):
            return "the subscription in CLAUDE_CODE_OAUTH_TOKEN pays"
        if sys.platform == "darwin" or (_config_dir(env) / ".credentials.json").exists():
            return "the account that it is logged in to pays"
        return f"no login was found: {self.log_in}"

    def state(self, env: dict[str, str]) -> State:
        # It works without writing ~/.claude.json, which names MCP servers. CLAUDE_CONFIG_DIR moves that here.
        return State(folder=_config_dir(env), settings=(*_SETTINGS, ".claude.json"), always=_ALWAYS_PROTECTED)

    def credentials(self, request: AgentPass) -> Login:
        env = request.environment | _user_settings(request.environment).env
        home = permissions.home(env)
        own = Login(("CLAUDE_CODE_*", "ANTHROPIC_CUSTOM_HEADERS", "MAX_*_TOKENS"), (home / ".claude.json",))
        if not (cloud := _cloud(env)):
            profiles = Path(env.get("XDG_CONFIG_HOME") or home / ".config", "anthropic")
            keys = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_IDENTITY_TOKEN*")
            return own + Login(keys, (profiles,))
        if _is_set(env, f"CLAUDE_CODE_SKIP_{cloud}_AUTH"):  # A gateway logs in to the cloud.
            return own + Login(("ANTHROPIC_AUTH_TOKEN",))
        return own + _CLOUDS[cloud][1](env)

    def confinement(self, spec: AgentSpec, env: dict[str, str], sandbox: Sandbox | None) -> str:
        if reason := _no_sandbox(env, sandbox):
            lack = "no sandbox of its own" if sandbox else "no sandbox"
            return f"{lack} ({reason}), so it may run only the checks and the commands in `allow`"
        return "commands run in its sandbox" + (", inside that of lanes" if sandbox else "")

    def gives_way(self, spec: AgentSpec, env: dict[str, str], sandbox: Sandbox | None) -> str | None:
        return _no_sandbox(env, sandbox) if stands_in(sandbox) else None

    def session_log(self, request: AgentPass, session_id: str) -> SessionLog | None:
        for path in _config_dir(request.environment).glob(f"projects/*/{glob.escape(session_id)}.jsonl"):
            session_log = SessionLog()
            for entry in read_file(path, _Event):
                if entry.type == "cost-state":
                    session_log.usage = entry.usage(entry.saved_cost)
                elif entry.type == "assistant" and isinstance(entry.message, _Message):
                    session_log.response = "".join(block.text for block in entry.message.blocks)
            return session_log
        return None

    def clean_up(self, request: AgentPass) -> None:
        """While a command runs, the sandbox creates an empty read-only file for each missing file that it
        protects. A kill leaves those behind, and they would be committed."""
        top = request.directory
        for path in (*top.glob(".*"), *top.glob(".claude/*")):
            with suppress(OSError):
                found = path.lstat()
                if stat.S_ISREG(found.st_mode) and not found.st_size and not found.st_mode & 0o222:
                    path.unlink()
        with suppress(OSError):
            (top / ".claude/.cc-writes").rmdir()
            (top / ".claude").rmdir()


def _config_dir(env: dict[str, str]) -> Path:
    return Path(env.get("CLAUDE_CONFIG_DIR") or permissions.home(env) / ".claude")


def _user_settings(env: dict[str, str]) -> _Settings:
    with suppress(OSError):
        return decode((_config_dir(env) / "settings.json").read_bytes(), _Settings) or _Settings()
    return _Settings()


def _is_set(env: dict[str, str], name: str) -> bool:
    return env.get(name, "") not in ("", "0", "false")


def _cloud(env: dict[str, str]) -> str | None:
    return next((cloud for cloud in _CLOUDS if _is_set(env, f"CLAUDE_CODE_USE_{cloud}")), None)


def _no_sandbox(env: dict[str, str], sandbox: Sandbox | None) -> str | None:
    if sys.platform == "darwin":
        return None
    if not all(shutil.which(tool, path=env.get("PATH")) for tool in ("bwrap", "socat")):
        return "install bubblewrap and socat to get one"
    return bubblewrap_failure(_SANDBOX_PROBE, env, sandbox)


def _trusts_checkout(request: AgentPass) -> bool:
    env, record = request.environment, _Record()
    with suppress(OSError):
        text = Path(env.get("CLAUDE_CONFIG_DIR") or permissions.home(env), ".claude.json").read_bytes()
        record = decode(text, _Record) or record
    places = (str(each) for top in checkouts_of(request) for each in (top, *top.parents))
    return any(record.projects.get(each, _Project()).has_trust_dialog_accepted for each in places)


def _permission_flags(request: AgentPass) -> list[str]:
    gives_way = not request.read_only and PROGRAM.gives_way(
        request.spec, request.environment, request.sandbox
    )
    if request.spec.bypass and not request.read_only:
        # The user's settings may turn its sandbox on, and then no command would start.
        off = ("--settings", '{"sandbox":{"enabled":false}}') if gives_way else ()
        return ["--permission-mode", "bypassPermissions", *off]
    allowed = permissions.allowance(request)
    sandboxed = not request.read_only and not _no_sandbox(request.environment, request.sandbox)
    rules = [*allowed.tools, *(_WEB_TOOLS if request.spec.network else ())]
    # autoAllowBashIfSandboxed is not enough: it refuses any command with a variable in it.
    if sandboxed or gives_way or permissions.EVERY_COMMAND in allowed.commands:
        rules.append("Bash")
    else:
        rules += [f"Bash({command}{more})" for command in allowed.commands for more in ("", " *")]
    sandbox: dict[str, object] = {"autoAllowBashIfSandboxed": sandboxed}
    if gives_way:
        sandbox["enabled"] = False
    if sandboxed:
        sandbox |= {"enabled": True, "failIfUnavailable": True, "allowUnsandboxedCommands": False}
        # It is the lane's own, but claude runs git outside its sandbox, and that git obeys the config there.
        git_dir = common_git_dir(request.directory)
        sandbox["filesystem"] = {"denyWrite": [str(git_dir)] if git_dir else []}
        sandbox |= (
            {"network": {"allowedDomains": ["*"], "allowLocalBinding": True}} if request.spec.network else {}
        )
    denied = ["EnterWorktree", *(_FILE_TOOLS if request.read_only else ())]  # the work belongs in the lane
    settings = {"permissions": {"allow": rules, "deny": denied}, "sandbox": sandbox}
    return [
        *(f"--add-dir={folder}" for folder in allowed.folders),
        *("--permission-mode", "dontAsk" if request.read_only else "acceptEdits"),
        *("--settings", json.dumps(settings, separators=(",", ":"))),
    ]


PROGRAM = Claude()

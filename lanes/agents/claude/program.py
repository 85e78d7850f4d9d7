"""Claude Code's command line, permissions and files."""

import glob
import json
import os
import shutil
import stat
import sys
import uuid
from contextlib import suppress

from lanes.agents import permissions
from lanes.agents.claude import login
from lanes.agents.claude.events import FILE_TOOLS, WEB_TOOLS, EventReader, read_session
from lanes.agents.claude.login import config_dir
from lanes.agents.program import (
    Launch,
    Program,
    Reader,
    SessionLog,
)
from lanes.agents.request import AgentPass
from lanes.agents.sandbox import bubblewrap_failure, stands_in
from lanes.agents.state import Login, State
from lanes.agents.trust import checkouts_of, common_git_dir
from lanes.model.agents import AgentSpec
from lanes.process.child import Sandbox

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


class Claude(Program):
    package = "@anthropic-ai/claude-code"
    log_in = login.LOG_IN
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
        return EventReader()

    def obstacle(self, spec: AgentSpec, env: dict[str, str], *, sandboxed: bool) -> str | None:
        if spec.bypass and not sandboxed and os.geteuid() == 0 and env.get("IS_SANDBOX") != "1":
            return (
                "claude refuses `bypass = true` as root. Set sandbox = true, run as another user or, in a "
                'container that may be thrown away, add env = { IS_SANDBOX = "1" } '
                f"under [agents.{spec.name}]."
            )
        return None

    def login(self, spec: AgentSpec, env: dict[str, str]) -> str:
        return login.who_pays(env)

    def state(self, env: dict[str, str]) -> State:
        # It works without writing ~/.claude.json, which names MCP servers. CLAUDE_CONFIG_DIR moves that here.
        return State(folder=config_dir(env), settings=(*_SETTINGS, ".claude.json"), always=_ALWAYS_PROTECTED)

    def credentials(self, request: AgentPass) -> Login:
        return login.credentials(request.environment)

    def confinement(self, spec: AgentSpec, env: dict[str, str], sandbox: Sandbox | None) -> str:
        if reason := _no_sandbox(env, sandbox):
            lack = "no sandbox of its own" if sandbox else "no sandbox"
            return f"{lack} ({reason}), so it may run only the checks and the commands in `allow`"
        return "commands run in its sandbox" + (", inside that of lanes" if sandbox else "")

    def gives_way(self, spec: AgentSpec, env: dict[str, str], sandbox: Sandbox | None) -> str | None:
        return _no_sandbox(env, sandbox) if stands_in(sandbox) else None

    def session_log(self, request: AgentPass, session_id: str) -> SessionLog | None:
        for path in config_dir(request.environment).glob(f"projects/*/{glob.escape(session_id)}.jsonl"):
            return read_session(path)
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


def _no_sandbox(env: dict[str, str], sandbox: Sandbox | None) -> str | None:
    if sys.platform == "darwin":
        return None
    if not all(shutil.which(tool, path=env.get("PATH")) for tool in ("bwrap", "socat")):
        return "install bubblewrap and socat to get one"
    return bubblewrap_failure(_SANDBOX_PROBE, env, sandbox)


def _trusts_checkout(request: AgentPass) -> bool:
    projects = login.read_record(request.environment).projects
    places = (str(each) for top in checkouts_of(request) for each in (top, *top.parents))
    return any(projects[each].has_trust_dialog_accepted for each in places if each in projects)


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
    rules = [*allowed.tools, *(WEB_TOOLS if request.spec.network else ())]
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
    denied = ["EnterWorktree", *(FILE_TOOLS if request.read_only else ())]  # the work belongs in the lane
    settings = {"permissions": {"allow": rules, "deny": denied}, "sandbox": sandbox}
    return [
        *(f"--add-dir={folder}" for folder in allowed.folders),
        *("--permission-mode", "dontAsk" if request.read_only else "acceptEdits"),
        *("--settings", json.dumps(settings, separators=(",", ":"))),
    ]


PROGRAM = Claude()

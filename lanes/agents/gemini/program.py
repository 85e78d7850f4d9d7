"""Gemini CLI's command line, permissions and files."""

import glob
import json
import uuid

from lanes.agents import permissions
from lanes.agents.gemini import login
from lanes.agents.gemini.events import SHELL, WEB_TOOLS, EventReader, read_session
from lanes.agents.gemini.login import gemini_home
from lanes.agents.program import Launch, Program, Reader, SessionLog
from lanes.agents.request import AgentPass
from lanes.agents.state import Login, State
from lanes.model.agents import AgentSpec
from lanes.process.child import Sandbox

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


class Gemini(Program):
    package = "@google/gemini-cli"
    log_in = login.LOG_IN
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
            launch.argv += [f"--policy={policy}", f"--policy={gemini_home(env) / 'policies'}"]
            launch.argv += [f"--include-directories={folder}" for folder in allowed.folders]
            launch.argv += ["--approval-mode", "default" if request.read_only else "auto_edit"]
        launch.argv += request.spec.args
        if request.terminal and (message := launch.first_message(request)):
            launch.argv += ["--prompt-interactive", *message]
        return launch

    def reader(self) -> Reader:
        return EventReader()

    def login(self, spec: AgentSpec, env: dict[str, str]) -> str:
        return login.who_pays(env)

    def state(self, env: dict[str, str]) -> State:
        return State(folder=gemini_home(env), settings=_SETTINGS, always=_ALWAYS_PROTECTED)

    def credentials(self, request: AgentPass) -> Login:
        return login.credentials(request.environment)

    def confinement(self, spec: AgentSpec, env: dict[str, str], sandbox: Sandbox | None) -> str:
        where = "it runs in the sandbox of lanes, and" if sandbox else "no sandbox, so it"
        return f"{where} may run only the checks and the commands in `allow`"

    def session_log(self, request: AgentPass, session_id: str) -> SessionLog | None:
        projects = gemini_home(request.environment) / "tmp"
        return read_session(
            sorted(projects.glob(f"*/chats/session-*-{glob.escape(session_id[:8])}.jsonl")),
            projects.glob(f"*/chats/{glob.escape(session_id)}/*.jsonl"),
        )


def _policy(request: AgentPass, allowed: permissions.Allowance) -> str:
    """The lowest priorities, so that the user's own rules win."""

    def rule(decision: str, priority: int, tools: str | list[str], **more: object) -> str:
        fields = {"toolName": tools, "decision": decision, "priority": priority, **more}
        lines = (f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in fields.items())
        return "[[rule]]\n" + "".join(lines)

    rules = [rule("allow", 1, ["activate_skill", *allowed.tools])]
    rules.append(rule("allow" if request.spec.network else "deny", 1, list(WEB_TOOLS)))
    if not request.read_only:
        rules.append(rule("allow", 1, SHELL, commandPrefix=permissions.READING_COMMANDS))
    trusted = {"allowRedirection": True, "allowCommandSubstitution": True}
    if permissions.EVERY_COMMAND in allowed.commands:
        rules.append(rule("allow", 2, SHELL, **trusted))
    elif allowed.commands:
        rules.append(rule("allow", 2, SHELL, commandPrefix=allowed.commands, **trusted))
    return "\n".join(rules)


PROGRAM = Gemini()

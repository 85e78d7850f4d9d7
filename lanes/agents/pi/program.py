"""pi's command line, permissions and files."""

import glob
import uuid
from pathlib import Path

from lanes.agents.pi import login
from lanes.agents.pi.events import EventReader, read_session
from lanes.agents.pi.login import agent_dir
from lanes.agents.program import Launch, Program, Reader, SessionLog
from lanes.agents.request import AgentPass
from lanes.agents.state import Login, State
from lanes.model.agents import AgentSpec
from lanes.process.child import Sandbox

_SETTINGS = ("keybindings.json", "tools")
_ALWAYS_PROTECTED = (
    *("settings.json", "trust.json", "mcp.json", "models.json"),
    *("bin/", "extensions/", "git/", "npm/", "prompts/", "skills/"),
)


class Pi(Program):
    package = "@earendil-works/pi-coding-agent"
    log_in = login.LOG_IN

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
        return EventReader()

    def login(self, spec: AgentSpec, env: dict[str, str]) -> str:
        return login.who_pays(spec.model, env)

    def state(self, env: dict[str, str]) -> State:
        sessions = env.get("PI_CODING_AGENT_SESSION_DIR")
        # A stored key may be a command to run, so the file is writable only if it has a login to refresh.
        refreshes = login.refreshes(env)
        return State(
            folder=agent_dir(env),
            also_writes=(Path(sessions),) if sessions else (),
            settings=_SETTINGS,
            always=_ALWAYS_PROTECTED if refreshes else (*_ALWAYS_PROTECTED, "auth.json"),
        )

    def credentials(self, request: AgentPass) -> Login:
        return login.credentials(request.model, request.environment)

    def confinement(self, spec: AgentSpec, env: dict[str, str], sandbox: Sandbox | None) -> str:
        if sandbox:
            return "it runs in the sandbox of lanes, and may use the network"
        return "it has no sandbox, and may do whatever you may"

    def session_log(self, request: AgentPass, session_id: str) -> SessionLog | None:
        env = request.environment
        folder = Path(env.get("PI_CODING_AGENT_SESSION_DIR") or agent_dir(env) / "sessions")
        for path in folder.rglob(f"*_{glob.escape(session_id)}.jsonl"):
            return read_session(path)
        return None


PROGRAM = Pi()

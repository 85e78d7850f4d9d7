"""Codex's command line, permissions and files."""

import json
import sys
from contextlib import suppress
from pathlib import Path

from lanes.agents import permissions
from lanes.agents.codex import login, sessions
from lanes.agents.codex.events import EventReader
from lanes.agents.codex.login import codex_home, read_config
from lanes.agents.program import Launch, Program, Reader, SessionLog
from lanes.agents.request import AgentPass
from lanes.agents.sandbox import bubblewrap_failure, stands_in
from lanes.agents.state import Login, State
from lanes.agents.trust import checkouts_of
from lanes.model.agents import AgentSpec
from lanes.model.errors import LanesError
from lanes.process.child import Sandbox

_SETTINGS = ("*.toml", "packages", "memories")
_ALWAYS_PROTECTED = (
    *("config.toml", "hooks.json", "AGENTS.md", ".env"),
    *("agents/", "plugins/", "prompts/", "rules/", "skills/"),
)


class Codex(Program):
    package = "@openai/codex"
    log_in = login.LOG_IN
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
        return EventReader()

    def login(self, spec: AgentSpec, env: dict[str, str]) -> str:
        return login.who_pays(env)

    def state(self, env: dict[str, str]) -> State:
        databases = (Path(env["CODEX_SQLITE_HOME"]),) if env.get("CODEX_SQLITE_HOME") else ()
        return State(
            folder=codex_home(env), also_writes=databases, settings=_SETTINGS, always=_ALWAYS_PROTECTED
        )

    def credentials(self, request: AgentPass) -> Login:
        return login.credentials(request.environment)

    def confinement(self, spec: AgentSpec, env: dict[str, str], sandbox: Sandbox | None) -> str:
        if failure := _no_sandbox(spec, env, sandbox):
            return _cannot_run(spec, failure, sandbox)
        return "commands run in its sandbox" + (", inside that of lanes" if sandbox else "")

    def gives_way(self, spec: AgentSpec, env: dict[str, str], sandbox: Sandbox | None) -> str | None:
        return _no_sandbox(spec, env, sandbox) if stands_in(sandbox) else None

    def session_log(self, request: AgentPass, session_id: str) -> SessionLog | None:
        return sessions.read_session(codex_home(request.environment), session_id)

    def find_session(self, request: AgentPass, since: float) -> str | None:
        return sessions.find_session(codex_home(request.environment), request.directory, since)

    def clean_up(self, request: AgentPass) -> None:
        """The sandbox guards these names with empty folders, and a kill leaves them."""
        for folder in (request.directory, request.scratch):
            for name in (".agents", ".aws", ".codex", ".git"):
                with suppress(OSError):
                    (folder / name).rmdir()


def _no_sandbox(spec: AgentSpec, env: dict[str, str], sandbox: Sandbox | None) -> str | None:
    if sys.platform != "linux":
        return None
    helpers = codex_home(env) / "tmp"  # It starts its sandbox through a link that it makes there.
    with suppress(OSError):
        helpers.mkdir(mode=0o700)
    command = (*spec.command, "sandbox", "--", "true")
    return bubblewrap_failure(command, env, sandbox, reads=(codex_home(env),), writes=(helpers,))


def _cannot_run(spec: AgentSpec, failure: str, sandbox: Sandbox | None) -> str:
    fix = "Allow user namespaces or, in a container that may be thrown away,"
    if sandbox:
        fix = "If sandbox_command confines it enough,"
    return (
        f"its sandbox cannot start here, so no command would run ({failure}). {fix} "
        f"add bypass = true under [agents.{spec.name}]"
    )


def _trust_flags(request: AgentPass) -> list[str]:
    projects = read_config(request.environment).projects
    for checkout in map(str, checkouts_of(request)):
        if checkout in projects and (level := projects[checkout].trust_level):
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

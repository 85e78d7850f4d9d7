"""An agent's process: what it may write, and which login it gets."""

from lanes.agents.permissions import allowed_folders
from lanes.agents.request import AgentPass
from lanes.agents.state import Login, State
from lanes.process.child import Access, Child

_WITHOUT_LOGIN = Login()


def as_child(
    request: AgentPass,
    argv: list[str],
    env: dict[str, str],
    state: State | None = None,
    login: Login = _WITHOUT_LOGIN,
) -> Child:
    writes, read_only = [request.scratch], list(login.files)
    if state:
        writes += [state.folder, *state.also_writes]
        read_only += state.protect() if request.sandbox else ()
    if request.read_only:
        read_only += [request.directory, *request.also_writes]
    else:
        writes += [request.directory, *request.also_writes, *allowed_folders(request)]
    return Child(
        argv=argv,
        env=env,
        directory=request.directory,
        timeout=request.timeout,
        access=Access(
            writes=tuple(writes),
            sandbox=request.sandbox,
            read_only=tuple(read_only),
            login=login.variables,
        ),
    )

"""Builds the sandbox of one lane, from the settings and from this machine's home folder."""

import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec.structs import replace

import lanes
from lanes.lane.environment.secrets import is_secret_like
from lanes.lane.sandbox.allowed import full_path, make_allowed
from lanes.lane.sandbox.caches import find_caches
from lanes.lane.sandbox.credentials import credential_paths, named_by_variables, without_tokens
from lanes.lane.sandbox.places import home_of, temporary_roots
from lanes.lane.site import worktrees_folder
from lanes.model.agents import AgentSpec
from lanes.model.layout import Layout
from lanes.model.settings import Settings
from lanes.process.child import Sandbox
from lanes.process.files import private_dir


def build_sandbox(
    settings: Settings,
    layout: Layout,
    spare: Path,
    reads: tuple[Path, ...] = (),
    also_hidden: Iterable[str] = (),
) -> Sandbox | None:
    """`spare` is a folder for the caches that the home folder lacks. `reads` are the lane's own places."""
    if not settings.sandbox:
        return None
    env = os.environ | settings.env
    home = home_of(env)
    caches = find_caches(env, home, layout.checkout, spare)
    allowed = make_allowed(settings, layout)
    replaced = without_tokens(env, home, layout)
    hidden = {*credential_paths(env, home), *replaced, *map(Path, also_hidden)}
    if settings.env:  # It may give the lanes another home folder, and the user's is to be hidden too.
        hidden.update(credential_paths(os.environ, home_of(os.environ)))
    hidden.update(path for spec in settings.agents.values() for path in named_by_variables(spec.env))
    hidden.add(worktrees_folder(layout).parent)  # The lanes of every repository, and a Ray node's mirrors.
    needed, roots = (home, home.resolve(), layout.checkout), temporary_roots(layout.checkout, home)
    return Sandbox(
        writes=(
            *(path for path in caches.paths if not _holds(path, (*needed, *roots))),
            private_dir(spare),
            *allowed,
        ),
        reads=(*reads, *_always_readable(layout, home, roots), *_board_and_status(layout)),
        hidden=(
            *(path for path in hidden if not _holds(path, (home, *roots))),
            *private_records(settings, layout),
        ),
        private=roots,
        replaced=replaced,
        withheld=withheld_variables(settings),
        variables=caches.variables,
        wrapper=wrapper_of(settings, layout),
    )


def for_agent(sandbox: Sandbox | None, spec: AgentSpec) -> Sandbox | None:
    """An agent keeps the variables that its own `env` names, and may read the files that those name."""
    return sandbox and replace(
        sandbox,
        withheld=sandbox.withheld.difference(spec.env),
        reads=(*sandbox.reads, *named_by_variables(spec.env)),
    )


def withheld_variables(settings: Settings) -> frozenset[str]:
    secret = frozenset(name for name, value in os.environ.items() if is_secret_like(name, value))
    return secret.difference(settings.env)


def _holds(path: Path, needed: tuple[Path, ...]) -> bool:
    """Whether a needed folder is at or under this path, as when a variable names /tmp as a cache."""
    return any(f"{each}/".startswith(f"{path}/") for each in needed) or path == Path("/")


def _always_readable(layout: Layout, home: Path, roots: tuple[Path, ...]) -> Iterator[Path]:
    yield from (home, layout.checkout, layout.git_dir)
    yield Path("/etc/resolv.conf")  # It often leads into /run.
    # `lanes` has to start inside, even if it is installed under /tmp.
    installed = map(Path, {sys.prefix, sys.base_prefix, lanes.__path__[0], *filter(os.path.isabs, sys.path)})
    yield from (path for path in installed if path not in roots and any(map(path.is_relative_to, roots)))


def private_records(settings: Settings, layout: Layout) -> Iterator[Path]:
    """What a repository holds that is not for agents: the held-out tests, the logs, and tokens in remotes."""
    yield from (
        layout.state,
        layout.records,
        layout.state / "latest/logs",
        layout.state / "latest/report.html",
    )
    yield from (layout.git_dir / name for name in ("config", "config.worktree"))
    if settings.held_out_dir:
        yield layout.checkout / settings.held_out_dir
    if settings.output_dir:
        runs, home = (layout.checkout / settings.output_dir).resolve(), home_of(os.environ)
        if _holds(runs, (layout.checkout, home.resolve(), *temporary_roots(layout.checkout, home))):
            yield from (events.parent for events in runs.glob("*/events.jsonl"))
        else:
            yield runs


def _board_and_status(layout: Layout) -> Iterator[Path]:
    yield from (Path(f"{layout.board}{ending}") for ending in ("", "-wal", "-shm"))
    yield from (layout.run_lock, layout.state / "latest")


def wrapper_of(settings: Settings, layout: Layout) -> tuple[str, ...]:
    if not settings.sandbox_command:
        return ()
    program, *arguments = settings.sandbox_command
    return str(full_path(program, layout.checkout)) if "/" in program else program, *arguments

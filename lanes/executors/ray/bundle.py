"""Gathers what a node needs beside commits, so that its lanes behave as they would on this machine."""

import hashlib
import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from lanes.agents import catalog
from lanes.executors.ray.wire import Agents, Start
from lanes.git.command import Git
from lanes.lane.environment.agent_files import is_instruction
from lanes.lane.sandbox.policy import private_records
from lanes.model.agents import AgentSpec
from lanes.model.errors import LanesError
from lanes.model.jobs import LaneConfig
from lanes.model.layout import Layout
from lanes.model.settings import Settings
from lanes.process.files import private_dir, write_whole

# What decides how files are checked out, merged and gated. Remotes and credentials stay here.
_CONFIG = (
    r"^(merge\.(.+\.(driver|recursive)|renormalize|renames)|core\.(autocrlf|eol|safecrlf)|user\.(name|email)"
    r"|hook\..+)$"
)


class File(Struct, frozen=True):
    content: bytes
    executable: bool = False
    modified_ns: int = 0


class Bundle(Struct, frozen=True, kw_only=True):
    repository: str  # names its mirror on every node
    object_format: str
    git_config: tuple[tuple[str, str], ...]
    files: dict[str, File]  # by path in the node's folder for this repository
    config: LaneConfig
    tip: str
    specs: dict[str, AgentSpec]
    checkout: str  # the user's


def resolve_agents(
    layout: Layout, settings: Settings, mix: tuple[str, ...], judges: tuple[str, ...]
) -> Agents:
    scripts = (path.name for path in layout.checkout.glob(".lanes-agents/*"))
    specs = {}
    for name in (*mix, *judges, *settings.agents, *catalog.PROGRAMS, *scripts):
        with suppress(LanesError):  # the run reports it, if the agent is wanted
            specs[name] = catalog.resolve(name, settings.agents, layout.checkout)
    return Agents(mix, judges, specs)


def state_folder(layout: Layout) -> Path:
    return private_dir(layout.state / "ray")


def gather(start: Start) -> Bundle:
    layout, settings = start.layout, start.config.settings
    git = Git(layout.checkout)
    config = start.config
    if not settings.ray_copy:
        config = replace(config, copied=(), agent_files=tuple(filter(is_instruction, config.agent_files)))
    if settings.sandbox:
        config = replace(config, hidden=tuple(map(str, private_records(settings, layout))))
    listing = git.ask("config", "-z", "--get-regexp", _CONFIG) or ""
    git_config = [entry.partition("\n")[::2] for entry in listing.split("\0") if entry]
    scripts = filter(None, (own_script(spec, str(layout.checkout)) for spec in start.agents.specs.values()))
    files = dict(_read("repo", layout.checkout, (*config.copied, *config.agent_files, *scripts)))
    files |= _read("repo/.git", layout.git_dir, ("shallow",))
    files |= _git_rules(git, layout)
    hooks_git = Git(layout.checkout, hooks=True)
    if (hooks := hooks_git.ask("config", "--type=path", "core.hooksPath")) and not os.path.isabs(hooks):
        git_config.append(("core.hooksPath", hooks))  # each lane has its own
    else:
        files |= _read_folder("repo/.git/hooks", Path(hooks or layout.git_dir / "hooks"))
    if settings.held_out_dir:
        files |= _read_folder("held-out", layout.checkout / settings.held_out_dir)
    return Bundle(
        repository=_repository_id(layout),
        object_format=git("rev-parse", "--show-object-format"),
        git_config=tuple(git_config),
        files=files,
        config=config,
        tip=start.tip,
        specs=start.agents.specs,
        checkout=str(layout.checkout),
    )


def own_script(spec: AgentSpec, checkout: str) -> str | None:
    """The path in the user's checkout of an agent's program, if it lies there."""
    program = Path(os.path.normpath(spec.command[0]))
    return str(program.relative_to(checkout)) if program.is_relative_to(checkout) else None


def _repository_id(layout: Layout) -> str:
    """It needs both the path and a random token: containers share paths, and copies share the token."""
    token = state_folder(layout) / "id"
    if not token.exists():
        write_whole(token, os.urandom(16).hex().encode())
    # A mirror of a shallow clone would never be sent the history that the clone fetches later.
    depth = shallow.read_bytes() if (shallow := layout.git_dir / "shallow").exists() else b""
    return hashlib.sha256(token.read_bytes() + os.fsencode(layout.git_dir) + depth).hexdigest()[:16]


def _git_rules(git: Git, layout: Layout) -> Iterator[tuple[str, File]]:
    """The user's own ignore and attribute rules, then the repository's, which win."""
    home = Path(os.getenv("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "git")
    for name, key, usual in (
        ("exclude", "core.excludesFile", "ignore"),
        ("attributes", "core.attributesFile", "attributes"),
    ):
        personal = layout.checkout / (git.ask("config", "--type=path", key) or home / usual)
        sources = (personal, layout.git_dir / "info" / name)
        rules = b"\n".join(source.read_bytes() for source in sources if source.is_file())
        yield f"repo/.git/info/{name}", File(rules)


def _read_folder(prefix: str, folder: Path) -> Iterator[tuple[str, File]]:
    for parent, _, names in os.walk(folder, followlinks=True):
        wanted = (name for name in names if not (name.endswith(".sample") and folder.name == "hooks"))
        yield from _read(prefix, folder, (os.path.relpath(Path(parent, name), folder) for name in wanted))


def _read(prefix: str, folder: Path, names: Iterable[str]) -> Iterator[tuple[str, File]]:
    for name in names:
        if (path := folder / name).is_file():
            found = path.stat()
            executable = bool(found.st_mode & stat.S_IXUSR)
            yield f"{prefix}/{name}", File(path.read_bytes(), executable, found.st_mtime_ns)

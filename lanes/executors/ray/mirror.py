"""A node's one copy of a repository, which all of its lanes share, and which outlasts the run.

A node has no access to the user's repository or its remotes. When a run begins, the mirror installs the
bundle (git settings, hooks and copied files), and tells the bridge the newest commits that it was ever sent.
Before each job, the bridge sends a pack of the commits that the job needs, without all that those known
commits contain. A ref is set only after a pack is stored whole, so a transfer that was cut short is simply
sent again. Workers use the mirror as they would the user's repository. An attempt's commit goes back the same
way, as a pack against its base.
"""

import os
from contextlib import suppress
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from lanes.agents import catalog, probe
from lanes.executors.ray import packs
from lanes.executors.ray.bundle import Bundle, File, own_script
from lanes.git.command import Git, join_paths, split_paths
from lanes.lane.environment.run_tokens import lane_variables
from lanes.lane.sandbox.trial import require_sandbox, require_sandbox_settings, trial_sandbox
from lanes.lane.site import local_site
from lanes.model.agents import AgentSpec
from lanes.model.attempts import ATTEMPT_REFS, HEAD_REFS, RECEIVED_REFS, Work
from lanes.model.errors import LanesError
from lanes.model.jobs import LaneConfig, Site
from lanes.model.layout import Layout
from lanes.model.text import one_line
from lanes.process.files import LockFile, private_dir, write_whole

_VERSION = 1
_MOST_TIPS = 64


class MirrorState(Struct, frozen=True):
    mirror_id: str  # stays when Ray restarts and gives the node a new ID
    tips: list[str]


class AgentAvailability(Struct, frozen=True):
    specs: dict[str, AgentSpec]  # the agents that can start here, as this node has to call them
    obstacles: dict[str, str]  # why the others cannot
    logins: dict[str, str]


class PackedWork(Struct, frozen=True):
    pack: bytes
    refs: dict[str, str]


class Mirror:
    def __init__(self, repository: str) -> None:
        state = Path(os.getenv("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")).resolve()
        self.home = private_dir(private_dir(state / f"lanes/mirrors-v{_VERSION}") / repository)
        self.layout = Layout(private_dir(self.home / "repo"), self.home / "repo/.git")
        self._git = Git(self.layout.checkout)

    def open(self, bundle: Bundle) -> MirrorState:
        git, identity = self._git, self.home / "id"
        with LockFile(self.home / "lock"):
            if not identity.exists():
                git("init", "-q", "--template=", f"--object-format={bundle.object_format}")
                git("config", "include.path", "from-the-user")
                write_whole(identity, os.urandom(16).hex().encode())
            draft = self.layout.git_dir / "from-the-user.new"
            draft.write_bytes(b"")
            for key, value in bundle.git_config:
                git("config", "--file", str(draft), "--add", key, value or "true")
            draft.replace(draft.with_suffix(""))
            self._install(bundle.files)
            git.run("-c", "gc.auto=6700", "-c", "gc.autoDetach=false", "gc", "--auto", "-q")
        newest = ("--sort=-committerdate", f"--count={_MOST_TIPS}", "--format=%(objectname)")
        return MirrorState(identity.read_text(), git("for-each-ref", *newest, RECEIVED_REFS).split())

    def _install(self, files: dict[str, File]) -> None:
        """Writes these files, and removes those that an earlier run sent and this one does not."""
        listing = self.home / "installed"
        with suppress(FileNotFoundError):
            for name in set(split_paths(listing.read_bytes())) - set(files):
                (self.home / name).unlink(missing_ok=True)
                with suppress(OSError):
                    os.removedirs((self.home / name).parent)
        write_whole(listing, join_paths(list(files)))
        for name, file in files.items():
            path = self.home / name
            private_dir(path.parent)
            write_whole(path, file.content)
            path.chmod(0o700 if file.executable else 0o600)
            os.utime(path, ns=(file.modified_ns, file.modified_ns))  # a newer copy runs the set-up again

    def receive(self, transfer: str, chunk: bytes, *, first: bool) -> None:
        with (self.home / f"{transfer}.pack").open("wb" if first else "ab") as file:
            file.write(chunk)

    def unpack(self, transfer: str, commits: list[str]) -> None:
        path = self.home / f"{transfer}.pack"
        with path.open("rb") as pack:
            path.unlink()
            refs = {f"{RECEIVED_REFS}{transfer}-{at}": commit for at, commit in enumerate(commits)}
            packs.take(self._git, pack, refs)

    def availability(self, bundle: Bundle) -> AgentAvailability:
        """Finds out which agents can start here. Call it once the mirror has the run's tip."""
        require_sandbox_settings(bundle.config.settings, self.layout)
        require_sandbox(bundle.config.settings, self.layout)
        if any(own_script(spec, bundle.checkout) for spec in bundle.specs.values()):
            with LockFile(self.home / "lock"):
                self._git("read-tree", "--reset", "-u", bundle.tip)  # a script may use the files around it
                self._install(bundle.files)
        availability, env = AgentAvailability({}, {}, {}), lane_variables(bundle.config.settings)
        sandbox = trial_sandbox(bundle.config.settings, self.layout)
        for name in bundle.specs:
            try:
                spec = self._resolve(name, bundle)
            except LanesError as error:
                availability.obstacles[name] = one_line(str(error), 600)
                continue
            if obstacle := probe.cannot_start(spec, env, sandboxed=bool(sandbox)):
                availability.obstacles[name] = obstacle
                continue
            availability.specs[name] = spec
            if login := "; ".join(
                filter(None, (probe.login(spec, env), probe.lost_sandbox(spec, env, sandbox)))
            ):
                availability.logins[name] = login
        return availability

    def _resolve(self, name: str, bundle: Bundle) -> AgentSpec:
        spec = bundle.specs[name]
        if script := own_script(spec, bundle.checkout):
            return replace(spec, command=(str(self.layout.checkout / script), *spec.command[1:]))
        return catalog.resolve(name, bundle.config.settings.agents, self.layout.checkout)

    def site(self, config: LaneConfig, tip: str, node: str) -> Site:
        """The result holds this node's secrets, so it must not leave the node."""
        held_out = str(private_dir(self.home / "held-out")) if config.settings.held_out_dir else None
        return replace(local_site(self.layout, config, tip), held_out=held_out, node=node)

    def pack_work(self, work: Work) -> PackedWork | None:
        refs = {ATTEMPT_REFS + work.attempt_id: work.commit} if work.paths else {}
        own = self._git(
            "for-each-ref", "--format=%(refname) %(objectname)", f"{HEAD_REFS}**/{work.attempt_id}"
        )
        refs |= dict(line.partition(" ")[::2] for line in own.splitlines())
        return PackedWork(b"".join(packs.make(self._git, refs.values(), [work.base])), refs) if refs else None

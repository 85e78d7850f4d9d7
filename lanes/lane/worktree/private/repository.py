"""A small repository that gives one lane a stash, config, hooks and branches of its own.

A lane's files have two git dirs. The one in the user's repository is for lanes' own git: its HEAD and index
keep the user's `git gc` off what the lane needs, and no other program is told of it. The lane's `.git` file
names this one, which borrows the user's objects. It is renewed before each program runs, and only what
`setup` did to it lasts. So nothing that an agent configures here is ever obeyed by a git that lanes starts.
"""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from lanes.git.command import Git, GitError, GitTimeout
from lanes.git.discover import OWNER_FILE
from lanes.git.objects import Objects
from lanes.lane.worktree.disk import own_folder, remove
from lanes.lane.worktree.private import config
from lanes.lane.worktree.private.commits import copy_commit, own_commits
from lanes.lane.worktree.private.config import Setting, UserConfig
from lanes.lane.worktree.private.files import File, Stamp, list_files, make_equal, read_file, stamp
from lanes.lane.worktree.private.hooks import as_from_checkout, copy_hooks, is_in_worktree
from lanes.lane.worktree.private.refs import UserRefs
from lanes.lane.worktree.registration import write_link
from lanes.model.layout import Layout
from lanes.process.files import write_whole

_GLOBAL_CONFIG = "config.global"
_NO_PUSH = "config.no-push"
_COPIED = ("info/exclude", "info/attributes", "info/grafts", "shallow")
# A renewal removes every file that it did not plan, except for those that these patterns match.
_ALWAYS_STAYS = r"packed-refs|worktrees/[^/]+/modules"
_OBJECTS = r"objects/(?!info).+|lfs"
_STAYS = re.compile(_ALWAYS_STAYS).fullmatch
_STAYS_WITH_OBJECTS = re.compile(f"{_ALWAYS_STAYS}|{_OBJECTS}").fullmatch
_HOLDS_COMMITS = re.compile(
    f"{_ALWAYS_STAYS}|{_OBJECTS}|refs/.+|logs|worktrees/[^/]+/(HEAD|index|info)"
).fullmatch
_NOT_FROM_SETUP = re.compile(
    r"objects|lfs|logs|worktrees|packed-refs|refs/stash|config.*|.*(HEAD|\.lock)"
).fullmatch


class _FromSetup(msgspec.Struct):
    """What `setup` changed in this repository, such as the hooks that it installed."""

    version: int = 1
    settings: list[Setting] = []
    global_settings: list[Setting] = []
    files: dict[str, File] = {}
    removed: list[str] = []
    has_objects: bool = False


class PrivateRepository:
    def __init__(
        self,
        layout: Layout,
        top: Path,
        notes: Path,
        objects: Objects,
        target: str | None,
        withheld: bytes | None,
    ) -> None:
        """`withheld` comes from `config.withheld_settings`."""
        self.folder = notes / "git"
        self.variables = {"GIT_CONFIG_GLOBAL": str(self.folder / _GLOBAL_CONFIG)}
        self._own = f"worktrees/{top.name}"
        self.index = self.folder / self._own / "index"
        self.link = b"gitdir: %s\n" % bytes(self.index.parent)
        self._layout = layout
        self._top = top
        self._target = target
        self._withheld = withheld
        # A hook may want a prefix or a ticket's number in the name, but refuse one that begins with "main".
        self._branch = f"{target}-{top.name}" if target and re.search(r"[/\d]", target) else top.name
        self._refs = UserRefs(layout.git_dir, objects, target, self.folder / "packed-refs")
        self._note = notes / "git-setup.json"
        self._from_setup = _FromSetup()
        self._noted: Stamp | None = None
        self._user_config: UserConfig | None = None
        self._config_files: dict[str, File] = {}
        self._wanted: dict[str, File | None] = {}
        self._index_given: Stamp | None = None

    def close(self) -> None:
        self._refs.close()

    def renew(self, head: str, source: Path, *, with_index: bool = True) -> None:
        """`source` is the git dir that has this worktree's settings and index."""
        self._refs.refresh()
        self._wanted = self._plan(head, source)
        own_folder(self.folder.parent)
        make_equal(self.folder, self._wanted, _STAYS_WITH_OBJECTS if self._from_setup.has_objects else _STAYS)
        if not stamp(self.folder / "packed-refs"):
            remove(self.folder / "packed-refs")
        self._refs.install()
        if with_index:
            # A hard link would let a program edit the original. git compares files' times with the index's.
            shutil.copy2(source / "index", self.index)
        self._index_given = stamp(self.index)
        if read_file(self._top / ".git") != File(self.link):
            write_link(self._top, self.link)

    @property
    def has_new_index(self) -> bool:
        return stamp(self.index) not in (None, self._index_given)

    @property
    def is_sparse(self) -> bool:
        return os.path.lexists(self.index.with_name("info") / "sparse-checkout")

    def own_ignore_rules(self) -> bytes:
        """The lines that were added to `info/exclude`."""
        own, users = (read_file(f"{each}/info/exclude") for each in (self.folder, self._layout.git_dir))
        known = users.content.splitlines() if users else []
        lines = own.content.splitlines() if own and not own.is_link else []
        return b"\n".join(line for line in lines if line not in known)

    def is_damaged(self) -> bool:
        """Whether git would fail on it. git is not asked, since it would obey the settings there."""
        own = self.index.parent
        head, index, common = (read_file(own / name) for name in ("HEAD", "index", "commondir"))
        return not self._wanted or not (
            (head and re.match(rb"ref: refs/|[0-9a-f]{40}", head.content))
            and (index and index.content.startswith(b"DIRC"))
            and common == self._wanted[f"{self._own}/commondir"]
            and not any(own.glob("*.lock"))
        )

    def save_commits(self, head: str, source: Path, attempt_id: str) -> Iterator[tuple[str, str]]:
        """Copies the commits that were made here to the user's repository. Yields each with a ref for it."""
        if self._is_untouched() or not self.folder.is_dir():
            return
        self._refs.close()
        self._refs.refresh()
        all_but_refs = {name: file for name, file in self._plan(head, source).items() if name[:5] != "refs/"}
        make_equal(self.folder, all_but_refs | {"refs": None}, _HOLDS_COMMITS)
        for name in [*list_files(self.folder, under="refs/"), *list_files(self.folder, under="logs/")]:
            if not stamp(self.folder / name):
                remove(self.folder / name)
        git = Git(self.folder.parent)
        git.aim_at(self.index.parent, self._top)
        try:
            for ref, commit in own_commits(git, head, self._refs.tips, attempt_id).items():
                if copy_commit(git, self._layout.git_dir, commit, head):
                    yield ref, commit
        except GitError as error:  # The files are the work, so a broken repository loses nothing.
            if error.killed and not isinstance(error, GitTimeout):
                raise

    def forget_setup(self) -> None:
        remove(self._note)

    def remember_setup(self) -> None:
        """Makes what was changed since `renew` a part of every later renewal."""
        names = (name for name in list_files(self.folder, _NOT_FROM_SETUP) if name.isprintable())
        found = {name: file for name in names if (file := read_file(self.folder / name))}
        found |= {
            name: as_from_checkout(file, self._top) for name, file in found.items() if name[:6] == "hooks/"
        }
        found.pop(f"refs/heads/{self._branch}", None)
        done = _FromSetup(
            settings=self._added_settings("config"),
            global_settings=self._added_settings(_GLOBAL_CONFIG),
            files={name: file for name, file in found.items() if file != self._wanted.get(name)},
            removed=[name for name in self._wanted if re.match("hooks/|shallow", name) and name not in found],
            has_objects=any(map(_STAYS_WITH_OBJECTS, list_files(self.folder, under="objects/"))),
        )
        own_folder(self._note.parent)
        write_whole(self._note, msgspec.json.encode(done))

    def hook_file(self, name: str, source: Path) -> Path:
        """The hook that a commit here has to pass. The user's own runs in its place, beside its helpers."""
        user_config, from_setup = self._config(source), self._setup()
        named = config.hooks_path((*from_setup.global_settings, *from_setup.settings))
        if named is None and is_in_worktree(user_config.hooks_path or "/"):
            named = user_config.hooks_path
        if named is not None:
            # husky's are in an ignored folder, which only the user's checkout may have.
            return (self._top if (self._top / named).is_dir() else self._layout.checkout) / named / name
        if (own := f"hooks/{name}") in from_setup.files or own in from_setup.removed:
            return self.folder / own
        return self._users_hooks(user_config) / name

    def has_hook(self, file: Path) -> bool:
        """Whether the next renewal leaves a hook of set-up's there that can run."""
        own = self._setup().files.get(f"hooks/{file.name}") if file.parent.parent == self.folder else None
        return bool(own and (own.executable or own.is_link))

    def hook_settings(self) -> list[str]:
        """The hooks that `setup` put into git's config, as options of git."""
        added = (*self._setup().global_settings, *self._setup().settings)
        return [os.fsdecode(b"%s=%s" % (key, value)) for key, value in added if value and key[:5] == b"hook."]

    def _plan(self, head: str, source: Path) -> dict[str, File | None]:
        """All that the repository is to hold after a renewal, by name. None stands for a folder."""
        layout, own = self._layout, self._own
        user_config, from_setup = self._config(source), self._setup()
        texts = {
            "HEAD": f"ref: refs/heads/{self._target}\n" if self._target else f"{head}\n",
            OWNER_FILE: f"{layout.checkout}\0{layout.git_dir}",
            "objects/info/alternates": f"{layout.git_dir}/objects\n",
            f"refs/heads/{self._branch}": f"{head}\n",
            f"{own}/HEAD": f"ref: refs/heads/{self._branch}\n",
            f"{own}/commondir": "../..\n",
            f"{own}/gitdir": f"{self._top}/.git\n",
        }
        texts |= {os.fsdecode(name): f"ref: {os.fsdecode(to)}\n" for name, to in self._refs.symbolic.items()}
        files: dict[str, File | None] = {"hooks": None, "info": None}
        originals = {name: f"{layout.git_dir}/{name}" for name in _COPIED}
        originals[f"{own}/info/sparse-checkout"] = f"{source}/info/sparse-checkout"
        files |= {
            name: File(Path(path).read_bytes()) for name, path in originals.items() if os.path.isfile(path)
        }
        if not is_in_worktree(user_config.hooks_path or "/"):
            files |= copy_hooks(self._users_hooks(user_config))
        # A ref that set-up fetched must not hide the user's, which moves on.
        files |= {
            name: each for name, each in from_setup.files.items() if name.encode() not in self._refs.tips
        }
        for name in from_setup.removed:
            files.pop(name, None)
        self._config_files = self._config_files or self._plan_config(user_config, from_setup, source)
        return files | self._config_files | {name: File(os.fsencode(text)) for name, text in texts.items()}

    def _plan_config(self, user_config: UserConfig, from_setup: _FromSetup, source: Path) -> dict[str, File]:
        settings = list(user_config.of_the_repository)
        if user_config.hooks_path is not None and not is_in_worktree(user_config.hooks_path):
            settings.append((b"core.hookspath", bytes(self.folder / "hooks")))
        # `git submodule update` keeps its clones here, and in a lane of release 0.1 beside the index.
        modules = (self.index.with_name("modules"), source / "modules")
        in_modules = config.included_in(modules, self.folder / _NO_PUSH)
        return {
            "config": File(config.repository_file([*settings, *from_setup.settings], self._layout.checkout)),
            _GLOBAL_CONFIG: File(
                config.config_file((*user_config.of_the_user, *from_setup.global_settings, *in_modules))
            ),
            _NO_PUSH: File(config.config_file(config.no_push([b"origin"]))),
        }

    def _config(self, source: Path) -> UserConfig:
        self._user_config = self._user_config or config.read_config(source, self._withheld)
        return self._user_config

    def _setup(self) -> _FromSetup:
        if (noted := stamp(self._note)) != self._noted:
            self._noted, self._from_setup, self._config_files = noted, _FromSetup(), {}
            with suppress(OSError, msgspec.DecodeError):
                self._from_setup = msgspec.json.decode(self._note.read_bytes(), type=_FromSetup)
        return self._from_setup

    def _users_hooks(self, user_config: UserConfig) -> Path:
        named = user_config.hooks_path
        return self._layout.git_dir / "hooks" if named is None else self._layout.checkout / named

    def _added_settings(self, name: str) -> list[Setting]:
        before, after = self._wanted.get(name), read_file(self.folder / name)
        if not (before and after) or after.is_link:
            return []
        return config.added_settings(self._layout.git_dir, before.content, after.content)

    def _is_untouched(self) -> bool:
        """Whether its refs are as they were given."""
        names = (f"{self._own}/HEAD", *list_files(self.folder, under="refs/"))
        same = all(
            (file := self._wanted.get(name)) and read_file(f"{self.folder}/{name}") == file for name in names
        )
        return same and self._refs.is_untouched

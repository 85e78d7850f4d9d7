"""Works out what one confined child sees of the file system.

A rule gives a real path a mode, which holds for all below it until a longer path has a rule of its own. The
private and hidden folders are covered first. Then what the child needs from them is shown again, and last
come the paths that it may read or write.

It is done for each child, since a credential or a cache may appear during a run. Paths are strings here,
because pathlib would add milliseconds to every start.
"""

import os
import re
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from typing import NamedTuple

from lanes.process.child import Child, Sandbox

_MOST_LINKS = 40
_PATH_IN_A_COMMAND = re.compile(r"""(>\s*)?(?<![\w./])(/[^\s'"`;:&|<>()]+)""")
_LONGEST_COMMAND = 4096


class Mode(Enum):
    READ = auto()
    WRITE = auto()
    HIDE = auto()
    PRIVATE = auto()


class View(NamedTuple):
    modes: dict[str, Mode]  # By real path, parents first. Everything else can be read.
    links: dict[str, str]  # The symbolic links in hidden or private folders that lead to what it may see.


def view_of(child: Child, sandbox: Sandbox) -> View:
    """Of two rules for one path, the later one here wins."""
    rules = _Rules()
    rules.cover(map(str, sandbox.private), Mode.PRIVATE)
    private = tuple(f"{path}/" for path in rules.modes)
    rules.cover(map(str, sandbox.hidden), Mode.HIDE)
    for path in _needed_from(private, child):
        rules.show_needed(path)
    for path in child.env.get("PATH", "").split(os.pathsep):
        if path.startswith("/run/"):  # NixOS and fnm keep programs there.
            rules.show(path, Mode.READ)
    for path in map(str, sandbox.reads):
        rules.show(path, Mode.READ)
    for path in sorted(map(str, (*sandbox.writes, *child.access.writes)), key=len):
        rules.show(path, Mode.WRITE)
    if rules.mode_of(os.path.realpath(child.directory)) is not Mode.WRITE:
        rules.show(str(child.directory), Mode.READ)
    for path in map(str, child.access.read_only):
        rules.show(path, Mode.READ)
    return rules.finish()


def _needed_from(private: tuple[str, ...], child: Child) -> Iterator[str]:
    """The paths in private folders that the child's program, variables or command line name."""
    for name, value in child.env.items():
        if "/" in value and name not in ("LANES_FIRST_MESSAGE", "_"):
            for path in value.split(os.pathsep):
                if path.startswith(private) and (os.path.isdir(path) or os.path.isfile(path)):
                    yield path
    yield os.path.join(child.directory, child.argv[0])
    if "/" not in child.argv[0]:
        folders = child.env.get("PATH", "").split(os.pathsep)
        yield from filter(os.path.islink, (f"{folder}/{child.argv[0]}" for folder in folders))
    for word in child.argv[1:]:
        if len(word) <= _LONGEST_COMMAND:
            named = (path for is_output, path in _PATH_IN_A_COMMAND.findall(word) if not is_output)
            for path in (word, *named):
                # A prompt may name any file, and the temporary folders of lanes are not to be shown.
                if path.startswith(private) and "/lanes-" not in path and os.path.isfile(path):
                    yield path


class _Rules:
    def __init__(self) -> None:
        self.modes: dict[str, Mode] = {}
        self._links: dict[str, str] = {}
        self._targets: dict[str, str | None] = {}

    def cover(self, paths: Iterable[str], mode: Mode) -> None:
        for path in paths:
            real = self._resolve(path)[0] if os.access(path, os.F_OK) else "/"
            if real != "/" and real != os.devnull:
                self.modes[real] = mode

    def show(self, path: str, mode: Mode) -> None:
        if not os.access(path, os.F_OK):
            return
        real, links = self._resolve(path)
        # An earlier child may have made such a link, to have this one given whatever it points at.
        doubtful = any(self.mode_of(os.path.dirname(link)) is Mode.WRITE for link in links)
        if doubtful and (mode is Mode.WRITE or self.mode_of(real) is not Mode.WRITE):
            return
        self._links |= links
        self.modes[real] = mode

    def show_needed(self, path: str) -> None:
        """Shows the whole entry of the private folder, since a program needs the files around it."""
        real, links = self._resolve(path)
        if any(self.mode_of(os.path.dirname(link)) is Mode.HIDE for link in links):
            return
        for each in (*links, real):
            root = self._nearest(each)
            if self.modes.get(root) is Mode.PRIVATE and each != root:
                entry = f"{root}/{each[len(root) + 1 :].partition('/')[0]}"
                if entry in links:
                    self._links[entry] = links[entry]
                elif os.access(entry, os.F_OK):
                    self.modes[entry] = Mode.READ

    def finish(self) -> View:
        """Leaves out each rule that changes nothing, since every mount takes time."""
        wanted, self.modes = self.modes, {}
        for path in sorted(wanted):
            above = self._nearest(os.path.dirname(path))
            mode, outer = wanted[path], self.modes.get(above, Mode.READ)
            # A private folder hides all that is in it already, but one inside it has to be made.
            if mode is (Mode.HIDE if outer is Mode.PRIVATE else outer):
                continue
            if outer is Mode.WRITE:
                # A mount point cannot be renamed, so the child cannot move the path from under its rule.
                between = [each for each in _upwards(os.path.dirname(path)) if len(each) > len(above)]
                self.modes |= dict.fromkeys(reversed(between), Mode.WRITE)
            self.modes[path] = mode
        covered = (Mode.HIDE, Mode.PRIVATE)
        return View(
            self.modes, {link: to for link, to in self._links.items() if self.mode_of(link) in covered}
        )

    def _nearest(self, path: str) -> str:
        return next((each for each in _upwards(path) if each in self.modes), "/")

    def mode_of(self, path: str) -> Mode:
        return self.modes.get(self._nearest(path), Mode.READ)

    def _resolve(self, path: str) -> tuple[str, dict[str, str]]:
        """The real path, and each link on the way to it with its target."""
        real, rest, followed = "", path.split("/")[::-1], 0
        links: dict[str, str] = {}
        while rest:
            name = rest.pop()
            if name == "..":
                real = real.rpartition("/")[0]
            elif name not in ("", "."):
                step = f"{real}/{name}"
                if (target := self._target(step)) is None or followed == _MOST_LINKS:
                    real = step
                    continue
                links[step], followed = target, followed + 1
                real = "" if target.startswith("/") else real
                rest += target.split("/")[::-1]
        return real or "/", links

    def _target(self, path: str) -> str | None:
        if path not in self._targets:
            try:
                self._targets[path] = os.readlink(path)
            except OSError:
                self._targets[path] = None
        return self._targets[path]


def _upwards(path: str) -> Iterator[str]:
    while path:
        yield path
        path = path.rpartition("/")[0]

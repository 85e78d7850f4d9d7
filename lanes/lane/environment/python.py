"""Keeps a lane's Python apart from the user's: installs stay in the lane, and imports come from it.

A virtual environment of the lane's own, its layer, comes before the user's Python on PATH. It sees the user's
packages, and takes every install. An editable install of the project would still import from the user's
checkout, so the lane's matching folders are put on PYTHONPATH. `python_probe.py` does the parts that have to
run in the project's own Python.
"""

import os
import re
import shlex
import shutil
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from lanes.lane.environment.variables import PYTHON_LAYER, PathMap
from lanes.lane.workspace import JobContext, Workspace
from lanes.model.errors import LanesError
from lanes.process.files import private_dir

T = TypeVar("T")
_MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "Pipfile")
_TOOL = re.compile(r"\b(pip[\d.]*|pytest|unittest|tox|nox)\b")
_TIMEOUT = 120


class _Imports(msgspec.Struct):
    path: list[str]
    origins: dict[str, str]


class Python:
    """Does nothing in a project that has no Python."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._top = workspace.worktree.path
        self._layer = workspace.worktree.notes / PYTHON_LAYER
        self._path_map = PathMap(workspace.layout, self._top)
        self._given_path = workspace.env.get("PYTHONPATH")
        self._in_use: bool | None = None
        self._redirected = False

    def isolate(self, context: JobContext) -> bool:
        """Puts an environment of the lane's own over the user's. True if it is new, and so empty."""
        if self._in_use is False or (self._in_use and (self._layer / "base").exists()):
            return False
        path = [
            each for each in self._workspace.env["PATH"].split(os.pathsep) if not self._path_map.is_own(each)
        ]
        found = (shutil.which(name, path=os.pathsep.join(path)) for name in ("python", "python3"))
        pythons = list(filter(None, found)) if self._is_python() else []
        if pythons:
            private_dir(self._layer)  # A sandbox lets the probe write only to what exists.
        outside = {"PATH": os.pathsep.join(path)}  # a pyenv shim looks on PATH again
        answers = (self._probe(context, python, bool, outside, str(self._layer)) for python in pythons)
        new = next((answer for answer in answers if answer is not None), None)
        self._in_use, self._redirected = new is not None, False
        return bool(new)

    def redirect_imports(self, context: JobContext, *, again: bool = False) -> None:
        """Has each import that would lead to the user's checkout lead to the lane."""
        if not self._in_use or (self._redirected and not again):
            return
        env = self._workspace.env
        env.pop("PYTHONPATH", None)
        if self._given_path:
            env["PYTHONPATH"] = self._given_path
        for python in self._interpreters():
            if not (imports := self._probe(context, python, _Imports, {})):
                continue
            roots = map(_import_root, imports.origins.values())
            lane_paths = dict.fromkeys(
                filter(None, map(self._path_map.find, (*imports.path, *map(str, roots))))
            )
            if lane_paths:
                env["PYTHONPATH"] = os.pathsep.join(filter(None, (env.get("PYTHONPATH"), *lane_paths)))
                self._verify(context, python)
        self._redirected = True

    def _verify(self, context: JobContext, python: str) -> None:
        imports = self._probe(context, python, _Imports, {})
        for name, file in imports.origins.items() if imports else ():
            # A package that the lane lacks, such as a clone in an ignored folder, is just a dependency.
            if (in_lane := self._path_map.find(file)) and os.path.exists(in_lane):
                raise LanesError(
                    f"In a lane, `import {name}` would load {file} from your checkout, so the checks would "
                    "not test a task's work. Give each lane an environment of its own: "
                    'setup = ["python3 -m venv .venv", "pip install -e . pytest"], and run the checks '
                    "from PATH. No task was charged."
                )

    def _is_python(self) -> bool:
        settings = self._workspace.settings
        if any(map(_TOOL.search, (*settings.setup, *(check.command for check in settings.check)))):
            return True
        return any(os.path.exists(f"{self._top}/{name}") for name in _MANIFESTS)

    def _interpreters(self) -> list[str]:
        """The Python on PATH, and any other that pytest or a check starts."""
        words = ["python", "pytest"]
        for check in self._workspace.settings.check:
            with suppress(ValueError):
                words += (word for word in shlex.split(check.command) if re.search("/bin/py[^/]*$", word))
        found: dict[str, str] = {}
        for word in words:
            word = str(self._top / os.path.expanduser(word)) if "/" in word else word
            if program := shutil.which(word, path=self._workspace.env["PATH"]):
                folder = os.path.dirname(os.path.realpath(program) if "pytest" in word else program)
                python = shutil.which("python", path=folder) or shutil.which("python3", path=folder)
                found.setdefault(folder, python or "")
        return list(filter(None, found.values()))

    def _probe(
        self, context: JobContext, python: str, kind: type[T], env: dict[str, str], *args: str
    ) -> T | None:
        source = Path(__file__).with_name("python_probe.py").read_text(encoding="utf-8")
        exit = self._workspace.run(context, [python, "-c", source, *args], "python.log", _TIMEOUT, env)
        for line in reversed(exit.output.splitlines() if exit.ok else ()):
            with suppress(msgspec.DecodeError):
                return msgspec.json.decode(line, type=kind)
        return None


def _import_root(origin: str) -> Path:
    """The folder that has to be on the path for this module or package to be found."""
    file = Path(origin)
    return file.parent.parent if file.stem == "__init__" else file.parent

"""Runs in the project's own Python, which may be as old as 3.8 and has no `lanes`. It prints JSON."""

from __future__ import annotations

import sys

if __name__ == "__main__" and sys.path[0] == "":
    del sys.path[0]  # the project's modules must not stand in for those below

import glob
import importlib.util
import json
import os
import re
import shlex
import shutil
import site
import sysconfig
from contextlib import suppress

_SHIM = "#!/bin/sh\n"


def _read(*path: str) -> str:
    with suppress(OSError), open(os.path.join(*path), encoding="utf-8", errors="replace") as file:
        return file.read()
    return ""


def _write(path: str, text: str) -> None:
    with open(path, "w", encoding="utf-8") as file:
        file.write(text)


def layer(folder: str) -> bool:
    """Makes an environment that sees this one's packages, and takes all installs. True if it is new."""
    import venv

    identity, programs = f"{sys.executable} {sys.version}", os.path.join(folder, "bin")
    new = _read(folder, "base") != identity
    if new:
        shutil.rmtree(folder, ignore_errors=True)
        venv.EnvBuilder(symlinks=True).create(folder)
    beneath = site.getsitepackages()
    homes = [sysconfig.get_path("scripts"), os.path.dirname(sys.executable)]
    if site.ENABLE_USER_SITE:
        beneath.insert(0, site.getusersitepackages())
        homes.insert(0, f"{site.getuserbase()}/bin")
    # This file sorts last, so that what the lane installs is found first.
    lines = "".join(f"import site; site.addsitedir({path!a})\n" for path in beneath)
    _write(os.path.join(glob.glob(glob.escape(folder) + "/lib/*/site-packages")[0], "zz-lanes.pth"), lines)
    for name in _commands(beneath):
        script = next((f"{home}/{name}" for home in homes if os.path.isfile(f"{home}/{name}")), None)
        shim = os.path.join(programs, name)
        if script and not os.path.exists(shim) and "python" in _read(script)[:300]:
            _write(shim, f'{_SHIM}exec {shlex.quote(programs + "/python")} {shlex.quote(script)} "$@"\n')
            os.chmod(shim, 0o700)
    _write(os.path.join(folder, "base"), identity)
    return new


def _commands(folders: list[str]) -> set[str]:
    names = {"pip", "pip3", f"pip3.{sys.version_info[1]}"}
    for folder in folders:
        for file in glob.glob(glob.escape(folder) + "/*-info/entry_points.txt"):
            section = _read(file).partition("[console_scripts]")[2].partition("\n[")[0]
            names.update(re.findall(r"(?m)^([\w.-]+) *=", section))
    return names


def imports() -> dict[str, object]:
    """The folders on the path, and where each package that is installed as editable comes from."""
    names = set()
    for folder in filter(os.path.isdir, sys.path):
        for file in glob.glob(glob.escape(folder) + "/*.dist-info/direct_url.json"):
            if re.search(r'"editable": *true', _read(file)):
                info = os.path.dirname(file)
                names.update(_read(info, "top_level.txt").split())
                names.add(os.path.basename(info).partition("-")[0].lower())
    origins = {}
    for name in filter(str.isidentifier, names):
        with suppress(Exception):  # a finder may run a whole build
            spec = importlib.util.find_spec(name)
            if spec and spec.has_location:
                origins[name] = os.path.realpath(str(spec.origin))
    installed = [os.path.realpath(path) for path in (*site.getsitepackages(), sys.base_prefix + "/lib")]
    path = [os.path.realpath(entry) for entry in sys.path if os.path.isdir(entry)]
    own = [
        entry
        for entry in path
        if not entry.startswith(tuple(installed)) and not re.search("/(site|dist)-packages$", entry)
    ]
    return {"path": own, "origins": origins}


if __name__ == "__main__":
    print("\n" + json.dumps(layer(sys.argv[1]) if sys.argv[1:] else imports()))

"""Gets each test's result from a known runner, through an adapter that the check's variables bring in.

An adapter runs inside the runner, or around it, and imports nothing of lanes. $LANES_ADAPTER names a folder.
If that has a file `tests`, the adapter runs only those. It makes an empty `*.json` there at its start, and
fills it at the end unless the code did not build. It takes the variable away, to spare a nested runner.
"""

import json
import os
import re
import shlex
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path

from lanes.suites.commands import Command

_ADAPTERS = Path(__file__).with_name("adapters")
_NODE = frozenset(("jest", "vitest", "npm"))
_HIDES_AN_ADAPTER = re.compile(
    r"\b(PATH|PYTEST_PLUGINS|NODE_OPTIONS)=|--(outputFile|nocapture|no-capture|status-level)|env -i|[-=]json"
)


def adapt(line: str, command: Command, env: Mapping[str, str], folder: Path) -> tuple[str, dict[str, str]]:
    """The shell command to run in place of `line`, and the variables to add to `env`."""
    added = {"LANES_ADAPTER": str(folder)} if command.runners else {}
    shims = {}
    if "pytest" in command.runners:
        added["PYTEST_PLUGINS"] = ",".join(filter(None, (env.get("PYTEST_PLUGINS"), "lanes_pytest")))
        added["PYTHONPATH"] = os.pathsep.join(filter(None, (str(_ADAPTERS), env.get("PYTHONPATH"))))
        if not re.search("['\"].*PYTHONPATH=", line):
            line = re.sub(r"(?<!\S)PYTHONPATH=(?=\S)", lambda found: f"{found[0]}{_quoted(_ADAPTERS)}:", line)
    if command.runners & _NODE:
        preload = f"--require {json.dumps(str(_ADAPTERS / 'lanes_node.cjs'), ensure_ascii=False)}"
        added["NODE_OPTIONS"] = f"{env.get('NODE_OPTIONS', '')} {preload}".lstrip()
        added["LANES_WORKTREE"] = env["PWD"]
        if "NODE_OPTIONS=" in command.text:
            shims["node"] = f'export NODE_OPTIONS="$NODE_OPTIONS "{_quoted(preload)}'
    for program in ("go", "cargo"):
        if f"{program} test" in command.runners:
            adapter = f"{_quoted(sys.executable)} -I {_quoted(_ADAPTERS / f'lanes_{program}.py')}"
            starts_tests = '*" test "* | *" nextest run "*'
            shims[program] = f'case " $* " in {starts_tests}) exec {adapter} "$real" "$@" ;; esac'
    for program, step in shims.items():
        if real := shutil.which(program, path=env["PATH"]):
            script = f'real={_quoted(real)}\n[ -z "$LANES_ADAPTER" ] || {step}\nexec "$real" "$@"\n'
            (folder / program).write_text(f"#!/bin/sh\n{script}", encoding="utf-8")
            (folder / program).chmod(0o700)
            if os.access(folder / program, os.X_OK):  # A temporary folder may be mounted noexec.
                added["PATH"] = f"{folder}{os.pathsep}{env['PATH']}"
    return line, added


def adapter_failed_to_load(output: str) -> bool:
    """pytest refuses to start if the check has dropped the adapter's folder from PYTHONPATH."""
    return "No module named 'lanes_pytest'" in output


def may_hide_adapter(command: Command) -> bool:
    """Whether a runner of this command could run with no report."""
    return bool(command.runners - {"npm"} and _HIDES_AN_ADAPTER.search(command.text))


def _quoted(word: Path | str) -> str:
    return shlex.quote(str(word))

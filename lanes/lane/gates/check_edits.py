"""Finds a change's edits to what defines a check: its scripts, its runner's settings and CI files.

Each check's command is followed as the base has it, through the shell scripts, package scripts and make
targets that it runs. This only splits text into words and runs nothing, so it may miss a file.
"""

import json
import posixpath
import re
import tomllib
from collections.abc import Callable, Iterable, Iterator
from fnmatch import fnmatchcase
from itertools import pairwise
from typing import Any

from lanes.git.objects import Change, Entry

_CI_FILE = re.compile(
    r"(\.github/(workflows|actions)|\.(gitea|forgejo)/workflows|\.circleci|\.buildkite|\.woodpecker|\.ci)/.*"
    r"|(\.(gitlab-ci|travis|drone|woodpecker)|\.?appveyor|(azure|bitbucket)-pipelines)\.ya?ml|Jenkinsfile"
)
_RUNNER_FILE = re.compile(
    r"\.?pytest\.(ini|toml)|(vitest|jest|playwright|ava)\.(\w+\.)?(config|workspace)\.[\w.]+|\.mocharc\.\w+"
    r"|nextest\.toml"
)
_SCRIPT_OR_SETTINGS = re.compile(r"\.(sh|bash|mk|ini|cfg|toml)$|[.\w]rc(\.\w+)?$|config[\w.-]*\.\w+$")
_TAKES_A_SCRIPT = re.compile(
    r"(ba|da|z)?sh|source|\.|python[\d.]*|node|tsx|ts-node|bun|ruby|perl|php|run|exec|-c|--config(-file)?"
)
_TASK_FILES = {
    "make": ("GNUmakefile", "makefile", "Makefile"),
    "just": ("justfile", "Justfile", ".justfile"),
    "tox": ("tox.ini", "tox.toml"),
    "nox": ("noxfile.py",),
}
_RUNS_PACKAGE_SCRIPTS = ("npm", "pnpm", "yarn", "bun", "npm-run-all", "run-s", "run-p")
_IN_WORKSPACES = re.compile(r"-r|-w|-ws|-F|--recursive|--filter|(--)?workspaces?")


def check_edits(
    commands: Iterable[str],
    changes: list[Change],
    on_base: Callable[[str], Entry | None],
    read: Callable[[Entry | None], bytes],
    *,
    own_commands: Iterable[str] = (),
    with_ci: bool = True,
) -> Iterator[str]:
    """`own_commands` are the task's own checks. It is expected to add a file that only they name."""

    def text(entry: Entry | None) -> str:
        return read(entry).decode("utf-8-sig", errors="replace")

    packages = [each.path for each in changes if posixpath.basename(each.path) == "package.json"]
    used = _CheckInputs(lambda path: text(on_base(path)), packages)
    for command in commands:
        used.follow(command, "")
    of_the_run, own_words = set(used.files), set()
    for command in own_commands:
        used.follow(command, "")
        own_words.update(re.findall(r"[\w.-]+", command))
    for change in changes:
        path, name = change.path, posixpath.basename(change.path)
        verb = "was added" if not change.old else "was changed" if change.new else "was deleted"
        if path in packages and change.old:
            old, new = (_scripts(text(entry)) for entry in (change.old, change.new))
            for script in sorted(used.scripts.get(path, ())):
                if old.get(script) != new.get(script):
                    yield f'The "{script}" script in {path}, which a check runs, was changed'
        is_expected = not change.old and name in own_words and path not in of_the_run
        if with_ci and _CI_FILE.fullmatch(path):
            yield f"The CI file {path} {verb}"
        elif path in used.files and not is_expected:
            yield f"{path}, which a check uses, {verb}"
        elif _RUNNER_FILE.fullmatch(name):
            yield f"{path}, which configures the test runner, {verb}"
        elif (part := _SHARED_FILES.get(name)) and part(text(change.old)) != part(text(change.new)):
            yield f"The test runner's settings in {path} were changed"


def _table(parse: Callable[[str], Any], text: str, *keys: str) -> dict[str, Any]:
    """It is empty if the file is malformed, which the check itself will report."""
    try:
        found = parse(text)
        for key in keys:
            found = found[key]
    except (ValueError, LookupError, TypeError, RecursionError):
        return {}
    return found if isinstance(found, dict) else {}


def _scripts(text: str) -> dict[str, Any]:
    return _table(json.loads, text, "scripts")


def _pytest_section(text: str) -> list[str]:
    section = re.search(r"^\[(?:tool:)?pytest\](.*?)(?=^\[|\Z)", text, re.MULTILINE | re.DOTALL)
    return re.sub(r"(?m)^\s*[#;].*", "", section[1]).split() if section else []


def _vitest_section(text: str) -> list[str]:
    section = re.search(r"^([ \t]*)test: *\{([^\n]*\},?$|.*?^\1\})", text, re.MULTILINE | re.DOTALL)
    return section[2].split() if section else []


# The part that is a test runner's, of files that also hold other things.
_SHARED_FILES: dict[str, Callable[[str], object]] = {
    "pyproject.toml": lambda text: _table(tomllib.loads, text, "tool", "pytest"),
    "package.json": lambda text: [_table(json.loads, text, key) for key in ("jest", "mocha", "ava")],
    **dict.fromkeys(("setup.cfg", "tox.ini"), _pytest_section),
    **dict.fromkeys(
        ("vite.config.js", "vite.config.mjs", "vite.config.ts", "vite.config.mts"), _vitest_section
    ),
}


class _CheckInputs:
    """The files and package scripts that commands go through on the base. A listed one need not exist."""

    def __init__(self, text_of: Callable[[str], str], changed_packages: list[str]) -> None:
        self._text_of = text_of
        self._changed_packages = changed_packages
        self._targets: set[tuple[str, str]] = set()
        self.files: set[str] = set()
        self.scripts: dict[str, set[str]] = {}  # by package.json

    def follow(self, commands: str, start: str) -> None:
        folder = start
        for command in re.split(r"[;&|\n]|(?<=\))", re.sub(r"(?<!\S)#.*|\\\n", " ", commands)):
            words = re.findall(r"""[^\s'"`=()<>]+""", re.sub(r"(?<!\S)\w+=[^\s(]*", "", command))
            if words[:1] == ["cd"]:
                folder = _inside(folder, words[-1]) if "$" not in command else start
                continue
            for at, word in enumerate(words):
                self._word(word, words[:at], words[at + 1 :], folder)
            if command.endswith(")") and "$(" not in command:
                folder = start

    def _word(self, word: str, before: list[str], after: list[str], folder: str) -> None:
        program = posixpath.basename(word)
        plain = [each for each in before if not each.startswith("-")]
        if program in _RUNS_PACKAGE_SCRIPTS:
            own = _inside(folder, _option(after, "--prefix", "--cwd", "--dir", "-C") or ".", "package.json")
            names = ["test" if each == "t" else each for each in after if not each.startswith("-")]
            workspaces = self._changed_packages if any(map(_IN_WORKSPACES.fullmatch, after)) else []
            for package in (own, *workspaces):
                self._package_scripts(package, names)
        elif program in _TASK_FILES:
            folder = _inside(folder, _option(after, "-C", "--directory") or ".")
            named = _option(after, "-f", "--file", "--justfile")
            for name in [named] if named else _TASK_FILES[program]:
                self.files.add(path := _inside(folder, name))
                self._recipes(path, folder, after)
        elif before[-1:] == ["-m"]:
            self.files.add(_inside(folder, word.replace(".", "/") + ".py"))
        elif (
            not before
            or _SCRIPT_OR_SETTINGS.search(program)
            or (word.startswith("./") and "." not in program)
            or any(_TAKES_A_SCRIPT.fullmatch(posixpath.basename(each)) for each in before[-1:] + plain[-1:])
        ):
            self._file(_inside(folder, word), folder)

    def _file(self, path: str, folder: str) -> None:
        if path not in self.files and posixpath.basename(path) not in ("package.json", "pyproject.toml"):
            self.files.add(path)
            text = self._text_of(path)
            if path.endswith((".sh", ".bash")) or re.match(r"#!.*\b(ba|da|z)?sh\b", text):
                self.follow(text, folder)

    def _package_scripts(self, package: str, patterns: list[str]) -> None:
        scripts, seen = _scripts(self._text_of(package)), self.scripts.setdefault(package, set())
        names = {*patterns, *(name for name in scripts for each in patterns if fnmatchcase(name, each))}
        for name in {prefix + name for name in names for prefix in ("pre", "", "post")} - seen:
            seen.add(name)
            self.follow(str(scripts.get(name, "")), posixpath.dirname(package))

    def _recipes(self, path: str, folder: str, words: list[str]) -> None:
        """Follows the targets among `words`, or else the first, in a Makefile or a justfile."""
        found = re.findall(r"(?m)^(\w[\w./-]*) *:(?!=)(.*)((?:\n[ \t].*|\n(?=\n))*)", self._text_of(path))
        rules = {target: (needs.split(), recipe) for target, needs, recipe in found}
        waiting = [word for word in words if word in rules] or list(rules)[:1]
        while waiting:
            if (target := waiting.pop()) in rules and (path, target) not in self._targets:
                self._targets.add((path, target))
                needs, recipe = rules[target]
                waiting += needs
                for line in recipe.replace("\\\n", " ").replace("$(MAKE)", "make").splitlines():
                    self.follow(line.lstrip(" \t@-"), folder)


def _inside(*parts: str) -> str:
    return posixpath.normpath(posixpath.join(*parts))


def _option(words: list[str], *names: str) -> str | None:
    return next((value for name, value in pairwise(words) if name in names), None)

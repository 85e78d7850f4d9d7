"""Finds the test runners in a check's shell command, and in the package.json scripts behind it.

Nothing is run. The command is split into steps at the shell's operators, and a step such as `npm test` is
replaced by the steps of its script. Patterns then tell which steps are runners, and whether an option makes
them choose tests or stop early. That decides how far the check's report can be trusted.
"""

import json
import posixpath
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_RUNNERS = {
    "pytest": r"(^|[ /])(pytest|py\.test)( |$)",
    "jest": r"(^|[ /])jest(\.js|@\S+)?( |$)",
    "vitest": r"(^|[ /])vitest(\.mjs|@\S+)?( |$)",
    "go test": r"(^| )go test( |$)",
    "cargo test": r"(^| )cargo( [+-]\S+)* (test|nextest run)( |$)",
}
_PACKAGE_MANAGERS = ("npm", "pnpm", "yarn")
_OTHER_PACKAGES = r"-[wrFC]$|-ws$|--(workspace|recursive|filter|prefix|dir|cwd)"
_SELECTS = re.compile(
    r"LANES_(CHANGED_FILES|BASE_SHA|TASK_ID)|testmon|\b(turbo|nx|lerna|affected)\b|git diff|vitest related"
    r"|--(changed|only-?[cC]hanged|findRelatedTests|lastCommit|since|picked|lf\b|last-failed|sw\b|stepwise)"
)
_STOPS_EARLY = re.compile(r"(^|\s)(-[a-z]?x[a-z]?|--?(bail|fail-?fast|maxfail|exitfirst)\S*)(\s|$)")
_STOPS_BY_NAME = re.compile(r"(?<![\w-])--?(bail|fail-?fast|maxfail|exitfirst|stop-on-(failure|error))\b")
_CONFIGURATION = ("pytest.ini", "pyproject.toml", "setup.cfg", "tox.ini")
_LARGEST_SCRIPT = 1 << 20
_DEEPEST = 5


class Command(NamedTuple):
    runners: frozenset[str]  # "npm" stands for any package manager, whose scripts may start a runner
    text: str  # with that of its package.json scripts
    up_to_tests: str  # without the steps that follow its last runner
    ends_with_tests: bool  # If so, no failed test can hide a later step, or later tests.
    selective: bool  # Which tests it runs may depend on the change.
    may_stop_early: bool  # It, or a script that it names, has an option to stop at a failed test.


class _Step(NamedTuple):
    words: list[str]
    runner: str | None
    position: int  # of the step of the check's own command that leads to it


def read_command(command: str, top: Path) -> Command:
    texts = [command]
    steps = list(_steps(command, top, texts))
    text = "\n".join(texts)
    tests = [step for step in steps if step.runner]
    runners = frozenset(step.runner for step in tests if step.runner)
    if re.search(rf"\b({'|'.join(_PACKAGE_MANAGERS)})\b", text):
        runners |= {"npm"}
    is_chain = all(map(_is_chain, texts))
    # With no known runner, nothing says which of several steps wrote the report.
    is_last = tests == steps[-1:] if tests else sum(step.words[0] != "cd" for step in steps) == 1
    up_to_tests = command
    if tests and _is_chain(command) and command.count("&&") == steps[-1].position:
        up_to_tests = "&&".join(command.split("&&")[: tests[-1].position + 1]).strip()
    scripts = {word for step in steps if not step.runner for word in step.words[:3]}
    scripts |= {"Makefile"} if "make" in scripts else set()
    options = (_read(top / name) for name in _CONFIGURATION if "pytest" in runners)
    selecting = [text, *(_read(top / name) for name in scripts)]
    selecting += (found for each in options for found in re.findall(r"(?s)addopts.*?(?=\n[\w\[]|$)", each))
    return Command(
        runners=runners,
        text=text,
        up_to_tests=up_to_tests,
        ends_with_tests=is_chain and is_last and (bool(tests) or not _STOPS_EARLY.search(text)),
        selective=any(map(_SELECTS.search, selecting)),
        may_stop_early=bool(_STOPS_EARLY.search(text)) or any(map(_script_stops_early, selecting)),
    )


def _script_stops_early(script: str) -> bool:
    """In a script, -x counts only after a runner's name, since `set`, `test` and `grep` have one too."""
    plain = re.sub(r"(?<!\S)#.*|\\\n", " ", script)
    steps = (" ".join(step.split()) for step in re.split(r"[;&|\n]", plain))
    runners = (re.search(pattern, step) for step in steps for pattern in _RUNNERS.values())
    options = (runner.string[runner.end() :] for runner in runners if runner)
    return bool(_STOPS_BY_NAME.search(plain)) or any(map(_STOPS_EARLY.search, options))


def _tokens(command: str) -> list[str]:
    plain = re.sub(r"\\\n|\d?>&\d", " ", command.strip())
    lexer = shlex.shlex(plain, posix=True, punctuation_chars="();|&\n")
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t", True, ""
    try:
        return list(lexer)
    except ValueError:
        return [";"]


def _is_operator(token: str) -> bool:
    return bool(token) and not token.strip("();|&\n")


def _is_chain(command: str) -> bool:
    """Whether each step runs only if the one before passed."""
    tokens = _tokens(command)
    hides_steps = any(re.search(r"&&|\|\||[;`]", token) for token in tokens if not _is_operator(token))
    return not hides_steps and all(token == "&&" for token in tokens if _is_operator(token))


def _steps(command: str, folder: Path, texts: list[str], depth: int = 0) -> Iterator[_Step]:
    """The steps of the command, with package scripts expanded. It adds each such script to `texts`."""
    split: list[list[str]] = [[]]
    for token in _tokens(command):
        if _is_operator(token):
            split.append([])
        elif split[-1] or not re.match(r"\w+=", token):
            split[-1].append(token)
    for position, words in enumerate(split):
        if words[:1] == ["cd"] and words[1:]:
            folder = folder / words[1]
        if scripts := _scripts(words, folder) if depth < _DEEPEST else []:
            texts += scripts
            for script in scripts:
                inner = _steps(script, folder, texts, depth + 1)
                yield from (step._replace(position=position) for step in inner)
        elif words:
            line = "" if {"install", "echo"} & set(words[:4]) else " ".join(words)
            runner = next((name for name, pattern in _RUNNERS.items() if re.search(pattern, line)), None)
            yield _Step(words, runner, position)


def _scripts(words: list[str], folder: Path) -> list[str]:
    """The scripts of the package in `folder` that this step runs, in order."""
    if not words or posixpath.basename(words[0]) not in _PACKAGE_MANAGERS:
        return []
    own = words[1 : words.index("--")] if "--" in words else words[1:]
    names = [word for word in own if word[:1] != "-" and word not in ("run", "run-script")]
    if not names or any(re.match(_OTHER_PACKAGES, word) for word in own):
        return []
    name = "test" if names[0] == "t" else names[0]
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        scripts = json.loads(_read(folder / "package.json"))["scripts"]
        if isinstance(scripts[name], str):
            return [str(scripts[each]) for each in (f"pre{name}", name, f"post{name}") if each in scripts]
    return []


def _read(path: Path) -> str:
    with suppress(OSError, ValueError):
        if path.is_file() and path.stat().st_size <= _LARGEST_SCRIPT:
            return path.read_text(encoding="utf-8-sig")
    return ""

"""Picks the commands that lint, check types or test from the scripts of a project's CI.

Each script is split into simple commands, and its `cd` and `export` lines are followed. A command's kind is
what remains once its launchers and options are taken off: `uv run pytest -q` has the kind `pytest`. A command
is offered only if its kind is a known check, and if nothing in it installs, publishes or holds a secret.
"""

import posixpath
import re
import shlex
from collections.abc import Iterable, Iterator
from contextlib import suppress

from lanes.assist.workflows import Script
from lanes.lane.environment.secrets import is_secret_like

_MOST = 12
_LONGEST = 300
_ASSIGNMENT = r"[A-Za-z_]\w*="
# These only start the program that follows them.
_LAUNCHERS = (
    rf"({_ASSIGNMENT}\S* |(uv|poetry|pdm|pipenv|coverage) run |(bundle|pnpm|npm|composer) exec "
    r"|(python[\d.]*|php|bash|sh|npx|bunx|uvx|xvfb-run) |\S*bin/|\./)*"
)
_OPTION_OF_UV = r"--(group|only-group|extra|with|python|package) \S+"
_NAMED = (  # a script or a target
    r"([\w:-]*[:_-])?(tests?|specs?|lint|checks?|vet|verify|type-?check|types|typing"
    r"|mypy|clippy|phpstan|psalm|rubocop)\b[\w:-]*"
)
# What this matches is what makes two commands the same check.
_CHECK = (
    r"(pytest|unittest|mypy|pyright|flake8|pylint|eslint|stylelint|tsc|jest|vitest|mocha|rspec|rubocop|standardrb"
    r"|phpunit|phpstan|psalm|phpcs|staticcheck|shellcheck|yamllint|codespell|ctest|swiftlint|ktlint"
    r"|(ruff|ty|biome) (check|ci|lint)|(pre-commit|prek|golangci-lint) run|manage\.py (test|check)"
    r"|cargo (test|nextest|clippy|check)|go (test|vet)|mix (test|credo|dialyzer)|zig build test"
    r"|(dotnet|swift|deno|dart|flutter|bazel|meson|stack|cabal|rails) (test|lint|analyze)"
    rf"|(tox|nox)( run)?( {_NAMED}| style)?|rake$|(mvnw?|gradlew?|sbt)( clean)? {_NAMED}"
    rf"|(npm|pnpm|yarn|bun|composer|hatch|make|just|task|rake)( run(-script)?)? {_NAMED}"
    r"|(scripts?|ci|tools)/(run[_-])?(tests?|lint|check)(\.sh)?)(?= |$)"
)
# Without a flag that only reports, each of these rewrites files.
_FORMATTER = r"(black|isort|prettier|(ruff|mix|dotnet|dart) format|(cargo|deno|zig|terraform) fmt)(?= |$)"
_ONLY_REPORTS = r" -?-(check|verify-no-changes|set-exit-if-changed)"
_NEVER = (
    r"(?i)(?<![a-z])(install|deploy|publish|upload|sudo|docker|fix|write|watch|update|version|help|exit-zero)"
    r"(?![a-z])|(?<!-)\brelease|[$`|&<>;]"
)
_CONTROL_FLOW = r"(?m)^\s*(if|for|while|until|case|function|pushd)\b|<<|\(\)\s*\{"
_ONLY_FOR_CI = r"(?i)^(CI|TERM|GIT_.*|DOCKER_.*|PIP_.*|.*(COLOR|VERSION|CACHE|TELEMETRY|BACKTRACE|IMAGE).*)$"


def ci_checks(scripts: Iterable[Script], known: Iterable[str]) -> list[str]:
    """The first command of each kind in each folder, but for the kinds that are `known` already."""
    taken = {key for key, _ in _checks(Script(list(known), "", {}))}
    found: dict[tuple[str, str], str] = {}
    for script in scripts:
        for key, command in _checks(script):
            if key not in taken:
                found.setdefault(key, command)
    return list(found.values())[:_MOST]


def _checks(script: Script) -> Iterator[tuple[tuple[str, str], str]]:
    directory, env = posixpath.normpath(script.directory), dict(script.env)
    for command, words in _commands(script.blocks):
        if words[0] == "cd":
            directory = posixpath.normpath(posixpath.join(directory, words[1] if len(words) == 2 else "/"))
        elif words[0] == "export":
            env |= dict(word.partition("=")[::2] for word in words[1:])
        elif re.fullmatch(r"(?!\.\.)\.?\w[\w./ -]*|\.", directory) and (kind := _kind(words)):
            if re.search(_NEVER, command) or _has_secret(words):
                continue
            assignments = (
                f"{name}={shlex.quote(value)}" for name, value in env.items() if _matters(name, value)
            )
            move = [] if directory == "." else ["cd", shlex.quote(directory), "&&"]
            if len(line := " ".join((*move, *assignments, command))) <= _LONGEST and line.isprintable():
                yield (directory, kind), line


def _commands(blocks: list[str]) -> Iterator[tuple[str, list[str]]]:
    """A block with a loop or a condition is left out, since its lines mean something else alone."""
    for block in (each for each in blocks if not re.search(_CONTROL_FLOW, each)):
        for line in re.sub(r"[ \t]*\\\n\s*", " ", block).splitlines():
            for command in re.sub(r"(^|\s)#[^'\"]*$", "", line).split("&&"):
                with suppress(ValueError):  # Its quotes do not pair.
                    if len(command) <= _LONGEST and (words := shlex.split(command)):
                        yield command.strip(), words


def _kind(words: list[str]) -> str | None:
    line = " ".join(word.replace(" ", "_") for word in words)
    bare = re.sub(f"^{_LAUNCHERS}", "", re.sub(rf" ({_OPTION_OF_UV}|[-+]\S*)", "", line))
    found = re.match(_CHECK, bare) or (re.search(_ONLY_REPORTS, line) and re.match(_FORMATTER, bare))
    return re.sub(r" run(-script)?\b|[:_-](ci|cov|coverage)$", "", found[0]) if found else None


def _has_secret(words: list[str]) -> bool:
    return any(is_secret_like(*word.partition("=")[::2]) for word in words if "=" in word)


def _matters(name: str, value: str) -> bool:
    is_plain = value and "$" not in value and re.fullmatch(_ASSIGNMENT, f"{name}=")
    return bool(is_plain) and not re.match(_ONLY_FOR_CI, name) and not is_secret_like(name, value)

"""Warns of a run that tries a cheap agent first, and has little with which to refuse wrong work."""

import re
from collections.abc import Iterable

from lanes.model.settings import Settings
from lanes.model.tasks import Kind, Task
from lanes.model.text import listed
from lanes.report.wording import counted
from lanes.settings.resolve import escalation_of, parse_mix

# Only what is known to run no test. Any other command may be a whole suite.
_RUNS_NO_TEST = re.compile(
    r"((uv|poetry|pdm) run |(pnpm|npm|bundle) exec |npx |bunx |uvx |python[\d.]* -m |\S*bin/)*"
    r"(true|:|exit 0|echo|ruff|flake8|pylint|black|isort|mypy|pyright|ty|compileall|py_compile"
    r"|eslint|prettier|biome|stylelint|tsc|rubocop|shellcheck|pre-commit|gofmt|golangci-lint"
    r"|go (vet|build)|cargo (check|clippy|build|fmt)"
    r"|(npm|pnpm|yarn|bun|make|just)( run)? (lint|format|fmt|type-?check|build)$)(?= |$)"
)


def weak_checks_warning(tasks: Iterable[Task], settings: Settings) -> str | None:
    """`tasks` are those that need an agent."""
    first = list(parse_mix(settings.service))
    if escalation_of(settings).keys() <= set(first) or settings.judge:
        return None
    gates = [_commands(task, settings) for task in tasks if not (task.agent or task.model)]
    if not (weak := [commands for commands in gates if all(map(_runs_no_test, commands))]):
        return None
    lack = "no check that runs tests" if any(weak) else "no check"
    return (
        f"{listed(first)} goes first, and there is {lack} for {counted(len(weak), 'task')}. "
        "Wrong work that passes is not escalated: it lands. Add tests with --check, or a --judge."
    )


def _commands(task: Task, settings: Settings) -> list[str]:
    of_the_run = (*(check.command for check in settings.check), *filter(None, [settings.held_out_check]))
    return [*task.checks, *(of_the_run if task.kind is Kind.CHANGE else ())]


def _runs_no_test(command: str) -> bool:
    return all(_RUNS_NO_TEST.match(step.strip()) for step in re.split(r"[&|;\n]+", command.strip()))

"""Reads the scripts that CI runs for a push or a pull request, on GitHub, Gitea, Forgejo and GitLab."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice, product
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct, field

from lanes.board.encoding import decode
from lanes.board.formats import yamltext
from lanes.board.formats.reading import Document
from lanes.model.errors import LanesError

_ACTIONS = r"\.(github|gitea|forgejo)/workflows/[^/]+\.ya?ml"
_GITLAB = ".gitlab-ci.yml"
_LARGEST = 256 << 10
_MOST_COMBINATIONS = 16
_OTHER_SYSTEM = r"(?i)windows|macos"
_OTHER_OCCASION = (
    r"(?i)^(\$\{\{ *)?false\b|failure\(|(?<!!)startsWith\([^)]*(refs/tags|windows|macos)"
    r"|^(?!.*\|\|).*== *['\"](schedule|release|workflow_dispatch|tag|web|windows|macos)|^\$CI_COMMIT_TAG"
)

Variables = dict[str, str | None]


class Script(NamedTuple):
    blocks: list[str]  # One shell runs them in turn.
    directory: str
    env: dict[str, str]


class _Step(Struct, rename="kebab"):
    run: str = ""
    env: Variables | None = None
    working_directory: str = ""
    shell: str = ""
    condition: str = field(default="", name="if")
    continue_on_error: str = "false"

    @property
    def is_required(self) -> bool:
        return self.continue_on_error.lower() != "true" and not re.search(_OTHER_OCCASION, self.condition)


class _Job(_Step):
    steps: list[_Step] = []
    uses: str = ""
    runs_on: Any = ""
    strategy: dict[str, Any] = {}
    defaults: dict[str, _Step] = {}
    services: Any = None
    environment: Any = None


class _Workflow(Struct):
    on: str | list[str] | dict[str, Any]
    jobs: dict[str, Any]
    env: Variables | None = None
    defaults: dict[str, _Step] = {}


def read_scripts(checkout: Path, files: Iterable[str]) -> tuple[list[Script], list[str]]:
    """Returns the scripts, and the names of the files that cannot be read. An unreadable job is skipped."""
    scripts: list[Script] = []
    unread = []
    for name in sorted(name for name in files if name == _GITLAB or re.fullmatch(_ACTIONS, name)):
        try:
            scripts += _of_gitlab(_load(checkout / name)) if name == _GITLAB else _of_actions(checkout, name)
        except (OSError, LanesError, msgspec.ValidationError):
            unread.append(name)
    return scripts, unread


def _load(path: Path) -> dict[str, Any]:
    if not path.is_file() or path.stat().st_size > _LARGEST:
        raise LanesError(f"{path} is no file of a workflow's size.")
    tree = yamltext.parse(Document(path.name), decode(path.read_bytes(), path.name))
    return msgspec.convert(tree, dict[str, Any])


def _of_actions(checkout: Path, name: str, *, called: bool = False) -> Iterator[Script]:
    workflow = msgspec.convert(_load(checkout / name), _Workflow)
    if not (called or _runs_on_changes(workflow.on)):
        return
    for given in workflow.jobs.values():
        with suppress(OSError, LanesError, msgspec.ValidationError):
            job = msgspec.convert(given, _Job)
            if not job.is_required or job.services or job.environment or "secrets." in str(job.env):
                continue
            if not called and re.fullmatch(rf"\./{_ACTIONS}", job.uses):
                yield from _of_actions(checkout, job.uses, called=True)
            for matrix in _combinations(job.strategy.get("matrix")):
                if not re.search(_OTHER_SYSTEM, _filled(str(job.runs_on), matrix)):
                    yield from _of_job(workflow, job, matrix)


def _runs_on_changes(on: str | list[str] | dict[str, Any]) -> bool:
    events = on if isinstance(on, dict) else dict.fromkeys(_flat(on))
    filters = _table(events.get("push"))
    only_tags = "tags" in filters and not filters.keys() & {"branches", "branches-ignore"}
    return "pull_request" in events or "merge_group" in events or ("push" in events and not only_tags)


def _combinations(matrix: object) -> list[dict[str, Any]]:
    """The first rows of a job's matrix. With no matrix, there is one empty row."""
    axes = {f"matrix.{k}": v for k, v in _table(matrix).items() if isinstance(v, list)}
    included = [each for each in axes.pop("matrix.include", []) if isinstance(each, dict)]
    axes.pop("matrix.exclude", None)
    usable = (
        [each for each in values if not re.search(_OTHER_SYSTEM, str(each))] for values in axes.values()
    )
    rows = [dict(zip(axes, row, strict=True)) for row in islice(product(*usable), _MOST_COMBINATIONS)]
    return rows + [{f"matrix.{k}": v for k, v in each.items()} for each in included[:_MOST_COMBINATIONS]]


def _of_job(workflow: _Workflow, job: _Job, matrix: dict[str, Any]) -> Iterator[Script]:
    shared = {
        name: _filled(value or "", matrix) for name, value in ((workflow.env or {}) | (job.env or {})).items()
    }
    shared = {name: value for name, value in shared.items() if "${{" not in value}
    usual = job.defaults.get("run") or workflow.defaults.get("run") or _Step()
    for step in job.steps:
        own = {name: _filled(value or "", matrix) for name, value in (step.env or {}).items()}
        known = matrix | {f"env.{name}": value for name, value in (shared | own).items()}
        run, directory = (
            _filled(each, known) for each in (step.run, step.working_directory or usual.working_directory)
        )
        is_posix = re.match(r"$|(ba)?sh\b", step.shell or usual.shell)
        if step.is_required and is_posix and "${{" not in f"{own}{directory}" and "secrets." not in run:
            yield Script([run], directory, shared | own)


def _filled(text: str, known: dict[str, Any]) -> str:
    """Replaces each `${{ name }}` whose value is known."""

    def value(found: re.Match[str]) -> str:
        return each if isinstance(each := known.get(found[1]), str) else found[0]

    return re.sub(r"\$\{\{ *([\w.-]+) *\}\}", value, text)


def _of_gitlab(top: dict[str, Any]) -> Iterator[Script]:
    for name in top:
        job = _table(top.get("default")) | _extended(top, name)
        if name.startswith(".") or not _gitlab_requires(job):
            continue
        variables = _table(top.get("variables")) | _table(job.get("variables"))
        env = {key: value for key, value in variables.items() if isinstance(value, str) and "$" not in value}
        yield Script(_flat([job.get("before_script", top.get("before_script")), job.get("script")]), "", env)


def _extended(top: dict[str, Any], name: str, depth: int = 3) -> dict[str, Any]:
    """A GitLab job with what it `extends`. The bounds keep a cycle or a huge file from taking long."""
    job, inherited = _table(top.get(name)), dict[str, Any]()
    if depth:
        for parent in _flat(job.get("extends"))[:5]:
            inherited |= _extended(top, parent, depth - 1)
    return inherited | job


def _gitlab_requires(job: dict[str, Any]) -> bool:
    if "script" not in job or job.keys() & {"services", "environment", "secrets", "release"}:
        return False
    only = _flat(_table(job.get("only")).get("refs", job.get("only")))
    if only and set(only) <= {"tags", "schedules", "web", "triggers", "api"}:
        return False
    rules = (job | _table(rule) for rule in (job["rules"] if isinstance(job.get("rules"), list) else [{}]))
    return any(
        rule.get("when") not in ("manual", "never", "on_failure")
        and rule.get("allow_failure") != "true"
        and not re.search(_OTHER_OCCASION, str(rule.get("if")))
        for rule in rules
    )


def _table(value: object) -> dict[str, Any]:
    return dict(value) if isinstance(value, dict) else {}


def _flat(value: object) -> list[str]:
    if isinstance(value, list):
        return [text for each in value for text in _flat(each)]
    return [value] if isinstance(value, str) else []

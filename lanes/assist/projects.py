"""Recognises a project by the files at its top, and says how to set it up and test it."""

import json
import re
import tomllib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import Struct

from lanes.board.encoding import decode
from lanes.model.errors import LanesError

_TEST_GROUPS = ("test", "tests", "testing", "dev")
_REQUIREMENTS = r"requirements(?:[-_./](?:base|dev|tests?|testing))?\.txt|(?:dev|test)[-_]requirements\.txt"


class Recipe(Struct, frozen=True):
    kind: str
    program: str  # it has to be installed
    setup: tuple[str, ...] = ()
    check: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()


class _Project:
    def __init__(self, checkout: Path, files: Iterable[str]) -> None:
        self.files = set(files)
        self._checkout = checkout

    def has(self, *names: str) -> bool:
        return not self.files.isdisjoint(names)

    def text(self, *names: str) -> str:
        texts = []
        for name in self.files.intersection(names):
            with suppress(OSError, LanesError):
                texts.append(decode((self._checkout / name).read_bytes(), name))
        return "\n".join(texts)

    def table(self, name: str, *keys: str) -> dict[str, Any]:
        """A table of a JSON or TOML file; empty if the file is broken or has none there."""
        found: Any = None
        with suppress(ValueError, RecursionError):
            found = (json if name.endswith(".json") else tomllib).loads(self.text(name))
        for key in keys:
            found = found.get(key) if isinstance(found, dict) else None
        return found if isinstance(found, dict) else {}


def recognise(checkout: Path, files: Iterable[str]) -> list[Recipe]:
    """`files` are those that git does not ignore: a lane has no others."""
    project = _Project(checkout, files)
    recipes = [recipe for kind in (_python, _node, _rust, _go) if (recipe := kind(project))]
    # Beside a language's own tools, a build file is mostly a wrapper around them.
    if not any(recipe.check for recipe in recipes) and (build := _cmake(project) or _make(project)):
        recipes.append(build)
    return recipes


def _python(project: _Project) -> Recipe | None:
    requirements = sorted(name for name in project.files if re.fullmatch(_REQUIREMENTS, name))
    has_tests = any(re.search(r"(^|/)(test_[^/]*|[^/]*_test|tests)\.py$", name) for name in project.files)
    if not (
        project.has("pyproject.toml", "setup.py") or requirements or (has_tests and _only_python(project))
    ):
        return None
    runner = "python manage.py test" if _uses_django_runner(project, requirements) else "python -m pytest -q"
    check = (runner,) if has_tests else ()
    # The project may not declare pytest, or may declare it in a place that is not read here.
    needs_pytest = has_tests and "pytest" in runner
    uses_uv = project.table("pyproject.toml", "tool", "uv") and not project.has("poetry.lock")
    if project.has("uv.lock") or uses_uv:
        return Recipe("Python (uv)", "uv", _uv_setup(project, needs_pytest), check)
    if project.has("poetry.lock") or project.table("pyproject.toml", "tool", "poetry"):
        return Recipe("Python (poetry)", "poetry", _poetry_setup(project, needs_pytest), check)
    return Recipe("Python (pip)", "python3", _pip_setup(project, requirements, needs_pytest), check)


def _test_extra(project: _Project) -> str | None:
    extras = project.table("pyproject.toml", "project", "optional-dependencies")
    return next((name for name in _TEST_GROUPS if name in extras), None)


def _test_group(project: _Project) -> str | None:
    groups = project.table("pyproject.toml", "dependency-groups")
    return next((name for name in _TEST_GROUPS if name in groups), None)


def _uv_setup(project: _Project, needs_pytest: bool) -> tuple[str, ...]:
    sync = "uv sync"
    if project.has("uv.lock"):
        sync += " --frozen"
    if project.table("pyproject.toml", "tool", "uv", "workspace"):
        sync += " --all-packages"
    if extra := _test_extra(project):
        sync += f" --extra {extra}"
    if (group := _test_group(project)) not in (None, "dev"):  # uv installs `dev` unasked.
        sync += f" --group {group}"
    if needs_pytest and "pytest" not in project.text("pyproject.toml", "uv.lock"):
        return sync, "uv pip install -q pytest"
    return (sync,)


def _poetry_setup(project: _Project, needs_pytest: bool) -> tuple[str, ...]:
    install = "POETRY_VIRTUALENVS_IN_PROJECT=true poetry install --no-interaction"
    if extra := _test_extra(project):
        install += f" --extras {extra}"
    if needs_pytest and "pytest" not in project.text("pyproject.toml", "poetry.lock"):
        return install, "poetry run pip install -q pytest"
    return (install,)


def _pip_setup(project: _Project, requirements: list[str], needs_pytest: bool) -> tuple[str, ...]:
    steps, wanted = ["python3 -m venv .venv"], [f"-r {name}" for name in requirements]
    if project.has("setup.py") or any(
        project.table("pyproject.toml", key) for key in ("project", "build-system")
    ):
        extra = _test_extra(project)
        wanted.append(f"-e '.[{extra}]'" if extra else "-e .")
    if group := _test_group(project):
        steps.append(".venv/bin/python -m pip install -q 'pip>=25.1'")  # An older pip has no --group.
        wanted.append(f"--group {group}")
    if needs_pytest:
        wanted.append("pytest")
    if wanted:
        steps.append(f".venv/bin/python -m pip install -q {' '.join(wanted)}")
    return tuple(steps)


def _only_python(project: _Project) -> bool:
    return not project.has(
        "package.json", "Cargo.toml", "go.mod", "CMakeLists.txt", "Makefile", "GNUmakefile"
    )


def _uses_django_runner(project: _Project, requirements: list[str]) -> bool:
    return project.has("manage.py") and "pytest" not in project.text("pyproject.toml", *requirements)


def _node(project: _Project) -> Recipe | None:
    if not project.has("package.json"):
        return None
    declared = str(project.table("package.json").get("packageManager", ""))
    if project.has("pnpm-lock.yaml", "pnpm-workspace.yaml") or declared.startswith("pnpm"):
        tool = "pnpm"
        install = "pnpm install --frozen-lockfile" if project.has("pnpm-lock.yaml") else "pnpm install"
    elif project.has("yarn.lock") or declared.startswith("yarn"):
        tool = "yarn"
        frozen = " --immutable" if "__metadata:" in project.text("yarn.lock") else " --frozen-lockfile"
        install = f"yarn install{frozen}" if project.has("yarn.lock") else "yarn install"
    else:
        tool = "npm"
        locked = project.has("package-lock.json", "npm-shrinkwrap.json")
        install = "npm ci" if locked else "npm install --no-package-lock"
    test = project.table("package.json", "scripts").get("test")
    if test and "no test specified" not in str(test):
        check: tuple[str, ...] = (f"{tool} test",)
    elif project.has("pnpm-workspace.yaml"):
        check = ("pnpm --recursive --if-present run test",)
    elif tool == "npm" and "workspaces" in project.table("package.json"):
        check = ("npm test --workspaces --if-present",)
    else:
        check = ()
    if not (check and "build" in project.table("package.json", "scripts") and _needs_building(project)):
        return Recipe(f"Node ({tool})", tool, (install,), check)
    # The set-up builds for the commit hooks. The check builds again, so that it tests the task's code.
    build = f"{tool} run build"
    return Recipe(f"Node ({tool})", tool, (install, build), (f"{build} && {check[0]}",))


def _needs_building(project: _Project) -> bool:
    """Whether a workspace's packages import each other's build output, which no lane starts with."""
    if not (project.has("pnpm-workspace.yaml") or "workspaces" in project.table("package.json")):
        return False
    for name in (name for name in project.files if name.endswith("/package.json")):
        manifest = project.table(name)
        entries = json.dumps([manifest.get(key) for key in ("main", "module", "exports")])
        for entry in re.findall(r'"(?:\./)?((?:dist|build|lib|out)/[^"*]+\.[cm]?js)"', entries):
            if not project.has(name.removesuffix("package.json") + entry):
                return True
    return False


def lints_commit_messages(checkout: Path, files: Iterable[str]) -> bool:
    """Whether they have to be Conventional Commits."""
    project = _Project(checkout, files)
    configured = any(re.match(r"\.commitlintrc|commitlint\.config\.", name) for name in project.files)
    hooks = project.text(".pre-commit-config.yaml")
    return (
        configured
        or "commitlint" in project.table("package.json")
        or bool(re.search("commitlint|commitizen|conventional-pre-commit", hooks))
    )


def _rust(project: _Project) -> Recipe | None:
    if not project.has("Cargo.toml"):
        return None
    workspace = " --workspace" if "workspace" in project.table("Cargo.toml") else ""
    return Recipe("Rust", "cargo", ("cargo fetch",), (f"cargo test --quiet{workspace}",))


def _go(project: _Project) -> Recipe | None:
    return Recipe("Go", "go", ("go mod download",), ("go test ./...",)) if project.has("go.mod") else None


def _cmake(project: _Project) -> Recipe | None:
    if not project.has("CMakeLists.txt"):
        return None
    folder = "cmake-build" if any(name.startswith("build/") for name in project.files) else "build"
    check = f"cmake --build {folder} && ctest --test-dir {folder} --output-on-failure"
    return Recipe("CMake", "cmake", (f"cmake -S . -B {folder}",), (check,), (f"/{folder}/",))


def _make(project: _Project) -> Recipe | None:
    names = ("GNUmakefile", "makefile", "Makefile")
    if not project.has(*names):
        return None
    rules = re.findall(r"(?m)^([\w .-]+):(?!:?=)", project.text(*names))
    targets = {target for rule in rules for target in rule.split()}
    test = next((f" {name}" for name in ("test", "check", "tests") if name in targets), "")
    return Recipe("make", "make", (), (f"make{test}",))

"""The package caches that may be written in a sandbox. None of them holds a tool's settings."""

import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple


class _Cache(NamedTuple):
    tools: str  # It is made only if one of these programs is installed.
    usual: str  # `{NAME}` stands for one of `_BASES`.
    variable: str = ""  # It names the cache itself.
    is_file: bool = False


_BASES = {
    "XDG_CACHE_HOME": ".cache",
    "XDG_DATA_HOME": ".local/share",
    "XDG_STATE_HOME": ".local/state",
    "CARGO_HOME": ".cargo",
    "GOPATH": "go",
    "GRADLE_USER_HOME": ".gradle",
    "BUN_INSTALL": ".bun",
}
_CACHES = (
    _Cache("pip pip3", "{XDG_CACHE_HOME}/pip", "PIP_CACHE_DIR"),
    _Cache("uv", "{XDG_CACHE_HOME}/uv", "UV_CACHE_DIR"),
    _Cache("poetry", "{XDG_CACHE_HOME}/pypoetry", "POETRY_CACHE_DIR"),
    _Cache("pdm", "{XDG_CACHE_HOME}/pdm", "PDM_CACHE_DIR"),
    _Cache("pipenv", "{XDG_CACHE_HOME}/pipenv", "PIPENV_CACHE_DIR"),
    _Cache("pre-commit", "{XDG_CACHE_HOME}/pre-commit", "PRE_COMMIT_HOME"),
    _Cache("npm", ".npm", "npm_config_cache"),
    _Cache("npm", "{XDG_CACHE_HOME}/node-gyp"),
    _Cache("", "{XDG_CACHE_HOME}/node/corepack", "COREPACK_HOME"),
    _Cache("pnpm", "{XDG_DATA_HOME}/pnpm/store"),
    _Cache("pnpm", "{XDG_CACHE_HOME}/pnpm"),
    _Cache("yarn", "{XDG_CACHE_HOME}/yarn"),
    _Cache("", ".yarn/berry", "YARN_GLOBAL_FOLDER"),
    _Cache("bun", "{BUN_INSTALL}/install/cache", "BUN_INSTALL_CACHE_DIR"),
    _Cache("deno", "{XDG_CACHE_HOME}/deno", "DENO_DIR"),
    _Cache("cargo", "{CARGO_HOME}/registry"),
    _Cache("cargo", "{CARGO_HOME}/git"),
    _Cache("cargo", "{CARGO_HOME}/.package-cache", is_file=True),
    _Cache("cargo", "{CARGO_HOME}/.package-cache-mutate", is_file=True),
    _Cache("go", "{XDG_CACHE_HOME}/go-build", "GOCACHE"),
    _Cache("go", "{GOPATH}/pkg/mod", "GOMODCACHE"),
    _Cache("go", "{GOPATH}/pkg/sumdb"),
    _Cache("golangci-lint", "{XDG_CACHE_HOME}/golangci-lint", "GOLANGCI_LINT_CACHE"),
    _Cache("mvn mvnw", ".m2/repository"),
    _Cache("mvnw", ".m2/wrapper"),
    *(
        _Cache("gradle gradlew", f"{{GRADLE_USER_HOME}}/{name}")
        for name in ("caches", "wrapper", "daemon", "native", "jdks", "notifications", "workers", ".tmp")
    ),
    _Cache("ccache", "{XDG_CACHE_HOME}/ccache", "CCACHE_DIR"),
    _Cache("", ".ccache"),
    _Cache("sccache", "{XDG_CACHE_HOME}/sccache", "SCCACHE_DIR"),
    _Cache("composer", "{XDG_CACHE_HOME}/composer", "COMPOSER_CACHE_DIR"),
    _Cache("dotnet", ".nuget/packages", "NUGET_PACKAGES"),
    _Cache("zig", "{XDG_CACHE_HOME}/zig", "ZIG_GLOBAL_CACHE_DIR"),
)
# These move a cache too, but setting them for a missing one would change how the tool works.
_ONLY_HONOURED = ("YARN_CACHE_FOLDER", "npm_config_store_dir", "npm_config_devdir", "NPM_CONFIG_CACHE")
# The tool of a repository's own, or one that corepack fetches, is known by a file at the top of the checkout.
_SIGNS = {"gradlew": "gradlew", "mvnw": "mvnw", "pnpm": "pnpm-lock.yaml", "yarn": "yarn.lock"}


class Caches(NamedTuple):
    paths: list[Path]
    variables: dict[str, str]


def find_caches(env: Mapping[str, str], home: Path, checkout: Path, spare: Path) -> Caches:
    """A missing cache is made if its tool is installed. Any other goes to `spare`, where it can."""
    bases = {name: env.get(name, "").split(os.pathsep)[0] or usual for name, usual in _BASES.items()}
    found = Caches([Path(env[name]) for name in _ONLY_HONOURED if os.path.isabs(env.get(name, ""))], {})
    for cache in _CACHES:
        given = env.get(cache.variable)
        path = Path(given) if given else home / cache.usual.format_map(bases)
        if not path.is_absolute():
            continue  # It is in the lane.
        if not os.path.exists(path) and (given or _is_installed(cache, env, checkout)):
            _make(path, cache)
        if os.path.isfile(path) if cache.is_file else os.path.isdir(path):
            found.paths.append(path)
        elif cache.variable and not given:
            found.variables[cache.variable] = str(spare / cache.variable.lower())
    return found


def _is_installed(cache: _Cache, env: Mapping[str, str], checkout: Path) -> bool:
    return any(
        shutil.which(tool, path=env.get("PATH"))
        or (tool in _SIGNS and os.path.exists(checkout / _SIGNS[tool]))
        for tool in cache.tools.split()
    )


def _make(path: Path, cache: _Cache) -> None:
    with suppress(OSError):
        (path.parent if cache.is_file else path).mkdir(parents=True, exist_ok=True)
        if cache.is_file:
            path.touch()

"""Finds the instruction files and agent settings that the user keeps out of git."""

import os
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from lanes.git.command import Git, join_paths, split_paths
from lanes.lane.worktree.leftovers import HEAVY_FOLDERS
from lanes.model.globs import matcher

_FILES = frozenset(
    {
        *("AGENTS.md", "AGENTS.override.md", "AGENT.md", "CLAUDE.md", "CLAUDE.local.md", "GEMINI.md"),
        *("QWEN.md", "copilot-instructions.md", ".cursorrules", ".windsurfrules", ".clinerules"),
        *(".mcp.json", ".geminiignore", ".cursorignore", "opencode.json", "opencode.jsonc"),
    }
)
_FOLDERS = frozenset(
    {
        ".claude",
        ".codex",
        ".gemini",
        ".pi",
        ".agents",
        ".cursor",
        ".opencode",
        ".qwen",
        ".windsurf",
        ".clinerules",
    }
)
# What agents keep for themselves at the top of such a folder. Further down, a skill may have such a name.
_STATE = frozenset(
    {
        *("worktrees", "cache", "caches", ".cache", "tmp", ".tmp", "log", "logs", "debug", "backups", "ide"),
        *("sessions", "archived_sessions", "session-env", "projects", "todos", "history", "file-history"),
        *("shell-snapshots", "shell_snapshots", "checkpoints", "statsig", "telemetry", "npm", "git"),
    }
)
_LOGINS = frozenset({".env", "auth.json", "oauth_creds.json", "google_accounts.json", ".claude.json"})
_STATE_ENDINGS = (
    "credentials.json",
    "tokens.json",
    ".log",
    ".jsonl",
    ".lock",
    ".sqlite",
    ".db",
    "-wal",
    "-shm",
)
_PROSE_ENDINGS = (".md", ".mdc", ".txt", "rules", "ignore")
_LARGEST_FILE = 1 << 20
_MOST_FILES = 2000  # in one agent's folder
_MOST_FOLDERS = 200  # of other untracked ones, which may hold a whole data set
_MOST_ENTRIES = 1000  # in each of those


def find_agent_files(
    checkout: Path, untracked: list[str], patterns: tuple[str, ...], never: tuple[str, ...]
) -> list[str]:
    """`patterns` are those of `copy`, whose negations leave a file out. `never` are folders."""
    found: list[str] = []
    others = []
    for name in untracked:
        if _is_agents(name):
            found += islice(_files_at(checkout, name.rstrip("/"), never, ()), _MOST_FILES)
        elif name.endswith("/") and _may_enter(checkout, name.rstrip("/"), never):
            others.append(name)
    for name in _in_new_folders(checkout, others, never):
        found += islice(_files_at(checkout, name, never, ()), _MOST_FILES)
    refused = matcher(tuple(pattern[1:] for pattern in patterns if pattern.startswith("!")))
    wanted = matcher(patterns)
    return sorted(name for name in found if name.isprintable() and (wanted(name) or not refused(name)))


def is_instruction(name: str) -> bool:
    """Any other file may hold a secret, as the settings of an MCP server often do."""
    return name.endswith(_PROSE_ENDINGS)


def _is_agents(name: str) -> bool:
    parts = name.rstrip("/").split("/")
    return parts[-1] in _FILES or not _FOLDERS.isdisjoint(parts)


def _in_new_folders(checkout: Path, folders: list[str], never: tuple[str, ...]) -> Iterator[str]:
    """An ignored folder holds a build or others' code, whose instructions are not the user's."""
    if not folders:
        return
    asked, literal = join_paths([f"./{name}" for name in folders]), {"GIT_LITERAL_PATHSPECS": "0"}
    ignored = set(
        split_paths(Git(checkout).run("check-ignore", "-z", "--stdin", stdin=asked, env=literal).stdout)
    )
    waiting = deque(name.rstrip("/") for name in folders if f"./{name}" not in ignored)
    for _ in range(_MOST_FOLDERS):
        if not waiting:
            return
        folder = waiting.popleft()
        with suppress(OSError), os.scandir(checkout / folder) as entries:
            for entry in islice(entries, _MOST_ENTRIES):
                if _is_agents(name := f"{folder}/{entry.name}"):
                    yield name
                elif entry.is_dir(follow_symlinks=False) and _may_enter(checkout, name, never):
                    waiting.append(name)


def _files_at(checkout: Path, name: str, never: tuple[str, ...], above: tuple[str, ...]) -> Iterator[str]:
    """It follows links, since these folders are often links to each other, or to the user's dotfiles."""
    path = checkout / name
    if _is_state(name):
        return
    with suppress(OSError):
        if path.is_file():
            if path.stat().st_size <= _LARGEST_FILE and os.access(path, os.R_OK):
                yield name
        elif path.is_dir() and (real := os.path.realpath(path)) not in above:
            is_held_back = any(f"{real}/".startswith(f"{checkout}/{folder}") for folder in never)
            if not (is_held_back or checkout.is_relative_to(real)):
                for inner in sorted(os.listdir(path)):
                    yield from _files_at(checkout, f"{name}/{inner}", never, (*above, real))


def _is_state(name: str) -> bool:
    parts = name.replace(".pi/agent/", ".pi/").split("/")
    at = next((at for at, part in enumerate(parts) if part in _FOLDERS), len(parts))
    if not (inside := parts[at + 1 :]):
        return False
    if inside[0] in _STATE or not {".git", "node_modules", ".venv", "__pycache__"}.isdisjoint(inside):
        return True
    return inside[-1] in _LOGINS or inside[-1].endswith(_STATE_ENDINGS)


def _may_enter(checkout: Path, folder: str, never: tuple[str, ...]) -> bool:
    if f"{folder}/" in never or folder.rpartition("/")[2] in HEAVY_FOLDERS:
        return False
    return not any(os.path.lexists(f"{checkout}/{folder}/{sign}") for sign in (".git", "pyvenv.cfg"))

"""Picks out, among ignored files, the source that an agent wrote, as opposed to what a tool made.

A rule such as `lib/` or `build/` is meant for output at the top of a project, but matches at any depth.
So an ignored file of code counts as source unless its name, its folder or its first lines say that it was
generated. Data counts if it lies with such code, or the change names it. In a usual output folder at the top
of a project, files count only if the change imports from that very folder.
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from lanes.git.objects import Objects
from lanes.lane.worktree.leftovers import CACHES, HEAVY_FOLDERS

CODE = re.compile(
    r"\.(pyi?|[cm]?[jt]sx?|vue|svelte|astro|go|rs|java|kts?|scala|clj|groovy|[ch](pp|xx)?|cc|hh|mm?|cs|fs"
    r"|swift|dart|zig|rb|php|p[lm]|lua|[rR]|jl|exs?|erl|hs|mli?|(ba|z)?sh|ps1|sql|proto|graphql|tf|s?css|less)$"
)
_ORIGINAL = re.compile(r"\.([cm]?ts|[jt]sx|coffee|scss|sass|less|pyx|y|l|in)$")
_DATA = re.compile(r"\.(json|ya?ml|toml|xml|ini|cfg|csv|txt|md|rst|html|svg|j2|tmpl)$")
_OUTPUT_FOLDER = re.compile(r"\..+|dist|(.+-)?build(-.+)?|out|output|gen|obj|_?site|vendor|deps|te?mp|logs?")
_GENERATED_FOLDER = re.compile(r".+\.(egg|dist)-info|_*generated_*|coverage|htmlcov|CMakeFiles|Pods|\.git")
_GENERATED_NAME = re.compile(r"[.-](min|bundle|pb|gen|generated)\.|_pb2")
_GENERATED_HEAD = re.compile(rb"(?i)generated (by|from|file|code)|auto-?generated|@generated|do not edit")
_MANIFESTS = ("package.json", "pyproject.toml", "setup.py", "Cargo.toml", "go.mod", "pom.xml", "build.gradle")
_NAMED_BY_FOLDER = ("index", "__init__", "mod")
_MOST_FILES = 500  # No agent writes more than this into one folder by hand.
_LARGEST = 1 << 20


class IgnoredSource(NamedTuple):
    paths: tuple[str, ...] = ()
    doubtful: tuple[str, ...] = ()  # Those of them that look generated, and count only as they are imported.


def find_ignored_source(top: Path, ignored: Iterable[str], new_text: Callable[[], str]) -> IgnoredSource:
    """`ignored` is as `git status` gives it. `new_text` gives the change's `added_text`."""
    found: list[str] = []
    doubtful: list[str] = []
    for root in ignored:
        place = top / root
        at_project_top = place.parent == top or any((place.parent / name).exists() for name in _MANIFESTS)
        if at_project_top and place.name in CACHES:
            continue
        files = list(islice(_files_in(top, root), _MOST_FILES + 1))
        if len(files) > _MOST_FILES:
            continue
        by_hand = {path: _is_handwritten(top / path, place) for path in files if CODE.search(path)}
        code = [path for path in by_hand if by_hand[path]]
        data = [path for path in files if _DATA.search(path) and _is_handwritten(top / path, place)]
        if at_project_top and root.endswith("/") and _OUTPUT_FOLDER.fullmatch(place.name):
            # A build copies the project's modules there, and so an import has to name that very folder.
            inner = (PurePosixPath(path).relative_to(PurePosixPath(root).parent) for path in code)
            if any(is_used(str(file), new_text()) and _names_folder(file, new_text()) for file in inner):
                found += [*code, *data]
        else:
            found += [*code, *(path for path in data if code or PurePosixPath(path).name in new_text())]
            doubtful += (path for path in by_hand if not by_hand[path] and is_used(path, new_text()))
    return IgnoredSource(tuple(sorted((*found, *doubtful))), tuple(doubtful))


def _names_folder(file: PurePosixPath, text: str) -> bool:
    return re.search(r"\b" + r"(/|\.|::)".join(map(re.escape, file.parent.parts)) + r"\b", text) is not None


def added_text(objects: Objects, old_tree: str, new_tree: str) -> str:
    """The lines that a change adds to files of code."""
    lines: list[bytes] = []
    for change in objects.changes(old_tree, new_tree):
        if change.new and CODE.search(change.path):
            old = set(objects.content_of(change.old).splitlines())
            lines += (line for line in objects.content_of(change.new).splitlines() if line not in old)
    return b"\n".join(lines).decode(errors="replace")


def is_used(path: str, text: str) -> bool:
    """Whether the text names this file of code, as an import would: by its name, or its folder and stem."""
    file = PurePosixPath(path)
    if not CODE.search(path):
        return False
    folder, stem = re.escape(file.parent.name), re.escape(file.stem)
    ways = [rf"\b{folder}(/|\.|::| import ){stem}\b"] if folder else []
    if folder and (file.stem in _NAMED_BY_FOLDER or file.suffix == ".go"):
        ways.append(rf"""/{folder}["']|\b(from|import|mod) [\w.]*\b{folder}\b""")
    else:
        ways.append(rf"""(?<![\w/.-])(\./)?{re.escape(file.name)}\b|["']\./{stem}["']""")
        ways.append(rf"\b(from|import|mod) \.?{stem}( import|;|$)")
    return re.search("|".join(ways), text, re.MULTILINE) is not None


def _files_in(top: Path, root: str) -> Iterator[str]:
    if not root.endswith("/"):
        yield root
    for folder, inner, names in os.walk(top / root):
        if "pyvenv.cfg" in names or "CACHEDIR.TAG" in names:
            inner.clear()
        else:
            inner[:] = set(inner) - HEAVY_FOLDERS
            yield from (os.path.relpath(f"{folder}/{name}", top) for name in names)


def _is_handwritten(file: Path, root: Path) -> bool:
    if file.is_symlink() or not file.is_file() or file.stat().st_size > _LARGEST:
        return False
    folders = file.relative_to(root.parent).parts[:-1]
    if _GENERATED_NAME.search(file.name) or any(map(_GENERATED_FOLDER.fullmatch, folders)):
        return False
    if _has_original(file, root):
        return False
    content = file.read_bytes()
    return not (_GENERATED_HEAD.search(content[:500]) or b"\0" in content or b"sourceMappingURL=" in content)


def _has_original(file: Path, root: Path) -> bool:
    """Whether it was compiled: lib/a.js from src/a.ts, or an ignored a.js from the a.ts beside it."""
    folder = file.parent if file == root else root.parent / "src" / file.parent.relative_to(root)
    stem = file.name.partition(".")[0]
    names = os.listdir(folder) if folder.is_dir() else ()
    originals = (name for name in names if name.partition(".")[0] == stem and folder / name != file)
    return any(map(_ORIGINAL.search if file == root else CODE.search, originals))

"""Finds the tests that a source file defines, and the definition behind a test's ID.

Nesting is read from indentation, so a file that does not parse is still understood.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

from lanes.git.command import Git, split_paths
from lanes.git.objects import Objects
from lanes.suites.source import JAVASCRIPT_CALL, Language, code_of, language_of


class Definition(NamedTuple):
    names: tuple[str, ...]  # of the classes, modules or groups around it, and then its own
    text: str  # without comments
    decorators: str = ""  # in Python; its class's come first


_TITLE = r"""(?P<name>['"`]\0*+)"""
_ATTRIBUTES = r"(?:\s*+#\[[^\]]*+\])*+"
# Each pattern finds tests and the blocks around them. The group `test` tells which it is.
_BLOCKS = {
    Language.PYTHON: r"^[ \t]*+(?:class|(?:async )?def(?P<test>(?= +test))?) +(?P<name>\w+)",
    Language.JAVASCRIPT: rf"{JAVASCRIPT_CALL}\(\s*+{_TITLE}"
    r"(?P<callback>\s*,\s*(?:async\b|function\b|(?:\([^()]*\)|\w+)\s*=>))?",
    Language.GO: r'(?P<test>^func (?=(?!TestMain\b)(?:Test|Fuzz|Example))|\bt\.Run\((?="))'
    r'(?P<name>\w+|"\0*+(?=\s*,))',
    Language.RUST: rf"(?:(?P<test>#\[(?:\w+::)*(?:\w*test|test_case)\b[^\]]*+\]){_ATTRIBUTES}[\w\s()]*?\bfn"
    r"|\bmod(?= +\w+\s*\{)) +(?P<name>\w+)",
    Language.JVM: r"(?:(?P<test>@\w*Test\b)(?:\([^()]*\))?(?:\s*@\w+(?:\([^()]*\))?)*+[\w\s]*?\b(?:void|fun)"
    r"|(?<![.:])\bclass) +(?P<name>\w+|`[^`\n]+`)",
    Language.SHELL: r"^[ \t]*+(?P<test>@test +|function +(?=test)|(?=test[\w-]* *\(\)))"
    r"""(?P<name>[\w-]+|['"]\0*+)""",
}
_JAVASCRIPT_GROUP = re.compile(r"\b[xf]?(describe|suite|context)|Describe|Suite")
_JAVASCRIPT_TEST = re.compile(r"[xf]?(it|test|specify)\b|(t|Deno|QUnit|tap)\.test\b")
_PROJECT_FILE = re.compile(
    r"pyproject\.toml|setup\.(cfg|py)|(pytest|tox)\.ini|package\.json|(vitest|jest)\.config\..*"
    r"|go\.mod|Cargo\.toml"
)


def definitions(path: str, source: bytes) -> list[Definition]:
    language = language_of(path)
    if language is None or (language is Language.GO and not path.endswith("_test.go")):
        return []
    text, code = code_of(language, source)
    found = []
    around: list[tuple[int, bool, Definition]] = []  # where each open block ends, and whether it is a test
    previous = 0
    for block in re.finditer(_BLOCKS[language], code, re.MULTILINE):
        start = block.start()
        while around and around[-1][0] <= start:
            around.pop()
        in_test, outer = around[-1][1:] if around else (False, Definition((), ""))
        if language is Language.JAVASCRIPT:
            is_test = not _JAVASCRIPT_GROUP.search(block["callee"])
            wrapper = block["callback"] and not in_test and not block["method"]
            if is_test and not (wrapper or _JAVASCRIPT_TEST.match(block["callee"])):
                continue
        else:
            is_test = block["test"] is not None and not (in_test and language is Language.PYTHON)
        name = text[block.start("name") : block.end("name")]
        if name[0] in "'\"`":
            name = re.sub(r"\\(['\"`\\])", r"\1", name[1:-1])
        decorators = outer.decorators
        if language is Language.PYTHON:
            first = re.compile(r"^[ \t]*@", re.MULTILINE).search(code, previous, start)
            decorators += text[first.start() : start] if first else ""
        end = _end_of_block(code, block)
        definition = Definition((*outer.names, name), text[start:end], decorators)
        if is_test:
            found.append(definition)
        if not is_test or "\n" in code[start:end].rstrip():  # The next test may be on the same line.
            around.append((end, is_test, definition))
        previous = block.end()
    return found


def _end_of_block(code: str, block: re.Match[str]) -> int:
    """Finds the next line that is indented less, or as far and does not start with a bracket."""
    line = code[code.rfind("\n", 0, block.start()) + 1 : block.end()]
    indent = len(line) - len(line.lstrip(" \t"))
    end = re.compile(rf"\n(?![ \t]{{{indent}}}[ \t)\]{{}}])[ \t]*+\S").search(code, block.end())
    return end.start() if end else len(code)


def still_defined(
    git: Git, objects: Objects, commit: str, test_ids: Iterable[str], ran: Iterable[str] = ()
) -> list[str]:
    """Of tests that did not run on `commit`, those that it certainly still defines in the same place.

    `ran` are the tests that did run on it. They tell a muted test from one whose parameters changed.
    """
    test_ids = list(test_ids)
    if not test_ids:
        return []
    tree = Tree(git, objects, commit)
    running = {without_case(each) for each in ran}
    running_names = {each.partition("\t")[2] for each in running}

    def is_defined(test_id: str) -> bool:
        if without_case(test_id) in running:
            return False
        place, _, name = test_id.partition("\t")
        if found := tree.find(place, name):
            return "parametrize" not in found.decorators
        function = without_case(name)
        if function != name and (found := tree.find(place, function)):
            return bool(running) or _lists_case(found.decorators, name[len(function) + 1 : -1])
        # A custom runner's class name need not be a file's, so only `ran` can rule out a move.
        return bool(running) and name not in running_names and name in tree.shell_tests()

    return list(filter(is_defined, test_ids))


def without_case(test_id: str) -> str:
    """A test's ID without the parameters of its case, as `test_a` for `test_a[1-2]`."""
    return re.sub(r"(?<=\w)\[.*\]$", "", test_id)


def _lists_case(decorators: str, case: str) -> bool:
    """Whether a plain `parametrize` decorator still lists the values from which this case is named."""
    values = r"""['"]?,\s*['"]?""".join(map(re.escape, case.split("-")))
    row = rf"\(\s*['\"]?{values}['\"]?,?\s*\)" if "-" in case else rf"['\"]?{values}['\"]?"
    plain = decorators.count("parametrize") == 1 and not re.search(r"\bids?=", decorators)
    return plain and bool(re.search(rf"[\[,]\s*{row}\s*[,\]]", decorators))


class Tree:
    """A commit's files, by the class names under which runners report their tests."""

    def __init__(self, git: Git, objects: Objects, commit: str) -> None:
        self._objects = objects
        rows = (
            row.split(maxsplit=3) for row in split_paths(git.raw("ls-tree", "-rz", "--full-tree", commit))
        )
        self._oids = {path: oid for _, kind, oid, path in rows if kind == "blob"}
        self._projects = {""} | {
            folder for folder, name in map(posixpath.split, self._oids) if _PROJECT_FILE.fullmatch(name)
        }
        self._package = cache(self._read_package)
        self._tests = cache(self._read_tests)
        self.shell_tests = cache(self._read_shell_tests)
        self._files: dict[str, list[tuple[str, tuple[str, ...]]]] = defaultdict(list)
        for path in self._oids:
            for place, modules in self._places(path):
                self._files[place].append((path, modules))

    def find(self, place: str, name: str) -> Definition | None:
        for path, modules, classes in self._files_of(place):
            if found := self._tests(path, modules).get(" ".join([*classes, name.removesuffix("()")])):
                return found
        return None

    def paths(self, place: str) -> set[str]:
        """The files that the tests of this class name may come from."""
        return {path for path, _, _ in self._files_of(place)}

    def _files_of(self, place: str) -> Iterator[tuple[str, tuple[str, ...], list[str]]]:
        """Each file that a class name may stand for, with its modules and the classes that the name adds."""
        # Python and the JVM put classes after the module, and cargo-nextest puts the crate before the binary.
        parts = re.split(r"[.$]", place)
        readings = [(place, []), *((".".join(parts[:at]), parts[at:]) for at in range(1, len(parts)))]
        for start, classes in [*readings, (place.rpartition("::")[2].replace("-", "_"), [])]:
            for path, modules in self._files.get(start, ()):
                yield path, modules, classes

    def _read_tests(self, path: str, modules: tuple[str, ...]) -> dict[str, Definition]:
        """The file's tests, by each way in which a runner writes their names."""
        language, tests = language_of(path), {}
        for each in definitions(path, self._objects.read(self._oids[path])):
            names = (*modules, *each.names)
            if language is Language.GO:
                tests["/".join(names).replace(" ", "_")] = each
            elif language is Language.RUST:
                tests["::".join(names)] = each
            else:
                tests[" ".join(names)] = tests[" > ".join(names)] = each
        return tests

    def _read_shell_tests(self) -> set[str]:
        scripts = (path for path in self._oids if path.endswith((".sh", ".bash", ".bats")))
        return {name for path in scripts for name in self._tests(path, ())}

    def _places(self, path: str) -> Iterator[tuple[str, tuple[str, ...]]]:
        """The class names that a file's tests may have, each with the modules that start their names."""
        language = language_of(path)
        if language is Language.JVM and (found := re.search(r"(?:^|/)(?:java|kotlin)/(.+)/", path)):
            yield found[1].replace("/", "."), ()
        if language is Language.SHELL:
            name = posixpath.basename(path)
            yield from ((each, ()) for each in (path, name, posixpath.splitext(name)[0]))
        parts = path.split("/")
        for depth in range(len(parts) if language else 0):
            if (project := "/".join(parts[:depth])) not in self._projects:
                continue
            inner = [*parts[depth:-1], posixpath.splitext(parts[-1])[0]]
            if language is Language.PYTHON:
                yield ".".join(inner), ()
            elif language is Language.JAVASCRIPT:
                yield "/".join(parts[depth:]), ()
            elif path.endswith("_test.go") and (module := self._package(project, "go.mod")):
                yield "/".join([module, *inner[:-1]]), ()
            elif language is Language.RUST and (crate := self._package(project, "Cargo.toml")):
                inner = inner[:-1] if inner[-1] in ("lib", "main", "mod") else inner
                if inner[:1] == ["src"]:
                    yield crate.replace("-", "_"), tuple(inner[1:])
                elif inner[:1] == ["tests"] and inner[1:]:
                    yield inner[1].replace("-", "_"), tuple(inner[2:])

    def _read_package(self, folder: str, manifest: str) -> str | None:
        oid = self._oids.get(posixpath.join(folder, manifest))
        text = self._objects.read(oid).decode(errors="replace") if oid else ""
        found = re.search(r'^(?:module\s+|name\s*=\s*")([^\s"]+)', text, re.MULTILINE)
        return found[1] if found else None

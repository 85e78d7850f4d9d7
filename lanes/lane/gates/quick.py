"""The quick gates, which only read the change."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache

from lanes.git.merge import DISPLACED
from lanes.git.objects import GITLINK_MODE, Change, Entry
from lanes.lane.workspace import Workspace
from lanes.model.attempts import Failure, Gate, Verdict
from lanes.model.globs import matcher
from lanes.model.tasks import Task
from lanes.model.text import listed

_TEST_FILE = re.compile(
    r"(^|/)(tests?|__tests__|specs?)/.*\.(py|[cm]?[jt]sx?|rs|go|rb|java|kt|cs|php|swift|c|cc|cpp|sh|bats|exs)$"
    r"|(^|/)(test_[^/]*|conftest\.py|tests?\.(py|rs|sh))$|[._-](test|spec)s?\.\w+$|Tests?\.(java|kt|cs|php|swift)$"
)
_SKIP_MARKER = re.compile(
    rb"\bmark\.(skip|skipif|xfail)\b|\bpytest\.(skip|xfail)\(|@(unittest\.)?(skip(If|Unless)?|expectedFailure)\b"
    rb"|\.skipTest\(|\bSkipTest\b|\bcollect_ignore|\b(it|test|describe|context|suite)\.(skip|only|todo)\b"
    rb"|(?<![\w.])(x(it|test|describe)|f(it|describe))\(['\"`]|#\[ignore\b|\b[tb]\.Skip(f|Now)?\(|@(Disabled|Ignore)\b"
)
_MARKERS = (re.compile(rb"^<{7} ", re.MULTILINE), re.compile(rb"^>{7} ", re.MULTILINE))


class QuickGates:
    def __init__(self, workspace: Workspace, task: Task, changes: list[Change], refused: list[str]) -> None:
        self._workspace = workspace
        self._task = task
        self._changes = changes
        self._refused = refused
        self._read = lru_cache(2)(self._read_blob)  # The cache is small, since files can be large.

    def apply(self, commit: str) -> tuple[list[Verdict], Failure | None]:
        """Stops at a failure. Secrets go first, as the report hides a diff only if that gate failed."""
        task, workspace = self._task, self._workspace
        gates: tuple[tuple[Gate, object, Callable[[], Iterator[str]], str], ...] = (
            (Gate.SECRETS, workspace.site.secrets, self._with_secrets, "It would commit a secret"),
            (Gate.FILES, self._refused, lambda: iter(self._refused), "These cannot be committed"),
            (Gate.PROTECT, True, self._protected, "It changed protected paths"),
            (Gate.SCOPE, task.scope, self._out_of_scope, f"It left its scope ({listed(task.scope)})"),
            (Gate.TESTS, not task.allow_test_changes, self._weakened, "It weakened the tests"),
            (Gate.MARKERS, True, self._with_markers, "It left conflict markers"),
        )
        verdicts = []
        for gate, applies, findings, complaint in gates:
            if applies:
                found = list(findings())
                detail = f"{complaint}: {listed(found)}" if found else ""
                verdicts.append(Verdict(gate=gate, sha=commit, passed=not found, detail=detail))
                if found:
                    if gate is Gate.TESTS:
                        detail += ". If that is meant, set the task's allow_test_changes"
                    return verdicts, Failure(gate=gate, summary=detail, output="\n".join(found[:200]))
        return verdicts, None

    def _protected(self) -> Iterator[str]:
        return filter(matcher(self._workspace.config.protected), (each.path for each in self._changes))

    def _out_of_scope(self) -> Iterator[str]:
        return (each.path for each in self._changes if not matcher(self._task.scope)(each.path))

    def _weakened(self) -> Iterator[str]:
        tests = [each for each in self._changes if _TEST_FILE.search(each.path)]
        added = [each for each in tests if each.new and not each.old]
        moved_from: dict[bytes, Entry] = {}
        for gone in (each for each in tests if each.old and not each.new):
            assert gone.old
            renames = (
                each
                for each in added
                if each.new and (each.new.oid == gone.old.oid or each.new.name == gone.old.name)
            )
            if renamed := next(renames, None):
                moved_from[renamed.raw_path] = gone.old
            else:
                yield f"{gone.path} was deleted"
        for each in self._changes:
            if _TEST_FILE.search(each.path) or each.path.endswith(".rs"):  # Rust keeps tests beside the code
                new = self._read(each.new)
                if self._gained(_SKIP_MARKER.findall, new, each.old or moved_from.get(each.raw_path)):
                    yield f"{each.path} has a new skip marker"
                elif each.old and each.new and not new.strip() and self._read(each.old).strip():
                    yield f"{each.path} was emptied"

    def _with_markers(self) -> Iterator[str]:
        for each in self._changes:
            marked = any(self._gained(marker.findall, self._read(each.new), each.old) for marker in _MARKERS)
            if marked or (not each.old and DISPLACED.search(each.path)):
                yield each.path

    def _with_secrets(self) -> Iterator[str]:
        for each in self._changes:
            for secret, name in self._workspace.site.secrets:
                if secret in self._read(each.new) and secret not in self._read(each.old):
                    yield f"{name} is in {each.path}"

    def _gained(self, find: Callable[[bytes], list[bytes]], new: bytes, old: Entry | None) -> bool:
        count = len(find(new))
        return count > 0 and count > len(find(self._read(old)))

    def _read_blob(self, entry: Entry | None) -> bytes:
        return self._workspace.objects.read(entry.oid) if entry and entry.mode != GITLINK_MODE else b""

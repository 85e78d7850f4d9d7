"""The quick gates, which only read the change."""

import re
from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache, partial

from lanes.git.merge import DISPLACED
from lanes.git.objects import Change, Entry
from lanes.lane.gates.check_edits import check_edits
from lanes.lane.gates.weakened_tests import Finding, weakened_tests
from lanes.lane.workspace import Workspace
from lanes.model.attempts import Failure, Gate, Verdict
from lanes.model.globs import matcher
from lanes.model.tasks import Task
from lanes.model.text import listed, one_line

_MOST_REMARKS = 50
_MARKERS = (re.compile(rb"^<{7} ", re.MULTILINE), re.compile(rb"^>{7} ", re.MULTILINE))


class QuickGates:
    def __init__(
        self, workspace: Workspace, task: Task, base: str, changes: list[Change], refused: list[str]
    ) -> None:
        self._workspace = workspace
        self._task = task
        self._base = base
        self._changes = changes
        self._refused = refused
        # The cache is small, since files can be large.
        self._read = lru_cache(2)(workspace.objects.content_of)

    def apply(self, commit: str) -> tuple[list[Verdict], Failure | None]:
        """Stops at a failure. Secrets go first, as the report hides a diff only if that gate failed."""
        task, workspace = self._task, self._workspace
        gates: tuple[tuple[Gate, object, Callable[[], Iterator[str]], str], ...] = (
            (Gate.SECRETS, workspace.site.secrets, self._with_secrets, "It would commit a secret"),
            (Gate.FILES, self._refused, lambda: iter(self._refused), "These cannot be committed"),
            (Gate.PROTECT, True, self._protected, "It changed protected paths"),
            (Gate.SCOPE, task.scope, self._out_of_scope, f"It left its scope ({listed(task.scope)})"),
            (Gate.TESTS, True, self._weakened, "It weakened the tests"),
            (Gate.MARKERS, True, self._with_markers, "It left conflict markers"),
        )
        verdicts = []
        for gate, applies, findings, complaint in gates:
            if applies:
                found = list(findings())
                detail = f"{complaint}: {listed(found)}" if found else ""
                remarks = self._remarks() if gate is Gate.TESTS and not found else ()
                verdicts.append(
                    Verdict(gate=gate, sha=commit, passed=not found, detail=detail, remarks=remarks)
                )
                if found:
                    if gate is Gate.TESTS:
                        detail += ". If that is meant, set the task's allow_test_changes"
                    return verdicts, Failure(gate=gate, summary=detail, output="\n".join(found[:200]))
        return verdicts, None

    def _protected(self) -> Iterator[str]:
        return filter(matcher(self._workspace.config.protected), (each.path for each in self._changes))

    def _out_of_scope(self) -> Iterator[str]:
        return (each.path for each in self._changes if not matcher(self._task.scope)(each.path))

    @cached_property
    def _test_findings(self) -> list[Finding]:
        return list(weakened_tests(self._changes, self._read))

    def _weakened(self) -> Iterator[str]:
        return (each.text for each in self._test_findings if each.fails and not self._task.allow_test_changes)

    def _remarks(self) -> tuple[str, ...]:
        objects, settings = self._workspace.objects, self._workspace.config.settings
        commands = [*(check.command for check in settings.check), settings.held_out_check or ""]
        on_base = partial(objects.find, objects.tree_of(self._base))
        texts = list(
            check_edits(commands, self._changes, on_base, self._read, own_commands=self._task.checks)
        )
        texts += (each.text for each in self._test_findings)
        if len(texts) > _MOST_REMARKS:
            texts[_MOST_REMARKS:] = [f"There are {len(texts) - _MOST_REMARKS} more such changes"]
        return tuple(f"{one_line(text, 300)}." for text in texts)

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

"""The quick gates, which only read the change."""

import re
from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache, partial
from pathlib import Path

from lanes.git.case_twins import added_case_twins
from lanes.git.merge import DISPLACED
from lanes.git.objects import Entry
from lanes.lane.gates.check_edits import check_edits
from lanes.lane.gates.merges import AutomaticMerge
from lanes.lane.gates.weakened_tests import Finding, weakened_tests
from lanes.lane.workspace import Workspace
from lanes.lane.worktree.ignored_source import added_text, is_used
from lanes.lane.worktree.worktree import Snapshot
from lanes.model.attempts import Failure, Gate, Verdict
from lanes.model.globs import matcher
from lanes.model.jobs import AttemptJob
from lanes.model.text import listed, one_line

_MOST_REMARKS = 50
_MARKERS = (re.compile(rb"^<{7} ", re.MULTILINE), re.compile(rb"^>{7} ", re.MULTILINE))


class QuickGates:
    def __init__(self, workspace: Workspace, job: AttemptJob, snapshot: Snapshot) -> None:
        self._workspace = workspace
        self._task = job.task
        self._attempt_id = job.attempt_id
        self._waived = job.waived
        self._trees = workspace.objects.tree_of(job.base), snapshot.tree
        self._changes = list(workspace.objects.changes(*self._trees))
        self._own = self._changes  # those that the task answers for
        self._merge = None
        if (work := job.progress.work) and work.merges and work.merges_from:
            self._merge = AutomaticMerge(workspace, work.merges_from, job.base, work.merges)
            self._own = list(workspace.objects.changes(self._merge.tree, snapshot.tree))
        elif work and work.accepted:
            since = workspace.objects.changes(workspace.objects.tree_of(work.accepted), snapshot.tree)
            paths = {each.path for each in since}
            self._own = [each for each in self._changes if each.path in paths]
        self._refused = snapshot.refused
        self._ignored = snapshot.ignored
        self._maybe_generated = snapshot.maybe_generated
        # The cache is small, since files can be large.
        self._read = lru_cache(2)(workspace.objects.content_of)

    def apply(self, commit: str) -> tuple[list[Verdict], Failure | None]:
        """Stops at a failure. Secrets go first, as the report hides a diff only if that gate failed."""
        task, workspace = self._task, self._workspace
        twins = added_case_twins(workspace.objects, *self._trees)
        gates: tuple[tuple[Gate, object, Callable[[], Iterator[str]], str], ...] = (
            (Gate.SECRETS, workspace.site.secrets, self._with_secrets, "It would commit a secret"),
            (Gate.FILES, self._refused, lambda: iter(self._refused), "These cannot be committed"),
            (Gate.CASE, twins, lambda: iter(twins), "These names differ only by case"),
            (Gate.IGNORED, self._ignored, self._needed, "It needs new files that an ignore rule hides"),
            (Gate.MERGE, self._merge, self._dropped, "It throws away what the team has pushed"),
            (Gate.PROTECT, True, self._protected, "It changed protected paths"),
            (Gate.SCOPE, task.scope, self._out_of_scope, f"It left its scope ({listed(task.scope)})"),
            (Gate.TESTS, True, self._weakened, "It weakened the tests"),
            (Gate.MARKERS, True, self._with_markers, "It left conflict markers"),
        )
        verdicts = []
        for gate, applies, findings, complaint in gates:
            if applies and gate not in self._waived:
                found = list(findings())
                detail = f"{complaint}: {listed(found)}" if found else ""
                remarks = () if found else self._remarks(gate)
                verdicts.append(
                    Verdict(gate=gate, sha=commit, passed=not found, detail=detail, remarks=remarks)
                )
                if found:
                    detail += self._advice(gate)
                    return verdicts, Failure(gate=gate, summary=detail, output="\n".join(found[:200]))
        return verdicts, None

    def secrets_verdict(self, commit: str) -> Verdict:
        """For work that has failed before its gates, whose diff a report would otherwise show."""
        found = list(self._with_secrets())
        detail = f"It holds a secret: {listed(found)}" if found else ""
        return Verdict(gate=Gate.SECRETS, sha=commit, passed=not found, detail=detail)

    def _advice(self, gate: Gate) -> str:
        return {
            Gate.CASE: ". On macOS and Windows they would be one name: keep one spelling",
            Gate.IGNORED: f". Use `git add -f`, or narrow the rule. They are kept in {self._kept_in}",
            Gate.TESTS: "" if self._merge else ". If that is meant, set the task's allow_test_changes",
        }.get(gate, "")

    @property
    def _kept_in(self) -> Path:
        return self._workspace.worktree.ignored_folder(self._attempt_id)

    def _needed(self) -> Iterator[str]:
        """The ignored files that the change uses. A task that edits the rules has chosen what they hide."""
        if not self._changes:
            yield from self._ignored
        elif not any(each.path.endswith(".gitignore") for each in self._changes):
            text = added_text(self._workspace.objects, *self._trees)
            yield from (
                path for path in self._ignored if path not in self._maybe_generated and is_used(path, text)
            )

    def _protected(self) -> Iterator[str]:
        return filter(matcher(self._workspace.config.protected), (each.path for each in self._own))

    def _out_of_scope(self) -> Iterator[str]:
        return (each.path for each in self._own if not matcher(self._task.scope)(each.path))

    @cached_property
    def _test_findings(self) -> list[Finding]:
        return list(weakened_tests(self._own, self._read))

    def _weakened(self) -> Iterator[str]:
        if merge := self._merge:  # Its agent may change tests only in the files that conflict.
            changes = [each for each in self._own if each.path not in merge.conflicts]
            findings = list(weakened_tests(changes, self._read))
        else:
            findings = [] if self._task.allow_test_changes else self._test_findings
        return (each.text for each in findings if each.fails)

    def _dropped(self) -> Iterator[str]:
        return self._merge.dropped_in(self._trees[1]) if self._merge else iter(())

    def _remarks(self, gate: Gate) -> tuple[str, ...]:
        if gate is Gate.IGNORED:
            return (f"An ignore rule left out {listed(self._ignored)}, now kept in {self._kept_in}",)
        return self._remarks_on_tests() if gate is Gate.TESTS else ()

    def _remarks_on_tests(self) -> tuple[str, ...]:
        objects, settings = self._workspace.objects, self._workspace.config.settings
        commands = [*(check.command for check in settings.check), settings.held_out_check or ""]
        on_base = partial(objects.find, self._trees[0])
        texts = list(check_edits(commands, self._own, on_base, self._read, own_commands=self._task.checks))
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
        for each in self._own:
            for secret, name in self._workspace.site.secrets:
                if secret in self._read(each.new) and secret not in self._read(each.old):
                    yield f"{name} is in {each.path}"

    def _gained(self, find: Callable[[bytes], list[bytes]], new: bytes, old: Entry | None) -> bool:
        count = len(find(new))
        return count > 0 and count > len(find(self._read(old)))

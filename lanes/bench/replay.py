"""Turns a repository's last commits into a board, drains it in a scratch copy, and compares the trees."""

import re
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from lanes.bench.measured_run import drain_board
from lanes.bench.results import Result, result_of
from lanes.bench.scratch_repo import ScratchRepo, commit_record, open_scratch_repo
from lanes.board.store import Board
from lanes.git.command import Git
from lanes.git.objects import GITLINK_MODE, Change, Objects
from lanes.lane.worktree.leftovers import Leftovers
from lanes.model.errors import LanesError
from lanes.model.settings import SETTINGS_FILE
from lanes.model.tasks import Status, Task
from lanes.model.text import one_line

_TARGET, _SCRIPT = "replay", "script"
# A two-tree merge applies just what one commit changed, whatever else the worktree has by now.
_AGENT = 'exec git read-tree -m -u "${LANES_TASK_ID#*_}^" "${LANES_TASK_ID#*_}"'
_VERBATIM = "* -text -eol -filter -ident -working-tree-encoding\n"
_MARKER = re.compile(rb"^(?:<{7}|>{7}) ", re.MULTILINE)
_LEFTOVERS = Leftovers((), Path("/dev/null"))  # as in a lane with no settings and no notes
_NO_SIZE_LIMIT = "--max-file-mb=1000000"


class Replayed(Struct, frozen=True, kw_only=True):
    commits: int
    tasks: int  # the other commits change nothing, or only what is set aside
    longest_chain: int
    set_aside: dict[str, str]  # each path that no task may land, and why; the base has its final form
    wanted_tree: str
    tree: str
    equal: bool
    differing: list[str]
    parked: dict[str, str | None]
    result: Result


class _Step(NamedTuple):
    subject: str
    changes: list[Change]


class History:
    """The last first-parent commits of a repository, which is only read."""

    def __init__(self, repository: Path, commits: int) -> None:
        git = Git(repository)
        if not (git_dir := git.ask("rev-parse", "--path-format=absolute", "--git-common-dir")):
            raise LanesError(f"{repository} is not a git repository. Give --replay a clone's folder.")
        options = ("--first-parent", "--no-commit-header", f"--max-count={commits + 1}", "--format=%T %s")
        listing = git.run("rev-list", *options, "HEAD", "--").stdout.decode(errors="replace")
        lines = [line.partition(" ") for line in reversed(listing.split("\n")) if line]
        if len(lines) < 2:
            raise LanesError(f"{repository} has fewer than two commits, so there is nothing to replay.")
        trees = [tree for tree, _, _ in lines]
        self.git_dir, self.base, self.last = Path(git_dir), trees[0], trees[-1]
        self.object_format = git("rev-parse", "--show-object-format")
        with closing(Objects(self.git_dir)) as objects:
            steps = [
                _Step(subject, list(objects.changes(before, after)))
                for before, (after, _, subject) in zip(trees, lines[1:], strict=False)
            ]
            changes = [change for step in steps for change in step.changes]
            self._files = {change.raw_path for change in changes}
            refused = {change: why for change in changes if (why := _refusal(change, objects))}
            aside = {self._claim(change) for change in refused}
            self.preset = [
                each for each in objects.changes(self.base, self.last) if self._claim(each) in aside
            ]
        self.commits = len(steps)
        self.set_aside = {change.path: why for change, why in refused.items()}
        kept = (_Step(subject, [c for c in own if self._claim(c) not in aside]) for subject, own in steps)
        self.steps = [step for step in kept if step.changes]
        if not self.steps:
            raise LanesError(f"The last commits of {repository} change nothing that a task could. Try more.")

    def _claim(self, change: Change) -> bytes:
        """Its path, or the folder above it that at some time is a file."""
        parts = change.raw_path.split(b"/")
        paths = (b"/".join(parts[:length]) for length in range(1, len(parts)))
        return next((path for path in paths if path in self._files), change.raw_path)

    def blockers(self) -> Iterator[list[int]]:
        """For each step, the latest earlier steps to touch its files."""
        last: dict[bytes, int] = {}
        for number, step in enumerate(self.steps):
            claims = set(map(self._claim, step.changes))
            yield sorted({last[claim] for claim in claims if claim in last})
            last |= dict.fromkeys(claims, number)


def _refusal(change: Change, objects: Objects) -> str | None:
    """Why lanes would not let an agent land this change."""
    old, new = change.old, change.new
    if change.path.partition("/")[0] == SETTINGS_FILE:
        return "protected"
    if any(entry and entry.mode == GITLINK_MODE for entry in (old, new)):
        return "a submodule"
    if new and not old and not _LEFTOVERS.work_among([change.path], is_tracked=lambda _: False):
        return "a dependency or a cache"
    markers = len(_MARKER.findall(objects.read(new.oid))) if new else 0
    if markers and markers > (len(_MARKER.findall(objects.read(old.oid))) if old else 0):
        return "conflict markers"
    return None


def replay(history: History, lanes: int) -> Replayed:
    blockers, depths = list(history.blockers()), list[int]()
    for earlier in blockers:
        depths.append(1 + max((depths[number] for number in earlier), default=0))
    with open_scratch_repo(history.object_format) as repo:
        ids = [f"{number}_{commit}" for number, commit in enumerate(_copy(history, repo), 1)]
        repo.set_agent(_AGENT)
        repo.import_tasks(
            Task(
                id=task_id,
                title=one_line(step.subject) or "A commit with no subject",
                blocked_by=tuple(ids[number] for number in earlier),
                allow_test_changes=True,
            )
            for task_id, step, earlier in zip(ids, history.steps, blockers, strict=True)
        )
        measured = drain_board(repo, lanes, f"--target={_TARGET}", _NO_SIZE_LIMIT)
        tree = repo.git("rev-parse", f"{_TARGET}^{{tree}}")
        with Board(repo.layout) as board, closing(Objects(repo.layout.git_dir)) as objects:
            parked = {task.label: task.reason for task in board.tasks(status=Status.PARKED)}
            differing = [change.path for change in objects.changes(tree, history.last)]
    return Replayed(
        commits=history.commits,
        tasks=len(ids),
        longest_chain=max(depths),
        set_aside=history.set_aside,
        wanted_tree=history.last,
        tree=tree,
        equal=tree == history.last,
        differing=differing,
        parked=parked,
        result=result_of("lanes", lanes, measured.timing({}), []),
    )


def _copy(history: History, repo: ScratchRepo) -> list[str]:
    """Gives the repository its base as the target, and returns a commit for each step."""
    git, git_dir = repo.git, repo.layout.git_dir
    (git_dir / "info").mkdir(exist_ok=True)
    (git_dir / "info" / "attributes").write_text(_VERBATIM)
    git("config", "merge.directoryRenames", "false")  # history says where each file goes
    alternates = git_dir / "objects" / "info" / "alternates"
    alternates.write_bytes(bytes(history.git_dir / "objects") + b"\n")
    records = [
        commit_record("wanted", _whole_tree(history.last)),
        commit_record(_SCRIPT, _whole_tree(history.base) + _edits(history.preset)),
        *(commit_record(_SCRIPT, _edits(step.changes)) for step in history.steps),
    ]
    git("fast-import", "--quiet", stdin=b"".join(records))
    git("repack", "-a", "-d", "-q", "--window=0")
    alternates.unlink()
    base, *commits = git("rev-list", "--reverse", _SCRIPT, "--").split()
    git("update-ref", f"refs/heads/{_TARGET}", base)
    return commits


def _whole_tree(tree: str) -> bytes:
    return f'M 040000 {tree} ""\n'.encode()


def _edits(changes: Sequence[Change]) -> bytes:
    """Deletions come first, since a file may take a folder's name."""
    lines = []
    for change in sorted(changes, key=lambda each: each.new is not None):
        path = b'"%s"' % re.sub(rb'[\0-\x1f"\\]', lambda found: b"\\%03o" % found[0][0], change.raw_path)
        new = change.new
        lines.append(b"M %s %s %s\n" % (new.mode, new.oid.encode(), path) if new else b"D %s\n" % path)
    return b"".join(lines)

"""A repository's last commits, as steps that tasks can take."""

import re
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from lanes.bench.scratch_repo import ScratchRepo, commit_record
from lanes.git.command import Git
from lanes.git.objects import GITLINK_MODE, Change, Objects
from lanes.lane.worktree.leftovers import Leftovers
from lanes.model.errors import LanesError
from lanes.model.settings import SETTINGS_FILE

_VERBATIM = "* -text -eol -filter -ident -working-tree-encoding\n"
_MARKER = re.compile(rb"^(?:<{7}|>{7}) ", re.MULTILINE)
_LEFTOVERS = Leftovers((), Path("/dev/null"))  # as in a lane with no settings and no notes


class Step(NamedTuple):
    subject: str
    changes: list[Change]


class History:
    """The last first-parent commits of a repository, which is only read.

    Some changes could never land from a lane, such as one to a submodule. Their paths are set aside: no step
    touches them, and the base gets their final form from `preset`.
    """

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
                Step(subject, list(objects.changes(before, after)))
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
        kept = (Step(subject, [c for c in own if self._claim(c) not in aside]) for subject, own in steps)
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

    def copy_to(self, repo: ScratchRepo) -> str:
        """Gives the repository every file that the steps need, and returns the commit before them."""
        git, git_dir = repo.git, repo.layout.git_dir
        (git_dir / "info").mkdir(exist_ok=True)
        (git_dir / "info" / "attributes").write_text(_VERBATIM)
        git("config", "merge.directoryRenames", "false")  # history says where each file goes
        alternates = git_dir / "objects" / "info" / "alternates"
        alternates.write_bytes(bytes(self.git_dir / "objects") + b"\n")
        records = [
            commit_record("wanted", _whole_tree(self.last)),
            commit_record("history", _whole_tree(self.base) + edits(self.preset)),
            *(commit_record("history", edits(step.changes)) for step in self.steps),
        ]
        git("fast-import", "--quiet", stdin=b"".join(records))
        git("repack", "-a", "-d", "-q", "--window=0")
        alternates.unlink()
        return git("rev-parse", f"refs/heads/history~{len(self.steps)}")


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


def _whole_tree(tree: str) -> bytes:
    return f'M 040000 {tree} ""\n'.encode()


def quoted(path: bytes) -> bytes:
    return b'"%s"' % re.sub(rb'[\0-\x1f"\\]', lambda found: b"\\%03o" % found[0][0], path)


def edits(changes: Sequence[Change]) -> bytes:
    """For `git fast-import`. Deletions come first, since a file may take a folder's name."""
    lines = []
    for change in sorted(changes, key=lambda each: each.new is not None):
        path, new = quoted(change.raw_path), change.new
        lines.append(b"M %s %s %s\n" % (new.mode, new.oid.encode(), path) if new else b"D %s\n" % path)
    return b"".join(lines)

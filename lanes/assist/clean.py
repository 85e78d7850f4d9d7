"""Finds what runs left behind, and removes it. Work that has not landed stays unless it is asked for."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal

from msgspec import Struct

from lanes.assist.work_refs import keep_done_work, unneeded_refs
from lanes.board.store import Board
from lanes.git.command import Git
from lanes.lane.journal import Journal
from lanes.lane.lock import WorkerLock
from lanes.lane.site import worktrees_folder
from lanes.lane.worktree.disk import remove
from lanes.lane.worktree.registration import LOCK_REASON
from lanes.model.attempts import Attempt
from lanes.model.errors import LanesError
from lanes.model.layout import Layout
from lanes.model.tasks import FINISHED
from lanes.model.text import one_line
from lanes.process.files import LockFile, is_locked
from lanes.report.records.folder import board_latest

_RUN = re.compile(r"\d{8}-\d{6}-\d+")
_WORKER = re.compile(r"(?:lane|checker)-\d+")


class Item(Struct, frozen=True):
    kind: Literal["lane", "files", "run", "ref"]
    name: str  # a path, or a ref
    unlanded: str | None = None  # what work would go with it


def survey(board: Board, keep_runs: int) -> list[Item]:
    """Call with the run's lock held."""
    layout, attempts = board.layout, board.attempts(long_answers=False)
    if any(map(is_locked, layout.workers.glob("*.lock"))):
        raise LanesError(
            "A lane is still at work, for a run that was killed or for `lanes doctor`. Let it end."
        )
    refs = (Item("ref", *pair) for pair in unneeded_refs(board, attempts))
    return [*_lanes(layout), *_runs(board, attempts, keep_runs), *refs]


def remove_items(board: Board, items: list[Item]) -> None:
    layout = board.layout
    keep_done_work(board, {item.name for item in items if item.kind == "ref" and not item.unlanded})
    admins = _registered(layout)
    for item in items:
        path = Path(item.name)
        if item.kind == "lane":
            with LockFile(layout.worktrees_lock):
                for admin in admins.get(path, ()):
                    remove(admin)
            if not _belongs_to_another_repository(layout, path):
                _remove_lane(path)
        elif item.kind != "ref":
            remove(path)
    for folder in {Path(item.name).parent for item in items if item.kind in ("lane", "files")}:
        with suppress(OSError):
            if os.listdir(folder) == ["notes"]:
                remove(folder)
    if refs := [item.name for item in items if item.kind == "ref"]:
        commands = "".join(f"delete {ref}\n" for ref in refs)
        Git(layout.checkout)("update-ref", "--stdin", stdin=os.fsencode(commands))


def _registered(layout: Layout) -> dict[Path, list[Path]]:
    """Each lane that git knows, with git's folders for it. Those of a repository that moved are elsewhere."""
    found: dict[Path, list[Path]] = {}
    for admin in layout.git_dir.glob("worktrees/*"):
        with suppress(OSError):
            if (admin / "locked").read_bytes().strip() == LOCK_REASON.encode():
                link = admin / os.fsdecode((admin / "gitdir").read_bytes().rstrip(b"\n"))
                found.setdefault(Path(os.path.normpath(link)).parent, []).append(admin)
    return {path: admins for path, admins in found.items() if _WORKER.fullmatch(path.name)}


def _belongs_to_another_repository(layout: Layout, lane: Path) -> bool:
    """A copied repository still lists the original's lanes, which it must not remove."""
    with suppress(OSError):
        link = (lane.parent / "notes" / lane.name / "link").read_bytes()
        admin = (lane / os.fsdecode(link.removeprefix(b"gitdir: ").rstrip(b"\n"))).resolve()
        return admin.exists() and not admin.is_relative_to(layout.git_dir)
    return False


def _remove_lane(path: Path) -> None:
    notes = path.parent / "notes"
    link = notes / f"{path.name}.temp"
    if link.is_symlink() and link.readlink().name.startswith("lanes-"):
        remove(link.readlink())
    for each in (path, notes / path.name, link):
        remove(each)


def _lanes(layout: Layout) -> Iterator[Item]:
    folder = worktrees_folder(layout)
    for path in sorted({*_registered(layout), *folder.glob("lane-*"), *folder.glob("checker-*")}):
        if not _WORKER.fullmatch(path.name):
            yield Item("files", str(path), "files that could not be committed")
        elif path.name.startswith("checker"):
            yield Item("lane", str(path))
        else:
            number = int(path.name.partition("-")[2])
            journal = Journal(layout, number).read()
            WorkerLock(layout, number).clean_up_if_free()
            task = journal.begun.job.task if journal.begun and not journal.result else None
            unsaved = f"unsaved work of {one_line(task.id)}, which a run saves" if task else None
            if journal.damage:
                unsaved = "files whose journal cannot be read"
            yield Item("lane", str(path), unsaved)


def _runs(board: Board, attempts: list[Attempt], keep: int) -> Iterator[Item]:
    layout = board.layout
    unfinished = {task.id for task in board.tasks() if task.status not in FINISHED}
    needed = {attempt.run_id: attempt.task_id for attempt in attempts if attempt.task_id in unfinished}
    runs = sorted((run for run in layout.records.glob("runs/*") if _RUN.fullmatch(run.name)), reverse=True)
    for run in reversed(runs[keep:]):
        if run.resolve() != board_latest(layout).resolve() or not keep:
            task_id = needed.get(run.name)
            yield Item("run", str(run), task_id and f"logs of {one_line(task_id)}, which is not done")

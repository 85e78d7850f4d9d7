"""The board's file: its size, its disk, damage to it, and the way back."""

import shlex
import sqlite3
from contextlib import closing

import pytest

from lanes.actions.verify import NOTES
from lanes.board import disk, edits, restoring, store
from lanes.board.store import Board
from lanes.model.agents import AgentReport, Ending
from lanes.model.attempts import Attempt, Progress, Purpose
from lanes.model.errors import LanesError
from lanes.model.layout import Layout
from lanes.model.tasks import Status, Task
from tests.run.overnight.aftermath import until

ANSWER = "A long answer. " * 20_000


@pytest.fixture
def layout(tmp_path):
    """Of a board with a row of each kind."""
    layout = Layout(tmp_path, tmp_path / ".git")
    with Board(layout) as board:
        edits.create(board, Task(id="a", title="One"))
        edits.create(board, Task(id="b", title="Two"))
        edits.mark(board, "a", Status.DONE, ANSWER)
        board.set_progress("b", Progress(repairs=1))
        names = dict.fromkeys(("run_id", "agent", "program", "base", "prompt", "log"), "")
        report = AgentReport(ending=Ending.FINISHED, response=ANSWER)
        board.put_attempt(
            Attempt(
                id="a-1",
                task_id="a",
                number=1,
                purpose=Purpose.FIRST,
                lane=1,
                started_at=0,
                report=report,
                **names,
            )
        )
        board.set_note("reverts", ["b"])
        board.store_passing_verdict("0" * 32)
    return layout


def read_all(board):
    return board.entries(), board.attempts(), board.note("reverts", list[str])


def test_an_answer_is_stored_once(layout):
    assert layout.board.stat().st_size < 1.5 * len(ANSWER)
    with Board(layout) as board:
        assert board.task("a").response == board.attempt("a-1").report.response == ANSWER
        (unread,) = board.attempts(long_answers=False)
        assert len(unread.report.response) < 100
        # An answer that looks like a reference to another is still itself.
        edits.edit(board, "b", response=unread.report.response)
        assert board.task("b").response == unread.report.response


@pytest.mark.parametrize("has_backup", [True, False])
@pytest.mark.parametrize(
    ("statement", "fault"),
    [
        ("UPDATE tasks SET task = 7 WHERE id = 'b'", "task b differs"),
        ("UPDATE tasks SET progress = x'7b22ff' WHERE id = 'b'", "progress of task b"),
        ("UPDATE attempts SET attempt = replace(attempt, 'first', 'fist')", "attempt a-1"),
        ("UPDATE attempts SET task_id = 'b'", "attempt a-1"),
        ("UPDATE history SET hash = x'ff' WHERE seq = 2", "history entry 2"),
        ("UPDATE notes SET value = '{}'", "note reverts"),
        ("UPDATE passes SET key = 'junk'", "remembered verdict"),
        ("UPDATE answers SET answer = x'ff'", "answer of task a"),
        ("DELETE FROM answers", "answer of task a"),
    ],
)
def test_any_damaged_row_is_named_and_mended(layout, statement, fault, has_backup):
    with Board(layout) as board:
        before = read_all(board)
    with closing(sqlite3.connect(layout.board, isolation_level=None)) as db:
        db.execute(statement)
    with Board(layout) as board:
        (found,) = board.verify(NOTES)[1]
        assert fault in found
        try:
            read_all(board)
        except LanesError as error:
            assert str(error).endswith("lanes task restore")
    if not has_backup:
        next(layout.backups.iterdir()).unlink()
    restoring.restore(layout, NOTES, None)
    with Board(layout) as board:
        assert board.verify(NOTES)[1] == []
        after = read_all(board)
    assert after == before if has_backup else [task.title for task, _ in after[0]] == ["One", "Two"]


def test_the_command_in_the_error_brings_the_board_back(project):
    def follow(said):
        project.lanes(*shlex.split(said.splitlines()[0].rpartition(": lanes ")[2]))

    path = project.path / ".git/lanes/board.sqlite3"
    project.lanes("task", "create", "Typed")
    path.write_bytes(damaged := path.read_bytes()[:6000])
    follow(project.lanes("task", "list", code=1).stderr)
    assert list(project.tasks()) == ["typed"]
    assert [kept.read_bytes() for kept in path.parent.glob(f"replaced-*/{path.name}")] == [damaged]

    # Starting afresh leaves the old board's backup alone.
    path.write_bytes(b"")
    said = project.lanes("task", "verify", code=1).stderr
    project.lanes("task", "create", "Afresh")
    follow(said)
    assert list(project.tasks()) == ["typed"]


def test_a_damaged_file_does_not_replace_its_backup(layout):
    layout.board.write_bytes(layout.board.read_bytes().replace(b"attempt BLOB", b"attempx BLOB"))
    with Board(layout) as board:
        edits.edit(board, "b", response=ANSWER + "More")
    restoring.restore(layout, NOTES, None)
    with Board(layout) as board:
        assert board.attempt("a-1").report.response == ANSWER


def test_a_run_renews_the_backup_while_it_goes_on(layout, monkeypatch):
    monkeypatch.setattr(store, "_BACKUP_SECONDS", 0)
    next(layout.backups.iterdir()).unlink()
    with Board(layout, by="run") as board:
        edits.edit(board, "b", priority=1)
        until(lambda: list(layout.backups.glob("board-*")))


def test_a_large_board_is_not_copied_for_one_change(layout):
    (copy,) = layout.backups.iterdir()
    with Board(layout) as board:
        edits.edit(board, "b", priority=1)
        first = copy.stat().st_ino
    assert copy.stat().st_ino == first
    with Board(layout) as board:
        edits.edit(board, "b", response=ANSWER + "More")
    assert copy.stat().st_ino != first


@pytest.mark.parametrize(
    ("mount", "refused"),
    [("nfs4 rw", "nfs4"), ("fuse.sshfs rw", "fuse.sshfs"), ("9p rw,dcache=1000", None), ("btrfs rw", None)],
)
def test_a_network_disk_is_refused_by_name(tmp_path, monkeypatch, mount, refused):
    home = tmp_path.resolve() / "my home"
    (tmp_path / "mounts").write_text(
        f"a / ext4 rw 0 0\nb {home.parent}/my nfs rw 0 0\nc {home.parent}/my\\040home {mount} 0 0\n"
    )
    monkeypatch.setattr(disk, "_MOUNTS", tmp_path / "mounts")
    layout = Layout(home, home / ".git")
    if refused:
        with pytest.raises(LanesError, match=f"my home, which is a network file system \\({refused}\\)"):
            Board(layout)
        layout.git_dir.mkdir(parents=True)
        (tmp_path / "local").mkdir()
        layout.state.symlink_to(tmp_path / "local")
    Board(layout).close()

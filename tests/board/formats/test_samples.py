"""Public files import with the counts that their index gives."""

import shutil

from lanes.board.importing import import_file
from tests.board.samples import FOLDER, each_sample


@each_sample
def test_counts(workdir, sample):
    imported = import_file(workdir.board, FOLDER / sample["file"])
    finished = sum(task.status in ("done", "cancelled") for task in imported.tasks)
    assert (imported.format, len(imported.tasks)) == (sample["format"], sample["tasks"])
    assert (finished, len(imported.tasks) - finished) == (sample["done"], sample["open"])
    assert imported.dependencies == (sample["dependencies"] or 0)


@each_sample
def test_write_back_finishes_every_task_or_touches_nothing(workdir, sample):
    top = "/".join(sample["file"].split("/")[:2])
    shutil.copytree(FOLDER / top, workdir.path / top)
    tasks = workdir.load(sample["file"]).tasks
    with workdir.board.rolled_back():
        assert workdir.finish(*(task.id for task in tasks if task.status in ("todo", "backlog"))) == []
    again = workdir.load(sample["file"])
    assert again.created == 0
    if sample["format"] in ("beads", "gh-issues"):
        assert again.updated == 0
    else:
        assert {task.status for task in again.tasks} <= {"done", "cancelled"}

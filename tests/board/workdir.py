"""A board and a folder of files, in this process, for tests that import too often to start a command."""

from pathlib import Path

from lanes.board import edits
from lanes.board.importing import import_file
from lanes.board.store import Board
from lanes.board.writeback import write_back
from lanes.model.layout import Layout
from lanes.model.tasks import Status


class Workdir:
    def __init__(self, root):
        self.path = Path(root).resolve()
        self.board = Board(Layout(checkout=self.path, git_dir=self.path / ".git"))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.board.close()

    def save(self, name, content):
        """Text, bytes, or a folder as a dict of them. Line endings stay as given."""
        path = self.path / name
        if isinstance(content, dict):
            for inner, each in content.items():
                self.save(Path(name, inner), each)
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def load(self, name, content=None, format_name=None, **options):
        path = self.path / name if content is None else self.save(name, content)
        return import_file(self.board, path, format_name, **options)

    def text(self, name):
        return (self.path / name).read_bytes().decode()

    def finish(self, *task_ids):
        """Marks the tasks done and writes them back. Returns the warnings."""
        return write_back(self.board, [edits.mark(self.board, each, Status.DONE, "ok") for each in task_ids])

    def outline(self):
        """Each task's status and blockers, by its ID."""
        return {task.id: (task.status, *task.blocked_by) for task in self.board.tasks()}

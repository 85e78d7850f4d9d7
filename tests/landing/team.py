"""What a team does to lanes' branches."""

from lanes.board import edits
from lanes.board.store import Board
from lanes.git.discover import find_layout
from lanes.model.tasks import Task

# It runs the task's `do:` lines, and those of a person's prompt.
OBEY = """echo $LANES_TASK_ID >> $SCRATCH/passes; eval "$(sed -n 's/^do: //p' | tail -n 1)" """


def does(name, command=None, after=""):
    return Task(
        id=name, title=name, body=f"do: {command or f'echo {name} > {name}'}", blocked_by=tuple(after.split())
    )


def run(project, *tasks, flags="", code=0):
    """Files the tasks, without the cost of a process, and returns what a run says."""
    with Board(find_layout(project.path)) as board:
        for task in tasks:
            edits.create(board, task)
    return project.lanes("run", *flags.split(), code=code).stdout


def stored(project):
    with Board(find_layout(project.path)) as board:
        return {task.id: task for task in board.tasks()}


def squash(project, branch, message=None, edit=None):
    """With no message, it gets git's own, which indents the trailers."""
    project.git("merge", "-q", "--squash", branch)
    project.write(edit or {})
    project.git("add", "--", "README", *(edit or ()))
    project.git("commit", "-q", *(("-m", message) if message else ("--no-edit",)))


def collect(project):
    project.git("reflog", "expire", "--expire=now", "--all")
    project.git("gc", "-q", "--prune=now")


def add_remote(project):
    project.git("clone", "-q", "--bare", ".", project.root / "origin.git")
    project.git("remote", "add", "origin", project.root / "origin.git")
    project.git("push", "-qu", "origin", "main")


def contents(project, branch="main"):
    names = project.git("ls-tree", "--name-only", branch).split()
    return {name: project.git("show", f"{branch}:{name}") for name in names if name != "README"}

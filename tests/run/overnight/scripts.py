"""Pieces of scripted agents and boards, and ways to follow their run."""

import shutil

from tests.run.overnight.aftermath import until

# Notes its start, and does the task as `assert_drained` expects.
WORK = "echo $LANES_TASK_ID >> $SCRATCH/starts; echo $LANES_TASK_ID > $LANES_TASK_ID"
# Sends on the signal `here`, and waits on `go`.
WAIT = "echo $LANES_TASK_ID > $SCRATCH/here; read _ < $SCRATCH/go"


def named(*names, **fields):
    return [{"id": name, **fields} for name in names]


def numbered(count):
    return named(*(f"t{number}" for number in range(count)))


def while_refs_are_locked(project, body):
    """Returns a PATH whose git runs `body` in the middle of each update of refs, which it gets on stdin."""
    (project.root / "bin/hooks").mkdir(parents=True)
    project.script("bin/hooks/reference-transaction", f"[ $1 = prepared ] || exit 0\n{body}\ntrue")
    # lanes turns hooks off, so this turns one back on.
    project.script(
        "bin/git",
        f"""for word; do shift
            [ "$word" = core.hooksPath=/dev/null ] && word=core.hooksPath={project.root}/bin/hooks
            set -- "$@" "$word"
        done; exec {shutil.which("git")} "$@" """,
    )
    return f"{project.root / 'bin'}:{project.env['PATH']}"


def stop_reason(project):
    return project.record("parallel_runner_status")["stop_reason"]


def await_event(project, kind, **fields):
    def seen():
        try:
            return [event for event in project.events(kind) if fields.items() <= event.items()]
        except (FileNotFoundError, ValueError):  # not begun, or in the middle of a line
            return []

    return until(seen)[0]

"""Boards and scripted agents that need no file outside the repository, so that they run on any executor."""

import json
import os
import select

import psutil


def script_agent(project, body, settings=""):
    """An untracked script in the checkout. `settings` go on from `[run]`."""
    project.write(
        {
            "agent.sh": f"#!/bin/sh\n{body}\n",
            "lanes.toml": '[agents.script]\ncommand = ["./agent.sh"]\n[run]\nservice = "script"\n'
            f"env.SCRATCH = {json.dumps(str(project.scratch))}\n{settings}\n",
        }
    )
    (project.path / "agent.sh").chmod(0o755)


def mixed_board(project):
    """Dependencies, a repair and a conflict. `left` and `right` start together, and both write `shared`."""
    project.commit({"shared": "start\n"})
    script_agent(
        project,
        """
        case $LANES_TASK_ID-$LANES_ATTEMPT in
            left-1) echo > "$SCRATCH/met"; echo left > shared ;;
            right-1) cat "$SCRATCH/met"; echo right > shared ;;
            left-* | right-*) grep -q '<<<<<<<' shared && echo both > shared ;;
            faulty-1) echo draft > faulty; touch broken ;;
            faulty-*) rm broken; echo mended >> faulty ;;
            last-*) cat shared faulty > last ;;
        esac
        echo "did $LANES_TASK_ID"
        """,
        'lanes = 4\ncheck = ["test ! -e broken"]\ncheck_retries = 0',
    )
    os.mkfifo(project.scratch / "met")
    project.board(
        {"id": "left"},
        {"id": "right"},
        {"id": "faulty"},
        {"id": "last", "blocked_by": ["left", "right", "faulty"]},
    )


def attempts(project, task_id):
    return project.record(task_id)["attempts"]


def the_run(started):
    """The `lanes` process itself. On a cluster, what the test started only leads into the user's machine."""
    process = psutil.Process(started.pid)
    return process.children()[0] if process.name() == "nsenter" else process


class Lifeline:
    """An agent that does `exec 9> $SCRATCH/lifeline` holds it, as do its children, until all have ended."""

    def __init__(self, project):
        os.mkfifo(path := project.scratch / "lifeline")
        self._fd = os.open(path, os.O_RDONLY | os.O_NONBLOCK)

    def breaks(self):
        return bool(select.select([self._fd], [], [], 60)[0]) and os.read(self._fd, 1) == b""

"""Pieces of scripted agents and checks, and ways to keep step with them."""

import json
import time

WRITE = 'echo "$LANES_TASK_ID" >> "$SCRATCH/ran"; echo "$LANES_TASK_ID" > "$LANES_TASK_ID.txt"'
KEEP_PROMPT = 'cat > "$SCRATCH/$LANES_TASK_ID-$LANES_ATTEMPT.prompt"'
NOT_BOTH = "! { test -f a.txt && test -f b.txt && echo a and b clash; }"


def together(project, count):
    """Holds each first attempt until `count` of them have started."""
    arrived, go = project.signal("arrived"), project.signal("go")

    def release():
        for _ in range(count):
            arrived.wait()
        go.send(1000)

    return '[ $LANES_ATTEMPT = 1 ] && { echo > "$SCRATCH/arrived"; head -c1 "$SCRATCH/go"; }', release


def wait_for_event(project, kind, matches):
    file = project.path / ".lanes/latest/events.jsonl"
    while True:
        whole_lines = file.read_text().split("\n")[:-1]
        if any(event["event"] == kind and matches(event) for event in map(json.loads, whole_lines)):
            return
        assert project.started[-1].poll() is None, project.started[-1].stdout.read()
        time.sleep(0.02)

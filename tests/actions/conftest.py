import pytest

# It does what the prompt's `do:` lines say, and logs each pass. Each new conversation gets its own ID.
_OBEY = """
prompt=$(cat)
printf '%s\\n' "$prompt" > $SCRATCH/prompt
session=${LANES_RESUME_SESSION:-talk-$LANES_TASK_ID-$LANES_ATTEMPT}
echo $LANES_TASK_ID $session ${LANES_RESUME_SESSION:+resumed} >> $SCRATCH/passes
printf '{"session_id": "%s"}' $session > $LANES_RESULT_FILE
eval "$(printf '%s\\n' "$prompt" | sed -n 's/^do: //p')"
"""


def task(name, script, **fields):
    return {"id": name, "body": f"do: {script}", **fields}


def prompt(project):
    return (project.scratch / "prompt").read_text()


@pytest.fixture
def obedient(project):
    """The project, with that scripted agent."""
    project.agent(_OBEY)
    return project

"""What an agent is told of its earlier attempt."""

import pytest

from lanes.lane.prompt import Files, build_prompt
from lanes.model.attempts import Failure, Gate, Progress, Purpose
from lanes.model.jobs import AttemptJob
from lanes.model.settings import Settings
from lanes.model.tasks import Task


def prompt_after(failure, purpose, conflict):
    progress = Progress(purpose=purpose, failure=failure)
    job = AttemptJob(id="j", attempt_id="a-j", number=2, task=Task(id="a"), progress=progress, base="")
    return build_prompt(job, Settings(), Files(conflict))


@pytest.mark.parametrize("purpose", [Purpose.REPAIR, Purpose.CONFLICT, Purpose.RESUME])
@pytest.mark.parametrize("conflict", ["", "Both changed shared.txt"])
def test_a_failed_gate_is_told_with_or_without_a_conflict(purpose, conflict):
    failure = Failure(gate=Gate.CHECK, summary="`pytest` exited 1", output="expected 200, got 500")
    prompt = prompt_after(failure, purpose, conflict)
    assert "expected 200, got 500" in prompt
    assert ("Both changed shared.txt" in prompt) == bool(conflict)


def test_a_conflict_alone_is_not_called_a_failed_attempt():
    failure = Failure(gate=Gate.CONFLICT, summary="It conflicts in shared.txt")
    assert "last attempt failed" not in prompt_after(failure, Purpose.CONFLICT, "Both changed shared.txt")

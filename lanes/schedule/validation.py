"""Checks that each task's state agrees with what the board says of it. Tests do so after every step."""

from lanes.model.attempts import Stage
from lanes.model.tasks import Status
from lanes.schedule import state as states
from lanes.schedule.dispatch.checkers import Checkers
from lanes.schedule.graph import Node


def validate_task(node: Node, checkers: Checkers) -> None:
    state, progress = node.state, node.progress
    in_progress = node.task.status is Status.IN_PROGRESS
    match state:
        case states.Idle() | states.Behind() | states.Publishing():
            pass  # An edit does not withdraw these, so the board may say anything of them.
        case states.Attempting():
            assert progress.assignment and progress.assignment.job_id == state.assignment.job_id, node
            assert in_progress or state.withdrawn, node
        case states.AwaitingCheck() | states.Checking():
            assert in_progress and progress.stage is Stage.GATES, node
            assert progress.work == state.presubmit.work, node
            assert not isinstance(state, states.Checking) or checkers.is_checking(state.job_id), node
        case states.AwaitingJudge() | states.Judging():
            assert in_progress and progress.stage is Stage.GATES, node
            assert progress.work == state.review.presubmit.work, node
        case states.Yielding() | states.Queued() | states.Suspected() | states.Cleared() | states.Landing():
            assert in_progress and progress.stage is Stage.LANDING and progress.work, node
        case states.Deferred():
            assert in_progress and progress.stage is Stage.GATES and progress.work, node
        case states.Held():
            assert in_progress and node.task.reason, node
        case states.Cancelling(previous=previous):
            assert isinstance(previous, states.Judging) or checkers.is_checking(previous.job_id), node

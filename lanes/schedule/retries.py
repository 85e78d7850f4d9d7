"""What follows a failure: repair, then resample, then escalate, then park."""

import re

from msgspec.structs import replace

from lanes.model.attempts import Failure, Gate, Handover, Progress, Purpose, Stage
from lanes.model.settings import Settings
from lanes.model.text import listed

MOST_RACES = 5
_LONGEST_RESPONSE = 4000  # in a handover


def next_retry(
    progress: Progress, failure: Failure, settings: Settings, successor: str | None
) -> Progress | None:
    """The progress with which the task tries again, or None to park it.

    Conflicts and other lost races have allowances of their own. `successor` is the agent to escalate to, if
    there is one. It gets all of the allowances afresh.
    """
    again = replace(progress, stage=Stage.AGENT, failure=failure, rejected=failure.gate is Gate.JUDGE)
    if failure.final or progress.manual_request:
        return None
    if failure.gate is Gate.CONFLICT:
        if progress.conflicts < settings.conflicts:
            return replace(again, purpose=Purpose.CONFLICT, conflicts=progress.conflicts + 1)
    elif failure.lost_race and settings.repairs and progress.races < MOST_RACES:
        return replace(again, purpose=Purpose.REPAIR, races=progress.races + 1)
    elif progress.repairs < settings.repairs and not _would_be_wasted(progress, failure):
        return replace(again, purpose=Purpose.REPAIR, repairs=progress.repairs + 1)
    clean = Progress(
        tried=progress.tried,
        escalated_to=progress.escalated_to,
        handovers=progress.handovers,
        broke=progress.broke,
        exchanges=progress.exchanges,
    )
    if progress.resamples < settings.resamples and not progress.needs_its_work:
        return replace(
            clean, purpose=Purpose.RESAMPLE, repairs=settings.repairs, resamples=progress.resamples + 1
        )
    if not successor:
        return None
    if progress.needs_its_work:
        clean = replace(
            clean, work=progress.work, failure=failure, rejected=again.rejected, feedback=progress.feedback
        )
    handovers = (*progress.handovers, *_handover(progress, failure))
    return replace(clean, purpose=Purpose.ESCALATE, escalated_to=successor, handovers=handovers)


def _handover(progress: Progress, failure: Failure) -> tuple[Handover, ...]:
    if not progress.tried:
        return ()
    handover = Handover(agent=progress.tried[-1], failure=failure)
    if work := progress.work:
        commit = work.commit if work.paths else None
        handover = replace(handover, response=work.response[-_LONGEST_RESPONSE:], commit=commit)
    return (handover,)


def _would_be_wasted(progress: Progress, failure: Failure) -> bool:
    """Whether another repair is pointless.

    It is after one that changed nothing, unless a check now fails differently: that repair may have been
    shown a flake.
    """
    shown, is_check = progress.failure, failure.gate in (Gate.CHECK, Gate.TASK_CHECK)
    if failure.beyond_repair or _is_refused_again(progress, failure):
        return True
    return progress.repair_changed_nothing and not (is_check and shown and _gist(shown) != _gist(failure))


def _is_refused_again(progress: Progress, failure: Failure) -> bool:
    """An agent that was told of a rule and broke it in the same way again needs a person's waiver."""
    shown = progress.failure
    is_rule = failure.gate in (Gate.PROTECT, Gate.SCOPE, Gate.TESTS) and progress.purpose is Purpose.REPAIR
    return is_rule and shown is not None and shown.summary == failure.summary


def _gist(failure: Failure) -> object:
    """What identifies a failure: its tests, or its summary without the times and counts that vary."""
    return {test.id for test in failure.tests} or re.sub(r"\d+", "", failure.summary)


def diagnosis(progress: Progress, failure: Failure, attempts: int) -> str:
    """The reason that a person is shown for a parked task."""
    parts = [failure.summary.rstrip(".")]
    if failure.lost_race:
        parts.append("It passes by itself")
    if failure.clashed_with:
        parts.append(f"Landed meanwhile: {listed(failure.clashed_with)}")
    if attempts > 1 and progress.tried:
        parts.append(f"{attempts} attempts by {listed(list(dict.fromkeys(progress.tried)))}")
    if failure.log:
        parts.append(f"Log: {failure.log}")
    *earlier, last = parts
    return " ".join([*(each if each.endswith(("?", "!")) else f"{each}." for each in earlier), last])

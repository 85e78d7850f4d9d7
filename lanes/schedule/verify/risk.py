"""How likely a change is to turn a check red, as measured in this run.

A risk is the negated logarithm of the chance of passing, so the risks of a batch add up. A check tells most
when it is as likely to pass as to fail, which is at a risk of ln 2, or about 0.7.

Each rate of failure starts as a guess, which counts as some number of observations. Real outcomes are added
to those, and soon outweigh them.
"""

from math import log

from lanes.model.attempts import Purpose
from lanes.schedule.verify.candidates import Change

EVEN_ODDS = 0.7
_HIGHEST_RATE = 0.6
_GUESS_WEIGHT = 12  # observations
_FAILURE_GUESS = 0.08
_CLASH_GUESS, _CLASH_GUESS_WEIGHT = 0.005, 60
_GUESS_WITH_RETESTS = 0.0002  # replaces both guesses, since retests find most culprits cheaply


class _Count:
    def __init__(self) -> None:
        self._failed = 0
        self._seen = 0

    def note(self, *, failed: bool) -> None:
        self._failed += failed
        self._seen += 1

    def risk(self, guess: float, weight: int, likely_failures: int = 0) -> float:
        rate = (self._failed + likely_failures + guess * weight) / (self._seen + likely_failures + weight)
        return -log(1 - min(rate, _HIGHEST_RATE))


class Risks:
    def __init__(self) -> None:
        self._can_retest = False
        self._failures = _Count()
        # By whether the work is a repair. These leave out what reruns traced, which costs no search.
        self._untraced = {False: _Count(), True: _Count()}
        self._clashes = _Count()

    def note_retests(self) -> None:
        self._can_retest = True

    def note_outcome(self, change: Change, *, failed: bool, traced: bool = False) -> None:
        self._failures.note(failed=failed)
        self._untraced[is_repair(change)].note(failed=failed and not traced)

    def note_combination(self, *, clashed: bool) -> None:
        """For a cleared change that had not been checked together with all of the others."""
        self._clashes.note(failed=clashed)

    @property
    def of_failing(self) -> float:
        return self._failures.risk(_FAILURE_GUESS, _GUESS_WEIGHT)

    def of_a_search(self, searches: int) -> dict[bool, float]:
        """The risk that a change fails in a way that needs a search with whole checks.

        The key is whether the change is a repair. Each of the `searches` under way counts as one failure.
        """
        guess = _GUESS_WITH_RETESTS if self._can_retest else _FAILURE_GUESS
        first = self._untraced[False].risk(guess, _GUESS_WEIGHT, searches)
        return {False: first, True: self._untraced[True].risk(min(first, _FAILURE_GUESS), _GUESS_WEIGHT // 2)}

    @property
    def of_clashing(self) -> float:
        return self._clashes.risk(
            _GUESS_WITH_RETESTS if self._can_retest else _CLASH_GUESS, _CLASH_GUESS_WEIGHT
        )


def is_repair(change: Change) -> bool:
    return change.node.progress.purpose is Purpose.REPAIR

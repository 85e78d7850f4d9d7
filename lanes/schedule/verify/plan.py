"""One round of choices for the merge queue: the candidates under way, and the room for more."""

from collections.abc import Iterable

from lanes.model.attempts import Check
from lanes.schedule.verify.candidates import Aim, Candidate, Change, Conviction
from lanes.schedule.verify.evidence import Evidence


class Plan:
    """The strategy, the retests and the culprit search all add to this. The queue then carries it out."""

    def __init__(
        self, evidence: Evidence, tip: str, under_way: list[Candidate], *, checkers: int, depth: int | None
    ) -> None:
        self.tip = tip
        self.under_way = under_way  # with those that this round adds
        self.chosen: list[Candidate] = []
        self.convictions: list[Conviction] = []
        self.checkers = checkers  # that are free
        self.awaits_landing = False  # A suspect cannot be tried until the line has landed.
        self.awaits_control = False  # A suspect cannot be convicted until some check has passed.
        self.wake_at: float | None = None
        self._evidence = evidence
        # What is left of `queue_depth`, which does not count retests.
        self._depth = checkers if depth is None else depth - len(self.whole_checks)

    @property
    def whole_checks(self) -> list[Candidate]:
        return [candidate for candidate in self.under_way if candidate.aim is not Aim.RETEST]

    @property
    def room(self) -> int:
        """How many more whole checks may start."""
        return max(0, min(self.checkers, self._depth))

    def await_landing(self) -> None:
        self.awaits_landing = True

    def await_control(self) -> None:
        self.awaits_control = True

    def wake_by(self, moment: float) -> None:
        self.wake_at = min(moment, self.wake_at or moment)

    def add(
        self,
        aim: Aim,
        changes: Iterable[Change],
        *,
        base: str | None = None,
        checks: tuple[Check, ...] = (),
        tests: tuple[str, ...] = (),
        blocks: tuple[tuple[Change, ...], ...] = (),
    ) -> Candidate:
        moves = self._evidence.moves
        candidate = Candidate(aim, base or self.tip, tuple(changes), moves, checks, tests, blocks)
        self.checkers -= 1
        if aim is not Aim.RETEST:
            self._depth -= 1
        self.under_way.append(candidate)
        self.chosen.append(candidate)
        return candidate

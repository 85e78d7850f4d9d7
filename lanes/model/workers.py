"""Who a worker is: its role, and its place among the workers with that role."""

from enum import StrEnum
from typing import NamedTuple

MOST_LANES = 1000


class Role(StrEnum):
    LANE = "lane"  # Agents work in its worktree.
    CHECKER = "checker"  # It checks merged trees, and no agent ever changes its worktree.


class Worker(NamedTuple):
    role: Role
    ordinal: int  # from 1, within its role

    @classmethod
    def lane(cls, ordinal: int) -> "Worker":
        return cls(Role.LANE, ordinal)

    @classmethod
    def checker(cls, ordinal: int) -> "Worker":
        return cls(Role.CHECKER, ordinal)

    @classmethod
    def from_number(cls, number: int) -> "Worker":
        return cls.lane(number) if number <= MOST_LANES else cls.checker(number - MOST_LANES)

    @property
    def number(self) -> int:
        """Events, records and lock files name a worker by one number, in which checkers follow the lanes."""
        return self.ordinal if self.role is Role.LANE else MOST_LANES + self.ordinal

    @property
    def name(self) -> str:
        return f"{self.role}-{self.ordinal}"


def role_of(number: int) -> Role:
    return Worker.from_number(number).role

"""The ways to land, by their value of the `land` setting."""

from lanes.landing.branch import BranchLander
from lanes.landing.protocol import Lander
from lanes.landing.target import TargetLander

LANDERS: dict[str, type[Lander]] = {"target": TargetLander, "branch": BranchLander}

"""What a pass declares that it may write."""

from pathlib import Path

import pytest

from lanes.agents.child import as_child
from lanes.agents.request import AgentPass
from lanes.agents.state import State
from lanes.model.agents import AgentSpec


@pytest.mark.parametrize(
    ("read_only", "writes"),
    [(False, {"/scratch", "/state", "/lane", "/objects", "/home/cache"}), (True, {"/scratch", "/state"})],
)
def test_only_an_author_may_write_its_worktree(read_only, writes):
    request = AgentPass(
        spec=AgentSpec(allow=("~/cache/", "make", "WebFetch")),
        model=None,
        prompt="",
        directory=Path("/lane"),
        scratch=Path("/scratch"),
        also_writes=(Path("/objects"),),
        env={"HOME": "/home"},
        timeout=1,
        max_turns=1,
        read_only=read_only,
    )
    access = as_child(request, ["agent"], {}, State(folder=Path("/state"))).access
    assert set(map(str, access.writes)) == writes

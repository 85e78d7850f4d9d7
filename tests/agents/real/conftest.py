import pytest

import tests.project
from tests.agents.real.lane import Lane
from tests.agents.real.sealed import VARIABLES, Sealed, unavailable


@pytest.fixture
def real(project, monkeypatch):
    """Makes `project.lanes` and `project.start` run sealed off, with the real programs and the mock API."""
    if reason := unavailable():
        pytest.skip(reason)
    with Sealed(project.env["HOME"]) as sealed:
        project.env |= VARIABLES
        monkeypatch.setattr(tests.project, "LANES", [*sealed.prefix, *tests.project.LANES])
        yield sealed


@pytest.fixture
def lane(project, real):
    return Lane(project, real)

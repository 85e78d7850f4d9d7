import pytest

from tests.agents.stage import Stage


@pytest.fixture
def stage(tmp_path):
    return Stage(tmp_path)

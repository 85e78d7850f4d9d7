import pytest

from tests.board.workdir import Workdir


@pytest.fixture
def workdir(tmp_path):
    with Workdir(tmp_path / "workdir") as made:
        yield made

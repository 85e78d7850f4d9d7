import pytest

from tests.board.desk import Desk


@pytest.fixture
def desk(tmp_path):
    with Desk(tmp_path / "desk") as made:
        yield made

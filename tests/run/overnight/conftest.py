import pytest

from tests.run.overnight.aftermath import kill_everything


@pytest.fixture
def project(project):
    yield project
    kill_everything(project)

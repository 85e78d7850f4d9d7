import pytest

from tests.run.overnight.scripts import WORK


@pytest.fixture
def project(project):
    project.agent(WORK)
    return project

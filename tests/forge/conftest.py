import pytest

from lanes.forge import client
from lanes.forge.github import GitHub
from tests.forge.fake_github import github, github_description  # noqa: F401
from tests.forge.gitea import gitea, gitea_server  # noqa: F401


@pytest.fixture
def no_pauses(monkeypatch):
    monkeypatch.setattr(GitHub, "requirements", GitHub.requirements._replace(write_gap=0))
    monkeypatch.setattr(client, "RETRY_WAITS", (0, 0))

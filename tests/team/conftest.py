from tests.forge.fake_github import github, github_description  # noqa: F401
from tests.forge.gitea import gitea, gitea_server  # noqa: F401

from tests.forge.gitea import gitea, gitea_server  # noqa: F401

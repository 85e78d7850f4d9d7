"""What a hosted repository offers a test, on any forge."""

import time
from contextlib import closing, contextmanager

from msgspec import convert

from lanes.forge.connect import connect
from lanes.model.settings import Settings
from tests.project import Project

WRITERS = ("bot", "maintainer")
USERS = (*WRITERS, "stranger")


def eventually(ask, seconds=30):
    """The first true answer."""
    deadline = time.monotonic() + seconds
    while not (answer := ask()):
        assert time.monotonic() < deadline, "it did not come to pass"
        time.sleep(0.05)
    return answer


class Hosted:
    """A subclass sets `kind`, `url`, `repository`, `remote`, `bare` and `tokens`. Lanes acts as `bot`."""

    def __init__(self, folder):
        self.teammate = Project(folder, "teammate")
        self.teammate.git("config", "user.name", "Maintainer")
        self.is_protected = False
        self._add_origin(self.teammate, "maintainer")

    def _add_origin(self, project, user):
        helper = f"!f() {{ echo username={user}; echo password={self.tokens[user]}; }}; f"
        project.git("config", "--global", "credential.helper", helper)
        project.git("remote", "add", "origin", self.remote)

    def attach(self, project):
        """Pushes the project's main. Returns the `[forge]` table, for the end of lanes.toml."""
        self._add_origin(project, "bot")
        project.git("push", "-q", "-u", "origin", "main")
        project.env["LANES_FORGE_TOKEN"] = self.tokens["bot"]
        return f'[forge]\nkind = "{self.kind}"\nurl = "{self.url}"\nrepository = "{self.repository}"\n'

    @contextmanager
    def connect(self, user="bot", cancel=None, **settings):
        """The client of lanes. A name that is no user's is taken for a token."""
        table = {"kind": self.kind, "url": self.url, "repository": self.repository}
        env = {"LANES_FORGE_TOKEN": self.tokens.get(user, user)}
        with closing(connect(convert({"forge": table, **settings}, Settings), "", env, cancel)) as forge:
            yield forge

    def git(self, *args):
        """Reads the forge's own repository, as in `git("show", "main:README")`."""
        return self.teammate.git(f"--git-dir={self.bare}", *args)

    def commit(self, branch, files, message="Edit", start="main"):
        """A teammate's commit. A new branch begins at `start`. Returns the branch's new commit."""
        if branch == "main" and self.is_protected:
            side = f"teammate-{time.monotonic_ns()}"
            self.commit(side, files, message)
            number = self.open_pull(side, title=message)
            self.make_green(number)
            return self.merge(number, "squash", message=message, delete_branch=True)
        git = self.teammate.git
        git("fetch", "-q", "--prune", "origin")
        if known := [name for name in (branch, start) if git("branch", "-r", "--list", f"origin/{name}")]:
            git("checkout", "-q", "--detach", f"origin/{known[0]}")
        self.teammate.commit(files, message)
        git("push", "-q", "origin", f"HEAD:refs/heads/{branch}")
        return git("rev-parse", "HEAD")

    def make_green(self, number):
        """Gives a pull request the approval and the statuses that main's rule asks for."""
        pull = self.pull(number)
        for context in self.contexts:
            self.set_status(pull["head"]["sha"], "success", context)
        for user in [user for user in ("maintainer", "owner") if user != pull["user"]["login"]][
            : self.approvals
        ]:
            self.review(number, "approve", user=user)

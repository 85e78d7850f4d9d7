"""A real Gitea on loopback. Import both fixtures, `gitea` and `gitea_server`, into a conftest."""

import itertools
import os
import pwd
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

import httpx
import pytest

from tests.forge.hosted import USERS, WRITERS, Hosted, eventually
from tests.project import GIT

PROGRAM = Path(os.environ.get("LANES_TEST_GITEA") or Path(__file__).parents[2] / ".cache/gitea/bin/gitea")
PASSWORD = "made-up-password"
SCOPES = ["write:repository", "write:issue"]  # All that the token of lanes needs.
CONFIG = """\
RUN_USER = {user}
RUN_MODE = prod
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
LOCAL_ROOT_URL = http://127.0.0.1:{port}/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2$1$50
DISABLE_WEBHOOKS = true
[git]
PATH = {git}
[repository]
ROOT = {folder}/repositories
[api]
MAX_RESPONSE_ITEMS = {page}
[queue]
TYPE = channel
BATCH_LENGTH = 1
; With a channel, Gitea now and then leaves a pull request in its check for conflicts for ever.
[queue.pr_patch_checker]
TYPE = level
[indexer]
ISSUE_INDEXER_TYPE = db
[picture]
DISABLE_GRAVATAR = true
ENABLE_FEDERATED_AVATAR = false
[openid]
ENABLE_OPENID_SIGNIN = false
[i18n]
LANGS = en-US
NAMES = English
[log]
LEVEL = Warn
logger.router.MODE =
[repository.signing]
SIGNING_KEY = none
[migrations]
ALLOWED_DOMAINS = example.invalid
"""
SWITCHED_OFF = ("cron", "cron.update_checker", "mailer", "mirror", "federation", "packages", "oauth2")
PAGE = 5  # So that few items fill several pages.


class Server:
    def __init__(self, folder):
        self.folder = folder
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{port}"
        user = pwd.getpwuid(os.getuid()).pw_name
        config = CONFIG.format(user=user, port=port, git=GIT, folder=folder, page=PAGE)
        (folder / "app.ini").write_text(config + "".join(f"[{x}]\nENABLED = false\n" for x in SWITCHED_OFF))
        with open(folder / "log", "w") as log:
            self.process = subprocess.Popen(
                [PROGRAM.resolve(), "--work-path", folder, "--config", folder / "app.ini", "web"],
                env={"PATH": f"{Path(GIT).parent}:/usr/bin:/bin", "HOME": str(folder), "USER": user},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        self.http = httpx.Client(base_url=f"{self.url}/api/v1", trust_env=False, timeout=60)
        self.names = (f"repo{n}" for n in itertools.count(1))
        self.tokens = {}

    def is_up(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        with suppress(httpx.TransportError):
            return self.http.get("/version").is_success

    def add_user(self, name, scopes=SCOPES):
        form = {
            "user_name": name,
            "email": f"{name}@example.invalid",
            "password": PASSWORD,
            "retype": PASSWORD,
        }
        httpx.post(
            f"{self.url}/user/sign_up", data=form, trust_env=False, timeout=60
        )  # The first is the admin.
        self.tokens[name] = self.new_token(name, scopes)

    def new_token(self, user, scopes):
        body = {"name": " ".join(scopes), "scopes": scopes}
        reply = self.http.post(f"/users/{user}/tokens", json=body, auth=(user, PASSWORD))
        return reply.raise_for_status().json()["sha1"]

    def send(self, method, path, user, body=None):
        return self.http.request(
            method, path, json=body, headers={"Authorization": f"token {self.tokens[user]}"}
        )


class Gitea(Hosted):
    """A private repository. Pull requests, issues and comments come as the forge's own JSON."""

    kind = "gitea"

    def __init__(self, server, folder):
        self.server, self.url, self.tokens = server, server.url, server.tokens
        name = next(server.names)
        self.repository = f"owner/{name}"
        self.remote = f"{self.url}/{self.repository}.git"
        self.bare = server.folder / "repositories" / f"{self.repository}.git"
        server.send("POST", "/user/repos", "owner", {"name": name, "private": True}).raise_for_status()
        (self.bare / "hooks/update").unlink()  # It only guards refs/pull, and starts the program once more.
        for user in USERS:
            self.api(
                "PUT", f"/collaborators/{user}", "owner", permission="write" if user in WRITERS else "read"
            )
        super().__init__(folder)

    def api(self, method, path, user="maintainer", /, **body):
        reply = self.server.send(method, f"/repos/{self.repository}{path}", user, body or None)
        assert reply.is_success, f"{method} {path}: {reply.status_code} {reply.text}"
        return reply.json() if reply.content else None

    def _all(self, path):
        pages = (self.api("GET", f"{path}&page={page}") for page in itertools.count(1))
        return [item for page in itertools.takewhile(bool, pages) for item in page]

    def protect(self, approvals=0, contexts=(), up_to_date=False):
        """Nobody may push to main. Call it after `attach`."""
        self.is_protected, self.approvals, self.contexts = True, approvals, contexts
        rule = {"enable_status_check": bool(contexts), "status_check_contexts": list(contexts)}
        rule |= {"required_approvals": approvals, "block_on_outdated_branch": up_to_date}
        self.api("POST", "/branch_protections", "owner", rule_name="main", enable_push=False, **rule)

    def rename(self, name):
        self.api("PATCH", "", "owner", name=name)

    def pulls(self, state="all"):
        """The oldest first."""
        return sorted(self._all(f"/pulls?state={state}"), key=lambda pull: pull["number"])

    def pull(self, number):
        """It waits until Gitea has seen the last push to an open one."""

        def current():
            pull = self.api("GET", f"/pulls/{number}")
            seen = self.git("for-each-ref", "--format=%(objectname)", f"refs/pull/{number}/head")
            pushed = self.git("for-each-ref", "--format=%(objectname)", f"refs/heads/{pull['head']['ref']}")
            return (pull["state"] != "open" or not pushed or pushed == seen == pull["head"]["sha"]) and pull

        return eventually(current)

    def open_pull(self, head, base="main", title="A change", body="", user="maintainer"):
        def opened():  # Gitea learns of a new branch a moment after the push.
            fields = {"head": head, "base": base, "title": title, "body": body}
            reply = self.server.send("POST", f"/repos/{self.repository}/pulls", user, fields)
            return reply.status_code != 404 and reply.raise_for_status().json()["number"]

        return eventually(opened)

    def review(self, number, opinion, body="", lines=(), user="maintainer"):
        """`opinion` is approve, request_changes or comment. Each of `lines` is (path, line, text)."""
        event = {"approve": "APPROVED"}.get(opinion, opinion.upper())
        comments = [{"path": path, "new_position": line, "body": text} for path, line, text in lines]
        fields = {
            "event": event,
            "body": body,
            "comments": comments,
            "commit_id": self.pull(number)["head"]["sha"],
        }
        return self.api("POST", f"/pulls/{number}/reviews", user, **fields)["id"]

    def dismiss(self, number, review):
        self.api("POST", f"/pulls/{number}/reviews/{review}/dismissals", "owner", message="No longer")

    def comment(self, number, body, user="maintainer"):
        self.api("POST", f"/issues/{number}/comments", user, body=body)

    def comments(self, number):
        return self.api("GET", f"/issues/{number}/comments")

    def set_status(self, commit, state, context="ci", description="", url=""):
        """`state` is pending, success, failure or error."""
        self.api(
            "POST",
            f"/statuses/{commit}",
            state=state,
            context=context,
            description=description,
            target_url=url,
        )

    def merge(self, number, method="merge", message=None, delete_branch=False):
        """`method` is merge, squash or rebase. `message` replaces the usual one. Returns the new commit."""
        self.pull(number)
        body = {"Do": method, "delete_branch_after_merge": delete_branch}
        if message:
            body["MergeTitleField"], _, body["MergeMessageField"] = message.partition("\n\n")

        def merged():
            reply = self.server.send(
                "POST", f"/repos/{self.repository}/pulls/{number}/merge", "maintainer", body
            )
            assert reply.is_success or "try again later" in reply.text, f"{reply.status_code} {reply.text}"
            return reply.is_success

        eventually(merged)
        return self.pull(number)["merge_commit_sha"]

    def close(self, number):
        self.api("PATCH", f"/issues/{number}", state="closed")

    def reopen(self, number):
        self.api("PATCH", f"/issues/{number}", state="open")

    def create_issue(self, title, body="", labels=(), blockers=(), user="maintainer"):
        number = self.api("POST", "/issues", user, title=title, body=body)["number"]
        if labels:
            for name in set(labels) - {label["name"] for label in self._all("/labels?")}:
                self.api("POST", "/labels", name=name, color="#888888")
            self.api("POST", f"/issues/{number}/labels", labels=list(labels))
        owner, name = self.repository.split("/")
        for blocker in blockers:
            self.api("POST", f"/issues/{number}/dependencies", owner=owner, repo=name, index=blocker)
        return number

    def issue(self, number):
        return self.api("GET", f"/issues/{number}")


@pytest.fixture(scope="session")
def gitea_server(tmp_path_factory):
    if not PROGRAM.exists():
        pytest.skip("Gitea is not installed. Run scripts/install-forges.")
    server = Server(tmp_path_factory.mktemp("gitea"))
    try:
        eventually(server.is_up, 120)
        for user in ("admin", "owner"):
            server.add_user(user, ["all"])
        for user in USERS:
            server.add_user(user)
        yield server
    finally:
        server.http.close()
        server.process.kill()
        server.process.wait()


@pytest.fixture
def gitea(gitea_server, tmp_path):
    return Gitea(gitea_server, tmp_path / "gitea")

"""A fake GitHub on loopback, over a real bare repository. Import `github` and `github_description`."""

import itertools
import re
import threading
from collections import defaultdict
from copy import deepcopy
from datetime import UTC, datetime
from functools import wraps

import pytest

from tests.forge import openapi
from tests.forge.github_api import Api, Refusal
from tests.forge.hosted import USERS, WRITERS, Hosted
from tests.forge.loopback import serve
from tests.project import Project

_CLOSING = re.compile(r"\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):? +#(\d+)", re.IGNORECASE)
_STATES = {"approve": "APPROVED", "request_changes": "CHANGES_REQUESTED", "comment": "COMMENTED"}
_PROTECTION = """if grep -q ' refs/heads/main$'; then
    echo 'error: GH006: Protected branch update failed for refs/heads/main.' >&2
    exit 1
fi"""


def _now():
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def _user(name):
    return name and {"login": name}  # None is a deleted user.


def _person(method):
    """What a person does happens between two requests, and sees every push so far."""

    @wraps(method)
    def locked(self, *args, **options):
        with self.lock:
            self.notice_pushes()
            return deepcopy(method(self, *args, **options))

    return locked


class GitHub(Hosted):
    """People's methods are those of `tests.forge.gitea.Gitea`. `api` has the requests, limits and faults."""

    kind = "github"
    approvals, contexts, up_to_date = 0, (), False

    def __init__(self, description, folder):
        self.url, self.logs_url = "", ""
        self.repository = "owner/repo"
        self.names = [self.repository]  # The last is its name now.
        self.tokens = {user: f"ghp_made_up_for_{user}" for user in (*USERS, "owner")}
        self.lock, self.ids = threading.RLock(), itertools.count(1000)
        self.api = Api(self, description)
        self.merger = Project(folder, "merger")
        self.bare = folder / "repo.git"
        self.remote = str(self.bare)
        self.merger.git("init", "-q", "--bare", "-b", "main", self.remote)
        self.items, self.logs, self.blocked_by = (
            {},
            {},
            defaultdict(list),
        )  # Items are issues and pull requests.
        self.said, self.reviews, self.lines = defaultdict(list), defaultdict(list), defaultdict(list)
        self.statuses, self.runs = defaultdict(dict), defaultdict(list)
        self.operations = {
            "repos/get": lambda user: {"owner": _user(self.names[-1].split("/")[0])},
            "repos/get-collaborator-permission-level": self._permission,
            "repos/get-combined-status-for-ref": lambda user, sha: {
                "statuses": [*self.statuses[sha].values()]
            },
            "checks/list-for-ref": lambda user, sha: {"check_runs": self.runs[sha][::-1]},
            "actions/download-job-logs-for-workflow-run": self._log,
            "pulls/list": self._list_pulls,
            "pulls/get": lambda user, number: self._pull(number),
            "pulls/create": self._create_pull,
            "pulls/update": lambda user, number, **fields: self._pull(self._update(number, **fields)),
            "pulls/merge": self._merge,
            "pulls/list-reviews": lambda user, number: self.reviews[number],
            "pulls/list-review-comments": lambda user, number: self.lines[number],
            "issues/list-for-repo": self._list_issues,
            "issues/get": lambda user, number: self._issue(number),
            "issues/update": lambda user, number, **fields: self._issue(self._update(number, **fields)),
            "issues/list-comments": lambda user, number: self.said[number],
            "issues/create-comment": self._comment,
            "issues/list-dependencies-blocked-by": lambda user, n: [*map(self._issue, self.blocked_by[n])],
        }
        super().__init__(folder)

    def protect(self, approvals=0, contexts=(), up_to_date=False):
        self.is_protected, self.approvals, self.contexts, self.up_to_date = (
            True,
            approvals,
            contexts,
            up_to_date,
        )
        self.merger.script("repo.git/hooks/pre-receive", _PROTECTION)

    def rename(self, name, owner="owner"):
        self.names.append(f"{owner}/{name}")

    @_person
    def pulls(self, state="all"):
        return [self._pull(pull["number"]) for pull in self._list_pulls(None, state)[::-1]]

    @_person
    def pull(self, number):
        return self._pull(number)

    @_person
    def open_pull(self, head, base="main", title="A change", body="", user="maintainer"):
        return self._create_pull(user, head=head, base=base, title=title, body=body)["number"]

    @_person
    def review(self, number, opinion, body="", lines=(), user="maintainer"):
        pull = self.items[number]
        head, state = pull["head"]["sha"], _STATES.get(opinion, "PENDING")
        review = {"id": next(self.ids), "user": _user(user), "body": body, "state": state, "commit_id": head}
        self.reviews[number].append(review | ({} if state == "PENDING" else {"submitted_at": _now()}))
        for path, line, text in lines:
            diff = self.git("diff", f"{pull['base']['sha']}...{head}", "--", path)
            place = {"path": path, "line": line, "diff_hunk": diff[diff.find("@@") :]}
            self.lines[number].append(
                self._written(user, text) | place | {"pull_request_review_id": review["id"]}
            )
        return review["id"]

    @_person
    def dismiss(self, number, review):
        next(each for each in self.reviews[number] if each["id"] == review)["state"] = "DISMISSED"

    @_person
    def comment(self, number, body, user="maintainer"):
        self._comment(user, number, body)

    @_person
    def comments(self, number):
        return self.said[number]

    @_person
    def set_status(self, commit, state, context="ci", description="", url=""):
        said = {"description": description or None, "target_url": url or None}
        self.statuses[commit][context] = {"context": context, "state": state} | said

    @_person
    def check_run(self, commit, conclusion, name="ci", summary=None, log=None, app="github-actions", suite=1):
        """Without a conclusion it still runs. Gitea's harness has no such method."""
        status = "completed" if conclusion else "in_progress"
        run = {"id": next(self.ids), "name": name, "status": status, "conclusion": conclusion}
        self.runs[commit].append(
            run | {"output": {"summary": summary}, "app": {"slug": app}, "check_suite": {"id": suite}}
        )
        if log:
            self.logs[run["id"]] = log

    @_person
    def merge(self, number, method="merge", message=None, delete_branch=False):
        commit = self._merge("maintainer", number, merge_method=method, message=message)["sha"]
        if delete_branch:
            head, base = (self.items[number][side]["ref"] for side in ("head", "base"))
            for pull in self._list_pulls(None):
                if pull["base"]["ref"] == head:
                    self._update(pull["number"], base=base)
            self.git("update-ref", "-d", f"refs/heads/{head}")
        return commit

    @_person
    def close(self, number):
        self._update(number, state="closed")

    @_person
    def reopen(self, number):
        self._update(number, state="open")

    @_person
    def create_issue(self, title, body="", labels=(), blockers=(), user="maintainer"):
        number = self._add(user, title, body, labels=[{"name": name} for name in labels])
        self.blocked_by[number] = list(blockers)
        return number

    @_person
    def issue(self, number):
        return self._issue(number)

    def notice_pushes(self):
        pulls = self._list_pulls(None)
        branches = self._branches() if pulls else {}
        for pull in pulls:
            head, base = pull["head"], pull["base"]
            if head["ref"] not in branches or base["ref"] not in branches:
                self._update(pull["number"], state="closed")
                continue
            if head["sha"] != branches[head["ref"]]:
                self.git("update-ref", f"refs/pull/{pull['number']}/head", branches[head["ref"]])
            head["sha"], base["sha"] = branches[head["ref"]], branches[base["ref"]]

    def _branches(self):
        lines = self.git("for-each-ref", "--format=%(refname:strip=2) %(objectname)", "refs/heads")
        return dict(line.split() for line in lines.splitlines())

    def _written(self, user, body):
        return {"id": next(self.ids), "user": _user(user), "body": body, "created_at": _now()}

    def _add(self, user, title, body, **fields):
        number = len(self.items) + 1
        url = f"https://github.example.invalid/owner/repo/{'pull' if 'head' in fields else 'issues'}/{number}"
        fields |= {"number": number, "html_url": url, "title": title, "state": "open"}
        self.items[number] = self._written(user, body or None) | fields
        return number

    def _item(self, number):
        if number not in self.items:
            raise Refusal(404, "Not Found")
        return self.items[number]

    def _update(self, number, base=None, **fields):
        item = self._item(number)
        if base:
            if item["state"] != "open" or base not in self._branches():
                raise Refusal(422, "Validation Failed")
            item["base"]["ref"] = base
            self.notice_pushes()
        item.update(fields)
        return number

    def _comment(self, user, number, body):
        self.said[self._item(number)["number"]].append(self._written(user, body))
        return self.said[number][-1]

    def _permission(self, user, name):
        if name not in self.tokens:
            raise Refusal(404, f"{name} is not a user")
        return {"permission": "admin" if name == "owner" else "write" if name in WRITERS else "read"}

    def _log(self, user, job):
        if job not in self.logs:
            raise Refusal(404, "Not Found")
        raise Refusal(302, "", {"Location": f"{self.logs_url}/{job}"})

    def _issue(self, number):
        item = self._item(number)
        issue = {key: item[key] for key in item.keys() - {"head", "base", "merged_at", "merge_commit_sha"}}
        return issue | ({"pull_request": {}} if "head" in item else {})

    def _list_issues(self, user, state="open", direction="desc", labels=""):
        wanted = set(filter(None, labels.lower().split(",")))
        return [
            self._issue(number)
            for number, item in sorted(self.items.items(), reverse=direction == "desc")
            if state in ("all", item["state"]) and wanted <= {each["name"].lower() for each in item["labels"]}
        ]

    def _list_pulls(self, user, state="open", head=None):
        pulls = [item for item in self.items.values() if "head" in item and state in ("all", item["state"])]
        owner = self.names[-1].split("/")[0]
        return [pull for pull in pulls[::-1] if head in (None, f"{owner}:{pull['head']['ref']}")]

    def _create_pull(self, user, head, base, title, body=None):
        branches = self._branches()
        is_open = any((p["head"]["ref"], p["base"]["ref"]) == (head, base) for p in self._list_pulls(user))
        if (
            is_open
            or not {head, base} <= branches.keys()
            or not self.git("rev-list", f"{base}..{head}", "--")
        ):
            raise Refusal(422, "Validation Failed")
        if len(title) > 256 or len(body or "") > 65536:
            raise Refusal(422, "Validation Failed: too long")
        sides = {
            side: {"ref": ref, "sha": "", "repo": {"id": 1}} for side, ref in (("head", head), ("base", base))
        }
        # Until the merge, GitHub names a trial merge here.
        number = self._add(user, title, body, labels=[], merged_at=None, merge_commit_sha="f" * 40, **sides)
        self.notice_pushes()
        return self._pull(number)

    def _pull(self, number):
        if "head" not in (pull := self._item(number)):
            raise Refusal(404, "Not Found")
        state = self._mergeable_state(pull) if pull["state"] == "open" else "unknown"
        return pull | {
            "merged": bool(pull["merged_at"]),
            "mergeable": state != "dirty",
            "mergeable_state": state,
        }

    def _mergeable_state(self, pull):
        head, base = pull["head"]["sha"], pull["base"]["sha"]
        try:
            self.git("merge-tree", "--write-tree", base, head)
        except AssertionError:
            return "dirty"
        if not (self.is_protected and pull["base"]["ref"] == "main"):
            return "clean"
        if self.up_to_date and self.git("rev-list", f"{head}..{base}"):
            return "behind"
        results = {name: status["state"] for name, status in self.statuses[head].items()}
        results |= {run["name"]: run["conclusion"] for run in self.runs[head]}
        reviews = [
            each for each in self.reviews[pull["number"]] if each["state"] not in ("COMMENTED", "PENDING")
        ]
        last = {each["user"]["login"]: each["state"] for each in reviews if each["user"]}
        opinions = [state for user, state in last.items() if user != "stranger"]
        is_approved = opinions.count("APPROVED") >= self.approvals and "CHANGES_REQUESTED" not in opinions
        is_green = all(results.get(name) == "success" for name in self.contexts)
        return "clean" if is_green and (is_approved or not self.approvals) else "blocked"

    def _merge(self, user, number, sha=None, merge_method="merge", message=None):
        pull, git = self._pull(number), self.merger.git
        head, base = pull["head"]["sha"], pull["base"]["sha"]
        if sha not in (None, head):
            raise Refusal(409, "Head branch was modified. Review and try the merge again.")
        if pull["mergeable_state"] not in ("clean", *(("blocked", "behind") if user == "owner" else ())):
            raise Refusal(405, "Pull Request is not mergeable")
        git("fetch", "-q", self.remote, "+refs/heads/*:refs/remotes/origin/*")
        git("checkout", "-q", "--detach", base)
        if merge_method == "rebase":
            git("rebase", "-q", "--force-rebase", base, head)
        elif merge_method == "squash":
            git("merge", "-q", "--squash", head)
            messages = git("log", "--reverse", "--format=* %B", f"{base}..{head}")
            git(
                "commit", "-q", "--allow-empty", "-m", message or f"{pull['title']} (#{number})\n\n{messages}"
            )
        else:
            git("merge", "-q", "--no-ff", "-m", message or f"Merge pull request #{number}", head)
        self.git(
            "fetch", "-q", str(self.merger.path), f"HEAD:refs/heads/{pull['base']['ref']}"
        )  # It runs no hook.
        commit = git("rev-parse", "HEAD")
        self._update(number, state="closed", merged_at=_now(), merge_commit_sha=commit)
        if pull["base"]["ref"] == "main":
            for closed in _CLOSING.findall(f"{pull['body']}\n{git('log', '--format=%B', f'{base}..HEAD')}"):
                self.items.get(int(closed), {})["state"] = "closed"
        return {"sha": commit, "merged": True, "message": "Pull Request successfully merged"}


@pytest.fixture(scope="session")
def github_description():
    if not openapi.FILE.exists():
        pytest.skip("GitHub's description of its API is not installed. Run scripts/install-forges.")
    return openapi.Description()


@pytest.fixture
def github(github_description, tmp_path):
    hub = GitHub(github_description, tmp_path / "github")
    with serve(hub.api.answer) as hub.url, serve(hub.api.answer_for_log) as hub.logs_url:
        yield hub
    assert not hub.api.violations, "\n".join(hub.api.violations)

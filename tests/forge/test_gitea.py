"""What only Gitea has: teams that it tells little about, and its own Actions."""

import pytest

from lanes.forge.protocol import CiState
from tests.forge.gitea import SCOPES
from tests.forge.hosted import eventually

pytestmark = pytest.mark.forges


def test_a_team_that_can_only_read_does_not_count_as_writers(gitea):
    def owner(method, path, **body):
        return gitea.server.send(method, path, "owner", body).raise_for_status()

    def add_team(right, *users):
        units = dict.fromkeys(("repo.code", "repo.pulls", "repo.issues"), right)
        team = owner("POST", "/orgs/acme/teams", name=right, includes_all_repositories=True, units_map=units)
        for user in users:
            owner("PUT", f"/teams/{team.json()['id']}/members/{user}")

    def writers(token):
        with gitea.connect(token) as forge:
            return [user for user in ("maintainer", "stranger") if forge.can_write(user)]

    owner("POST", "/orgs", username="acme")
    owner("POST", "/orgs/acme/repos", name="shop", private=True)
    gitea.repository = "acme/shop"
    add_team("write", "bot", "maintainer")
    assert writers("bot") == ["maintainer"]
    add_team("read", "stranger")
    assert writers("bot") == []  # Gitea does not tell this token who is in which team.
    assert writers(gitea.server.new_token("bot", [*SCOPES, "read:organization"])) == ["maintainer"]
    assert writers("owner") == ["maintainer"]


def test_a_failed_job_of_actions_comes_with_its_log(gitea):
    headers = {}

    def runner(call, **body):
        url = f"{gitea.url}/api/actions/runner.v1.RunnerService/{call}"
        return gitea.server.http.post(url, json=body, headers=headers).raise_for_status().json()

    workflow = "on: push\njobs:\n  test:\n    runs-on: any\n    steps:\n      - run: make\n"
    head = gitea.commit("main", {".gitea/workflows/ci.yml": workflow})
    token = gitea.api("POST", "/actions/runners/registration-token", "owner")["token"]
    registered = runner("Register", name="runner", token=token, labels=["any"])["runner"]
    headers |= {"x-runner-uuid": registered["uuid"], "x-runner-token": registered["token"]}
    task = eventually(lambda: runner("FetchTask").get("task"))["id"]
    runner(
        "UpdateLog", taskId=task, rows=[{"time": "2026-01-01T00:00:00Z", "content": "1 failed"}], noMore=True
    )
    runner("UpdateTask", state={"id": task, "result": "RESULT_FAILURE"})
    [run] = gitea.api("GET", "/actions/runs", "owner")["workflow_runs"]
    for user, has_log in (("owner", True), ("bot", run["id"] == run["run_number"])):
        with gitea.connect(user) as forge:
            [check] = forge.ci_checks(head)
            assert check.state is CiState.FAILED and check.url.startswith(gitea.url)
            assert forge.ci_log(check) == ("1 failed\n" if has_log else "")

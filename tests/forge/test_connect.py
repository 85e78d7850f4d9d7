"""Finding the forge and its token. Nothing here sends a request."""

import subprocess
import sys
import tomllib

import pytest

from lanes.forge.address import find_address
from lanes.forge.connect import connect, find_token
from lanes.model.errors import LanesError
from lanes.model.settings import ForgeSettings, Settings

GITHUB = "https://api.github.com"
GITEA = {"kind": "gitea"}


@pytest.mark.parametrize(
    ("remote", "table", "api"),
    [
        ("https://github.com/acme/shop", {}, GITHUB),
        ("https://me:secret@www.GitHub.com/acme/shop.git/", {}, GITHUB),
        ("git@github.com:acme/shop.git", {}, GITHUB),
        ("github.com:/acme/shop", {}, GITHUB),
        ("ssh://git@ssh.github.com:443/acme/shop.git", {}, GITHUB),
        ("work:acme/shop", {"url": "https://api.github.com/"}, GITHUB),
        ("/srv/shop.git", {"url": "https://github.com", "repository": "acme/shop"}, GITHUB),
        ("acme@acme.ghe.com:acme/shop.git", {}, "https://api.acme.ghe.com"),
        ("git@git.test:acme/shop.git", {"kind": "github"}, "https://git.test/api/v3"),
        (
            "git@git.test:acme/shop",
            {"kind": "github", "url": "https://web.test/api/v3/"},
            "https://web.test/api/v3",
        ),
        ("https://codeberg.org/acme/shop.git", {}, "https://codeberg.org/api/v1"),
        ("git@gitea.com:acme/shop.git", {}, "https://gitea.com/api/v1"),
        ("http://me:secret@git.test:3000/a/b/acme/shop.git", GITEA, "http://git.test:3000/a/b/api/v1"),
        ("ssh://git@git.test:2222/srv/acme/shop.git", {"kind": "forgejo"}, "https://git.test/api/v1"),
        ("http://[::1]:3000/acme/shop", GITEA, "http://[::1]:3000/api/v1"),
        (
            "git@git.test:acme/shop",
            GITEA | {"url": "https://me:secret@web.test/git"},
            "https://web.test/git/api/v1",
        ),
    ],
)
def test_the_api_and_the_repository_come_from_the_remote(remote, table, api):
    address = find_address(ForgeSettings(**table), remote)
    kind = "gitea" if api.endswith("/v1") else "github"
    assert (address.kind, address.api, address.repository) == (kind, api, "acme/shop")


@pytest.mark.parametrize(
    ("remote", "url", "repository"),
    [
        ("https://me:secret@git.test/acme/shop.git", "https://git.test", "acme/shop"),
        ("https://github.com.test/acme/shop", "https://github.com.test", "acme/shop"),
        ("https://github.com/shop", "https://github.com", "OWNER/NAME"),
        ("https://me:secret/x@git.test/acme/shop", "https://git.example.com", "OWNER/NAME"),
        ("../acme/shop.git", "https://git.example.com", "OWNER/NAME"),
        ("file:///acme/shop.git", "https://git.example.com", "OWNER/NAME"),
        ("", "https://git.example.com", "OWNER/NAME"),
    ],
)
def test_an_unknown_forge_is_told_the_table_to_write(remote, url, repository):
    with pytest.raises(LanesError) as caught:
        connect(Settings(), remote, {})
    table = tomllib.loads(str(caught.value).partition("\n\n")[2])
    assert table == {"forge": {"kind": "github", "url": url, "repository": repository}}
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize(
    ("key", "value"),
    [("url", "git.test"), ("url", "https://a:b"), ("repository", "shop"), ("repository", "a/..")],
)
def test_a_bad_value_is_named(key, value):
    with pytest.raises(LanesError, match=rf"^{key} in \[forge\] must be"):
        find_address(ForgeSettings(**{key: value}), "git@github.com:acme/shop")


@pytest.mark.parametrize(
    ("host", "kind", "env", "found"),
    [
        ("github.com", None, {"GH_TOKEN": "no", "LANES_FORGE_TOKEN": "yes\n"}, True),
        ("github.com", None, {"GH_TOKEN": "", "GITHUB_TOKEN": "yes"}, True),
        ("github.com", None, {"GH_ENTERPRISE_TOKEN": "no", "GITEA_TOKEN": "no"}, False),
        ("git.test", "github", {"GH_TOKEN": "no", "GITHUB_TOKEN": "no"}, False),
        ("acme.ghe.com", None, {"GH_TOKEN": "no"}, False),
        ("git.test", "github", {"GH_TOKEN": "no", "GH_ENTERPRISE_TOKEN": "yes"}, True),
        ("git.test", "github", {"GITHUB_TOKEN": "yes", "GITHUB_SERVER_URL": "https://git.test"}, True),
        ("git.test", "github", {"GH_TOKEN": "no", "GH_HOST": "git.test"}, False),
        ("codeberg.org", None, {"GITHUB_TOKEN": "no", "FORGEJO_TOKEN": "yes"}, True),
        ("codeberg.org", None, {"GITHUB_TOKEN": "no"}, False),
    ],
)
def test_a_token_goes_only_to_its_own_kind_of_host(host, kind, env, found):
    address = find_address(ForgeSettings(kind=kind), f"git@{host}:acme/shop")
    if found:
        assert find_token(address, env, "")[1] == "yes"
    else:
        with pytest.raises(LanesError, match=rf"no token for {host}. Set \$LANES_FORGE_TOKEN or"):
            find_token(address, env, "")


def test_a_token_that_cannot_be_a_header_is_not_shown():
    with pytest.raises(LanesError, match=r"^\$GH_TOKEN holds a space") as caught:
        connect(Settings(), "git@github.com:acme/shop", {"GH_TOKEN": "secret\nmore"})
    assert "secret" not in str(caught.value)


def test_httpx_is_loaded_only_for_a_forge():
    code = "import sys, lanes.forge.connect, lanes.run.run; sys.exit('httpx' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)

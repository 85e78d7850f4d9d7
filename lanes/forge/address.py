"""Finds a forge's kind, API and repository from `[forge]` and the address of a remote."""

import re
from typing import NamedTuple
from urllib.parse import urlsplit

from lanes.model.errors import LanesError
from lanes.model.settings import ForgeSettings

_KINDS = {"codeberg.org": "forgejo", "gitea.com": "gitea"}
_GITHUB_HOST = re.compile(r"(?:(?:api|ssh|www)\.)?(github\.com|[\w-]+\.ghe\.com)")
_SCP_LIKE = re.compile(r"(?:[^/]*@)?(\[[^/\]]+\]|[^/:]+):(?!//)(.*)")
_REPOSITORY = re.compile(r"(?!\.+/)[\w.-]+/(?!\.+$)[\w.-]+", re.ASCII)


class Address(NamedTuple):
    kind: str  # "github", or "gitea" for Forgejo too
    host: str
    api: str
    repository: str


class _Url(NamedTuple):
    host: str = ""
    origin: str = ""  # of its web pages, without a login
    path: str = ""
    is_web: bool = False


def find_address(given: ForgeSettings, remote_url: str) -> Address:
    remote = _parse(remote_url)
    *folders, owner, name = ["", "", *remote.path.removesuffix(".git").split("/")]
    if given.url is None:  # A path over ssh says nothing of where the web pages are.
        site = remote._replace(path="/".join(filter(None, folders)) if remote.is_web else "")
    elif not (site := _parse(given.url)).is_web:
        raise LanesError('url in [forge] must be a web address, as in url = "https://git.example.com"')
    repository = given.repository or (f"{owner}/{name}" if remote.host else "")
    is_named = _REPOSITORY.fullmatch(repository)
    if given.repository and not is_named:
        raise LanesError('repository in [forge] must be an owner and a name, as in repository = "acme/shop"')
    hosted = _GITHUB_HOST.fullmatch(site.host)
    kind = given.kind or ("github" if hosted else _KINDS.get(site.host))
    root = re.sub(r"(/api/v\d)?/?$", "", f"{site.origin}/{site.path}", count=1) if site.host else ""
    if not (kind and root and is_named):
        unknown = "where its forge is"
        if root:
            unknown = "its repository" if kind else f"what forge {root} is"
        raise LanesError(
            f"The remote's address does not say {unknown}. Add to lanes.toml:\n\n[forge]\n"
            + (f'kind = "{kind}"\n' if kind else 'kind = "github"  # or "gitea", or "forgejo"\n')
            + f'url = "{root or "https://git.example.com"}"\n'
            + f'repository = "{repository if is_named else "OWNER/NAME"}"'
        )
    if kind != "github":
        return Address("gitea", site.host, f"{root}/api/v1", repository)
    if hosted:
        return Address(kind, hosted[1], f"https://api.{hosted[1]}", repository)
    return Address(kind, site.host, f"{root}/api/v3", repository)


def _parse(url: str) -> _Url:
    """Empty for a local path, and for what is no address."""
    if scp := _SCP_LIKE.fullmatch(url := url.strip()):
        url = f"ssh://{scp[1]}/{scp[2]}"
    try:
        parts = urlsplit(url)
        host, port = parts.hostname, parts.port
    except ValueError:
        return _Url()
    if not host or not re.fullmatch(r"[\w.:-]+", host):
        return _Url()
    name, path = f"[{host}]" if ":" in host else host, parts.path.strip("/")
    if parts.scheme in ("http", "https"):
        return _Url(host, f"{parts.scheme}://{name}" + (f":{port}" if port else ""), path, is_web=True)
    return _Url(host, f"https://{name}", path)

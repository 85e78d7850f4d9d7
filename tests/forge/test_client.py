"""Servers that answer as no forge should."""

import itertools
import json
import threading
import time
from contextlib import ExitStack, closing
from email.utils import formatdate

import pytest

from lanes.forge import client
from lanes.forge.connect import connect
from lanes.forge.protocol import CiCheck, CiState, ForgeError
from lanes.model.settings import ForgeSettings, Settings
from tests.forge.loopback import serve

TOKEN = "made-up-token"


@pytest.fixture
def stack(no_pauses):
    with ExitStack() as opened:
        yield opened


@pytest.fixture
def forge_with(stack):
    def make(answer, kind="github", **settings):
        remote = stack.enter_context(serve(answer)).replace("//", "//me:made-up-password@") + "/acme/shop.git"
        chosen = Settings(forge=ForgeSettings(kind=kind), **settings)
        return stack.enter_context(closing(connect(chosen, remote, {"LANES_FORGE_TOKEN": TOKEN})))

    return make


def failure(call, *args):
    with pytest.raises(ForgeError) as caught:
        call(*args)
    assert "made-up" not in str(caught.value)
    return caught.value


@pytest.mark.parametrize(
    ("status", "headers", "body", "told"),
    [
        (200, {}, b"\n<!doctype html>", "a web page in place of JSON. Check url"),
        (200, {}, b"\xff", "with no JSON"),
        (200, {}, b'[{"id": "x"}]', "JSON of an unknown form"),
        (200, {"Content-Encoding": "gzip"}, b"[]", "gave no answer"),
        (
            401,
            {},
            json.dumps({"message": f"No {TOKEN}\x1b"}).encode(),
            r"No ***\x1b. The token in $LANES_FORGE",
        ),
        (403, {}, b"<html>", "403: Forbidden. The token in $LANES_FORGE_TOKEN needs the scope repo"),
        (
            422,
            {},
            b'{"message": "Failed", "errors": [{"message": "Too long"}, "Odd"]}',
            "Failed: Too long: Odd.",
        ),
        (302, {"Location": "/again"}, b"", "redirects without end"),
        (200, {"Link": '<?page=2>; rel="next"'}, b"[]", "more than 3 pages"),
        (200, {"Link": '<http://[>; rel="next"'}, b"[]", "127.0.0.1 pointed to"),
    ],
)
def test_an_odd_reply_is_explained(forge_with, monkeypatch, status, headers, body, told):
    monkeypatch.setattr(client, "MAX_PAGES", 3)
    assert told in str(failure(forge_with(lambda request: (status, headers, [body])).comments, 1))


def test_a_login_page_does_not_pass_for_a_write(forge_with):
    assert "web page" in str(failure(forge_with(lambda request: (200, {}, [b"<html>"])).comment, 1, "\udcff"))


@pytest.mark.parametrize(
    ("status", "name", "value"), [(200, "Link", '<{}>; rel="next"'), (301, "Location", "{}")]
)
def test_another_host_is_not_followed(forge_with, stack, status, name, value):
    seen = []
    other = stack.enter_context(serve(seen.append))
    forge = forge_with(lambda request: (status, {name: value.format(other)}, [b"[]"]))
    assert f"pointed to {other}, which gets no token" in str(failure(forge.comments, 1))
    assert not seen


def test_a_log_whose_host_hangs_up_is_empty(forge_with, stack):
    other = stack.enter_context(serve(lambda request: None))
    forge = forge_with(lambda request: (302, {"Location": other}, []))
    assert forge.ci_log(CiCheck(name="ci", state=CiState.FAILED, job=1)) == ""


def test_a_read_survives_a_lost_connection(forge_with):
    replies = [None, (200, {}, [b"[]"])]
    assert forge_with(lambda request: replies.pop(0)).comments(1) == []


def test_a_silent_a_slow_and_an_endless_reply_all_end(forge_with, stack):
    ended = threading.Event()
    stack.callback(ended.set)
    drops = (b" " for _ in iter(lambda: ended.wait(0.02), True))
    for answer in (lambda request: ended.wait() and None, lambda request: (200, {}, drops)):
        assert "raise remote_timeout" in str(failure(forge_with(answer, remote_timeout=0.2).issue, 1))
    endless = forge_with(lambda request: (200, {}, itertools.repeat(b" " * 65536)))
    assert "more than 32 MB" in str(failure(endless.issue, 1))


@pytest.mark.parametrize(
    "headers",
    [{"Retry-After": formatdate(1120, usegmt=True)}, {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": 1120}],
)
def test_a_limit_is_read_by_the_forges_clock(forge_with, headers):
    forge = forge_with(lambda request: (429, headers | {"Date": formatdate(1000, usegmt=True)}, []), "gitea")
    assert failure(forge.issue, 1).retry_at - time.time() == pytest.approx(120, abs=5)


def test_a_broken_proxy_setting_is_explained(forge_with, monkeypatch):
    monkeypatch.setenv("all_proxy", "odd://me:made-up@127.0.0.1")
    monkeypatch.setenv("no_proxy", "")
    assert "$ALL_PROXY" in str(failure(forge_with, None))

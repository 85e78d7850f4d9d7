"""The report as one HTML file, with its data, style and script inside."""

import base64
import hashlib
from html import escape
from importlib.resources import files
from string import Template
from typing import Any

import msgspec

from lanes.model.attempts import FailedTest
from lanes.model.hints import id_argument
from lanes.model.text import one_line, printable
from lanes.model.workers import Worker
from lanes.report.failures import LOST_RACE, failed_test_line, name_of_test
from lanes.report.page.digest import Digest
from lanes.report.page.findings import cautions, why_that_long
from lanes.report.page.markdown import render_markdown
from lanes.report.records.encoding import encode
from lanes.report.terminal.summary import headline, reason_lines

_SCRIPTS = ("dom.js", "timeline.js", "graph.js", "tasks.js", "report.js")
# The report is meant to be shared, so it leaves this machine's paths out.
_PATH_FIELDS = ("log", "prompt", "directory", "log_path", "status_path")


def _asset(name: str) -> str:
    return files("lanes.report.page").joinpath("assets", name).read_text(encoding="utf-8")


def _allowed(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def _shown(value: Any) -> Any:
    if isinstance(value, str):
        return printable(value)
    if isinstance(value, dict):
        return {key: _shown(item) for key, item in value.items() if key not in _PATH_FIELDS}
    return [_shown(item) for item in value] if isinstance(value, list | tuple) else value


def _page_data(digest: Digest) -> str:
    data = msgspec.to_builtins(digest)
    # As pairs, because users choose these keys.
    data["needs_person"] = [
        (name, reason_lines(digest.status, name, why)) for name, why in digest.needs_person.items()
    ]
    data["worth_a_look"] = list(digest.worth_a_look.items())
    data["flaky_tests"] = [(name_of_test(test), times) for test, times in digest.flaky_tests.items()]
    for name in ("worth_a_look", "flaky_tests", "failed_tests"):
        del data["status"][name]
    del data["status"]["run_queued"], data["status"]["board_error"], data["status"]["review"]
    data["agents"] = list(data["agents"].items())
    for task in data["tasks"]:
        task["typed"] = id_argument(task["id"])
        for attempt in task["attempts"]:
            del attempt["spans"], attempt["response"]
            if failure := attempt["failure"]:
                failure["tests"] = [failed_test_line(FailedTest(**test)) for test in failure.get("tests", ())]
    data |= {
        "headline": headline(digest.status),
        "cautions": cautions(digest),
        "why_that_long": why_that_long(digest),
        "lost_race": LOST_RACE,
        "first_checker": Worker.checker(1).number,
    }
    return encode(_shown(data)).decode().replace("<", "\\u003c")


def render_html(digest: Digest) -> str:
    style, script = _asset("report.css"), "\n".join(map(_asset, _SCRIPTS))
    return Template(_asset("report.html")).substitute(
        # Even if text did get in as markup, it could run nothing and fetch nothing.
        policy=f"default-src 'none'; style-src {_allowed(style)}; script-src {_allowed(script)}",
        title=escape(one_line(f"{digest.project}: run {digest.status.run_id}")),
        style=style,
        fallback=escape(render_markdown(digest)),
        data=_page_data(digest),
        script=script,
    )

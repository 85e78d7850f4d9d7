"""The report as one HTML file, with its data, style and script inside."""

import base64
import hashlib
from html import escape
from importlib.resources import files
from string import Template

from lanes.model.text import one_line
from lanes.report.page.digest import Digest
from lanes.report.page.findings import title
from lanes.report.page.local_paths import LocalPaths
from lanes.report.page.markdown import render_markdown
from lanes.report.page.page_data import page_data
from lanes.report.records.encoding import encode

_SCRIPTS = ("dom.js", "timeline.js", "graph.js", "attempts.js", "tasks.js", "report.js")


def _asset(name: str) -> str:
    return files("lanes.report.page").joinpath("assets", name).read_text(encoding="utf-8")


def _policy_hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def render_html(digest: Digest, paths: LocalPaths, notice: str) -> str:
    style, script = _asset("report.css"), "\n".join(map(_asset, _SCRIPTS))
    subject = title(digest) if digest.since else f"run {digest.status.run_id}"
    return Template(_asset("report.html")).substitute(
        # Even if text did get in as markup, it could run nothing and fetch nothing.
        policy=f"default-src 'none'; style-src {_policy_hash(style)}; script-src {_policy_hash(script)}",
        title=escape(one_line(f"{digest.project}: {subject}")),
        style=style,
        fallback=escape(render_markdown(digest, paths, notice)),
        data=encode(page_data(digest, paths, notice)).decode().replace("<", "\\u003c"),
        script=script,
    )

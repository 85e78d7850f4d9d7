"""References to a forge's issues, in an address or in the text of another issue."""

import re
from typing import NamedTuple

from lanes.board.formats.dependency_words import IN_AN_ISSUE

_NAME = r"[\w.-]{1,100}/[\w.-]{1,100}"
_ADDRESS = rf"(?:https?://[^\s<>()]{{1,200}}?|\bgithub\.com)/({_NAME})/(?:issues|pulls?)/(\d{{1,9}})\b"
# Inside a link, an address may be relative.
_TARGET = rf"[^\s<>()\"]{{0,200}}?/(?=\w)({_NAME})/(?:issues|pulls?)/(\d{{1,9}})\b"
_LINK_TEXT = r"[^\[\]\n]{0,300}"
_LINK = re.compile(
    rf"\[{_LINK_TEXT}\]\(<?{_TARGET}[^\n()]{{0,300}}\)"
    rf'|<a href="{_TARGET}[^\n<>]{{0,300}}>[^\n<]{{0,300}}</a>'
    rf"|<?{_ADDRESS}(?:/?[#?][\w=&-]*)?>?"
)
# `[text][label]` or `[label]`, and the line that gives a label its address.
_LABELLED_LINK = re.compile(rf"(?:\[{_LINK_TEXT}\])?\[({_LINK_TEXT})\](?![(:])")
_LABEL = re.compile(rf"^ *\[({_LINK_TEXT})\]: *<?{_TARGET}", re.M)
_LEAD = rf"(?:{IN_AN_ISSUE})"
_START = rf"(?:[`\[]?{_NAME}#|#|GH-)\d"
_RANGE = r"[-\u2013\u2014]|through|thru|to|\.\."
_INLINE = re.compile(
    rf"(?<!not )(?<!no longer )\b{_LEAD}[*_: \t]*((?:issues? )?{_START}[^\n]*?)(?:\.\s|\.?$)", re.I | re.M
)
_SECTION = re.compile(
    rf"^[#*_ ]*{_LEAD}[*_: \t]*\n+((?:[ \t]*(?:[-*+] |\d+\. |{_START}).*\n?)+)", re.I | re.M
)
_NUMBERS = re.compile(rf"(?<![\w/])(?:({_NAME})?#|GH-)(\d{{1,9}})(?: ?(?:{_RANGE}) ?#(\d{{1,9}}))?")
# `#1 in other/lib`, but not `#1 in src/api` or `#1 in web/ui/forms`.
_IN_REPOSITORY = re.compile(
    rf"(?<![\w/])(#\d{{1,9}}(?: ?(?:{_RANGE}) ?#\d{{1,9}})?) in `?(?!(?:src|lib|docs|tests?)/)"
    rf"({_NAME})(?<=\w)(?![\w/#-]|\.\w)"
)
_OTHER_RELATION = re.compile(
    r"\b(?:blocks|related|relates|see also|unblocks|required by|enables)\b(?![\w./-]{0,200}(?<=\w)#\d).*",
    re.I,
)
_MOST_LINKS = 1000  # A range that would go past this counts only by its ends.


class Link(NamedTuple):
    repository: str  # `owner/name` in lower case, or empty for the repository of the issue that links
    number: int

    def name(self, home: str) -> str:
        """What an issue in the repository `home` calls it: `3`, or `owner/name#3`."""
        return str(self.number) if self.repository in ("", home) else f"{self.repository}#{self.number}"


def in_address(address: object) -> Link | None:
    found = re.match(_ADDRESS, str(address))
    return found and Link(found[1].lower(), int(found[2]))


def repository_of(address: object) -> str:
    link = in_address(address)
    return link.repository if link else ""


def in_prose(body: str) -> list[Link]:
    """`Depends on #3`, or a list under `Dependencies`. Any other mention of an issue blocks nothing."""
    body = _with_full_names(body)
    links: list[Link] = []
    for passage in (*_INLINE.findall(body), *_SECTION.findall(body)):
        for repository, first, last in _NUMBERS.findall(_OTHER_RELATION.sub("", passage)):
            span = range(int(first), int(last or first) + 1)
            numbers = span if 0 < len(span) <= _MOST_LINKS - len(links) else (span.start, span.stop - 1)
            links += (Link(repository.lower(), number) for number in numbers)
    return links


def _with_full_names(body: str) -> str:
    """Rewrites each link to an issue as `owner/name#3`. Its address decides, whatever its text says."""
    if "/issues/" in body or "/pull" in body:
        if labels := {label.lower(): f"{name}#{number}" for label, name, number in _LABEL.findall(body)}:
            body = _LABELLED_LINK.sub(lambda link: labels.get(link[1].lower(), link[0]), body)
        body = _LINK.sub(lambda link: "#".join(filter(None, link.groups())), body)
    return _IN_REPOSITORY.sub(r"\2\1", body)

"""Tells a source file's code from its comments and strings."""

import posixpath
import re
from enum import Enum, auto


class Language(Enum):
    PYTHON = auto()
    JAVASCRIPT = auto()
    GO = auto()
    RUST = auto()
    JVM = auto()
    SHELL = auto()


_LANGUAGES = {
    ".py": Language.PYTHON,
    **dict.fromkeys((".js", ".jsx", ".cjs", ".mjs", ".ts", ".tsx", ".cts", ".mts"), Language.JAVASCRIPT),
    ".go": Language.GO,
    ".rs": Language.RUST,
    **dict.fromkeys((".java", ".kt"), Language.JVM),
    **dict.fromkeys((".sh", ".bash", ".bats", ""), Language.SHELL),
}
_LONGEST_LINE = 2000
_QUOTED = r""""(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'"""
_SLASHES = r"//[^\n]*|/\*.*?(?:\*/|\Z)"
_COMMENTS_AND_STRINGS = {
    Language.PYTHON: (r"#[^\n]*", rf"""(?P<quotes>"{{3}}|'{{3}})(?:[^\\]|\\.)*?(?P=quotes)|{_QUOTED}"""),
    Language.JAVASCRIPT: (
        _SLASHES,
        # The last is a regular expression, which may hold a quote.
        rf"{_QUOTED}|`(?:[^`\\]|\\.)*+`|(?:(?<=[(\[])|(?<=[,=:] ))/(?:[^/\\\n]|\\.)++/",
    ),
    Language.GO: (_SLASHES, rf"{_QUOTED}|`[^`]*`"),
    Language.RUST: (_SLASHES, r"""\bb?r(?P<hashes>#*)".*?"(?P=hashes)|"(?:[^"\\]|\\.)*+"|'\\?.'"""),
    Language.JVM: (_SLASHES, rf'""".*?"""|{_QUOTED}'),
    Language.SHELL: (r"(?<!\S)#[^\n]*", _QUOTED),
}

_ARGUMENTS = r"\((?:[^()]++|\((?:[^()]++|\((?:[^()]++|\([^()]*+\))*+\))*+\))*+\)"
_MODIFIER = (
    rf"\s*+\.(?:(?:each|for|skipIf|runIf|if)\b(?:<[^<>]*>)?(?:{_ARGUMENTS}|`\0*+)"
    r"|(?:only|skip|todo|fixme|concurrent|sequential|serial|parallel|failing|fails|describe)\b)"
)
# What a test or a group is declared with, such as `it`, `t.test` or `describe.each([1]).only`.
JAVASCRIPT_CALL = (
    rf"(?<![\w.$])(?P<callee>[\w$]++(?P<method>(?!{_MODIFIER})\.\w++)?(?P<modifiers>(?:{_MODIFIER})*+))"
)


def language_of(path: str) -> Language | None:
    return _LANGUAGES.get(posixpath.splitext(path)[1])


def code_of(language: Language, source: bytes) -> tuple[str, str]:
    """Two versions of the source, in which everything keeps its offset.

    The first has spaces in place of the comments. The second also has NULs in place of each string, all but
    its opening quote, so that no pattern matches inside one.
    """
    comment, string = _COMMENTS_AND_STRINGS[language]
    whole = source.decode("utf-8-sig", errors="replace")
    text: list[str] = []
    code: list[str] = []
    at = 0
    for found in re.finditer(f"(?P<comment>{comment})|{string}", whole, re.DOTALL):
        before, part = whole[at : found.start()], found[0]
        if found["comment"]:
            part = hidden = re.sub(r"[^\n]", " ", part)
        else:
            hidden = part[0].ljust(len(part), "\0")
        text += before, part
        code += before, hidden
        at = found.end()
    # A minified line holds no one's tests, and would take quadratic time.
    lines = ("".join(code) + whole[at:]).split("\n")
    readable = (" " * len(line) if len(line) - line.count("\0") > _LONGEST_LINE else line for line in lines)
    return "".join(text) + whole[at:], "\n".join(readable)

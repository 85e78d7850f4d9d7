"""Finds what skips a test, or skips all the others, in a source file."""

import re
from collections import Counter
from typing import NamedTuple

from lanes.suites.source import JAVASCRIPT_CALL, Language, code_of, language_of


class Marker(NamedTuple):
    kind: str
    line: str


_JUNIT = r"@(Disabled|Ignore)\b"
_BY_NAME = (
    r"\b(it|test|describe|context|suite)\.(skip|only|todo)\b"
    r"""|(?<![\w.])(x(it|test|describe)|f(it|describe))(\.each\b|\(\s*['"`])"""
)
_MARKERS = {
    Language.PYTHON: r"\bmark\.(skip|skipif|xfail)\b|\bpytest\.(skip|xfail)\(|\.skipTest\(|\bSkipTest\b"
    r"|@(unittest\.)?(skip(If|Unless)?|expectedFailure)\b|\bcollect_ignore|\b__test__ *= *False",
    Language.JAVASCRIPT: rf"{_BY_NAME}|\b(this|t|ctx)\.skip\((?!\d)"
    r"""|\(\s*['"`]\0*+,\s*\{[^{}]*\b(skip|only|todo): *(true|['"`])[^{}]*\},\s*(async\b|function\b|\()""",
    Language.RUST: r"#\[ignore\b",
    Language.GO: r"\b[tb]\.Skip(f|Now)?\(",
    Language.JVM: _JUNIT,
    None: f"{_JUNIT}|{_BY_NAME}",
}
# A title or a callback tells a wrapper of `test` from a query's `.skip(10)` or `.only("field")`.
_ON_A_WRAPPER = re.compile(
    rf"""{JAVASCRIPT_CALL}(?P<test>\(\s*+(?:['"`]\0*+\s*,(?!\s*['"`])"""
    r"|[\w.]+,\s*(?:async\b|function\b|(?:\([^()]*\)|\w+)\s*=>)))?"
)
_MUTING = re.compile(r"\.(only|skip|skipIf|todo|fixme)\b")


def skip_markers(path: str, source: bytes) -> Counter[Marker]:
    language = language_of(path)
    if language not in _MARKERS:
        return Counter()
    text, code = code_of(language or Language.JVM, source)
    found = list(re.finditer(_MARKERS[language], code))
    if language is Language.JAVASCRIPT:
        for call in _ON_A_WRAPPER.finditer(code):
            if call["test"]:
                found += _MUTING.finditer(code, *call.span("modifiers"))
    markers: Counter[Marker] = Counter()
    for end, marker in {each.end(): each[0] for each in found}.items():
        start = code.rfind("\n", 0, end) + 1
        line = text[start : start + 200].partition("\n")[0].strip()
        markers[Marker("`only` marker" if re.search(r"^f|\bonly\b", marker) else "skip marker", line)] += 1
    return markers

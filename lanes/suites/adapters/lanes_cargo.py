"""The adapter for `cargo test` and `cargo nextest run`. It reads their results from what they print."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

_COLOUR = re.compile(r"\x1b(\[[\d;]*m|\(B)")
_BINARY = re.compile(r"\s+(?:Running .*[/\\](\w+)-[0-9a-f]{16}\)?|(Doc-tests \S+))$")
_LIBTEST = re.compile(r"test (.+?)(?: - should panic| - compile(?: fail)?)? \.\.\. (ok|FAILED|ignored)\b")
_TOTALS = re.compile(r"test result: \w+\. (\d+) passed; (\d+) failed; (\d+) ignored")
_NEXTEST = re.compile(
    r"\s+(?:TRY \d+ )?(PASS|LEAK|FAIL|TIMEOUT|SIG[A-Z]+|SKIP) \[[^\]]*\](?: \([^)]*\))? (\S+) (\S+)$"
)
_PANIC = re.compile(r"\s*thread '(.+?)'.* panicked at |---- (.+) stdout ----")
_OUTCOMES = {"ok": "passed", "PASS": "passed", "LEAK": "passed", "ignored": "skipped", "SKIP": "skipped"}


class _Output:
    def __init__(self) -> None:
        self.outcomes: dict[tuple[str, str], str] = {}
        self.messages: dict[tuple[str, str], str] = {}
        self.started = False
        self.open_binaries = 0  # those whose results have not added up to their totals
        self.unexplained = False  # Something failed that is not a test.
        self._failed = False  # in this binary
        self._binary = ""
        self._count = 0
        self._panicked: tuple[str, str] | None = None  # the test whose message is being read

    def read(self, line: str) -> None:
        if found := _BINARY.match(line):
            self._binary, self._count, self._failed, self.started = found[1] or found[2], 0, False, True
        elif re.match("error: (doc)?test failed", line):
            self.unexplained |= not self._failed
        elif re.fullmatch(r"running \d+ tests?", line):
            self.open_binaries += 1
        elif found := _LIBTEST.match(line):
            self._count += 1
            self._failed |= found[2] == "FAILED"
            key = self._key(found[1])
            if self.outcomes.get(key) != "failed":
                self.outcomes[key] = _OUTCOMES.get(found[2], "failed")
        elif found := _TOTALS.match(line):
            self.open_binaries -= self._count == sum(map(int, found.groups()))
            self._count = 0
        elif found := _NEXTEST.match(line):
            self._binary, self.open_binaries = found[2], 0
            self.outcomes[self._key(found[3])] = _OUTCOMES.get(found[1], "failed")
        elif re.match(r"\s+Summary \[", line):
            self.started, self.open_binaries = True, 0
        elif found := _PANIC.match(line):
            self._panicked = self._key(found[1] or found[2])
            self.messages[self._panicked] = ""
        elif re.match(r"\s*(note: run with|failures:|stack backtrace:)", line):
            self._panicked = None
        elif self._panicked and len(self.messages[self._panicked]) < 10_000:
            self.messages[self._panicked] += f"{line}\n"

    def _key(self, name: str) -> tuple[str, str]:
        """The name of a test in a doc comment ends with a line number, which any edit changes."""
        return self._binary, re.sub(r" ?\(line \d+\)$", "", name)


def main(argv: list[str]) -> int:
    end = argv.index("--") if "--" in argv else len(argv)
    verb = next((word for word in argv[1:end] if word[:1] not in "+-"), None)
    if verb not in ("test", "nextest") or {"--no-run", "--list", "--format", "--message-format"} & set(argv):
        return subprocess.call(argv)
    folder = Path(os.environ.pop("LANES_ADAPTER"))
    (report := folder / f"{os.getpid()}.json").touch()
    quiet = {"-q", "--quiet"} & set(argv)  # It would hide the names.
    own, for_tests = ([word for word in part if word not in quiet] for part in (argv[:end], argv[end + 1 :]))
    stops_early = any(re.match(r"--(fail-fast|max-fail|ff$)", word) for word in own)
    if not stops_early and "--no-fail-fast" not in own:
        own.append("--no-fail-fast")
    if (folder / "tests").exists():
        lines = (folder / "tests").read_text(encoding="utf-8").split("\n")
        # rustdoc splits a filter at its spaces, so a doc comment's test is chosen by its file.
        for_tests += [line.partition("\t")[2].partition(" ")[0] for line in lines if line]
    env = os.environ | {"NEXTEST_NO_TESTS": "pass"} if (folder / "tests").exists() else None
    output = _Output()
    with subprocess.Popen(
        [*own, "--", *for_tests], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, env=env
    ) as cargo:
        for raw in cargo.stdout or ():
            line = _COLOUR.sub("", raw.decode(errors="replace")).rstrip()
            output.read(line)
            if not (quiet and line.endswith(" ... ok")):
                print(line, flush=True)
    if output.started:
        tests = [
            (*key, outcome, output.messages.get(key, "") if outcome == "failed" else "")
            for key, outcome in output.outcomes.items()
        ]
        # A crash, or a test's own output among the results, leaves tests unaccounted for.
        stopped_early = stops_early or output.unexplained or output.open_binaries > 0
        if not (output.open_binaries and cargo.returncode == 0):
            report.write_text(json.dumps({"tests": tests, "stopped_early": stopped_early}))
    return cargo.returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

"""The adapter for `go test`. It runs that with -json, and prints what it would have printed without."""

import json
import os
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

_OUTCOMES = {"pass": "passed", "fail": "failed", "skip": "skipped"}
_FRAME = re.compile(r"\s*(=== |--- )")


def _only(argv: list[str], tests: Path) -> list[str]:
    wanted = [line.split("\t", 1) for line in tests.read_text(encoding="utf-8").split("\n") if "\t" in line]
    if "./..." in argv:  # Linking every package's tests would take most of the time.
        listed = subprocess.run([argv[0], "list", "-e", "./..."], capture_output=True, text=True).stdout
        if packages := sorted({package for package, _ in wanted} & set(listed.split())):
            at = argv.index("./...")
            argv = [*argv[:at], *packages, *argv[at + 1 :]]
    names = "|".join(sorted({re.escape(name.partition("/")[0]) for _, name in wanted}))
    return [*argv, "-count=1", "-failfast=false", f"-run=^({names})$"]


def main(argv: list[str]) -> int:
    if argv[1] != "test" or {"-json", "--json", "-c"} & set(argv):
        return subprocess.call(argv)
    folder = Path(os.environ.pop("LANES_ADAPTER"))
    (report := folder / f"{os.getpid()}.json").touch()
    end = argv.index("-args") if "-args" in argv else len(argv)
    own = _only(argv[:end], folder / "tests") if (folder / "tests").exists() else argv[:end]
    stopped_early, built = "-failfast" in own and "-failfast=false" not in own, True
    tests: list[tuple[str, str, str, str]] = []
    outputs: dict[tuple[str, str], list[str]] = defaultdict(list)  # of the tests that have not ended
    with subprocess.Popen([*own, "-json", *argv[end:]], stdout=subprocess.PIPE) as go:
        for line in go.stdout or ():
            text = line.decode(errors="replace")
            try:
                event = dict(json.loads(text))
            except (ValueError, TypeError):
                event = {"Output": text}
            package, test = event.get("Package", ""), event.get("Test")
            output, outcome = event.get("Output", ""), _OUTCOMES.get(event.get("Action", ""))
            built &= not re.match(r"FAIL\s.*\[(build|setup) failed\]", output)
            stopped_early |= output.startswith("panic: ")
            if not test:
                # A package fails with no failed test if TestMain does, or a test ends the process.
                if outcome == "failed" and not any(each[::2] == (package, "failed") for each in tests):
                    stopped_early = True
                print(output if output != "PASS\n" else "", end="", flush=True)
            elif outcome:
                lines = outputs.pop((package, test), [])
                message = "".join(each for each in lines if not _FRAME.match(each))
                tests.append((package, test, outcome, message[:10_000] if outcome == "failed" else ""))
                if outcome == "failed" or "-v" in argv:
                    print(
                        *(each for each in lines if not each.startswith("=== ")), sep="", end="", flush=True
                    )
            elif not test.startswith("Benchmark"):
                outputs[package, test].append(output)
    print(*(line for lines in outputs.values() for line in lines), sep="", end="")
    if built:
        report.write_text(json.dumps({"tests": tests, "stopped_early": stopped_early or bool(outputs)}))
    return go.returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

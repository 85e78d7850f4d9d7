"""Records what the real programs print against the mock API, for the tests in tests/agents.

python -m tests.agents.real.record [PROGRAM | SCENARIO]...
"""

import json
import re
import sys
import tempfile
from pathlib import Path

from lanes.model.agents import Session
from tests.agents.real.lane import Lane
from tests.agents.real.script import FAULTS
from tests.agents.real.sealed import AGENTS, PROGRAMS, TOP, URL, Sealed, unavailable
from tests.project import Project

RECORDINGS = TOP / "tests/agents/recordings"
WORK = [{"write": "a.txt", "text": "one\n"}, {"run": "cat a.txt"}, {"say": "Fixed the 429 rate limit bug."}]
BUSY = [{"write": f"{number}.txt", "text": "more\n", "wait": 0.2} for number in range(8)]
CLOSED_PORT = "http://127.0.0.1:8378"  # in the namespace, where nothing else listens


def scenarios(program, lane):
    """Yields each scenario's name, and a function that runs it."""

    def plain(*steps, **options):
        return lambda: lane.run(program, *steps, **options)

    def resumed():
        return lane.run(program, {"say": "Prompt {prompts}."}, resume=lane.run(program, *WORK).session)

    def reconfigured(change, **options):
        def run():
            configs = [".codex/config.toml", ".pi/agent/models.json", ".gemini/settings.json"]
            kept = {path: path.read_text() for path in map(lane.sealed.home.joinpath, configs)}
            for path, text in kept.items():
                path.write_text(change(text))
            report = lane.run(program, **options)
            for path, text in kept.items():
                path.write_text(text)
            return report

        return run

    yield "success", plain(*WORK)
    yield "resumed", resumed
    for fault in FAULTS:
        if fault != "hang":
            # Only a subscriber is told when a limit resets.
            subscriber = {"ANTHROPIC_API_KEY": None, "CLAUDE_CODE_OAUTH_TOKEN": "dummy"}
            yield fault, plain({"fail": fault}, env=subscriber if fault == "usage_limit" else {})
    elsewhere = dict.fromkeys(["ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL"], CLOSED_PORT)
    yield "unreachable", reconfigured(lambda text: text.replace(URL, CLOSED_PORT), env=elsewhere)
    no_keys = dict.fromkeys(["ANTHROPIC_API_KEY", "MOCK_API_KEY", "GEMINI_API_KEY"])
    yield "no_key", reconfigured(lambda text: text.replace('"apiKey": "dummy", ', ""), env=no_keys)
    yield "bad_flag", plain(settings={"args": ("--no-such-flag",)})
    yield "turn_cap", plain(*BUSY, max_turns=2)
    if program in ("claude", "pi"):
        yield "cost_cap", plain(*BUSY, max_cost=0.005)
    if program != "pi":
        gone = Session(id="00000000-0000-4000-8000-000000000000", agent=program, directory=str(lane.path))
        yield "session_gone", plain(resume=gone)
    if program in ("claude", "gemini"):
        yield "denied_path", plain({"write": "/opt/elsewhere/a.txt", "text": "one\n"})
        lane.project.script("bwrap", "echo 'bwrap: No permissions to create a namespace' >&2; exit 1")
        no_sandbox = {"FIRST_ON_PATH": f"{lane.project.root}:"}
        yield "denied_command", plain({"run": "make docs"}, env=no_sandbox)
    if program == "claude":
        yield "auth_retried", plain({"fail": "auth"}, env={"CLAUDE_CODE_MAX_RETRIES": None})


def trimmed(value):
    """Leaves out the programs' own instructions and catalogues, which are long and say nothing of a pass."""
    if isinstance(value, list):
        return list(map(trimmed, value))
    if not isinstance(value, dict):
        return value
    bulky = ("sections", "toolsAdded", "slash_commands", "skills")
    return {key: trimmed(each) for key, each in value.items() if key not in bulky}


def scrubbed(log, root):
    for line in log.replace(str(root), "/project").replace(str(AGENTS), "/agents").splitlines():
        if line.startswith('{"'):
            line = json.dumps(trimmed(json.loads(line)), ensure_ascii=False, separators=(",", ":"))
        # claude also spells a path with dashes, as a folder's name.
        yield line.replace(re.sub(r"\W|_", "-", str(root)), "-project").replace("/tmp/", "/scratch/")


def main(wanted):
    if reason := unavailable():
        return f"Nothing was recorded: {reason}"
    names = [word for word in wanted if word not in PROGRAMS]
    for program in [word for word in wanted if word in PROGRAMS] or PROGRAMS:
        with tempfile.TemporaryDirectory() as root, Sealed(Path(root) / "home") as sealed:
            lane = Lane(Project(root), sealed)
            (RECORDINGS / program).mkdir(parents=True, exist_ok=True)
            for name, run in scenarios(program, lane):
                if name in names or not names:
                    lane.project.git("-C", lane.path, "clean", "-fdq")
                    report = run()
                    lines = [f"exit {report.exit_code}", *scrubbed(lane.log.read_text(), root), ""]
                    (RECORDINGS / program / f"{name}.log").write_text("\n".join(lines))
                    print(program, name, report.ending, report.denied or report.detail, flush=True)
    return None


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

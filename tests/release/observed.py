"""Lists what the commands show in use: exit codes, JSON fields, and the variables that scripts are given."""

import json
import re
import shlex
import signal

_AGENT = r"""tell agent
echo '{"session_id": "talk", "total_cost_usd": 0.25}' > $LANES_RESULT_FILE
case $LANES_TASK_ID in
    '') printf '```jsonl\n{"id": "part", "title": "A part"}\n```\n';;
    answer) printf '```csv\nyes\n```\n';;
    slow) echo > $SCRATCH/here; read _ < $SCRATCH/go;;
    *) echo more >> $LANES_TASK_ID; echo Done.;;
esac"""
_JUDGE = """tell judge; echo '{"total_cost_usd": 0.5}' > $LANES_RESULT_FILE; echo '{"verdict": "pass"}'"""
_SETTINGS = """lanes = 1
repairs = 0
model = "small"
max_attempt_cost = 5
judge = "judge"
setup = "tell setup"
check = "tell check"
held_out_dir = "../held-out"
held_out_check = "tell held-out"
[agents.judge]
command = "judge"
[hooks]
"""
_HOOKS = "PRE_RUN START_RUN START_ITERATION END_ITERATION ON_LAND ON_PARK ON_STALE END_RUN"
_INCIDENTAL = {"PWD", "OLDPWD", "SHLVL", "_", "LC_CTYPE", "CONDA_PREFIX", "POETRY_VIRTUALENVS_CREATE"}
_NULL_BY_CHANCE = (".peak_memory_mb", ".latest_remedy")
_KEYED_BY_CHANCE = (".checked_commits", ".shares")
# In order, since each finds what the earlier ones left. Each is given --json.
_COMMANDS = """task create Extra --id extra --status backlog --blocked-by good
task edit extra --note Hint
task list
task show good
task mark done --id extra --response Fine
task verify
export
status
report
session list
session info good
logs bad
diff good
continue good More
revert good-2
task retry bad
task ready
plan
plan --capacity 5
run --dry-run
task cancel bad --reason Enough
split README
doctor --quick
loop -n 1 --step 'tell loop'
clean --dry-run
bench -j 1 --tasks 1 --seconds 0 --files 1 --baselines none"""
_FAILURES = ("run --no-such-flag", "task show nobody", "loop -n 1 --step false")


def behaviour(project):
    _prepare(project)
    yield from _use(project, "import tasks.jsonl")
    yield from _use(project, "run")
    yield from _records(project)
    for command in _COMMANDS.splitlines():
        yield from _use(project, command)
    yield from _steer(project)
    for command in _FAILURES:
        yield f"exit {project.lanes(*command.split(), code=None).returncode} from lanes {command}"
    for told in project.scratch.glob("told-*"):
        for name in set(told.read_text().split()) - project.env.keys() - _INCIDENTAL:
            yield f"variable {name} is given to {told.name.removeprefix('told-')}"


def _prepare(project):
    for folder in ("bin", "held-out"):
        (project.root / folder).mkdir()
    project.env["PATH"] += f":{project.root / 'bin'}"
    project.script("bin/tell", r"env | sed -n 's/^\([A-Z_]*\)=.*/\1/p' >> $SCRATCH/told-$1")
    project.script("bin/judge", _JUDGE)
    project.agent(_AGENT, _SETTINGS + "".join(f'{hook} = "tell {hook}"\n' for hook in _HOOKS.split()))
    tasks = (
        {"id": "good", "body": "Do it.", "checks": ["true"], "scope": ["good*"], "tags": ["a"], "size": "S"},
        {"id": "bad", "checks": ["false"], "blocked_by": ["good"], "locks": ["db"]},
        {"id": "answer", "kind": "response", "extra": {"item": "one", "file_format": "csv", "strict": True}},
    )
    project.write({"tasks.jsonl": "".join(json.dumps({"title": "A task", **task}) + "\n" for task in tasks)})


def _use(project, command):
    done = project.lanes(*shlex.split(command), "--json", code=None)
    yield f"exit {done.returncode} from lanes {command}"
    yield from _fields(f"json lanes {command}: ", json.loads(done.stdout or "null"))


def _steer(project):
    here, _ = project.signal("here"), project.signal("go")
    project.board({"id": "slow"})
    run = project.start("run", "--id", "slow")
    here.wait()
    for command in ("pause", "resume", "resize 2"):
        yield f"exit {project.lanes(*command.split(), code=None).returncode} from lanes {command}"
    # The status lags, and no event tells when it is written.
    while not any(lane["phase"] == "agent" for lane in project.json("status")["lanes"]):
        assert run.poll() is None
    yield from _fields("json lanes status: .lanes", project.json("status")["lanes"][:1])
    run.send_signal(signal.SIGTERM)
    run.communicate()
    yield f"exit {run.returncode} from lanes run, on SIGTERM"
    yield from _use(project, "stop")


def _records(project):
    folder = project.path / ".lanes/latest"
    for path in (*folder.glob("[!.]*.*"), *folder.glob("gates/*"), folder.with_name("session_history.json")):
        name = re.sub(r"-[0-9a-f]{7,}", "-SHA", re.sub(r"\d{8}_\d{6}", "TIME", path.name))
        yield f"record {name}"
        if path.parent.name == "gates":
            # Taken together, since chance decides which verdicts were only remembered.
            yield from _fields("record GATE-SHA.json: ", json.loads(path.read_text()))
        elif path.suffix == ".json":
            yield from _fields(f"record {name}: ", json.loads(path.read_text()))
        elif name.startswith("answers"):
            columns = path.read_text(encoding="utf-8-sig").splitlines()[0].split(",")
            yield from (f"record {name}: column {place} is {column}" for place, column in enumerate(columns))
    for event in project.events():
        yield from _fields(f"record events.jsonl {event['event']}: ", event)


def _fields(place, value):
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _fields(f"{place}.{'*' if place.endswith(_KEYED_BY_CHANCE) else key}", inner)
    elif isinstance(value, list):
        for inner in value:
            yield from _fields(f"{place}[]", inner)
    kinds = {str: " is text", bool: " is a boolean", int: " is a number", float: " is a number"}
    yield (place if place.endswith(_NULL_BY_CHANCE) else place + kinds.get(type(value), "")).rstrip()

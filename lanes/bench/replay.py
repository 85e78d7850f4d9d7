"""Turns a repository's last commits into a board, drains it in a scratch copy, and compares the trees."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from msgspec import Struct

from lanes.bench.history import History, edits
from lanes.bench.measured_run import drain_board
from lanes.bench.results import Result, result_of
from lanes.bench.scratch_repo import ScratchRepo, commit_record, open_scratch_repo
from lanes.bench.survey import PlannedTask, Survey
from lanes.board.store import Board
from lanes.git.objects import Objects
from lanes.model.tasks import Status, Task
from lanes.model.text import one_line

_TARGET, _SCRIPT = "replay", "script"
# An ID holds the task's number, its commit, and that commit with a fault if its first pass is to be wrong.
# A two-tree merge applies just what one commit changed, whatever else the worktree has by now.
_AGENT = """\
IFS=_; set -- $LANES_TASK_ID
if [ "$LANES_ATTEMPT" = 1 ]; then
    exec git read-tree -m -u "$2^" "${3:-$2}"
elif [ "$3" ]; then
    git diff-tree -r -z --name-only "$2" "$3" |
        git --literal-pathspecs checkout -q "$2" --pathspec-from-file=- --pathspec-file-nul
fi
"""
_NO_SIZE_LIMIT = "--max-file-mb=1000000"


class Conditions(Struct, frozen=True, kw_only=True):
    check: tuple[str, ...] = ()
    setup: tuple[str, ...] = ()
    check_jobs: int | None = None
    seconds: float = 0.0  # of each pass
    wrong_rate: float = 0.0
    seed: int = 1


class Replayed(Struct, frozen=True, kw_only=True):
    commits: int
    tasks: int  # the other commits change nothing, or only what is set aside, or are red
    longest_chain: int
    set_aside: dict[str, str]  # each path that no task may land, and why; the base has its final form
    red_commits: int  # Each is part of the next commit's task.
    hidden_blockers: int  # The check needs them, though their commits share no file.
    broken: int  # tasks whose first pass is wrong
    conditions: Conditions
    executable: str | None  # None for this one
    wanted_tree: str
    tree: str
    equal: bool
    differing: list[str]
    parked: dict[str, str | None]
    suites: int  # whole runs of the last check
    retests: int
    speed_up: float = 1.0  # over the first executable, with as many lanes
    result: Result


def plan(
    history: History, conditions: Conditions, survey_file: Path | None, announce: Callable[[str], None]
) -> list[PlannedTask]:
    if not conditions.check:
        return [PlannedTask([step], earlier) for step, earlier in enumerate(history.blockers())]
    with open_scratch_repo(history.object_format) as repo:
        survey = Survey(history, repo, (*conditions.setup, *conditions.check), survey_file, announce)
        return survey.plan(conditions.wrong_rate, conditions.seed)


def replay(
    history: History, tasks: list[PlannedTask], conditions: Conditions, lanes: int, executable: Path | None
) -> Replayed:
    depths: list[int] = []
    for task in tasks:
        depths.append(1 + max((depths[number] for number in task.blockers), default=0))
    flags = [f"--target={_TARGET}", _NO_SIZE_LIMIT]
    flags += [f"--setup={command}" for command in conditions.setup]
    if conditions.check_jobs:
        flags.append(f"--check-jobs={conditions.check_jobs}")
    with open_scratch_repo(history.object_format, executable) as repo:
        ids = _write_commits(history, tasks, repo)
        repo.set_agent(f"sleep {conditions.seconds:f}\n{_AGENT}" if conditions.seconds else _AGENT)
        repo.import_tasks(
            Task(
                id=task_id,
                title=one_line(history.steps[task.steps[0]].subject) or "A commit with no subject",
                blocked_by=tuple(ids[number] for number in task.blockers),
                allow_test_changes=True,
            )
            for task_id, task in zip(ids, tasks, strict=True)
        )
        if conditions.check:
            *others, suite = conditions.check
            count = repo.count_as("suite${LANES_TESTS:+-part}")
            flags += [f"--check={command}" for command in (*others, f"{count} && {suite}")]
        measured = drain_board(repo, lanes, *flags)
        tree, counts = repo.git("rev-parse", f"{_TARGET}^{{tree}}"), repo.counts()
        with Board(repo.layout) as board, closing(Objects(repo.layout.git_dir)) as objects:
            parked = {task.label: task.reason for task in board.tasks(status=Status.PARKED)}
            differing = [change.path for change in objects.changes(tree, history.last)]
    return Replayed(
        commits=history.commits,
        tasks=len(tasks),
        longest_chain=max(depths),
        set_aside=history.set_aside,
        red_commits=len(history.steps) - len(tasks),
        hidden_blockers=sum(task.hidden for task in tasks),
        broken=sum(bool(task.fault) for task in tasks),
        conditions=conditions,
        executable=str(executable) if executable else None,
        wanted_tree=history.last,
        tree=tree,
        equal=tree == history.last,
        differing=differing,
        parked=parked,
        suites=counts["suite"],
        retests=counts["suite-part"],
        result=result_of("lanes", lanes, measured.timing(dict.fromkeys(ids, conditions.seconds)), []),
    )


def _write_commits(history: History, tasks: list[PlannedTask], repo: ScratchRepo) -> list[str]:
    """Gives the repository its target and the commits that the agent applies, and returns the tasks' IDs."""
    git, base = repo.git, history.copy_to(repo)
    git("update-ref", f"refs/heads/{_TARGET}", base)
    records = (
        commit_record(
            _SCRIPT,
            b"".join(edits(history.steps[step].changes) for step in task.steps),
            None if number else base,
        )
        for number, task in enumerate(tasks)
    )
    git("fast-import", "--quiet", stdin=b"".join(records))
    commits = git("rev-list", "--reverse", f"{base}..{_SCRIPT}", "--").split()
    ids = []
    for number, (task, commit) in enumerate(zip(tasks, commits, strict=True), 1):
        ids.append(f"{number}_{commit[:16]}")
        if task.fault:
            git("fast-import", "--quiet", stdin=commit_record(f"fault-{number}", task.fault, commit))
            ids[-1] += f"_fault-{number}"
    return ids

"""`lanes bench --replay`."""

from typing import Any

from msgspec.structs import replace

from lanes.bench.history import History
from lanes.bench.replay import Conditions, Replayed, plan, replay
from lanes.bench.tables import replays_table, results_table
from lanes.cli.bench.shared import announce, is_given, print_results, require_writable, show_progress
from lanes.cli.output import say
from lanes.model.errors import LanesError, UsageError
from lanes.model.text import listed
from lanes.report.wording import counted

CONDITION_OPTIONS = ("check_jobs", "seconds", "wrong_rate", "seed")


def _conditions(options: dict[str, Any]) -> Conditions:
    for name in filter(is_given, CONDITION_OPTIONS):
        if len(options[name]) > 1:
            raise UsageError(f"--{name.replace('_', '-')} takes one value with --replay.")
    if not options["check"] and any(map(is_given, ("wrong_rate", "check_jobs", "survey_file"))):
        raise UsageError("With --replay, --wrong-rate, --check-jobs and --survey need --check.")
    given = {name: options[name][0] for name in filter(is_given, CONDITION_OPTIONS)}
    return Conditions(check=options["check"], setup=options["setup"], **given)


def run_replay(options: dict[str, Any], lane_counts: tuple[int, ...], as_json: bool) -> None:
    conditions = _conditions(options)
    require_writable("--survey", options["survey_file"])
    history = History(options["repository"], options["commits"])
    tasks = plan(history, conditions, options["survey_file"], show_progress)
    replays: list[Replayed] = []
    for lanes in lane_counts:
        drains = []
        for executable in [path.absolute() for path in options["executables"]] or [None]:
            announce(str(executable or "lanes"), lanes)
            drains.append(replay(history, tasks, conditions, lanes, executable))
        seconds = drains[0].result.makespan_seconds
        replays += (replace(e, speed_up=round(seconds / e.result.makespan_seconds, 2)) for e in drains)
    first = replays[0]
    if as_json:
        print_results(agents="scripted", replays=replays)
    else:
        say(
            f"Scripted agents: {counted(first.commits, 'commit')} as {counted(first.tasks, 'task')}, "
            f"with a longest chain of {first.longest_chain}"
        )
        if conditions.check:
            say(
                f"{counted(first.broken, 'task')} wrong at first, "
                f"{counted(first.red_commits, 'red commit')} joined to the next, "
                f"{counted(first.hidden_blockers, 'blocker')} that only the check showed"
            )
        if aside := [f"{path} ({why})" for path, why in first.set_aside.items()]:
            say(f"No task may land these, so the base has their final form: {listed(aside)}")
        if conditions.check or options["executables"]:
            say(f"\n{replays_table(replays)}\n")
        else:
            say(f"\n{results_table([each.result for each in replays])}\n")
    for each in replays:
        if not each.equal:
            parked = "".join(f"\nParked: {title}: {why}" for title, why in list(each.parked.items())[:5])
            raise LanesError(f"The final tree is not the repository's own: {listed(each.differing)}{parked}")
    if not as_json:
        say(f"The final tree is the repository's own: {first.tree}")

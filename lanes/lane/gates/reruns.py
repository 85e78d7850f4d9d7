"""Tells a flaky test from a red one, by running it again."""

from collections import defaultdict
from collections.abc import Collection
from itertools import chain, zip_longest
from typing import NamedTuple

from lanes.lane.gates.suite import Suite, SuiteRun

_MOST_RETESTED = 50
_MORE_IF_FLAKY = 3
_MOST_WHOLE_RERUNS = 3


class Settled(NamedTuple):
    run: SuiteRun  # the last one that counts
    passed: bool
    failed: dict[str, str]  # the tests to name, with their messages
    reproducible: tuple[str, ...] = ()
    flaky: bool = False
    flaky_tests: tuple[str, ...] = ()


def run_whole(suite: Suite, *, retries: int, check_retries: int, flaky: Collection[str]) -> Settled:
    """`retries` is for a check that only has an exit code. Only a whole run makes a pass."""
    seen: list[str] = []  # the tests that failed in earlier runs
    reruns = 0
    while not (run := suite.run()).exit.ok:
        failed = run.failed
        suspects = [test for test in failed if test not in seen]
        may_be_a_flake = bool(failed) and all(test in flaky for test in failed)
        if suspects and suite.can_retest(run):
            sample = _spread(suspects)
            again = retest(suite, sample, max(1, check_retries), flaky)
            if again.reproducible:
                named = (*again.reproducible, *(test for test in failed if test not in sample))
                return Settled(run, False, {test: failed[test] for test in named}, again.reproducible)
            may_be_a_flake |= again.passed and all(test in flaky or test not in seen for test in failed)
        allowed = max(retries, _MOST_WHOLE_RERUNS if may_be_a_flake and check_retries else 0)
        if reruns >= allowed or run.exit.code in (126, 127):
            return Settled(run, False, failed)
        seen += suspects
        reruns += 1
        suite.note("running the whole check again")
    return Settled(run, True, {}, flaky=reruns > 0, flaky_tests=tuple(seen[:_MOST_RETESTED]))


def retest(suite: Suite, tests: tuple[str, ...], times: int, flaky: Collection[str]) -> Settled:
    """A failure with nothing reproducible means that the runner gave no usable answer."""
    failing = dict.fromkeys(tests, "")
    shown = None
    for number in range(times + _MORE_IF_FLAKY):
        if not (asked := tuple(test for test in failing if number < times or test in flaky)):
            break
        run = suite.run(asked)
        if not _answers(run, asked):
            return Settled(run, False, {})
        shown = shown or run
        failing = {
            test: run.failed.get(test, message)
            for test, message in failing.items()
            if test in run.failed or test not in asked
        }
    return Settled(shown if shown and failing else run, not failing, failing, tuple(failing))


def _answers(run: SuiteRun, asked: tuple[str, ...]) -> bool:
    if not (report := run.report):
        return False
    if run.exit.ok or any(test in report.failed for test in asked):
        return True
    # A runner's filter may let other tests through, and those failed.
    ran_all = (report.by_runner and not report.stopped_early) or set(asked) <= set(report.passed)
    return bool(report.failed) and ran_all


def _spread(tests: list[str]) -> tuple[str, ...]:
    """Takes from each class in turn, since different classes are likelier to have different culprits."""
    classes = defaultdict(list)
    for test in tests:
        classes[test.partition("\t")[0]].append(test)
    return tuple(filter(None, chain.from_iterable(zip_longest(*classes.values()))))[:_MOST_RETESTED]

"""Tells a flaky test from a red one, by running it again.

When a check fails, the tests that failed are first run by themselves, which is quick. One that fails there
too is reproducible, and the check is red. If they all pass, or are known to be flaky, the whole check runs
again, a few times at most: a test that passes alone may still fail in the suite. Failures that the target is
known to have are excused, unless they may hide others.
"""

from collections import defaultdict
from collections.abc import Collection
from itertools import chain, count, zip_longest
from typing import NamedTuple

from lanes.lane.gates.suite import Suite, SuiteRun

_MOST_RETESTED = 50
_MORE_IF_FLAKY = 3
_MOST_WHOLE_RERUNS = 3


class SuiteResult(NamedTuple):
    """What a check comes to, after all of its reruns."""

    run: SuiteRun  # the last one that counts
    passed: bool
    failed: dict[str, str]  # the tests to name, with their messages
    reproducible: tuple[str, ...] = ()
    flaky: bool = False
    flaky_tests: tuple[str, ...] = ()
    no_excuse: str | None = None  # why it is red, though only known failures were named


def run_whole(
    suite: Suite,
    *,
    retries: int,
    check_retries: int,
    flaky: Collection[str] = (),
    known: Collection[str] = (),
) -> SuiteResult:
    """Only a run of the whole check can pass it. It is rerun `retries` times, whatever has failed."""
    seen: list[str] = []  # the tests that failed in earlier runs
    fails_alone: dict[str, bool] = {}
    reruns = 0
    while not (run := suite.run()).exit.ok:
        failed = {test: message for test, message in run.failed.items() if test not in known}
        no_excuse = suite.why_no_excuse(run) if run.failed and not failed else None
        if run.failed and not (failed or no_excuse):
            break
        suspects = [test for test in failed if test not in seen]
        may_be_a_flake = bool(failed) and all(test in flaky for test in failed)
        if suspects and suite.can_retest(run):
            sample = _spread(suspects)
            again = retest(suite, sample, max(1, check_retries), flaky)
            if again.passed or again.reproducible:
                fails_alone |= {test: test in again.reproducible for test in sample}
            may_be_a_flake |= again.passed and all(test in flaky or test not in seen for test in failed)
        reproducible = tuple(test for test in fails_alone if fails_alone[test] and test in failed)
        if reproducible and reruns >= retries:
            named = (*reproducible, *(test for test in failed if test not in fails_alone))
            return SuiteResult(
                run, False, {test: failed[test] for test in named}, reproducible[:_MOST_RETESTED]
            )
        allowed = max(retries, _MOST_WHOLE_RERUNS if may_be_a_flake and check_retries else 0)
        if reruns >= allowed or run.exit.code in (126, 127):
            return SuiteResult(run, False, failed, no_excuse=no_excuse)
        seen += suspects
        reruns += 1
        suite.note("running the whole check again")
    return SuiteResult(run, True, {}, flaky=reruns > 0, flaky_tests=tuple(seen[:_MOST_RETESTED]))


def find_known_failures(suite: Suite, *, retries: int, flaky: Collection[str]) -> SuiteResult:
    """Finds the tests that always fail on the target. It passes once reruns have confirmed each of them."""
    times = max(1, retries)
    in_a_row: dict[str, int] = {}
    seen: dict[str, None] = {}
    for reruns in count():
        if (run := suite.run()).exit.ok:
            break
        seen |= dict.fromkeys(run.failed)
        in_a_row = {test: in_a_row.get(test, 0) + 1 for test in run.failed}
        unsure = {test: run.failed[test] for test in run.failed if in_a_row[test] <= times}
        if no_excuse := suite.why_no_excuse(run):
            if reruns >= retries or run.exit.code in (126, 127):
                return SuiteResult(run, False, run.failed, no_excuse=no_excuse)
        elif not unsure or (
            suite.can_retest(run)
            and retest(suite, tuple(unsure), times, flaky).failed.keys() == unsure.keys()
        ):
            break
        elif reruns >= times + _MOST_WHOLE_RERUNS:
            return SuiteResult(run, False, unsure, no_excuse="different tests fail each time")
        suite.note("running the whole check again")
    recovered = tuple(test for test in seen if test not in run.failed)[:_MOST_RETESTED]
    return SuiteResult(
        run, True, {}, flaky=bool(recovered or (reruns and run.exit.ok)), flaky_tests=recovered
    )


def with_lucky_passes(
    suite: Suite, result: SuiteResult, known: Collection[str], flaky: Collection[str]
) -> SuiteResult:
    """A known failure that passes will have to keep passing, so first see whether it is only flaky."""
    passed = result.run.report.passed if result.run.report else ()
    if not (fixed := [test for test in passed if test in known and test not in flaky]):
        return result
    single = suite.can_retest(result.run)
    for _ in range(_MORE_IF_FLAKY if single else 1):
        failed = suite.run(_spread(fixed) if single else ()).failed
        if lucky := [test for test in fixed if test in failed][:_MOST_RETESTED]:
            return result._replace(flaky=True, flaky_tests=(*result.flaky_tests, *lucky))
    return result


def retest(suite: Suite, tests: tuple[str, ...], times: int, flaky: Collection[str]) -> SuiteResult:
    """Reruns each test until it passes. A failure that names none means that the runner gave no answer."""
    failing = dict.fromkeys(tests, "")
    shown = None
    for number in range(times + _MORE_IF_FLAKY):
        if not (asked := tuple(test for test in failing if number < times or test in flaky)):
            break
        run = suite.run(asked)
        if not _gives_answer(run, asked):
            return SuiteResult(run, False, {})
        shown = shown or run
        failing = {
            test: run.failed.get(test, message)
            for test, message in failing.items()
            if test in run.failed or test not in asked
        }
    return SuiteResult(shown if shown and failing else run, not failing, failing, tuple(failing))


def _gives_answer(run: SuiteRun, asked: tuple[str, ...]) -> bool:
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

import json
import signal

import pytest


def loop(project, rounds, *steps, flags=(), code=0):
    words = [word for step in steps for word in ("--step", step)]
    result = project.json("loop", "-n", rounds, *words, *flags, code=code)
    assert result["exit_code"] == code
    return result["stop_reason"], result["iterations"]


def test_steps_repeat_in_order_and_know_their_place(project):
    names = ("ITERATION", "ITERATION_COUNT", "STEP", "STEP_COUNT", "LOOP_ID")
    ours, twins = (f"echo {' '.join(f'${tool}_{name}' for name in names)}" for tool in ("LANES", "YYLO"))
    done = project.lanes("loop", "-n", 2, "--step", ours, "--step", twins, "--json", cwd=project.scratch)
    loop_id = json.loads(done.stdout)["loop_id"]
    printed = [line for line in done.stderr.splitlines() if not line.startswith("[")]
    assert printed == [f"{iteration} 2 {step} 2 {loop_id}" for iteration in (1, 2) for step in (1, 2)]


@pytest.mark.parametrize(
    ("policy", "ran", "code"), [("continue", "aa", 1), ("ignore", "abab", 0), ("stop", "a", 1)]
)
def test_the_failure_policies(project, policy, ran, code):
    steps = ("--step", "printf a; false", "--step", "printf b")
    assert project.lanes("loop", "-n", 2, *steps, "--on-error", policy, code=code).stdout == ran


def test_each_step_has_its_own_deadline_and_policy(project):
    first = ("--step", "sleep 600", "--timeout", "0.1", "--on-error", "ignore")
    second = ("--step", "sleep 0.3; echo slow; exit 3", "--timeout", "5m", "--on-error", "stop")
    done = project.lanes("loop", "-n", 5, *first, *second, code=1)
    assert done.stdout == "slow\n"
    assert "step 1 timed out" in done.stderr
    assert "ended at iteration 1 of 5: step failed" in done.stderr


def test_a_check_ends_the_loop_and_a_marker_alone_never_does(project):
    from_the_second = ("--until", "test $LANES_ITERATION -ge 2")
    marker = ("--marker", "DONE")
    assert loop(project, 5, "true", flags=from_the_second) == ("check_passed", 2)
    late = "test $LANES_ITERATION = 2 || { printf DO; sleep 0.05; printf NE; }"
    assert loop(project, 5, late, flags=from_the_second + marker) == ("check_passed", 3)
    assert loop(project, 2, "echo DONE", flags=("--until", "false", *marker), code=2) == ("completed", 2)
    assert "needs --until" in project.lanes("loop", "-n", 1, "--step", "true", *marker, code=64).stderr


def test_a_standstill_ends_the_loop_and_the_index_is_not_touched(project):
    project.commit({".gitignore": "ignored\n"})
    index = (project.path / ".git/index").read_bytes()
    step = "echo x >> ignored; test $LANES_ITERATION -gt 2 || echo x >> new"
    assert loop(project, 9, step, flags=["--until-unchanged"]) == ("unchanged", 3)
    assert (project.path / ".git/index").read_bytes() == index
    commits = "test $LANES_ITERATION -gt 2 || { echo x >> README; git commit -qam More; }"
    assert loop(project, 9, commits, flags=["--until-unchanged", 2]) == ("unchanged", 4)


def test_ctrl_c_ends_the_step_and_the_loop(project):
    started = project.signal("started")
    running = project.start("loop", "-n", 9, "--step", "echo > $SCRATCH/started; sleep 600")
    started.wait()
    running.send_signal(signal.SIGINT)
    assert "ended at iteration 1 of 9: interrupted" in running.stdout.read()
    assert running.wait() == 130


def test_flags_that_do_not_pair_with_the_steps_are_refused(project):
    flags = ("--step", "touch ran", "--timeout", 1, "--timeout", 2)
    assert "given 2 times for 1 step." in project.lanes("loop", "-n", 1, *flags, code=64).stderr
    assert not (project.path / "ran").exists()

import pytest

import lanes
from lanes.lane.message import request_digest

WRITE = 'echo "$LANES_TASK_ID" > "$LANES_TASK_ID.txt"; echo "wrote $LANES_TASK_ID"'
COUNT = 'echo "$LANES_TASK_ID" >> "$SCRATCH/ran"'
KEEP_PROMPT = 'cat > "$SCRATCH/$LANES_TASK_ID-$LANES_ATTEMPT.prompt"'


def prompt(project, task_id, attempt=1):
    return (project.scratch / f"{task_id}-{attempt}.prompt").read_text()


def test_24_tasks_overlap_on_8_lanes_each_in_its_own_worktree_exactly_once(project):
    arrived, go = project.signal("arrived"), project.signal("go")
    project.agent(f'{COUNT}; pwd > "$SCRATCH/arrived"; head -c1 "$SCRATCH/go"; sleep 1; {WRITE}')
    names = [f"t{number}" for number in range(24)]
    project.board(*({"id": name} for name in names))
    run = project.start("run", "-j", 8)
    for _ in range(3):
        folders = {arrived.wait() for _ in range(8)}  # none goes on until all eight are inside
        assert len(folders) == 8
        assert not any(folder.startswith(str(project.path)) for folder in folders)
        go.send(8)
    assert run.wait() == 0
    assert sorted(project.lines("ran")) == sorted(project.landed()) == sorted(names)
    assert project.git("rev-list", "--count", "main") == "25"
    assert project.git("status", "--porcelain") == "?? lanes.toml"


def test_a_done_task_is_one_commit_with_its_trailers_and_its_record(project):
    result = """echo '{"session_id": "s-1", "total_cost_usd": 0.25}' > "$LANES_RESULT_FILE\""""
    project.agent(f"{WRITE}; git add -A; git commit -qm one; echo more > more; {result}")
    project.board({"id": "a", "title": "Add a"})
    status = project.json("run", "--check", "test -f README")
    task, record = project.tasks()["a"], project.record("a")
    attempt = record["attempts"][0]
    assert project.git("log", "-1", "--format=%B").strip().splitlines() == [
        "Add a",
        "",
        "wrote a",
        "",
        "Lanes-Task: a",
        f"Lanes-Attempt: {attempt['id']}",
        "Lanes-Agent: script",
        "Lanes-Session: s-1",
        f"Lanes-Request: {request_digest(lanes.open_board(project.path).task('a'))}",
    ]
    assert project.git("show", "--format=", "--name-only").split() == ["a.txt", "more"]
    assert task["commit"] == project.git("rev-parse", "main") == record["commit"]
    assert (task["response"].strip(), task["session_id"], task["attempts"]) == ("wrote a", "s-1", 1)
    assert (record["checked"], record["done_how"]) == (True, "landed")
    assert project.git("rev-parse", f"{attempt['ref']}^{{tree}}") == project.git("rev-parse", "main^{tree}")
    assert (status["stop_reason"], status["total_cost_usd"]) == ("drained", 0.25)


def test_the_prompt_holds_instructions_task_checks_blockers_and_the_failure(project):
    project.agent(f"{KEEP_PROMPT}; {WRITE}; [ $LANES_ATTEMPT = 1 ] || touch fixed", 'prompt = "PROMPT.md"')
    project.write({"PROMPT.md": "Use tabs."})
    check = "test -f a.txt && test -f fixed || { echo sought $((6*7)); false; }"
    project.board({"id": "a"}, {"id": "b", "body": "The body.", "blocked_by": ["a"], "checks": [check]})
    project.lanes("run")
    for expected in ("exactly one task", "Use tabs.", "The body.", check, "wrote a"):
        assert expected in prompt(project, "b")
    assert "sought 42" in prompt(project, "b", 2)
    assert "sought 42" not in prompt(project, "b")


def test_an_agent_that_only_says_done_completes_nothing(project):
    project.agent(f"{COUNT}; echo done")
    project.board({"id": "a"}, {"id": "b", "blocked_by": ["a"]})
    status = project.json("run", "--check", "true", code=2)
    assert project.landed() == []
    assert project.lines("ran") == ["a", "a"]  # a repair that changes nothing ends the repairs
    assert "changed nothing" in project.tasks()["a"]["reason"]
    assert (status["stop_reason"], set(status["needs_person"])) == ("stuck", {"a", "b"})


def test_no_change_with_passing_checks_parks_at_once(project):
    project.agent(f"{COUNT}; echo done")
    project.board({"id": "a", "checks": ["test -f README"]})
    project.lanes("run", code=2)
    assert project.lines("ran") == ["a"]
    assert "pass anyway" in project.tasks()["a"]["reason"]


def test_an_agent_that_fails_lands_nothing_and_its_work_is_kept(project):
    project.agent('echo "$LANES_ATTEMPT" >> half; exit 3')
    project.board({"id": "a"})
    project.lanes("run", code=2)
    refs = [attempt["ref"] for attempt in project.record("a")["attempts"]]
    assert [project.git("show", f"{ref}:half") for ref in refs] == ["1", "1\n2", "1\n2\n3"]
    assert project.landed() == []


def test_the_ladder_is_two_repairs_then_resamples_on_other_agents_then_park(project):
    body = 'echo "$1 $(cat tries 2>/dev/null | wc -l)" >> "$SCRATCH/ran"; echo x >> tries'
    agent = project.script("agent.sh", body)
    project.write({"lanes.toml": "".join(f'[agents.{n}]\ncommand = ["{agent}", "{n}"]\n' for n in "xyz")})
    project.board({"id": "a", "checks": ["echo no good; false"]})
    project.lanes("run", "-s", "x,y,z", "--resamples", 2, code=2)
    assert project.lines("ran") == ["x 0", "x 1", "x 2", "y 0", "z 0"]
    reason = project.tasks()["a"]["reason"]
    assert "no good" in reason and "5 attempts by x, y, z" in reason and "Log: " in reason


def test_a_task_may_name_an_agent_outside_the_mix(project):
    other = project.script("other.sh", "echo other > by")
    project.agent(WRITE, f'[agents.other]\ncommand = ["{other}"]')
    project.board({"id": "a"}, {"id": "b", "agent": "other"})
    project.lanes("run")
    assert [project.record(name)["agent"] for name in "ab"] == ["script", "other"]


def test_a_response_task_is_its_answer_and_lands_nothing(project):
    project.agent(WRITE)
    project.board({"id": "q", "kind": "response", "checks": ['grep -q wrote "$LANES_RESPONSE_FILE"']})
    project.lanes("run", "--check", "true")
    assert (project.record("q")["done_how"], project.record("q")["response"].strip()) == (
        "answered",
        "wrote q",
    )
    assert project.landed() == []


@pytest.mark.parametrize("check", ["false", "no-such-program"])
def test_a_red_target_stops_the_run_and_charges_nobody(project, check):
    project.agent(COUNT)
    project.board({"id": "a"})
    status = project.json("run", "--check", check, code=1)
    assert (status["stop_reason"], project.lines("ran")) == ("baseline_red", [])
    assert project.tasks()["a"]["attempts"] == 0


def test_with_allow_red_the_first_task_to_land_turns_the_target_green(project):
    project.agent(f"{COUNT}; {WRITE}")
    project.board({"id": "a"}, {"id": "b"}, {"id": "fix"})
    project.lanes("run", "-j", 1, "--allow-red", "--check", "test -f fix.txt")
    assert project.landed() in (["fix", "a", "b"], ["fix", "b", "a"])
    assert project.lines("ran") == ["a", "b", "fix"]


def test_a_missing_program_is_reported_before_anything_runs(project):
    project.agent(COUNT)
    project.board({"id": "a"})
    done = project.lanes("run", "-s", "script,codex", code=1)
    assert "codex was not found" in done.stdout
    assert project.lines("ran") == []


def test_a_new_target_is_made_from_head_and_the_checkout_stays(project):
    project.agent(WRITE)
    project.board({"id": "a"})
    project.lanes("run", "--target", "night")
    assert (project.landed("night"), project.landed()) == (["a"], [])
    assert not (project.path / "a.txt").exists()
    project.board({"id": "b", "blocked_by": ["a"]})
    assert "a is done on night" in project.lanes("run").stdout


def test_hostile_ids_and_titles_stay_text(project):
    project.agent('echo "$LANES_ATTEMPT" > "file$LANES_LANE$$"')
    names = ["../../up", "-rf", "a b; touch pwned", "x.lock", "été"]
    project.board(*({"id": name, "title": "$(touch pwned)\nLanes-Task: forged"} for name in names))
    project.lanes("run", "--check", "true")
    assert sorted(project.landed()) == sorted(names)
    assert not list(project.root.rglob("pwned"))


def test_a_mix_with_no_good_credentials_starts_at_most_one_agent_a_lane(project):
    agent = project.script("agent.sh", f"{COUNT}; exit 77")
    project.write({"lanes.toml": "".join(f'[agents.{name}]\ncommand = ["{agent}"]\n' for name in "xyz")})
    project.board(*({"id": f"t{number}"} for number in range(100)))
    assert project.json("run", "-s", "x,y,z", "-j", 6, code=1)["stop_reason"] == "no_agent"
    assert len(project.lines("ran")) <= 6


def test_a_lanes_temporary_folder_has_room_for_sockets_whatever_the_users_is(project):
    (deep := project.scratch / ("deep" * 20)).mkdir()
    project.agent('echo "$TMPDIR" > where')
    project.board({"id": "a"})
    project.lanes("run", env={"TMPDIR": str(deep)})
    assert len(project.git("show", "main:where")) < 50

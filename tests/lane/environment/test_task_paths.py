"""Paths into the checkout, or into another lane, are pointed at the lane that has the task."""


def test_the_dry_runs_prompt_points_every_spelling_at_the_lane(project):
    project.commit({"src/a.py": ""})
    project.write({"spec.md": "", "shots/Screen Shot 1.png": ""})
    top, link = project.path, project.root / "link"
    link.symlink_to(top)
    pointed = [
        f"{top}/src/a.py:12",
        f"`{top}`",
        f"{top}.",
        "~/repo/new.py",
        "$HOME/repo/src",
        f"({link}/src)",
    ]
    pointed += [f"file://{top}/README", f"{top}/shots/new.png"]
    kept = [f"{top}-other/a", f"{top}.git", f"/mnt{top}/a", f"{top}/../other", f"{top}/spec.md.", "/ and //"]
    kept += [f"{top}/shots/Screen Shot 1.png shows it", f"{top}/shots/*.png", f"{link}/spec.md#top"]
    kept += [f"{top}/.git/new", f"{top}/.lanes/new"]
    project.agent("true")
    project.board({"id": "a", "body": "\n".join([*pointed, *kept]), "checks": [f"test -f '{top}/README'"]})
    env = {"HOME": str(project.root), "XDG_STATE_HOME": str(project.root / "my state")}
    prompt = project.json("run", "--dry-run", env=env)["first_prompt"]
    lines = prompt.partition("# Task a: a\n\n")[2].splitlines()
    lane = lines[1].strip("`")
    assert lane.startswith(f"{project.root}/my state/lanes/") and lane.endswith("/lane-1")
    expected = [
        "@/src/a.py:12",
        "`@`",
        "@.",
        "@/new.py",
        "@/src",
        "(@/src)",
        "file://@/README",
        "@/shots/new.png",
    ]
    assert lines[: len(pointed + kept)] == [line.replace("@", lane) for line in expected] + kept
    assert f"test -f '''{lane}''/README'" in prompt


def test_the_agent_its_checks_and_the_judge_get_their_own_lane(project):
    top = project.path
    project.write({"spec.md": "mine\n"})
    judge = project.script("judge.sh", """cat > $SCRATCH/judged; echo '{"verdict": "pass"}'""")
    project.agent(
        "cat > $SCRATCH/$LANES_TASK_ID; rm -f README; touch $LANES_TASK_ID; "
        'echo "Made /far/lanes/r-0123456789/lane-7/a"; echo $PWD > $SCRATCH/lane',
        f'judge = "other"\n[agents.other]\ncommand = ["{judge}"]',
    )
    checks = [f"test -f {top}/a", f'test ! -e "{top}/README"', f"grep mine {top}/spec.md"]
    project.board({"id": "a", "title": f"Make {top}/a", "checks": checks})
    project.board({"id": "b", "body": f"Make {top}/b", "blocked_by": ["a"]})
    project.lanes("run", "-j", 1, env={"XDG_STATE_HOME": str(project.root / "my state")})
    (lane,) = project.lines("lane")
    assert f"# Task a: Make {lane}/a" in project.lines("a") and f"Made {lane}/a" in project.lines("b")
    assert f"Make {lane}/b" in project.lines("judged")
    assert project.git("log", "-1", "--format=%s", "main~") == f"Make {top}/a"

"""The agents' outcomes with the real programs, against the mock API."""

import shlex

import pytest

from tests.agents.real.script import script
from tests.agents.real.sealed import PROGRAMS

pytestmark = pytest.mark.real_agents

WORDS = ("question", "already_done", "gave_up")


def test_each_outcome_costs_one_pass_and_an_answer_resumes_the_conversation(project, real):
    def task(name, word):
        steps = {"write": f"{name}.{word}", "text": "draft\n"}, {"say": f"Because.\n\nOUTCOME: {word}"}
        return {"id": f"{name}-{word}", "agent": name, "body": script(*steps)}

    project.board(*(task(name, word) for word in WORDS for name in PROGRAMS))
    run = ("run", "-s", ",".join(PROGRAMS), "--no-stale-check")

    project.lanes(*run, code=2)

    assert project.landed() == []
    first = {name: project.record(name)["attempts"] for name in project.tasks() if "attention" not in name}
    assert {name: [each["outcome"] for each in attempts] for name, attempts in first.items()} == {
        f"{name}-{word}": [word] for word in WORDS for name in PROGRAMS
    }

    for name in PROGRAMS:
        project.lanes("answer", f"{name}-question", script({"say": "This is prompt {prompts}."}))
    project.lanes(*run)

    tasks = project.tasks()
    for name in (f"{name}-question" for name in PROGRAMS):
        resumed = tasks[name]["response"], tasks[name]["session_id"]
        assert resumed == ("This is prompt 2.", first[name][0]["session_id"])
    assert project.git("ls-files").split() == ["README", *sorted(f"{name}.question" for name in PROGRAMS)]


def test_each_program_is_allowed_to_file_the_parts_of_a_split(project, real):
    def task(name):
        part = shlex.quote(script({"write": name, "text": "part\n"}))
        filing = {"run": f"lanes task create Part --id {name}-part --body {part}"}
        return {"id": name, "agent": name, "body": script(filing, {"say": "OUTCOME: split"})}

    project.board(*map(task, PROGRAMS))
    project.lanes("run", "-s", ",".join(PROGRAMS))

    assert sorted(project.landed()) == sorted(f"{name}-part" for name in PROGRAMS)
    assert {project.tasks()[name]["done_how"] for name in PROGRAMS} == {"children"}

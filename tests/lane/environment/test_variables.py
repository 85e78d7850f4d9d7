"""Each lane has a Compose project of its own."""

import re

from tests.project import Project

NOTE = "echo $COMPOSE_PROJECT_NAME >> $SCRATCH/names"


def test_compose_names_are_valid_stable_and_apart_unless_the_user_sets_one(project):
    other = Project(project.root, "_My Shop.é")
    for number, each in enumerate([project, project, other]):
        each.agent(f"{NOTE}; touch $LANES_TASK_ID", "" if number else f'check = ["{NOTE}"]')
        each.board({"id": f"t{number}"})
        each.lanes("run", "-j", 1, env={"COMPOSE_PROJECT_NAME": "Mine"})
    checker, first, *_, again, elsewhere = project.lines("names")
    assert first == again and len({checker, first, elsewhere}) == 3
    assert all(re.fullmatch("mine-[a-z0-9-]+", name) for name in project.lines("names"))
    other.board({"id": "chosen"})
    other.lanes("run", "--env", "COMPOSE_PROJECT_NAME=chosen")
    assert project.lines("names")[-1] == "chosen"

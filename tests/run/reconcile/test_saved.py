"""Work that a lost board had saved, and not yet landed."""

from tests.run.overnight.scripts import WORK


def test_saved_work_lands_unpaid_only_if_its_agent_had_finished(project):
    project.agent(
        f'{WORK}; [ $LANES_TASK_ID != cut ] || [ -e "$SCRATCH/mended" ]', "repairs = 0\nresamples = 0"
    )
    project.board({"id": "whole", "checks": ["test -e $SCRATCH/mended"]}, {"id": "cut"})
    project.lanes("run", code=2)
    (project.path / ".git/lanes/board.sqlite3").unlink()
    (project.scratch / "mended").touch()
    project.lanes("run", project.root / "board.jsonl")
    assert sorted(project.lines("starts")) == ["cut", "cut", "whole"]
    assert sorted(project.landed()) == ["cut", "whole"]
    assert project.tasks()["whole"]["attempts"] == 1
    assert "Unfinished" not in project.git("log")


def test_work_that_was_thrown_away_does_not_land_from_a_new_board(project):
    project.board({"id": "a"})
    project.lanes("run")
    project.git("reset", "-q", "--hard", "main~")
    (project.path / ".git/lanes/board.sqlite3").unlink()
    project.lanes("run", project.root / "board.jsonl")
    assert project.lines("starts") == ["a", "a"]

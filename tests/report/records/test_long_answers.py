import csv
import json

import lanes


def test_a_long_answer_is_whole_where_it_is_the_answer_and_short_where_it_is_repeated(project, monkeypatch):
    answer = "start " + 'a "naïve" line\n' * 6000 + "end"
    (project.scratch / "answer").write_text(answer)
    project.agent("cat $SCRATCH/answer")
    project.board({"id": "a", "kind": "response"}, {"id": "b", "kind": "response"})
    project.lanes("run")
    folder, record = project.path / ".lanes/latest", project.record("a")
    assert record["response"] == record["extracted_response"] == answer
    aggregation = json.loads(next(folder.glob("aggregation_*")).read_text())
    assert (aggregation["tasks"]["a"], aggregation["merged_extracted"]) == (record, f"{answer}\n\n{answer}")
    with next(folder.glob("answers_*")).open(newline="") as table:
        assert [(row["answer"], row["response"]) for row in csv.DictReader(table)] == [(answer, answer)] * 2
    in_event = project.events("agent_finished")[0]["attempt"]["report"]["response"]
    for repeat in (record["backend_result"]["result"], record["attempts"][0]["response"], in_event):
        assert repeat.startswith("start") and repeat.endswith("end") and "left out" in repeat
        assert len(repeat) < 1200

    assert [task["response"] for task in project.json("report")["tasks"]] == [answer] * 2
    monkeypatch.chdir(project.path)
    finished = [each for each in lanes.open_board().events() if isinstance(each, lanes.events.AgentFinished)]
    assert [each.attempt.report.response for each in finished] == [answer] * 2

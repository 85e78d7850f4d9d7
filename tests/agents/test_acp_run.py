"""The commands of `lanes`, with a scripted agent that speaks the Agent Client Protocol."""

import json
import shlex

import pytest

from lanes.lane.sandbox.trial import why_no_sandbox
from lanes.process.child import Sandbox
from tests.agents.test_acp import AGENT, counts
from tests.terminal import Terminal


def install(project, name, *steps, on=None):
    """Puts the scripted agent on PATH."""
    project.script(name, f"exec {shlex.join((*AGENT, json.dumps({'session/prompt': steps} | (on or {}))))}")
    project.env["PATH"] = f"{project.root}:{project.env['PATH']}"


def prompts(project):
    heard = map(json.loads, (project.root / "home/heard").read_text().splitlines())
    return [each["params"]["prompt"][0]["text"] for each in heard if each["method"] == "session/prompt"]


def test_init_and_doctor_find_a_well_known_agent_and_a_run_says_how_to_get_a_missing_one(project):
    install(project, "cursor-agent")
    project.lanes("init")
    assert 'service = "cursor"' in (project.path / "lanes.toml").read_text()
    assert "cursor-agent 1.2.3 (ACP)" in project.lanes("doctor").stdout
    project.board({"id": "a"})
    said = project.lanes("run", "-s", "opencode", code=1).stdout
    assert "npm install -g opencode-ai" in said and '`protocol = "acp"` and `command`' in said


def test_an_agent_that_cannot_resume_gets_the_whole_prompt_with_the_answer(project):
    install(project, "qwen", {"sh": "echo $LANES_ATTEMPT >> a.txt"}, {"say": "Which?\nOUTCOME: question"})
    project.board({"id": "a", "body": "Paint the shed."})
    project.lanes("run", "-s", "qwen", code=2)
    with Terminal(columns=200) as terminal:
        assert terminal.start(project, "continue", "a").wait() == 64
        while "no interface to open" not in terminal.text:
            assert terminal.read(10)
    project.lanes("answer", "a", "Green.")

    install(project, "qwen", {"say": "Painted."})
    project.lanes("run", "-s", "qwen")

    _, second = prompts(project)
    assert "Paint the shed." in second and "Green." in second
    assert project.lanes("logs", "a", "--prompt").stdout.strip() == second.strip()
    assert project.lanes("logs", "a").stdout.endswith("begins a new one]\n[session s1]\nPainted.\n")
    assert project.landed() == ["a"]


def test_an_acp_agent_judges_and_only_a_run_with_one_loads_the_sdk(project):
    project.agent("touch $LANES_TASK_ID")
    verdict = {"say": '```json\n{"verdict": "pass", "reason": "Fine."}\n```'}
    install(project, "goose", verdict)
    for task, flags in (("plain", ()), ("judged", ("--judge", "goose"))):
        project.board({"id": task})
        said = project.lanes("run", *flags, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
        said += (project.path / ".lanes/latest/logs/workers.log").read_text()
        assert (" acp.schema\n" in said) == bool(flags)
    assert (project.landed(), len(prompts(project))) == (["plain", "judged"], 1)


def test_tokens_are_priced_by_the_model_that_ran_whatever_the_agent_calls_it(project):
    used = [
        {"model": model, "token_count": {"input_tokens": count}}
        for model, count in (("gemini-2.5-flash-lite", 1), ("gemini-2.5-pro", 99))
    ]
    agents = {
        "qwen": ("$runtime|openai|gpt-4.1(openai)", {}, "gpt-4.1"),
        "kimi": ("gpt-5[high]", {"quota": {"model_usage": []}}, "gpt-5"),
        "goose": ("auto", {"quota": {"model_usage": used}}, "gemini-2.5-pro"),
    }
    for name, (current, meta, _) in agents.items():
        session = {"result": {"sessionId": "s1", "models": {"currentModelId": current}}}
        ended = {"result": {"stopReason": "end_turn", "usage": counts(110), "_meta": meta}}
        install(project, name, {"sh": f"touch {name}"}, ended, on={"session/new": [session]})
    project.board(*({"id": name, "agent": name} for name in agents))

    project.lanes("run", "-s", ",".join(agents), "-j", 1, "--max-cost", 50)

    for name, (*_, model) in agents.items():
        (attempt,) = project.record(name)["attempts"]
        assert attempt["model"] == model and attempt["estimated_cost_usd"] > 0


def test_in_the_sandbox_it_keeps_its_own_state_and_its_providers_key(project):
    if reason := why_no_sandbox(Sandbox()):
        pytest.skip(reason)
    home = project.root / "home"
    project.write(
        {"../home/.config/opencode/opencode.json": "{}", "../home/.local/share/opencode/auth.json": "k"}
    )
    tries = "touch ~/.local/share/opencode/db; echo x > ~/.config/opencode/opencode.json"
    tries += "; env | grep -o ^.*_API_KEY > keys"
    offer = {"sessionId": "s1", "models": {"currentModelId": "openai/m"}}
    install(project, "opencode", {"sh": tries}, on={"session/new": [{"result": offer}]})
    (home / "heard").touch()
    project.write({"lanes.toml": '[run]\nsandbox = true\nsandbox_allow = ["~/heard"]\n'})
    project.board({"id": "a", "checks": ["! cat ~/.local/share/opencode/auth.json"]})
    keys = {"OPENAI_API_KEY": "made-up-for-openai", "GROQ_API_KEY": "made-up-for-groq"}

    project.lanes("run", "-s", "opencode", "-m", "openai/m", env=keys)

    assert project.git("show", "main:keys") == "OPENAI_API_KEY"
    assert (home / ".local/share/opencode/db").exists()
    assert (home / ".config/opencode/opencode.json").read_text() == "{}"

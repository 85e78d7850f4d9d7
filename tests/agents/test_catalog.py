"""From a name to an agent, and from a shorthand to a model."""

import pytest

from lanes.agents.catalog import can_resume, family_of, model_for, resolve
from lanes.agents.models import SHORTHANDS
from lanes.model.agents import AgentSpec, Session
from lanes.model.errors import LanesError


@pytest.fixture
def agent(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    return lambda name, **settings: resolve(name, {name: AgentSpec(**settings)}, tmp_path)


def test_a_built_in_program_can_go_by_another_name_or_command(agent):
    assert (agent("codex").program, agent("codex").command) == ("codex", ("codex",))
    assert agent("cheap", program="claude").command == ("claude",)
    assert agent("pi", command=("npx", "pi")).program == "pi"


def test_a_relative_command_starts_from_the_checkout(agent, tmp_path):
    assert agent("mine", command=("./my-agent", "./arg")).command == (str(tmp_path / "my-agent"), "./arg")


def test_a_script_is_found_in_the_project_then_the_users_settings_then_on_path(agent, tmp_path):
    for place in ("bin/lanes-agent-cursor", "config/lanes/agents/cursor", ".lanes-agents/cursor"):
        script = tmp_path / place
        script.parent.mkdir(parents=True)
        script.touch(0o755)
        assert (agent("cursor").program, agent("cursor").command) == ("custom", (str(script),))


def test_an_unknown_name_fails_closed_and_lists_the_places_checked(agent, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/aider").touch(0o755)  # a program of that name is not taken for an agent
    with pytest.raises(LanesError) as refusal:
        agent("aider")
    for place in ("[agents.aider]", ".lanes-agents/aider", "lanes/agents/aider", "lanes-agent-aider"):
        assert place in str(refusal.value)


@pytest.mark.parametrize(
    ("name", "settings", "program", "protocol", "command"),
    [
        ("opencode", {}, "opencode", "acp", "opencode acp"),
        ("cursor", {"model": "m"}, "cursor", "acp", "cursor-agent acp"),
        ("cheap", {"program": "qwen"}, "qwen", "acp", "qwen --acp"),
        ("gemini", {"protocol": "ACP"}, "gemini", "acp", "gemini --acp"),
        ("opencode", {"protocol": "acp", "command": ("wrapped",)}, "opencode", "acp", "wrapped"),
        (
            "mine",
            {"protocol": "acp", "command": ("/opt/opencode", "acp")},
            "opencode",
            "acp",
            "/opt/opencode acp",
        ),
        ("mine", {"protocol": "acp", "command": ("own",)}, "custom", "acp", "own"),
        ("opencode", {"command": ("opencode", "run")}, "custom", None, "opencode run"),
    ],
)
def test_a_well_known_name_speaks_acp_unless_the_user_has_made_it_a_custom_agent(
    agent, tmp_path, name, settings, program, protocol, command
):
    spec = agent(name, **settings)
    assert (spec.program, spec.protocol, " ".join(spec.command)) == (program, protocol, command)
    assert resolve(name, {name: spec}, tmp_path) == spec


def test_an_acp_agents_family_is_that_of_its_model(agent):
    assert [family_of(agent("opencode"), model) for model in ("a/claude-x", None)] == ["claude", "opencode"]


def test_an_unknown_protocol_is_refused(agent):
    with pytest.raises(LanesError, match='Use "acp"'):
        agent("mine", protocol="mcp", command=("own",))


def test_a_name_is_never_a_path(agent, tmp_path):
    (tmp_path / ".lanes-agents").mkdir()
    (tmp_path / "script").touch(0o755)
    with pytest.raises(LanesError, match="no agent named"):
        agent("../script")


def test_an_unknown_program_is_refused(agent):
    with pytest.raises(LanesError, match="Use one of claude, codex, pi, gemini"):
        agent("mine", program="aider")


@pytest.mark.parametrize(
    ("name", "settings", "asked", "model"),
    [
        ("claude", {}, None, None),
        ("claude", {}, ":sonnet", "claude-sonnet-4-6"),
        ("claude", {}, "any-other", "any-other"),
        ("claude", {"model": ":opus"}, None, "claude-opus-4-6"),
        ("claude", {"model": ":opus"}, "sonnet", "sonnet"),
        ("codex", {}, ":mini", "gpt-6-luna"),
        ("pi", {}, ":sonnet", "anthropic/claude-sonnet-4-6"),
        ("pi", {}, ":default", "openai-codex/gpt-5.6-sol"),
        ("pi", {"shorthands": {":gpt": "local/one"}}, ":default", "local/one"),
        ("mine", {"command": ("x",), "shorthands": {"big": "llama-405b"}}, ":big", "llama-405b"),
    ],
)
def test_the_model(agent, name, settings, asked, model):
    assert model_for(agent(name, **settings), asked) == model


def test_every_shorthand_ends_in_a_model_of_a_known_family(agent):
    for name, shorthands in SHORTHANDS.items():
        assert "pi" not in {family_of(agent(name), short) for short in shorthands}


@pytest.mark.parametrize(
    ("asked", "complaint"),
    [(":nope", "is unknown.*:mini"), (":a", "stands for itself"), ("--yolo", "not a model")],
)
def test_a_bad_model_is_refused(agent, asked, complaint):
    with pytest.raises(LanesError, match=complaint):
        model_for(agent("codex", shorthands={"a": ":b", "b": ":a"}), asked)


def test_the_family_follows_the_setting_then_the_model_then_the_program(agent):
    assert family_of(agent("pi", family="ours"), ":sonnet") == "ours"
    assert family_of(agent("pi"), "openrouter/anthropic/claude-opus-4") == "claude"
    assert family_of(agent("codex"), None) == "gpt"
    assert family_of(agent("mine", command=("x",)), None) == "mine"


@pytest.mark.parametrize(
    ("name", "moves"), [("claude", True), ("codex", True), ("pi", False), ("gemini", False)]
)
def test_some_conversations_resume_only_where_they_began(agent, tmp_path, name, moves):
    session = Session(id="s", agent=name, directory=str(tmp_path))
    assert can_resume(agent(name), session, tmp_path)
    assert can_resume(agent(name), session, tmp_path / "other") == moves
    assert not can_resume(agent("other", program=name), session, tmp_path)

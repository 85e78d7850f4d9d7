"""What is said of an agent before it is paid for."""

import pytest

from lanes.agents import probe
from lanes.agents.catalog import BUILT_IN, resolve
from lanes.model.agents import AgentSpec
from lanes.process.child import Sandbox


@pytest.fixture
def agent(stage):
    return lambda name, **settings: resolve(name, {name: AgentSpec(**settings)}, stage.root)


@pytest.mark.parametrize("program", BUILT_IN)
def test_a_missing_program_comes_with_the_command_that_installs_it(stage, agent, program):
    env = {"PATH": str(stage.root)}
    assert "npm install -g @" in probe.cannot_start(agent(program), env)
    stage.script(program, "")
    assert probe.cannot_start(agent(program), env) is None


def test_a_script_that_is_not_executable_is_told_from_a_missing_one(stage, agent):
    (stage.root / "mine").touch()
    assert "chmod +x" in probe.cannot_start(agent("mine", command=("./mine",)), stage.env)


def test_only_a_built_in_program_is_asked_for_its_version(stage, agent):
    command = (stage.script("program", "echo 'codex-cli 0.177.3'"),)
    assert probe.version(agent("codex", command=command), stage.env) == "0.177.3"
    assert probe.version(agent("mine", command=command), stage.env) is None


@pytest.mark.parametrize(
    ("name", "variable", "file", "stored"),
    [
        ("claude", "ANTHROPIC_API_KEY", ".claude/.credentials.json", "{}"),
        ("codex", "CODEX_API_KEY", ".codex/auth.json", '{"tokens": {}}'),
    ],
)
def test_an_inherited_key_that_displaces_a_subscription_is_named(stage, agent, name, variable, file, stored):
    (stage.root / file).parent.mkdir()
    (stage.root / file).write_text(stored)
    assert "by the token" not in probe.login(agent(name), stage.env)
    said = probe.login(agent(name), stage.env | {variable: "secret"})
    assert f"{variable} pays by the token" in said
    assert "secret" not in said


def test_who_pays_for_pi_depends_on_the_model(stage, agent):
    env = stage.env | {"ANTHROPIC_API_KEY": "secret"}
    assert "ANTHROPIC_API_KEY pays" in probe.login(agent("pi", model=":sonnet"), env)
    assert "no login for openai-codex" in probe.login(agent("pi", model=":sol"), env)


def test_nothing_gives_way_to_a_wrapper_since_it_may_stop_nothing(stage, agent):
    wrapper = Sandbox(wrapper=("env",))
    stage.script("socat", "")
    stage.script("codex", "bwrap")
    assert "may run only the checks" in probe.confinement(agent("claude"), stage.env, wrapper)
    assert "add bypass = true" in probe.confinement(agent("codex"), stage.env, wrapper)

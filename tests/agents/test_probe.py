"""What is said of an agent before it is paid for."""

import json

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


def claude_switch(*names, value="1"):
    return {f"CLAUDE_CODE_USE_{name}": value for name in names}


TOKEN = {"ANTHROPIC_BASE_URL": "http://127.0.0.1", "ANTHROPIC_AUTH_TOKEN": "secret"}
FEDERATION = {"ANTHROPIC_FEDERATION_RULE_ID": "r", "ANTHROPIC_ORGANIZATION_ID": "o"}
SUBSCRIBED = {".claude/.credentials.json": {"claudeAiOauth": {"accessToken": "secret"}}}
PROFILE = {".config/anthropic/configs/default.json": {}}
CHATGPT = {".codex/auth.json": {"OPENAI_API_KEY": "secret", "tokens": {"id_token": "secret"}}}
PROXY = 'model_provider = "proxy"\n[model_providers.proxy]\n'
VERTEX = '{"$schema": "http://x", // Mine.\n"security": {/* Too. */"auth": {"selectedType": "vertex-ai"}}}'
# The program or pi's model, its variables, its files, and words of the answer.
LOGINS = (
    ("claude", claude_switch("VERTEX", "MANTLE"), {}, "USE_MANTLE"),
    ("claude", claude_switch("VERTEX", "FOUNDRY"), {}, "Foundry"),
    ("claude", claude_switch("ANTHROPIC_GOOGLE_CLOUD"), {}, "Google Cloud"),
    ("claude", {}, {".claude/settings.json": {"env": claude_switch("ANTHROPIC_AWS", value=True)}}, "on AWS"),
    ("claude", claude_switch("BEDROCK", value="off"), SUBSCRIBED, "Claude subscription"),
    ("claude", claude_switch("BEDROCK", "GATEWAY") | TOKEN, {}, "the gateway"),
    ("claude", FEDERATION, SUBSCRIBED, "workload identity"),
    ("claude", {"ANTHROPIC_PROFILE": "work"}, SUBSCRIBED, "ANTHROPIC_PROFILE"),
    ("claude", {}, {".claude.json": {"primaryApiKey": "secret"}}, "Console account"),
    ("claude", {}, SUBSCRIBED | PROFILE, "Claude subscription"),
    ("codex", {}, CHATGPT, "ChatGPT login"),
    ("codex", {"CODEX_ACCESS_TOKEN": "secret"}, CHATGPT, "CODEX_ACCESS_TOKEN"),
    ("codex", {"OPENAI_FEDERATION_RULE_ID": "r", "CODEX_API_KEY": "secret"}, {}, "workload identity"),
    ("codex", {}, {".codex/auth.json": {"OPENAI_API_KEY": "secret", "tokens": None}}, "stored API key"),
    ("codex", {}, {".codex/auth.json": {"personal_access_token": "secret"}}, "personal access token"),
    ("codex", {}, {".codex/auth.json": {"bedrock_api_key": {"api_key": "secret"}}}, "Bedrock"),
    ("codex", {}, {".codex/config.toml": 'model_provider = "amazon-bedrock-runtime"'}, "Bedrock"),
    ("codex", {}, CHATGPT | {".codex/config.toml": PROXY + 'env_key = "OWN_KEY"'}, "OWN_KEY"),
    ("codex", {}, CHATGPT | {".codex/config.toml": PROXY + "requires_openai_auth = true"}, "ChatGPT login"),
    ("gemini", {"GOOGLE_GENAI_USE_VERTEXAI": "false", "GEMINI_API_KEY": "secret"}, {}, "Gemini API key"),
    ("gemini", {"GOOGLE_GEMINI_BASE_URL": "http://127.0.0.1"}, {}, "the gateway"),
    ("gemini", {"CLOUD_SHELL": "true"}, {}, "Google Cloud account"),
    ("gemini", {}, {".gemini/.env": "export GEMINI_API_KEY='secret'"}, "Gemini API key"),
    ("gemini", {"GEMINI_API_KEY": "secret"}, {".gemini/settings.json": VERTEX}, "Vertex AI"),
    ("anthropic/any", TOKEN | {"ANTHROPIC_API_KEY": "secret"}, {}, "ANTHROPIC_AUTH_TOKEN"),
    ("anthropic/any", FEDERATION, {}, "workload identity"),
    ("amazon-bedrock/any", {"AWS_PROFILE": "work"}, {}, "Bedrock account"),
    ("google-vertex/any", {}, {}, "Vertex AI account"),
    ("zai/any", {"ZAI_API_KEY": "secret"}, {}, "the plan of the key in ZAI_API_KEY"),
)


@pytest.mark.parametrize(("name", "variables", "files", "words"), LOGINS)
def test_each_kind_of_login_is_named(stage, agent, name, variables, files, words):
    for file, content in files.items():
        (stage.root / file).parent.mkdir(parents=True, exist_ok=True)
        (stage.root / file).write_text(content if isinstance(content, str) else json.dumps(content))
    said = probe.login(agent("pi", model=name) if "/" in name else agent(name), stage.env | variables)
    assert words in said
    assert "secret" not in said


def test_nothing_gives_way_to_a_wrapper_since_it_may_stop_nothing(stage, agent):
    wrapper = Sandbox(wrapper=("env",))
    stage.script("socat", "")
    stage.script("codex", "bwrap")
    assert "may run only the checks" in probe.confinement(agent("claude"), stage.env, wrapper)
    assert "add bypass = true" in probe.confinement(agent("codex"), stage.env, wrapper)

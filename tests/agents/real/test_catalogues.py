"""The tables of lanes against the lists in the installed programs."""

import json
import re
import subprocess

import pytest

from lanes.agents.models import SHORTHANDS
from lanes.agents.trouble import known_cause
from lanes.model.agents import Ending
from tests.agents.real.sealed import AGENTS

pytestmark = pytest.mark.real_agents

PI = AGENTS / "node_modules/@earendil-works/pi-ai/dist"


def models_of(program):
    return {model for model in SHORTHANDS[program].values() if not model.startswith(":")}


@pytest.fixture
def output(project, real):
    def run(*command, stdin=""):
        options = {"cwd": project.path, "env": project.env, "capture_output": True, "text": True}
        return subprocess.run([*real.prefix, *command], input=stdin, check=True, **options).stdout

    return run


def test_codex_offers_the_model_of_every_shorthand(output):
    catalogue = json.loads(output("codex", "debug", "models", "--bundled"))["models"]
    offered = {each["slug"] for each in catalogue if each["visibility"] == "list" and not each["upgrade"]}
    assert models_of("codex") <= offered


def test_pi_lists_the_model_of_every_shorthand(real):
    listed = {
        f"{path.stem}/{model['id']}"
        for path in PI.glob("providers/data/[a-z]*.json")
        for models in json.loads(path.read_text()).values()
        for model in models.values()
    }
    assert models_of("pi") <= listed


def test_gemini_shows_the_model_of_every_shorthand(real):
    chunks = (AGENTS / "node_modules/@google/gemini-cli/bundle").glob("chunk-*.js")
    core = max(chunks, key=lambda path: path.stat().st_size).read_text()
    assert models_of("gemini") <= set(re.findall(r'"(gemini-[^"]+)": \{\s+tier:[^}]*isVisible: true', core))


def test_claude_resolves_every_shorthand_to_a_model_that_is_still_served(output):
    # claude has no command that lists models, and starts with a retired one. pi's list leaves those out.
    (served,) = json.loads((PI / "providers/data/anthropic.json").read_text()).values()
    for alias in models_of("claude") - {model["id"] for model in served.values()}:
        assert not alias.startswith("claude-")
        result = json.loads(
            output("claude", "-p", "--output-format", "json", "--model", alias, stdin="Hello.")
        )
        assert any(model.startswith(f"claude-{alias}-") for model in result["modelUsage"])


def test_no_error_in_pis_own_lists_costs_an_attempt(real):
    source = (PI / "utils/retry.js").read_text().partition("export ")[0]
    # These patterns are plain words, apart from optional separators.
    messages = [each.replace(".?", " ") for each in re.findall(r'^ +"((?:[\w :]|\.\?)+)",$', source, re.M)]
    assert len(messages) > 50
    assert [message for message in messages if known_cause(message) in (None, Ending.FAILED)] == []

"""The real programs' own interactive interfaces, on a pseudo-terminal, against the mock API."""

import json
import os
import select
import termios
import time

import pyte
import pytest

from lanes.model.agents import Ending
from tests.agents.real.script import script
from tests.agents.real.sealed import PROGRAMS, VARIABLES

pytestmark = pytest.mark.real_agents


class Screen(pyte.Screen):
    def select_graphic_rendition(self, *_, private=False):
        """Colours do not matter here, and pyte's own fails on a query of gemini's."""


class Terminal:
    def __init__(self):
        self.keyboard, self.device = os.openpty()
        termios.tcsetwinsize(self.device, (50, 160))
        self.path = os.ttyname(self.device)
        self.screen = Screen(160, 50)
        self.stream = pyte.ByteStream(self.screen)

    def wait_for(self, text):
        while text not in "\n".join(self.screen.display):
            assert select.select([self.keyboard], [], [], 30)[0], "\n".join(self.screen.display)
            self.stream.feed(os.read(self.keyboard, 65536))

    def type(self, keys):
        os.write(self.keyboard, keys.encode())

    def submit(self, text):
        self.type(f"\x1b[200~{text}\x1b[201~")
        self.wait_for(text[-12:])
        time.sleep(0.3)  # gemini takes an Enter that comes right after a paste for a part of it
        self.type("\r")


@pytest.fixture
def terminal(project, real):
    # A person would answer these questions once, on the first start.
    key = VARIABLES["ANTHROPIC_API_KEY"]
    answers = {
        "hasCompletedOnboarding": True,
        "customApiKeyResponses": {"approved": [key[-20:]]},
        "projects": {str(project.path): {"hasTrustDialogAccepted": True}},
    }
    (real.home / ".claude.json").write_text(json.dumps(answers))
    with open(real.home / ".codex/config.toml", "a") as config:
        config.write(f'[projects."{project.path}"]\ntrust_level = "trusted"\n')
    project.env["TERM"] = "xterm-256color"
    made = Terminal()
    yield made
    os.close(made.keyboard)
    os.close(made.device)


@pytest.mark.parametrize("program", PROGRAMS)
def test_a_conversation_goes_on_in_the_programs_own_interface(lane, terminal, program):
    first = lane.run(program, {"say": "Hello."})
    steps = [{"write": "a.txt", "text": "a\n"}, {"say": "This is prompt {prompts}."}]
    lane.start(program, prompt="", resume=first.session, terminal=terminal.path)
    terminal.wait_for("Hello.")
    terminal.submit(script(*steps))
    terminal.wait_for("This is prompt 2.")
    lane.process.terminate()
    assert lane.report().session.id == first.session.id
    assert lane.changes() == ["?? a.txt"]


def test_a_live_pi_reports_its_session_response_and_cost(lane, terminal):
    lane.start("pi", {"say": "This is prompt {prompts}."}, terminal=terminal.path)
    terminal.wait_for("$0.003")
    terminal.type("\x04")
    report = lane.report()
    assert (report.ending, report.response, report.cost_usd) == (
        Ending.FINISHED,
        "This is prompt 1.",
        0.00321,
    )
    assert lane.run("pi", {"say": "{prompts}"}, resume=report.session).response == "2"


def test_the_session_that_codex_names_for_itself_is_found(lane, terminal):
    lane.start("codex", {"say": "This is prompt {prompts}."}, terminal=terminal.path)
    terminal.wait_for("This is prompt 1.")
    lane.process.terminate()
    assert lane.run("codex", {"say": "{prompts}"}, resume=lane.report().session).response == "2"

"""The tutorial's commands, typed in their order, with a scripted agent."""

import re
import shlex
from pathlib import Path

AGENT = """#!/bin/sh
if [ "$LANES_TASK_ID" = export ] && ! grep -q "header row"; then
    printf 'Should the export be CSV or JSON?\\nOUTCOME: question\\n'
else
    echo done > "$LANES_TASK_ID.txt"
fi
"""


def test_the_tutorial_goes_as_it_says(project):
    page = (Path(__file__).parents[1] / "docs/first-night.md").read_text().partition("## 2. ")[2]
    project.write({".lanes-agents/scripted": AGENT})
    (project.path / ".lanes-agents/scripted").chmod(0o755)
    project.commit({"Makefile": "test:\n\ttest ! -e broken\n"})
    printed = ""
    for line in "".join(re.findall(r"```sh\n(.*?)```", page, re.S)).splitlines():
        program, *args = shlex.split(line, comments=True)
        if program == "git":
            project.git(*args)
        else:
            code = 2 if "--wait" in args else 0  # The question needs a person.
            printed += project.lanes(*args, code=code, env={"LANES_SERVICE": "scripted"}).stdout
    assert "The agent asks: Should the export be CSV or JSON?" in printed and "Drained the board." in printed
    assert project.landed() == ["verbose", "verbose-docs", "export", "revert-verbose-docs"]

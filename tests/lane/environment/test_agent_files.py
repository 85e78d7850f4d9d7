"""Instructions and agent settings that git does not track reach each lane, and are never committed."""

import pytest

from lanes.executors.ray.bundle import gather
from lanes.executors.ray.wire import Agents, Start
from lanes.git.identity import Identity
from lanes.model.layout import Layout
from lanes.model.settings import Settings
from lanes.run.startup.repository import lane_config

LIST = "find -L . -type f ! -name .git | cut -c3- | sort > $SCRATCH/$LANES_TASK_ID"
WANTED = [
    *(
        "AGENTS.md",
        "CLAUDE.local.md",
        "src/GEMINI.md",
        "new/deep/AGENTS.md",
        ".mcp.json",
        ".cursor/rules/a.mdc",
    ),
    *(".claude/settings.local.json", ".agents/skills/debug/SKILL.md", ".pi/agent/prompts/a.md"),
]
UNWANTED = [
    *(
        ".claude/worktrees/w/AGENTS.md",
        ".claude/.credentials.json",
        ".codex/auth.json",
        ".codex/sessions/a.json",
    ),
    *(".gemini/.env", ".pi/agent/sessions/a.md", "node_modules/a/AGENTS.md", "dist/AGENTS.md", "GEMINI.md"),
    *(".claude/debug.log", ".qwen/settings.json", "notes.md"),
]


def test_they_reach_every_task_and_no_commit(project):
    project.commit({".gitignore": ".claude/\nCLAUDE.local.md\ndist/\n", "src/code": "x\n"})
    project.write(dict.fromkeys([*WANTED, *UNWANTED], "mine\n"))
    (project.path / "CLAUDE.md").symlink_to("AGENTS.md")
    (project.path / ".claude/skills").symlink_to("../.agents/skills")
    (project.path / ".claude/loop").symlink_to(".")
    spoil = "echo edited >> CLAUDE.md; rm .mcp.json; mv src lib; touch lib/*; "
    spoil += "echo new > .agents/new.md; git add -Af"
    project.agent(
        f"{LIST}; cat CLAUDE.md >> $SCRATCH/read; if [ $LANES_TASK_ID = a ]; then {spoil}; else touch b; fi",
        'copy = ["!/GEMINI.md", "!.qwen/"]\ncheck = ["test ! -e AGENTS.md"]',
    )
    project.board({"id": "a"}, {"id": "b", "blocked_by": ["a"]})
    project.lanes("run", "-j", 1)
    copies = {*WANTED, "CLAUDE.md", ".claude/skills/debug/SKILL.md"}
    assert set(project.lines("a")) == copies | {".gitignore", "README", "src/code"}
    tracked = {".agents/new.md", ".gitignore", "README", "lib/code"}
    assert set(project.lines("b")) == copies | tracked
    assert set(project.git("ls-tree", "-r", "--name-only", "main").split()) == tracked | {"b"}
    assert project.lines("read") == ["mine", "mine"]


def test_an_edit_reruns_no_setup_and_a_task_may_create_one_that_the_user_lacks(project):
    project.write({"AGENTS.md": "first\n", "CLAUDE.md": "first\n"})
    project.agent(
        "cat CLAUDE.md >> $SCRATCH/read; [ -e AGENTS.md ] && touch a || echo shared > AGENTS.md",
        'setup = ["echo $LANES_LANE >> $SCRATCH/setup"]',
    )
    project.board({"id": "a"})
    project.lanes("run", "-j", 1)
    project.write({"CLAUDE.md": "second\n"})
    (project.path / "AGENTS.md").unlink()
    project.board({"id": "b"})
    project.lanes("run", "-j", 1)
    assert project.lines("read") == ["first", "second"] and project.lines("setup") == ["1"]
    assert project.git("show", "main:AGENTS.md") == "shared"


def test_the_targets_own_file_wins(project):
    project.git("switch", "-qc", "team")
    project.commit({"AGENTS.md": "team\n"})
    project.git("switch", "-q", "main")
    project.write({"AGENTS.md": "mine\n"})
    project.agent("echo more >> AGENTS.md")
    project.board({"id": "a"})
    project.lanes("run", "--target", "team")
    assert project.git("show", "team:AGENTS.md") == "team\nmore"


@pytest.mark.parametrize("ray_copy", [False, True])
def test_settings_go_to_a_cluster_only_when_asked(project, ray_copy):
    project.write({"AGENTS.md": "mine\n", ".mcp.json": "{}"})
    layout = Layout(project.path, project.path / ".git")
    config = lane_config(layout, Settings(ray_copy=ray_copy), project.root, Identity("T <t>", "T <t>", False))
    others = dict.fromkeys(Start.__struct_fields__)
    files = gather(Start(**others | {"layout": layout, "config": config, "agents": Agents((), (), {})})).files
    assert "repo/AGENTS.md" in files and ("repo/.mcp.json" in files) == ray_copy

"""Lists the settings that are accepted in lanes.toml, and those that are read from a variable."""

import contextlib
import os
from unittest import mock

from click.testing import CliRunner

from lanes.cli.main import cli

# No public name lists the settings, so each is tried with a value. A new release adds its own here.
_RUN = {
    "true": """allow_red check_every_commit commit_hooks continue continue_sessions include_backlog
        independent live no_stale_check ray_copy write_back""",
    "2": """calls_per_hour check_jobs check_retries conflicts lanes max_batch max_file_mb max_iterations
        max_log_mb max_turns min_free_mb parallel prompt_budget queue_depth repairs resamples
        stale_threshold""",
    "1.5": "max_attempt_cost max_cost timeout",
    '"1h30m"': "check_timeout hook_timeout idle_timeout max_time ray_wait setup_timeout timeout",
    '"a"': "check commit_message held_out_check held_out_dir output_dir prompt ray target",
    '["a"]': "check copy id keep model protect setup setup_inputs subagent_args tag task",
    '"claude:4,codex"': "judge service",
    '"a.jsonl"': "file",
    '"native"': "format",
    '"branch"': "land",
    '"target"': "land",
    '["A=1"]': "env ray_resources",
    '{A = "1"}': "env",
    '{title = "title"}': "map",
    '[{command = "a", paths = ["a"]}]': "check",
}
_AGENT = {
    "true": "bypass network",
    "2": "calls_per_hour",
    '"claude"': "family model program",
    '["a"]': "allow args command",
    '{a = "b"}': "env shorthands",
}
_HOOKS = {'["a"]': "END_ITERATION END_RUN ON_LAND ON_PARK ON_STALE PRE_RUN START_ITERATION START_RUN"}


def settings(project):
    project.write({"a.jsonl": '{"id": "a", "title": "a", "tags": ["a"]}\n'})
    project.lanes("import", "a.jsonl")
    lines = ["version = 1", 'regenerate."a.lock" = "a"', "run.Max-Cost = 2"]
    for table, samples in (("run", _RUN), ("agents.claude", _AGENT), ("hooks", _HOOKS)):
        lines += [f"{table}.{key} = {value}" for value, keys in samples.items() for key in keys.split()]
    for line in lines:
        project.write({"lanes.toml": line})
        if not _complaint(project, {}):
            yield f"setting {line}"
    project.write({"lanes.toml": ""})
    for name in {f"LANES_{key.upper()}" for keys in _RUN.values() for key in keys.split()}:
        # No setting takes this value, so a variable that is read is named in the refusal.
        if name in _complaint(project, {name: "[[{}]]"}):
            yield f"variable {name} is read"


def _complaint(project, variables):
    """`plan` reads the settings and starts nothing. A process for each try would be slow."""
    with contextlib.chdir(project.path), mock.patch.dict(os.environ, project.env | variables, clear=True):
        result = CliRunner().invoke(cli, ["plan", "--json", "-j", "1"])
    return f"{result.output} {result.exception}" if result.exit_code else ""

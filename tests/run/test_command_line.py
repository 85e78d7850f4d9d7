"""Settings that are spelled as a command line read back the same, through a real shell."""

import json
import os
import subprocess
import sys

import pytest
from msgspec import inspect
from msgspec.structs import replace

from lanes.cli.flags import pop_flags
from lanes.cli.main import cli
from lanes.cli.run import run_command
from lanes.model.attempts import Check
from lanes.model.layout import Layout
from lanes.model.settings import Settings
from lanes.run.command_line import command_line
from lanes.run.startup.saved_flags import INHERITED, PER_RUN
from lanes.settings.resolve import TABLES, load_settings

AWKWARD = '-it\'s "$HOME" `x` 100%\n\ttab \x1b[31m é\u202e'
SPECIAL = {
    "land": "branch",
    "merge_method": "rebase",
    "service": "a:2,b",
    "judge": "c",
    "check": (Check(command=AWKWARD),),
    "held_out_dir": "/some where",
    "output_dir": "/some where",
    "sandbox_allow": (f"/{AWKWARD}", "~/b"),
}
PRINT = "import json, os, sys; print(json.dumps([sys.argv[1:], dict(os.environ)]))"


def unusual(field):
    kind = field.type.types[0] if isinstance(field.type, inspect.UnionType) else field.type
    if isinstance(kind, inspect.BoolType):
        return not field.default
    values = {inspect.IntType: 7, inspect.StrType: AWKWARD, inspect.VarTupleType: (AWKWARD, "b")}
    return SPECIAL.get(field.name) or values.get(type(kind), 1234567.5)


FIELDS = [field for field in inspect.type_info(Settings).fields if field.name in (*INHERITED, *PER_RUN)]
EVERYTHING = {field.name: unusual(field) for field in FIELDS if field.name not in TABLES}


@pytest.mark.parametrize(
    "given", [EVERYTHING, {"check": (Check(command="make", paths=("web/**",)),)}, {"protect": ()}]
)
def test_every_setting_reads_back(tmp_path, given):
    layout = Layout(tmp_path, tmp_path / ".git")
    (tmp_path / "lanes.toml").write_text('protect = ["usual"]')
    (tmp_path / "lanes").write_text(f"#!/bin/sh\nexec {sys.executable} -c '{PRINT}' \"$@\"\n")
    (tmp_path / "lanes").chmod(0o755)
    settings = replace(load_settings(layout, {}, {}), **given)

    hint = command_line(layout, settings, [], given)

    assert not set(hint.command) & set("\t\x1b\u202e")
    env = {"PATH": f"{tmp_path}:{os.defpath}", "LANG": "C.UTF-8"}
    words, variables = json.loads(subprocess.check_output(hint.command, shell=True, env=env))
    # A command keeps the help flags of its first context, so without the parent it would lose -h for good.
    parent = cli.make_context("lanes", ["run"])
    flags = pop_flags(run_command.make_context("run", words, parent).params)
    assert load_settings(layout, flags, variables) == settings

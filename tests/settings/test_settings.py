import random
import re
from pathlib import Path

import click
import pytest

from lanes.cli.flags import pop_flags, settings_options
from lanes.cli.run import run_command
from lanes.model.attempts import Check
from lanes.model.errors import LanesError, UsageError
from lanes.model.layout import Layout
from lanes.model.settings import Settings
from lanes.settings.resolve import TABLES, lane_count, load_settings

SAMPLE = """\
version = 1

[run]
lanes = 6
service = "claude:4,mine:2"
check = ["echo café", {command = "make web", paths = ["web/**"]}]
timeout = "5m"
max_cost = 12.5
allow_red = true

[agents.mine]
command = ["./my-agent", "--fast"]

[hooks]
ON_STALE = ["./notify.sh"]
"""


@click.command()
@settings_options
def flags_of(**options):
    return pop_flags(options)


@pytest.fixture
def load(tmp_path):
    def load(file="", *flags, **variables):
        (tmp_path / "lanes.toml").write_bytes(file.encode() if isinstance(file, str) else file)
        given = flags_of.main(flags, standalone_mode=False)
        return load_settings(Layout(tmp_path, tmp_path / ".git"), given, variables)

    return load


def test_the_file_is_optional(tmp_path):
    assert load_settings(Layout(tmp_path, tmp_path), {}, {}) == Settings()


def test_the_file_is_read(load):
    settings = load(SAMPLE)
    assert (settings.lanes, settings.timeout, settings.max_cost, settings.allow_red) == (6, 300, 12.5, True)
    assert settings.check == (Check(command="echo café"), Check(command="make web", paths=("web/**",)))
    assert settings.agents["mine"].command == ("./my-agent", "--fast")
    assert settings.hooks == {"ON_STALE": ("./notify.sh",)}


def test_flags_win_over_variables_which_win_over_the_file(load):
    assert load(SAMPLE, LANES_LANES="").lanes == 6
    assert load(SAMPLE, LANES_LANES="7").lanes == 7
    settings = load(SAMPLE, "-j", "8", "--no-allow-red", "--check", "a", "--check", "b", LANES_LANES="7")
    assert (settings.lanes, settings.allow_red, settings.timeout) == (8, False, 300)
    assert [check.command for check in settings.check] == ["a", "b"]


def test_a_variable_holds_one_command_or_a_json_list(load):
    assert load(LANES_SETUP='["a", "b"]').setup == ("a", "b")
    assert load(LANES_SETUP="[ -d x ] || make").setup == ("[ -d x ] || make",)


def test_a_run_inside_a_run_is_not_set_by_what_describes_the_outer_one(load):
    assert load(LANES_TARGET="outer").target == "outer"
    assert load(LANES_TARGET="outer", LANES_RUN_ID="1").target is None


def test_env_merges_tables_words_and_files(load, tmp_path):
    (tmp_path / "vars").write_bytes(b'\xef\xbb\xbf# note\r\nexport B="two words"\r\nC=$A\r\n')
    settings = load("[run.env]\nA = 1\nB = 2", "--env", str(tmp_path / "vars"), "--env", "D=a=/b")
    assert settings.env == {"A": "1", "B": "two words", "C": "$A", "D": "a=/b"}
    (tmp_path / "vars").write_text("A=1\n\nhunter2\n")
    with pytest.raises(LanesError, match=r"line 3, is not KEY=VALUE\.$"):
        load('env = "vars"')


@pytest.mark.parametrize(
    "saved",
    [
        SAMPLE.encode("utf-8-sig"),
        SAMPLE.encode("utf-16"),
        SAMPLE.encode("cp1252"),
        SAMPLE.replace("\n", "\r\n"),
        SAMPLE.replace("[run]", ""),
        SAMPLE.replace("[run]", "[Run]").replace("max_cost", "Max-Cost").replace("ON_STALE", "on_stale"),
        SAMPLE.replace("lanes = 6", 'parallel = "6"').replace("12.5", '"$12.50"').replace("true", '"Yes"'),
        SAMPLE.replace('"5m"', '"4 min 60s"'),
        SAMPLE.replace('"5m"', "300"),
        SAMPLE.replace('["./notify.sh"]', '"./notify.sh"'),
        SAMPLE.replace('["./my-agent", "--fast"]', '"./my-agent --fast"'),
        SAMPLE.replace('"claude:4,mine:2"', '["claude:4", "mine:2"]'),
    ],
    ids=lambda _: "",
)
def test_the_file_as_people_save_it(load, saved):
    assert load(saved) == load(SAMPLE)


@pytest.mark.parametrize(
    ("file", "said"),
    [
        ("[run]\ncheks = []", "run.cheks is not a setting. Did you mean `check`?"),
        ("[run]\nchunk_size = 2", "such as --items and --kanban, have no key"),
        ("format = 'checklst'", "Did you mean `checklist`?"),
        ("map = {titel = 'Name'}", "FIELD is one of"),
        ("[hook]", "no table [hook]. Did you mean `hooks`?"),
        ("[hooks]\nON_LANDED = 'x'", "Did you mean `ON_LAND`?"),
        ("[agents.mine]\ncomand = 'x'", "agents.mine has no key `comand`. Did you mean `command`?"),
        ("[agents.mine]\ntimeout = 5", "`timeout` belongs under [run]"),
        ("[hooks]\ncheck = 'x'", "`check` belongs under [run]"),
        ("[agents.mine]\ncommand = 'a | b'", "no shell reads it"),
        ("check = [{paths = ['a']}]", "needs a `command`"),
        ("check = ['']", "check is empty"),
        ("lanes = 0", "from 1 to 1000, not 0"),
        ("lanes = true", "not true"),
        ("lanes = 2\nparallel = 3", "one setting, with two values"),
        ("max_cost = '1,50'", "such as 2.50"),
        ("max_cost = nan", "such as 2.50"),
        ("timeout = '5 fortnights'", "must be a time"),
        ("timeout = 5m", "Text and times go in quotes"),
        ("service = 'claude:opus'", "choose a model with --model"),
        ("service = \u201cpi\u201d", "curly quotes"),
        ("service: pi", "not `key: value`"),
        ('prompt = "C:\\docs"', "use single quotes"),
        ("```toml\nlanes = 2\n```", "Remove the ``` lines"),
        ("[run]\nlanes = 2\n[run]", "only once"),
        ("version = 2\nunknown = 1", "Upgrade"),
        ("a = " + "[" * 100_000, "nested too deeply"),
        ("#" * (2 << 20), "too large"),
    ],
    ids=lambda text: text[:20],
)
def test_a_mistake_in_the_file_is_named(load, file, said):
    with pytest.raises(LanesError, match=f"(?s)^lanes.toml.*{re.escape(said)}") as raised:
        load(file)
    assert raised.value.exit_code == 1


def test_a_mistake_elsewhere_names_its_flag_or_variable(load):
    with pytest.raises(UsageError, match="--max-time must be a time"):
        load("", "--max-time", "soon")
    with pytest.raises(LanesError, match="The variable LANES_REPAIRS must be a whole number"):
        load(LANES_REPAIRS="-1")
    with pytest.raises(click.BadParameter, match="only 1 is accepted"):
        load("", "-i", "2")
    assert load("", "-i", "1", "--no-stale-check") == Settings(stale_threshold=0)


def test_any_value_under_any_key_gives_settings_or_a_clear_error(load):
    values = ["0", "-1", "1e400", "true", "''", "'x'", '"\\u0000"', "[]", "[[1]]", "{}", "{a = {b = 1}}"]
    values += ["[{command = 1}]", "2026-01-01", "'\"'", "'~nobody'", "9" * 400, f"'{'a' * 5000}'"]
    dice = random.Random(1)
    keys = [
        *Settings.__struct_fields__,
        "run",
        "version",
        "agents.a.env",
        "agents.a.command",
        "hooks.ON_LAND",
    ]
    refused = 0
    for key in keys:
        for value in dice.sample(values, 12):
            try:
                load(f"{key} = {value}")
            except LanesError as error:
                refused += 1
                assert "lanes.toml" in str(error), (key, value)
    assert 0 < refused < 12 * len(keys)


@pytest.mark.parametrize(
    ("service", "lanes"),
    [("claude", 4), ("claude:1", 1), ("claude:4,codex:2", 6), ("claude:4,codex:2,pi", 7)],
)
def test_the_lanes_default_to_the_sum_of_the_caps(service, lanes):
    assert lane_count(Settings(service=service)) == lanes


def test_every_setting_has_a_flag_and_is_documented():
    keys = set(Settings.__struct_fields__) - set(TABLES)
    flags = {name.strip("-").replace("-", "_") for option in run_command.params for name in option.opts}
    assert keys - flags - {option.name for option in run_command.params} == {"file"}  # the argument
    page = (Path(__file__).parents[2] / "docs/reference/settings.md").read_text()
    assert keys - set(re.findall(r"`(\w+)`", page)) == set()

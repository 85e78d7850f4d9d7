"""Which endings of a response are an outcome."""

import pytest

from lanes.agents.outcome import split_outcome


@pytest.mark.parametrize(
    ("ending", "said", "outcome"),
    [
        ("OUTCOME: question", "Why?", "question"),
        ("OUTCOME:gave_up\r\n\n", "Why?", "gave_up"),
        ("**OUTCOME: already_done**", "Why?", "already_done"),
        ("**Outcome:** Already done.", "Why?", "already_done"),
        ("OUTCOME: `split`", "Why?", "split"),
        ("## OUTCOME: gave-up", "Why?", "gave_up"),
        ("OUTCOME: question - which port?", "Why?\n\nwhich port?", "question"),
        ("OUTCOME: gave_up. No API.", "Why?\n\nNo API.", "gave_up"),
        ("OUTCOME: gave_up, no API", "Why?\n\nno API", "gave_up"),
        ("OUTCOME: gave_up\n    No API.", "Why?\n\nNo API.", "gave_up"),
        ("OUTCOME: question Which port?", "Why?\n\nWhich port?", "question"),
        ("I could not do this. OUTCOME: gave_up", "Why?\nI could not do this.", "gave_up"),
        ("outcome: question", "Why?", "question"),
        ("```\ncode\n```\nOUTCOME: split", "Why?\n```\ncode\n```", "split"),
    ],
)
def test_the_last_line_is_read_as_models_write_it(ending, said, outcome):
    assert split_outcome(f"Why?\n{ending}") == (said, outcome)


@pytest.mark.parametrize(
    "ending",
    [
        "OUTCOME: question\nThat is what I would write if I were stuck.",
        "I did not need OUTCOME: question",
        "```\nOUTCOME: gave_up\n```",
        "```text\nOUTCOME: gave_up",
        "> OUTCOME: gave_up",
        "`OUTCOME: gave_up`",
        '"OUTCOME: gave_up"',
        "    OUTCOME: gave_up",
        "\tOUTCOME: gave_up",
        "- OUTCOME: split",
        "OUTCOME: split the module in two",
        "Outcome: split (two modules now)",
        "OUTCOME: questionable",
        "OUTCOME: split-brain is fixed",
        "OUTCOME: done",
        "Outcome: Split",
        "Agents may end with, e.g. OUTCOME: question",
        "The format is: OUTCOME: question",
        "> I could not do this. OUTCOME: gave_up",
        'It now says "I could not. OUTCOME: gave_up"',
        "I could not do this. OUTCOME: gave_up is what it used to print.",
    ],
)
def test_a_line_that_is_quoted_or_means_something_else_is_none(ending):
    assert split_outcome(f"Done.\n{ending}") == (f"Done.\n{ending}", None)

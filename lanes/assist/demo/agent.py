"""The demo's scripted agent. No model is involved: it knows the answer to each of the demo's tasks.

It runs as a file, like any custom agent, so it imports nothing of lanes.
"""

import os
import subprocess
import sys
import time
from pathlib import Path

_THINKING = 0.2  # seconds, so that the lanes can be seen at work
_LANDING_TIMEOUT = 60.0

_TOKENS = '''\
import re


def tokenize(text):
    """
    >>> tokenize("12 + (3)")
    [12, '+', '(', 3, ')']
    """
    return [int(word) if word.isdigit() else word for word in re.findall(r"\\d+|\\S", text)]
'''

_OPERATORS = """\
import operator

# Symbol: how tightly it binds, and what it does.
OPERATORS = {
    "+": (1, operator.add),
    "-": (1, operator.sub),
}
"""

_EVALUATE = '''\
from operators import OPERATORS
from tokens import tokenize


def evaluate(text):
    """
    >>> evaluate("8 - (2 + 1)")
    5
    >>> evaluate("8 - 2 - 1")
    5
    """
    return expression(tokenize(text), 0)


def expression(tokens, floor):
    value = tokens.pop(0)
    if value == "(":
        value = expression(tokens, 0)
        tokens.pop(0)
    while tokens and tokens[0] in OPERATORS and OPERATORS[tokens[0]][0] >= floor:
        binding, apply = OPERATORS[tokens.pop(0)]
        value = apply(value, expression(tokens, binding))
    return value
'''

_CALC = """\
import sys

from evaluate import evaluate

if __name__ == "__main__":
    print(evaluate(" ".join(sys.argv[1:])))
"""


def work(task_id: str, prompt: str) -> str:
    match task_id:
        case "tokens":
            Path("tokens.py").write_text(_TOKENS)
            return "Added tokenize()."
        case "operators":
            Path("operators.py").write_text(_OPERATORS)
            return "Added the table, with + and -."
        case "evaluate" if "The last attempt failed" in prompt:
            _change("evaluate.py", "(tokens, binding)", "(tokens, binding + 1)")
            return "Operators now group from the left."
        case "evaluate":
            Path("evaluate.py").write_text(_EVALUATE)  # with a bug: it groups from the right
            return "Added evaluate(). Everything works."
        case "multiply":
            _change("operators.py", "}", '    "*": (2, operator.mul),\n}')
            return "Added *."
        case "divide":
            _change("operators.py", "}", '    "/": (2, operator.floordiv),\n}')
            _wait_until_landed("operator.mul")  # so that this is always the second side of the merge
            return "Added /."
        case "command":
            Path("calc.py").write_text(_CALC)
            return "Added the command."
        case _ if task_id.startswith("easy-"):
            Path(f"{task_id}.txt").write_text("done\n")
            return "Wrote the file."
        case _:
            return "All done!"


def _change(name: str, old: str, new: str) -> None:
    Path(name).write_text(Path(name).read_text().replace(old, new))


def _wait_until_landed(text: str) -> None:
    deadline = time.monotonic() + _LANDING_TIMEOUT
    while subprocess.call(["git", "grep", "-qF", text, "main"]) and time.monotonic() < deadline:
        time.sleep(0.05)


if __name__ == "__main__":
    task = os.environ["LANES_TASK_ID"]
    time.sleep(_THINKING)
    print(work(task, sys.stdin.read()))
    Path(os.environ["LANES_RESULT_FILE"]).write_text('{"total_cost_usd": 0}')

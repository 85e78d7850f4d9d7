"""The scripts that tell the mock model what to do. A script is one line of the prompt.

    mock-script: [{"write": "a.txt", "text": "one\\n"}, {"run": "cat a.txt"}, {"say": "Done."}]

| Step | The model |
|---|---|
| {"write": PATH, "text": T} | creates a file, with the program's file tool |
| {"edit": PATH, "old": A, "new": B} | replaces whole lines in a file, with the program's edit tool |
| {"run": COMMAND} | runs a command, with the program's shell tool |
| {"tool": NAME, "input": {...}} | calls any other tool |
| {"say": TEXT} | ends. In TEXT, {output} is the last tool's output, {prompts} the number of scripts so far |
| {"fail": FAULT} | answers with one of FAULTS |

Any step may add "wait": SECONDS. The mock keeps no state: it counts the tool results since the last script.
"""

import json

MARKER = "mock-script: "
FAULTS = ("auth", "credit", "rate_limit", "usage_limit", "overload", "model", "context", "empty", "hang")


def script(*steps):
    # gemini would take @name for a file to include.
    return MARKER + json.dumps(steps).replace("@", "\\u0040")


def next_step(conversation, expand):
    """`conversation` is ("user" or "result", text) pairs. `expand` turns a step into the program's steps."""
    steps, done, prompts, output = [], 0, 0, ""
    for role, text in conversation:
        if role == "result":
            done, output = done + 1, text
        elif MARKER in text:
            steps, _ = json.JSONDecoder().raw_decode(text.partition(MARKER)[2])
            done, prompts = 0, prompts + 1
    left = [part for step in steps for part in expand(step)][done:]
    step = left[0] if left else {"say": "Done."}
    if "say" in step:
        return step | {"say": step["say"].replace("{prompts}", str(prompts)).replace("{output}", output)}
    return step

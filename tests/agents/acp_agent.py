"""A scripted agent that speaks the Agent Client Protocol, well or badly. No model is involved.

Its argument is a JSON object. Each key is a method, and its value the steps to take when that is called:

| Step | It |
|---|---|
| {"result": ...}, {"error": ...} | answers the call. Without one, the usual answer follows the steps |
| {"update": {...}}, {"say": TEXT} | sends a session update |
| {"ask": CALL} | asks for permission, and appends the answer to ~/answers |
| {"request": METHOD} | sends any request, and appends the answer to ~/answers |
| {"sh": COMMAND} | runs a command, on its own stdout and stderr |
| {"await": METHOD} | reads until that comes |
| {"exit": CODE} | exits |

It appends each message that it gets to ~/heard. After `authenticate`, it answers `session/new` as usual.
"""

import json
import os
import sys

USUAL = {
    "initialize": {"protocolVersion": 1, "agentInfo": {"name": "scripted", "version": "1.2.3"}},
    "session/new": {"sessionId": "s1"},
    "session/prompt": {"stopReason": "end_turn"},
}
KINDS = ("allow_always", "allow_once", "reject_always", "reject_once")


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def note(name, value):
    with open(os.path.expanduser(f"~/{name}"), "a") as file:
        print(json.dumps(value), file=file)


def hear():
    message = json.loads(sys.stdin.readline() or sys.exit())
    note("heard", message)
    return message


def request(method, **params):
    send(id="asked", method=method, params={"sessionId": "s1", **params})
    while (answer := hear()).get("id") != "asked":
        pass
    return answer


def serve(call, steps):
    for step in steps:
        if "say" in step:
            step = {"update": {"sessionUpdate": "agent_message_chunk", "content": text(step["say"])}}
        match step:
            case {"update": update}:
                send(
                    method="session/update", params={"sessionId": step.get("session", "s1"), "update": update}
                )
            case {"ask": asked}:
                options = [{"optionId": kind, "name": kind, "kind": kind} for kind in KINDS]
                answer = request("session/request_permission", toolCall=asked, options=options)
                note("answers", answer["result"]["outcome"].get("optionId", "cancelled"))
            case {"request": method}:
                note("answers", request(method)["error"]["code"])
            case {"sh": command}:
                os.system(command)
            case {"await": method}:
                while hear().get("method") != method:
                    pass
            case {"exit": code}:
                sys.exit(code)
            case _:
                return send(id=call["id"], **step)
    return send(id=call["id"], result=USUAL.get(call["method"], {}))


def text(words):
    return {"type": "text", "text": words}


if __name__ == "__main__":
    script = json.loads(sys.argv[1])
    while call := hear():
        if "id" in call:
            if call["method"] == "authenticate":
                script.pop("session/new")
            serve(call, script.get(call["method"], ()))

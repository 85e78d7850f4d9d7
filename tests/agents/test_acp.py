"""Single passes of a scripted agent that speaks the Agent Client Protocol."""

import json
import sys
import time
from pathlib import Path

import psutil
import pytest

from lanes.agents.request import CannotResume
from lanes.agents.transcript import render
from lanes.model.agents import AgentOutcome, Ending, Session, Tokens
from lanes.process import supervisor
from lanes.process.cancel import Cancel

AGENT = (sys.executable, "-S", str(Path(__file__).with_name("acp_agent.py")))
UNTIL_CANCELLED = {"await": "session/cancel"}
CANCELLED = {"result": {"stopReason": "cancelled"}}


def run(stage, *steps, on=None, settings=None, **options):
    """`steps` answer the prompt, and those in `on` the other methods."""
    for name in ("heard", "answers"):
        (stage.root / name).unlink(missing_ok=True)
    command = (*AGENT, json.dumps({"session/prompt": steps} | (on or {})))
    return stage.run(
        "mine", "", settings={"protocol": "acp", "command": command} | (settings or {}), **options
    )


def noted(stage, name):
    return [json.loads(line) for line in (stage.root / name).read_text().splitlines()]


def heard(stage, method):
    return [each["params"] for each in noted(stage, "heard") if each.get("method") == method]


def tool(name, kind="read", update="tool_call", **fields):
    return {"update": {"sessionUpdate": update, "toolCallId": name, "title": name, "kind": kind, **fields}}


def cost(amount, currency="USD", **fields):
    spent = {"amount": amount, "currency": currency}
    return {"update": {"sessionUpdate": "usage_update", "used": 1, "size": 9, "cost": spent, **fields}}


def error(message, code=-32603, **fields):
    return {"error": {"code": code, "message": message, **fields}}


def able(**capabilities):
    return {"initialize": [{"result": {"protocolVersion": 1, "agentCapabilities": capabilities}}]}


def counts(total, **more):
    return {"inputTokens": 100, "outputTokens": 10, "totalTokens": total, **more}


def test_a_pass_reports_its_last_words_its_session_and_each_action_and_its_log_reads_well(stage):
    output = [{"type": "content", "content": {"type": "text", "text": "one\ntwo"}}]
    report = run(
        stage,
        {"say": "Let me look."},
        tool("bash", "execute", status="pending"),
        tool(
            "bash", "execute", "tool_call_update", status="in_progress", rawInput={"command": "echo hunter22"}
        ),
        tool("bash", "execute", "tool_call_update", status="completed", content=output),
        tool("write", "edit", status="completed", locations=[{"path": f"{stage.lane}/a.txt"}]),
        {"say": "Which hun"},
        {"say": "ter22?\nOUTCOME: question"},
        {
            "update": {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": "!"}},
            "session": "s2",
        },
        cost(0.25),
        secrets=[b"hunter22"],
        prompt="Do it. \u2028 \udcff" + "x" * 300_000,
    )

    assert (report.ending, report.response) == (Ending.FINISHED, "Which [masked]?\nOUTCOME: question")
    assert (report.outcome, report.cost_usd, report.turns) == (AgentOutcome.QUESTION, 0.25, 2)
    assert report.session == Session(id="s1", agent="mine", directory=str(stage.lane), cost_usd=0.25)
    assert stage.actions == ["run echo [masked]", "write a.txt"]
    assert heard(stage, "session/new") == [{"cwd": str(stage.lane), "mcpServers": []}]
    assert heard(stage, "session/prompt")[0]["prompt"][0]["text"] == "Do it. \u2028 ?" + "x" * 300_000
    shown = list(render("acp", stage.log.read_bytes().splitlines()))
    assert shown[:5] == ["[session s1]", "Let me look.", "> run echo [masked]", "  | one", "  | two"]


@pytest.mark.parametrize(
    ("usage", "tokens"),
    [
        (counts(110, cachedReadTokens=30, thoughtTokens=4), Tokens(70, 10, 30)),
        (counts(145, cachedReadTokens=30, cachedWriteTokens=5), Tokens(100, 10, 30, 5)),
        (counts(114, cachedReadTokens=30, thoughtTokens=4), Tokens(70, 14, 30)),
        ("nonsense", None),
    ],
)
def test_tokens_are_counted_once_however_the_agent_adds_them_up(stage, usage, tokens):
    report = run(stage, cost(3, "credits"), cost(0), {"result": {"stopReason": "end_turn", "usage": usage}})
    assert (report.tokens, report.cost_usd) == (tokens, None)


@pytest.mark.parametrize(("name", "tokens"), [("scripted", Tokens(200, 20)), ("Copilot", Tokens(100, 10))])
def test_the_tokens_of_two_prompts_are_added_up_unless_the_agent_has_done_so(stage, name, tokens):
    on = {"initialize": [{"result": {"protocolVersion": 1, "agentInfo": {"name": name, "version": "1"}}}]}
    ended = {"result": {"stopReason": "end_turn", "usage": counts(110)}}
    assert run(stage, {"ask": {"toolCallId": "a", "kind": "fetch"}}, ended, on=on).tokens == tokens


def test_the_tokens_of_each_reply_are_added_up(stage):
    reply = {"update": {"sessionUpdate": "token_usage", "usage": counts(110)}}
    as_qwen_does = {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": ""}}
    assert run(stage, reply, {"update": as_qwen_does | {"_meta": {"usage": counts(110)}}}).tokens == Tokens(
        200, 20
    )


@pytest.mark.parametrize(
    ("capabilities", "method"),
    [({"loadSession": True}, "session/load"), ({"sessionCapabilities": {"resume": {}}}, "session/resume")],
)
def test_a_resumed_pass_reports_only_what_is_new(stage, capabilities, method):
    earlier = Session(id="s1", agent="mine", directory=str(stage.lane), cost_usd=1, tokens=Tokens(40, 4))
    history = {method: [tool("old", status="completed"), {"say": "Old words."}]}
    steps = {"say": "New words."}, cost(1.5, cumulativeUsage=counts(110))

    report = run(stage, *steps, on=able(**capabilities) | history, resume=earlier)

    assert (report.response, report.cost_usd, report.tokens) == ("New words.", 0.5, Tokens(60, 6))
    assert (report.session.id, report.session.cost_usd, stage.actions) == ("s1", 1.5, [])
    assert (heard(stage, method)[0]["sessionId"], heard(stage, "session/new")) == ("s1", [])


def test_a_lost_conversation_is_begun_again_but_not_one_that_a_limit_keeps_closed(stage):
    earlier = Session(id="s1", agent="mine", directory=str(stage.lane))
    for loading in (error("Internal error", data={"details": "Invalid session identifier"}), {"exit": 1}):
        with pytest.raises(CannotResume):
            run(stage, on=able(loadSession=True) | {"session/load": [loading]}, resume=earlier)
    limited = able(loadSession=True) | {"session/load": [error("Slow down", 429)]}
    assert run(stage, on=limited, resume=earlier).ending is Ending.LIMITED


@pytest.mark.parametrize(("method", "ending"), [("cached_token", "finished"), ("browser", "unusable")])
def test_an_agent_is_told_to_use_a_stored_login_but_never_to_begin_a_new_one(stage, method, ending):
    greeting = {"protocolVersion": 1, "authMethods": [{"id": method, "name": method}]}
    on = {"initialize": [{"result": greeting}], "session/new": [error("Authentication required", -32000)]}
    assert run(stage, on=on).ending is Ending(ending)


GROUPED = [{"group": "a", "name": "A", "options": [{"value": f"a/{n}", "name": n} for n in ("big", "small")]}]
OPTION = {"id": "m", "name": "M", "category": "model", "type": "select", "currentValue": "a/big"}
AS_AN_OPTION = {"configOptions": [OPTION | {"options": GROUPED}]}
AS_A_LIST = {"models": {"currentModelId": "big", "availableModels": [{"modelId": "big", "name": "Big"}]}}


@pytest.mark.parametrize(
    ("offer", "asked", "model", "sent"),
    [
        (AS_AN_OPTION, None, "a/big", None),
        (AS_AN_OPTION, "small", "a/small", {"configId": "m", "value": "a/small"}),
        (AS_A_LIST, "unlisted", "unlisted", {"modelId": "unlisted"}),
        ({}, "in-args", "in-args", None),
    ],
)
def test_the_model_is_chosen_in_the_way_that_the_agent_offers(stage, offer, asked, model, sent):
    on = {"session/new": [{"result": {"sessionId": "s1", **offer}}]}
    report = run(stage, on=on, model=asked, settings={"args": ("--model=in-args",)})
    choices = heard(stage, "session/set_config_option") + heard(stage, "session/set_model")
    assert (report.ending, report.model) == (Ending.FINISHED, model)
    assert choices == ([{"sessionId": "s1", **sent}] if sent else [])


@pytest.mark.parametrize(
    ("offer", "said"),
    [
        (AS_AN_OPTION, "such as a/small"),
        (AS_A_LIST, "such as big"),
        ({}, "no choice of model"),
        ({"configOptions": [OPTION | {"options": []}]}, "log in"),
    ],
)
def test_a_model_that_cannot_be_had_is_never_swapped_for_another(stage, offer, said):
    on = {"session/new": [{"result": {"sessionId": "s1", **offer}}], "session/set_model": [error("No")]}
    report = run(stage, on=on, model="smal")
    assert (report.ending, heard(stage, "session/prompt")) == (Ending.UNUSABLE, [])
    assert said in report.detail


WORKED = {"say": "On it."}
ENDINGS = [
    ([{"result": {"stopReason": "max_turn_requests"}}], "capped", "its own cap"),
    ([{"result": {"stopReason": "max_tokens"}}], "failed", "out of tokens"),
    ([{"result": {"stopReason": "refusal"}}], "failed", "refused"),
    ([CANCELLED], "failed", "cancelled its own turn"),
    ([{"result": {"stopReason": "tired"}}], "failed", "unknown reason: tired"),
    ([WORKED, error("Internal error: Incorrect API key provided.")], "unusable", "log in"),
    ([WORKED, error("Internal error", data={"details": "Overloaded"})], "overloaded", "Overloaded"),
    ([WORKED, error("Come back soon", 503)], "overloaded", "Come back soon"),
    ([WORKED, error("Enough", -32003)], "limited", "Enough"),
    ([error("Internal error: prompt is too long")], "failed", "too long"),
    ([error("Internal error: gremlins")], "unexplained", "gremlins"),
    ([{"error": "gremlins"}], "unexplained", "gremlins"),
    ([WORKED, error("Internal error: gremlins")], "failed", "gremlins"),
    ([{"sh": "echo gremlins >&2"}, {"exit": 3}], "unexplained", "exited 3: gremlins"),
    ([WORKED, {"sh": "echo Loaded cached credentials >&2"}, {"exit": 3}], "failed", "exited 3"),
    ([WORKED, {"exit": 0}], "failed", "without a result"),
    ([{"sh": "echo 'error: rate limit' >&2"}, {"exit": 1}], "limited", "rate limit"),
    ([{"say": "API error: 429 rate limit, said the test."}], "finished", ""),
    ({"session/new": [error("Who are you?", -32000)]}, "unusable", "log in"),
    ({"session/new": [{"result": {}}]}, "unusable", "NewSessionResponse.sessionId"),
    ({"initialize": [{"result": {"protocolVersion": 7}}]}, "unusable", "version 7"),
    ({"initialize": [{"sh": "echo Unknown option --acp >&2"}, {"exit": 2}]}, "unusable", "Unknown option"),
    ({"initialize": [{"exit": 0}]}, "unusable", "its ACP mode"),
    ({"initialize": [{"sh": "echo database is locked >&2"}, {"exit": 1}]}, "unexplained", "locked"),
]


@pytest.mark.parametrize(("script", "ending", "said"), ENDINGS)
def test_each_way_to_end_is_told_apart(stage, script, ending, said):
    report = run(stage, on=script) if isinstance(script, dict) else run(stage, *script)
    expected = (Ending.OVERLOADED, True) if ending == "unexplained" else (Ending(ending), False)
    assert (report.ending, report.unexplained) == expected
    assert said in report.detail


RETRYING = {"say": "Info: Request failed due to a transient API error. Retrying..."}
SPOKEN = [
    ("copilot", [RETRYING, "Error: Authentication failed with provider (HTTP 401)."], "unusable"),
    ("copilot", [WORKED, "Error: You have exceeded your monthly quota"], "limited"),
    ("copilot", ["Error: 400 Your input exceeds the context window."], "failed"),
    ("copilot", [RETRYING, "Error: gremlins"], "unexplained"),
    ("copilot", [WORKED, "Error: gremlins"], "failed"),
    ("copilot", [RETRYING, "Error: 429", " is what the test printed."], "finished"),
    ("cursor", [tool("a"), "\n\nError: RetriableError: Connection stalled"], "overloaded"),
    ("cursor", ["\n\nUpgrade your plan to continue"], "unusable"),
    ("cursor", ["\n\nPlease sign in to continue"], "unusable"),
    ("goose", ["Ran into this error: Server error: 503."], "overloaded"),
    ("qwen", ["Error: 429 is what the test printed."], "finished"),
]


@pytest.mark.parametrize(("program", "steps", "ending"), SPOKEN)
def test_an_error_that_comes_as_the_models_last_words_is_no_answer(stage, program, steps, ending):
    steps = ({"say": step} if isinstance(step, str) else step for step in steps)
    report = run(stage, *steps, settings={"program": program})
    assert ("unexplained" if report.unexplained else report.ending.value) == ending


def test_a_reset_is_read_in_the_agents_own_time_zone(stage):
    limit = error("You've hit your usage limit. Try again at Mar 2nd, 2099 3:05 PM.")
    east, west = (run(stage, limit, settings={"env": {"TZ": zone}}).retry_at for zone in ("CST-8", "UTC"))
    assert west - east == 8 * 3600


def test_a_limit_tells_when_it_ends(stage):
    before = time.time()
    report = run(stage, error("Your quota will reset after 2h0m0s.", 429))
    assert report.ending is Ending.LIMITED
    assert before <= report.retry_at - 7200 <= time.time()


def test_a_missing_program_is_unusable(stage):
    report = run(stage, settings={"command": ("nowhere",)})
    assert (report.ending, report.detail) == (
        Ending.UNUSABLE,
        "cannot start nowhere: No such file or directory",
    )


def test_noise_a_huge_line_and_unknown_messages_do_no_harm(stage, caplog):
    noise = [
        "Welcome",
        "{broken",
        "[1]",
        '{"id": 2, "result": "a log line"}',
        '{"jsonrpc": "2.0", "id": [1]}',
    ]
    start = '{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"s1","update":{"sessionUpdate":'
    start += '"agent_message_chunk","content":{"type":"text","text":"'
    stage.script("noise", "\n".join(f"echo '{line}'" for line in noise) + "\nprintf '\\377\\n'")
    stage.script(
        "huge", f"printf '{start}'; head -c 9000000 /dev/zero | tr '\\0' x; echo ' The end.\"}}}}}}}}'"
    )
    report = run(
        stage,
        {"sh": "noise"},
        {"update": {"sessionUpdate": "from_the_future"}},
        {"update": 7},
        *({"request": method} for method in ("terminal/create", "_own/thing", "session/request_permission")),
        {"sh": "huge"},
        on={"initialize": [{"sh": "noise"}]},
    )
    assert (report.ending, noted(stage, "answers")) == (Ending.FINISHED, [-32601, -32601, -32602])
    assert report.response.endswith("x The end.")
    assert len(report.response) < 1_100_000
    assert not caplog.records


def test_an_agent_that_never_answers_costs_no_attempt(stage, monkeypatch):
    monkeypatch.setattr(supervisor, "FIRST_ANSWER_TIMEOUT", 0.2)
    report = run(stage, settings={"command": ("sleep", "600")})
    assert (report.ending, report.unexplained) == (Ending.OVERLOADED, True)
    assert "never answered" in report.detail


class _CancelledAtAnAction(list):
    def __init__(self):
        self.cancel = Cancel()

    def append(self, _):
        self.cancel.request()


@pytest.mark.parametrize("obeys", [True, False])
def test_a_cancelled_agent_is_asked_to_stop_and_then_ended_with_all_that_it_started(
    stage, monkeypatch, obeys
):
    monkeypatch.setattr(supervisor, "LINGER_GRACE", 60 if obeys else 0.1)
    stage.actions = _CancelledAtAnAction()
    then = (
        (UNTIL_CANCELLED, cost(0.5), {"result": {"stopReason": "end_turn"}})
        if obeys
        else ({"sh": "sleep 600"},)
    )
    steps = {"sh": "sleep 600 & echo $! > ~/pid"}, tool("a", status="in_progress"), *then

    report = run(stage, *steps, cancel=stage.actions.cancel)

    assert (report.ending, report.session.id) == (Ending.INTERRUPTED, "s1")
    assert report.cost_usd == (0.5 if obeys else None)
    pid = int((stage.root / "pid").read_text())
    assert not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


@pytest.mark.parametrize(("then", "ending"), [((), Ending.LIMITED), ((WORKED,), Ending.TIMEOUT)])
def test_time_spent_waiting_out_a_limit_is_not_the_tasks_fault(stage, then, ending):
    # The request has lanes read the complaint before whatever follows it.
    logged = {"sh": "echo 'ERROR The usage limit has been reached' >&2"}, {"request": "_wait"}
    report = run(stage, WORKED, *logged, *then, UNTIL_CANCELLED, cost(0.5), CANCELLED, idle_timeout=1.5)
    assert (report.ending, report.cost_usd) == (ending, 0.5)


@pytest.mark.parametrize(("cap", "said"), [({"max_turns": 1}, "--max-turns"), ({"max_cost": 1}, "$1")])
def test_a_cap_stops_a_further_tool_call_but_not_a_final_answer(stage, cap, said):
    first = tool("a", status="completed"), cost(1.25)
    capped = run(stage, *first, tool("a"), UNTIL_CANCELLED, CANCELLED, **cap)
    assert (capped.ending, capped.cost_usd) == (Ending.CAPPED, 1.25)
    assert said in capped.detail
    assert run(stage, *first, {"say": "Done."}, **cap).ending is Ending.FINISHED


def command(line, **more):
    return {"kind": "execute", "rawInput": {"command": line, **more}}


def edit(path):
    return {"kind": "edit", "locations": [{"path": path}]}


# Each row has what is asked, and the least that allows it.
LEVELS = ("read-only", "default", "allow", "bypass")
ASKED = [
    ({"kind": "read", "locations": [{"path": "/etc/hostname"}]}, "read-only"),
    (command("git diff HEAD | head -5 2>/dev/null"), "read-only"),
    (command('test "$(cat a)" = b'), "read-only"),
    (command("cd sub && pytest -q -k 'a; b' 2>&1"), "read-only"),
    (command(["bash", "-lc", "pytest -q x"]), "read-only"),
    ({"kind": "execute", "title": "pytest -q"}, "read-only"),
    ({"kind": "execute", "title": "`pytest -q`"}, "read-only"),
    (command("pytest -q > $TMPDIR/out"), "read-only"),
    (command("echo a > /dev/stderr", workdir="/srv"), "read-only"),
    (command("echo a > b.txt", workdir="sub"), "default"),
    (command("echo a >b.txt"), "default"),
    (edit("a.txt"), "default"),
    ({"kind": "delete", "rawInput": {"path": "sub/../a.txt"}}, "default"),
    (command("make docs"), "allow"),
    (edit("../cache/a"), "allow"),
    ({"kind": "fetch"}, "allow"),
    ({"title": "db_query"}, "allow"),
    ({"name": "db_query", "rawInput": {"command": "drop"}}, "allow"),
    ({"title": "Query 1", "_meta": {"toolName": "db_query"}}, "allow"),
    (command("Rscript a.R"), "allow"),
    (edit("~/cache/a"), "allow"),
    (edit("~/a.txt"), "bypass"),
    (command("echo a > b.txt", workdir="/srv"), "bypass"),
    ({"kind": "move", "rawInput": {"source": "a", "destination": "/srv/a"}}, "bypass"),
    ({"name": "mcp__ssh__run", "rawInput": {"command": "ls"}}, "bypass"),
    (command("cat <<ls\necho '\nls\nrm a #'"), "bypass"),
    (edit("../a.txt"), "bypass"),
    (edit("link/a.txt"), "bypass"),
    ({"kind": "edit", "content": [{"type": "diff", "path": "/etc/a", "newText": ""}]}, "bypass"),
    ({"kind": "switch_mode"}, "bypass"),
    ({"kind": "execute"}, "bypass"),
    *(
        (command(line), "bypass")
        for line in (
            *("makes", "pytest", "make; rm a", "make & rm a", "make\nrm a", "make | sh", ">a rm b", "(rm a)"),
            *(
                "make $(rm a)",
                'make "`rm a`"',
                "cat <(rm a)",
                "ls #'\nrm a #'",
                "ls > ~/a",
                "ls '",
                "ls > $NONE/a",
            ),
            *("git diff --output=/a", "cd .. && echo a > b", "ls $'\\''; rm a #'"),
        )
    ),
]
ALLOW = {"allow": ("make", "~/cache/", "db_query", "Rscript"), "network": True}


@pytest.mark.parametrize("level", LEVELS)
def test_what_an_agent_asks_is_answered_from_its_settings(stage, level):
    (stage.lane / "link").symlink_to(stage.root)
    stage.script("Rscript", "")
    stage.env["TMPDIR"] = str(stage.scratch)
    settings = {"read-only": {"bypass": True, "allow": ("*",)}, "allow": ALLOW, "bypass": {"bypass": True}}
    steps = ({"ask": {"toolCallId": str(number), **call}} for number, (call, _) in enumerate(ASKED))
    options = {
        "checks": ("pytest -q", 'test "$(cat a)" = b'),
        "max_turns": 99,
        "read_only": level == "read-only",
    }

    report = run(stage, *steps, {"say": "Done."}, settings=settings.get(level), **options)

    allows = LEVELS[: LEVELS.index(level) + 1]
    expected = [(call, "allow_once" if least in allows else "reject_once") for call, least in ASKED]
    assert [
        (call, answer) for (call, _), answer in zip(ASKED, noted(stage, "answers"), strict=True)
    ] == expected
    assert (report.denied is None) == (level in ("read-only", "bypass"))


@pytest.mark.parametrize(
    ("call", "setting"),
    [
        (command("cd sub && make docs | tail"), 'allow = ["make"]'),
        (command("make $(cat a)"), 'allow = ["*"]'),
        (command("cd /srv/cache && echo a > b"), 'allow = ["/srv/cache/"]'),
        (edit("/srv/cache/a"), 'allow = ["/srv/cache/"]'),
        ({"kind": "fetch"}, "network = true"),
        ({"title": "Query the database", "name": "db_query"}, 'allow = ["db_query"]'),
    ],
)
def test_a_refusal_names_the_setting_that_lifts_it(stage, call, setting):
    assert f"add {setting} under [agents.mine]" in run(stage, {"ask": {"toolCallId": "a", **call}}).denied


@pytest.mark.parametrize(
    ("then", "prompts"),
    [
        ([], 2),
        ([CANCELLED], 2),
        ([{"say": "Info: Operation cancelled by user"}], 2),
        ([{"say": "I did without it."}], 1),
        ([tool("b", status="completed")], 1),
    ],
)
def test_an_agent_that_stops_at_a_refusal_is_told_once_to_go_on(stage, then, prompts):
    run(stage, {"ask": {"toolCallId": "a", **command("make")}}, *then)
    first, *later = (each["prompt"][0]["text"] for each in heard(stage, "session/prompt"))
    assert (first, len(later)) == ("Do it.", prompts - 1)
    assert all(text.startswith("You are not allowed to run `make`.") for text in later)


@pytest.mark.parametrize(("read_only", "mode"), [(False, "default"), (True, "read-only")])
def test_an_agent_is_put_in_a_mode_in_which_it_asks(stage, read_only, mode):
    offered = [{"id": name, "name": name} for name in ("auto", "plan", "default", "read-only")]
    session = {"sessionId": "s1", "modes": {"currentModeId": "auto", "availableModes": offered}}
    run(stage, on={"session/new": [{"result": session}]}, read_only=read_only)
    assert [each["modeId"] for each in heard(stage, "session/set_mode")] == [mode]

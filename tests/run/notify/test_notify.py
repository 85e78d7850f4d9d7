"""Every address here is a server of the test's own, on loopback."""

import json
import signal
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from queue import SimpleQueue

import pytest

TOKEN = "made-up-T0KEN-4711"
WORKS = """case $LANES_TASK_ID in bad*) exit 0;; esac; echo work > "$LANES_TASK_ID.txt"
echo '{"total_cost_usd": 0.25}' > $LANES_RESULT_FILE"""
WAITS = "case $LANES_TASK_ID in slow) echo up > $SCRATCH/up; read go < $SCRATCH/go;; esac\n"


class Server(ThreadingHTTPServer):
    """Under /refuse it answers 500, and under /hang nothing until it is released."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.host = f"127.0.0.1:{self.server_port}"
        self.hook = f"http://{self.host}/hook/{TOKEN}"
        self.posts = SimpleQueue()
        self.released = threading.Event()

    def next(self):
        return self.posts.get(timeout=60)

    def rest(self):
        return [self.next() for _ in range(self.posts.qsize())]

    def until(self, event):
        posts = [self.next()]
        while posts[-1].get("event") != event:
            posts.append(self.next())
        return posts


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.posts.put(json.loads(body) | {"path": self.path})
        if self.path.startswith("/hang"):
            self.server.released.wait(60)
        self.send_response(500 if self.path.startswith("/refuse") else 200)
        self.end_headers()

    def do_CONNECT(self):
        self.server.posts.put({"path": self.path})
        self.send_error(403)

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with Server() as made:
        threading.Thread(target=made.serve_forever, args=(0.01,), daemon=True).start()
        yield made
        made.released.set()
        made.shutdown()


def files_with_the_token(project):
    files = (path for path in project.root.rglob("*") if path.is_file())
    return [path for path in files if TOKEN.encode() in path.read_bytes()]


def test_a_burst_is_folded_and_the_end_is_told_with_no_address_left_behind(project, server):
    keep = "env >> $SCRATCH/env; cat /proc/$PPID/environ >> $SCRATCH/env; true"
    project.agent(
        f"{keep}\n{WORKS}",
        f"repairs = 0\nstale_threshold = 0\ncheck = '{keep}'\n[hooks]\nEND_RUN = 'echo $LANES_NOTIFY'",
    )
    project.board({"id": "good"}, *({"id": f"bad{n}", "title": "@everyone " + "x" * 200} for n in range(8)))
    address = f"{server.hook}/a%2Fb/?sig=a%2Bb&format=1"
    done = project.lanes("run", code=2, env={"LANES_NOTIFY": address, "CHAT": address})

    *parked, end = server.until("run_finished")
    assert 1 <= len(parked) <= 2 and {post["event"] for post in parked} == {"parked"}
    assert end["path"] == address.partition(server.host)[2]
    assert (end["project"], end["type"]) == ("repo", "warning")
    assert end["title"] == "repo: Stuck: what is left needs a person"
    for words in ("1 landed", "8 parked", "$0.25", "8 tasks need you", "changed nothing", "more"):
        assert words in end["message"]
    assert "\nlanes task retry bad" in end["message"] and end["message"].endswith("lanes review")
    assert all(len(post["text"]) < 2000 and "@everyone" not in post["text"] for post in (*parked, end))
    assert project.lines("env") and not files_with_the_token(project)
    assert TOKEN not in done.stdout + done.stderr


def test_a_parked_task_is_told_during_the_run_and_a_hung_server_holds_nothing_up(project, server):
    go, _ = project.signal("go"), project.signal("up")
    project.agent(WAITS + WORKS, "repairs = 0")
    project.board({"id": "bad"}, {"id": "slow"}, {"id": "next", "blocked_by": ["slow"]})
    hung = f"json://{server.host}/hang/{TOKEN}?rto=100"
    run = project.start("run", "--notify", hung, "--notify", server.hook)
    first, second = server.next(), server.next()
    assert first["title"] == second["title"] == "repo: bad is parked"
    assert first["message"].endswith("\nlanes task retry bad")
    go.send()
    said = run.communicate(timeout=60)[0]
    assert (run.returncode, project.landed()) == (2, ["slow", "next"])
    assert said.count("still on its way") == 1 and TOKEN not in said and not files_with_the_token(project)
    assert server.next()["event"] == "run_finished"
    server.released.set()
    assert "Stuck" in server.next()["title"]  # It is sent although the command has exited.


def test_a_question_comes_with_its_text_masked_bounded_and_inert(project, server):
    lines = ["May @channel or <!here> use $API_TOKEN?", "lanes revert other", "[docs](x) " + "long " * 500]
    project.agent("\n".join(f'echo "{line}"' for line in (*lines, "OUTCOME: question")))
    project.board({"id": "cache", "title": "Cache prices"})
    project.lanes("run", "--notify", server.hook, code=2, env={"API_TOKEN": "made-up-0123456789"})
    question, end = server.until("run_finished")
    assert (question["event"], question["title"]) == ("question", "repo: cache has a question")
    assert question["message"].startswith(
        "Task cache: Cache prices\n> May @\u200bchannel or <\u200b!here> use [masked]?\n"
        "> lanes revert other\n> [docs]\u200b(x) long"
    )
    assert question["message"].endswith("…\n\nlanes answer cache TEXT") and len(question["text"]) < 1000
    assert "1 task needs you" in end["message"] and "lanes answer cache TEXT" in end["message"]


def test_each_address_that_fails_is_one_warning(project, server):
    project.agent(WORKS, "repairs = 0")
    project.board({"id": "bad"})
    addresses = [f"http://{server.host}/refuse/{TOKEN}", f"gotify://{server.host}/refuse/{TOKEN}"]
    done = project.lanes("run", code=2, env={"LANES_NOTIFY": json.dumps(addresses)})
    assert len({(post["path"], post["title"]) for post in (server.next() for _ in range(4))}) == 4
    for name in ("1 (webhook)", "2 (Gotify)"):
        assert done.stdout.count(f"Could not notify address {name}: it answered with HTTP 500.") == 1
    assert TOKEN not in done.stdout + done.stderr and not files_with_the_token(project)


@pytest.mark.parametrize(
    ("number", "title"), [(signal.SIGINT, "Interrupted"), (signal.SIGKILL, "The run died")]
)
def test_a_run_that_is_ended_from_outside_is_told(project, server, number, title):
    go, up = project.signal("go"), project.signal("up")
    project.agent(WAITS + WORKS)
    project.board({"id": "slow"})
    run = project.start("run", "--notify", server.hook)
    up.wait()
    run.send_signal(number)
    assert server.next()["title"] == f"repo: {title}"
    go.send()


def test_a_run_that_cannot_start_is_told(project, server):
    project.agent(WORKS)
    done = project.lanes("run", "--id", "nowhere", "--notify", server.hook, code=1)
    post = server.next()
    assert (post["title"], post["type"]) == ("repo: The run could not start", "failure")
    assert "nowhere" in post["message"] and "nowhere" in done.stderr


@pytest.mark.parametrize(
    ("command", "address", "words"),
    [
        (["run"], f"slak://{TOKEN}", "begins with slak://, cannot be understood"),
        (["run", "--dry-run"], f"json://127.0.0.1/{TOKEN} json://127.0.0.1/b", "looks like several"),
        (["doctor", "--quick"], TOKEN, "does not begin with a scheme"),
    ],
)
def test_a_bad_address_is_refused_and_not_shown(project, server, command, address, words):
    project.agent(WORKS)
    project.board({"id": "a"})
    done = project.lanes(*command, "--notify", server.hook, "--notify", address, code=1)
    said = " ".join((done.stdout + done.stderr).split())
    assert "Address 2 of `notify`" in said and words in said and TOKEN not in said
    assert not project.landed() and not server.rest()


def test_broken_toml_does_not_show_an_address(project):
    project.agent(WORKS, f"notify = json://127.0.0.1/{TOKEN}")
    assert "notify = json://[masked]\n" in project.lanes("run", code=1).stderr


def test_doctor_knows_the_addresses_that_chats_give_out_and_sends_nothing(project, server):
    project.agent(WORKS)
    addresses = [
        "https://hooks.slack.com/services/T0000000A/B0000000B/madeupmadeupmadeupmadeup",
        f"https://discord.com/api/webhooks/{'1' * 18}/{'m' * 68}",
    ]
    # With this proxy, even a mistake could only reach the test's server.
    env = {"LANES_NOTIFY": json.dumps(addresses), "HTTPS_PROXY": f"http://{server.host}"}
    said = project.lanes("doctor", "--quick", env=env).stdout
    assert "Slack, Discord; nothing was sent" in said and "madeup" not in said and not server.rest()


def test_only_a_run_that_notifies_needs_the_library(project, server):
    (project.scratch / "apprise.py").write_text("raise ImportError")
    env = {"PYTHONPATH": str(project.scratch)}
    project.agent(WORKS)
    project.board({"id": "a"})
    assert "pip install '.[notify]'" in project.lanes("run", "--notify", server.hook, env=env, code=1).stderr
    project.lanes("run", env=env)
    project.lanes("revert", "a", env=env | {"LANES_NOTIFY": server.hook})
    assert not server.rest()


def test_a_held_task_is_told_while_the_run_goes_on(project, server):
    go, _ = project.signal("go"), project.signal("up")
    project.agent(WAITS + WORKS)
    project.board({"id": "a"}, {"id": "slow"})
    project.write({"a.txt": "mine\n"})
    run = project.start("run", env={"LANES_NOTIFY": server.hook})
    assert server.next()["title"] == "repo: a is held"
    project.lanes("stop")
    go.send()
    assert "--notify" not in run.communicate(timeout=60)[0]

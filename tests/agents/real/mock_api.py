"""A mock model API on loopback. No model is involved: it follows the script in the prompt.

`python -m tests.agents.real.mock_api FOLDER` serves until its stdin closes. It logs each request in
FOLDER/requests.jsonl, and refuses all of a program's requests while FOLDER/PROGRAM.fault names a fault.
"""

import json
import sys
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from tests.agents.real.dialects import BY_ENDPOINT, in_code_mode
from tests.agents.real.script import next_step

PORT = 8377  # any will do: each mock has a network namespace to itself


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        path = self.path.partition("?")[0]
        dialect = next((each for end, each in BY_ENDPOINT.items() if path.endswith(end)), None)
        if dialect is None:
            return self.send_error(404)
        aside = not (body.get("tools") or in_code_mode(body))  # such as a request for a title
        step = next_step(() if aside else dialect.conversation(body), dialect.expand)
        with suppress(FileNotFoundError):
            step = {"fail": (self.server.folder / f"{dialect.program}.fault").read_text().strip()}
        with open(self.server.folder / "requests.jsonl", "a") as requests:
            print(json.dumps({"program": dialect.program, "step": step}), file=requests)
        time.sleep(3600 if step.get("fail") == "hang" else step.get("wait", 0))
        if step.get("fail") == "empty":
            step = {"say": ""}
        if "fail" in step:
            status, headers, error = dialect.refusal(step["fail"])
            return self.answer(status, {"content-type": "application/json", **headers}, json.dumps(error))
        stream = "".join(
            (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"
            for event in dialect.reply(step, body)
        )
        return self.answer(200, {"content-type": "text/event-stream"}, stream)

    def answer(self, status, headers, text):
        with suppress(ConnectionError):
            self.send_response(status)
            for name, value in {**headers, "content-length": len(text), "connection": "close"}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", PORT), Handler)
    server.folder = Path(sys.argv[1])
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print("ready", flush=True)
    sys.stdin.read()

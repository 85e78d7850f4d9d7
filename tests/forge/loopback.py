"""An HTTP server on loopback, whose answers a function gives."""

import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def serve(answer):
    """Yields its address. `answer(request)` gives (status, headers, chunks), or None to hang up."""

    class Handler(BaseHTTPRequestHandler):
        def handle_one_request(self):
            with suppress(ConnectionError):
                super().handle_one_request()

        def do_GET(self):
            length = int(self.headers.get("Content-Length", 0))
            self.body = self.rfile.read(length)
            if len(self.body) == length and (reply := answer(self)):  # A killed client sends less.
                status, headers, chunks = reply
                self.send_response_only(status)
                for name, value in ({"Date": self.date_time_string()} | headers).items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.writelines(chunks)

        do_POST = do_PATCH = do_PUT = do_DELETE = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()

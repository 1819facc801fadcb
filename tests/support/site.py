"""A web server on loopback, for canisters to make outcalls to."""

import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count


class Site(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Page)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.ids = count()
        self.may_answer = threading.Event()


class Page(BaseHTTPRequestHandler):
    def answer(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        self.server.requests.append((self.command, self.path, self.headers, body))
        if self.path == "/slow":
            self.server.may_answer.wait(120)
        content = bytes(5_000) if self.path == "/large" else b"42"
        with suppress(ConnectionError):
            self.send_response_only(302 if self.path == "/moved" else 200)
            self.send_header("Content-Length", len(content))
            if self.path == "/moved":
                self.send_header("Location", "/elsewhere")
            if self.path == "/fresh":
                self.send_header("X-Request-Id", f"id-{next(self.server.ids)}")
            self.end_headers()
            self.wfile.write(content)

    do_GET = do_POST = do_PUT = answer  # noqa: N815


@contextmanager
def serving(tls=None):
    with Site() as site:
        if tls:
            site.socket = tls.wrap_socket(site.socket, server_side=True)
        threading.Thread(target=site.serve_forever, args=(0.01,)).start()
        try:
            yield site
        finally:
            site.may_answer.set()
            site.shutdown()

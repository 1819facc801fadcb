"""Stands between a command and a served network, and makes it look like any other network."""

import threading
from contextlib import contextmanager, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import cbor2


class Relay(ThreadingHTTPServer):
    """It hides Cannery's own routes, notes what passes, and can hold a call at a chosen point."""

    daemon_threads = True

    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.upstream = upstream.removeprefix("http://")
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.paths, self.updates = [], []
        self._trap = None
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()

    @contextmanager
    def holding(self, when, method, count=1):
        """Gives an event that is set "before" or "after" the network gets that call.

        The caller gets no answer to it, and a call that is held before is never passed on.
        """
        reached, released = threading.Event(), threading.Event()
        self._trap = when, method, self.updates.count(method) + count, reached, released
        try:
            yield reached
        finally:
            self._trap = None
            released.set()

    def is_held(self, when, method):
        if not (trap := self._trap) or trap[:3] != (when, method, self.updates.count(method)):
            return False
        trap[3].set()
        return trap[4].wait()


class _Handler(BaseHTTPRequestHandler):
    def relay(self):
        relay = self.server
        relay.paths.append(self.path)
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        method = None
        if self.path.endswith("/call"):
            relay.updates.append(method := cbor2.loads(body)["content"]["method_name"])
        if relay.is_held("before", method):
            return
        status, answer = 404, b""
        if not self.path.startswith("/_/"):
            network = HTTPConnection(relay.upstream)
            network.request(self.command, self.path, body, {"content-type": "application/cbor"})
            response = network.getresponse()
            status, answer = response.status, response.read()
            network.close()
        if relay.is_held("after", method):
            return
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("content-length", str(len(answer)))
            self.end_headers()
            self.wfile.write(answer)

    do_GET = do_POST = relay  # noqa: N815

    def log_message(self, *_):
        pass

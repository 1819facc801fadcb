"""Load over HTTP on loopback, from a client light enough to share two cores with its server."""

import asyncio
import socket
import time
from contextlib import ExitStack, contextmanager
from typing import NamedTuple
from urllib.parse import urlsplit

import uvloop

from support import envelopes


class Answer(NamedTuple):
    status: int
    body: bytes
    seconds: float


def post(path, body):
    head = f"POST {path} HTTP/1.1\r\nhost: 127.0.0.1\r\ncontent-length: {len(body)}\r\n"
    return f"{head}content-type: application/cbor\r\n\r\n".encode() + body


def signed(kind, key, canister, method, arg=envelopes.NO_ARGUMENTS, **options):
    """A request for a `"query"` or a synchronous `"call"`, with a nonce of its own."""
    fields = {"canister_id": bytes(canister), "method_name": method, "arg": arg}
    body = envelopes.envelope(envelopes.content(kind, key, **fields), key, **options)
    return post(f"/api/v3/canister/{canister}/{kind}", body)


def in_turn(url, requests, clients):
    """Each client sends its next when it has an answer. The answers are in the requests' order."""
    answers, numbered = [None] * len(requests), enumerate(requests)

    async def client():
        connection = await Connection.open(url)
        for number, request in numbered:
            answers[number] = await connection.ask(request)
        connection.close()

    async def run():
        await asyncio.gather(*(client() for _ in range(clients)))

    uvloop.run(run())
    return answers


def on_schedule(url, schedule):
    """Sends each request that many seconds after the start, whatever is still unanswered."""
    idle = []

    async def ask(request):
        connection = idle.pop() if idle else await Connection.open(url)
        answer = await connection.ask(request)
        idle.append(connection)
        return answer

    async def run():
        start, asked = time.perf_counter(), []
        for seconds, request in schedule:
            await asyncio.sleep(start + seconds - time.perf_counter())
            asked.append(asyncio.create_task(ask(request)))
        answers = await asyncio.gather(*asked)
        for connection in idle:
            connection.close()
        return answers

    return uvloop.run(run())


@contextmanager
def stalled(url, beginning, clients):
    """That many clients each send the beginning of a request, and hang up after the block."""
    with ExitStack() as stack:
        for _ in range(clients):
            client = socket.create_connection(("127.0.0.1", urlsplit(url).port))
            stack.enter_context(client).sendall(beginning)
        yield


class Connection(asyncio.Protocol):
    @classmethod
    async def open(cls, url):
        loop = asyncio.get_running_loop()
        return (await loop.create_connection(cls, "127.0.0.1", urlsplit(url).port))[1]

    def connection_made(self, transport):
        self._transport, self._answer = transport, None

    def close(self):
        self._transport.close()

    def ask(self, request):
        self._received, self._sent_at = b"", time.perf_counter()
        self._answer = asyncio.get_running_loop().create_future()
        self._transport.write(request)
        return self._answer

    def data_received(self, data):
        self._received += data
        head, is_whole, body = self._received.partition(b"\r\n\r\n")
        if is_whole and len(body) == int(head.partition(b"content-length: ")[2].split()[0]):
            seconds = time.perf_counter() - self._sent_at
            self._answer.set_result(Answer(int(head[9:12]), body, seconds))

    def connection_lost(self, error):
        if self._answer and not self._answer.done():
            self._answer.set_exception(error or ConnectionError("The server hung up."))

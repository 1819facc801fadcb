"""The IC's HTTP API, which any web page may use. Requests are passed on as they came.

These routes carry all of the load, so they are plain ASGI: a framework's routing and its request
and response objects would cost more than the subnet's work.
"""

from collections.abc import Awaitable, Callable
from functools import lru_cache

from starlette.types import ASGIApp, Receive, Scope, Send

from cannery_emulator import cors
from cannery_emulator.errors import UsageError
from cannery_emulator.guards import MAX_BODY_BYTES
from cannery_emulator.link import Endpoint
from cannery_emulator.values import Principal

Ask = Callable[[Endpoint, bytes, bytes], Awaitable[tuple[int, bytes]]]
"""Given the principal in the URL and the request's body, it returns a status and a body."""

MAX_REQUESTS = 4096
MAX_HELD_BYTES = 256 << 20

_STATUS = "/api/v2/status"
_ENDPOINTS = {
    ("v2", "canister", "call"): Endpoint.CALL,
    ("v3", "canister", "call"): Endpoint.SYNC_CALL,
    ("v4", "canister", "call"): Endpoint.SYNC_CALL,
    ("v2", "canister", "query"): Endpoint.QUERY,
    ("v3", "canister", "query"): Endpoint.QUERY,
    ("v2", "canister", "read_state"): Endpoint.READ_STATE,
    ("v3", "canister", "read_state"): Endpoint.READ_STATE_V3,
    ("v4", "subnet", "call"): Endpoint.SUBNET_CALL,
    ("v3", "subnet", "query"): Endpoint.SUBNET_QUERY,
    ("v2", "subnet", "read_state"): Endpoint.SUBNET_READ_STATE,
    ("v3", "subnet", "read_state"): Endpoint.SUBNET_READ_STATE_V3,
}
_CORS = [(name.encode(), value.encode()) for name, value in cors.HEADERS.items()]
_CBOR = [*_CORS, (b"content-type", b"application/cbor")]
_TEXT = [*_CORS, (b"content-type", b"text/plain; charset=utf-8")]
_TOO_LARGE = 413, b"The request is larger than any subnet takes."
_TOO_MANY = 429, b"Too many requests are under way."


class IcApi:
    """An ASGI app, which leaves every other path to `rest`."""

    def __init__(self, ask: Ask, rest: ASGIApp) -> None:
        self._ask = ask
        self._rest = rest
        self._requests = 0
        self._held_bytes = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope["path"].removeprefix(scope["root_path"]) if scope["type"] == "http" else ""
        if not (route := _route(path)):
            return await self._rest(scope, receive, send)
        endpoint, name = route
        methods = ("HEAD", "GET") if endpoint is Endpoint.STATUS else ("POST",)
        headers = _TEXT
        if scope["method"] in methods:
            status, body = await self._forward(endpoint, name, scope, receive)
            headers = _CBOR if status == 200 else _TEXT
        elif scope["method"] == "OPTIONS":
            return await cors.preflight(methods)(scope, receive, send)
        else:
            status, body = 405, b"Method Not Allowed"
            headers = [*_TEXT, (b"allow", ", ".join([*methods, "OPTIONS"]).encode())]
        headers = [*headers, (b"content-length", b"%d" % len(body))]
        await send({"type": "http.response.start", "status": status, "headers": headers})
        return await send({"type": "http.response.body", "body": body})

    async def _forward(
        self, endpoint: Endpoint, name: str, scope: Scope, receive: Receive
    ) -> tuple[int, bytes]:
        if endpoint is Endpoint.STATUS:
            return await self._ask(endpoint, b"", b"")
        try:
            principal = _principal(name)
        except UsageError as error:
            return 400, str(error).encode()
        if int(dict(scope["headers"]).get(b"content-length", 0)) > MAX_BODY_BYTES:
            return _TOO_LARGE
        chunks, size = [], 0
        self._requests += 1
        try:
            while True:
                message = await receive()
                if message["type"] != "http.request":
                    return 400, b"The client hung up."
                chunks.append(message.get("body", b""))
                size += len(chunks[-1])
                self._held_bytes += len(chunks[-1])
                if size > MAX_BODY_BYTES:
                    return _TOO_LARGE
                if self._requests > MAX_REQUESTS or self._held_bytes > MAX_HELD_BYTES:
                    return _TOO_MANY
                if not message.get("more_body"):
                    return await self._ask(endpoint, principal, b"".join(chunks))
        finally:
            self._requests -= 1
            self._held_bytes -= size


def _route(path: str) -> tuple[Endpoint, str] | None:
    match path.split("/"):
        case "", "api", version, kind, name, verb if name:
            endpoint = _ENDPOINTS.get((version, kind, verb))
            return None if endpoint is None else (endpoint, name)
    return (Endpoint.STATUS, "") if path == _STATUS else None


@lru_cache(maxsize=16_384)
def _principal(text: str) -> bytes:
    return bytes(Principal(text))

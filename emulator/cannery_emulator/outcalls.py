"""Makes a canister's HTTPS request as a node does, and fails in a node's words."""

import http.client
import ipaddress
import re
import time
from collections.abc import Callable, Collection
from typing import NamedTuple
from urllib.parse import SplitResult, quote, urlsplit

Headers = list[tuple[str, str]]
Response = tuple[int, Headers, bytes]
Fetch = Response | tuple[int, str]
"""A status, headers and a body, or the code and the text of a reject."""

MAX_RESPONSE_BYTES = 2_000_000
_FATAL, _TRANSIENT = 1, 2
_SECONDS_TO_CONNECT = 2
_SECONDS_IN_ALL = 30
_CHUNK_BYTES = 1 << 16
_HEADER_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
_NOT_IN_HEADER_VALUE = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_NOT_IN_URL = re.compile(r"[\x00-\x20\x7f<>`]")
_ASCII = "".join(map(chr, range(128)))


class Request(NamedTuple):
    id: int
    canister: bytes
    method: str
    url: str
    headers: Headers
    body: bytes
    max_response_bytes: int | None
    nodes: int

    @property
    def limit(self) -> int:
        return MAX_RESPONSE_BYTES if self.max_response_bytes is None else self.max_response_bytes


def fetch(request: Request) -> Fetch:
    """It follows no redirect, uses no proxy and decompresses nothing."""
    return as_a_node(request, lambda: _send(request))


def as_a_node(request: Request, send: Callable[[], Fetch]) -> Fetch:
    """What a node makes of `send`, which is not called for a request that it would not send."""
    if fault := _fault(request):
        return _FATAL, fault
    got = send()
    if len(got) == 2:
        return got
    status, headers, body = got
    header_bytes = sum(len(name.encode()) + len(value.encode()) for name, value in headers)
    if header_bytes > request.limit:
        return _FATAL, f"Header size exceeds specified response size limit {request.limit}"
    if header_bytes + len(body) > request.limit:
        return _FATAL, f"Http body exceeds size limit of {request.limit} bytes."
    return status, [(name.lower(), value) for name, value in headers], body


def is_listed(url: str, hosts: Collection[str]) -> bool:
    """Each host is a name, which stands for HTTPS's own port, or `name:port`."""
    try:
        parts = urlsplit(url)
        port = parts.port or (443 if parts.scheme == "https" else 80)
    except ValueError:
        return False
    return f"{parts.hostname}:{port}" in hosts or (port == 443 and parts.hostname in hosts)


def _fault(request: Request) -> str | None:
    if _NOT_IN_URL.search(request.url):
        return "Failed to parse URL: invalid uri character"
    try:
        url = urlsplit(request.url)
        _ = url.port, (url.hostname or "").encode("idna")
    except ValueError:
        return "Failed to parse URL: invalid authority"
    if url.scheme != "https" and not (url.scheme == "http" and _is_loopback(url)):
        return "Url need to specify https scheme"
    if not url.hostname:
        return "Failed to parse URL: invalid format"
    for name, value in request.headers:
        if not _HEADER_NAME.fullmatch(name):
            return "Failed to parse header name invalid HTTP header name"
        if _NOT_IN_HEADER_VALUE.search(value):
            return "Failed to parse header value failed to parse header value"
    return None


def _is_loopback(url: SplitResult) -> bool:
    """A developer's own server has no certificate, so it may be asked without TLS."""
    try:
        return url.hostname == "localhost" or ipaddress.ip_address(url.hostname or "").is_loopback
    except ValueError:
        return False


def _send(request: Request) -> Fetch:
    url, deadline = urlsplit(request.url), time.monotonic() + _SECONDS_IN_ALL
    kind = http.client.HTTPSConnection if url.scheme == "https" else http.client.HTTPConnection
    connection = kind(
        url.hostname or "", url.port or kind.default_port, timeout=_SECONDS_TO_CONNECT
    )
    failed = f"Connecting to {url.hostname:.50} failed"
    try:
        connection.connect()
    except OSError as error:
        return _TRANSIENT, f"{failed}: Failed to directly connect: {error}"
    try:
        return _exchange(connection, request, url, deadline)
    except TimeoutError:
        return _FATAL, "Timeout expired"
    except (OSError, http.client.HTTPException) as error:
        return _TRANSIENT, f"{failed}: {error!r}"
    finally:
        connection.close()


def _exchange(
    connection: http.client.HTTPConnection, request: Request, url: SplitResult, deadline: float
) -> Fetch:
    names = {name.lower() for name, _ in request.headers}
    defaults = {"user-agent": "ic/1.0"}
    if request.body:
        defaults["content-length"] = str(len(request.body))
    target = quote((url.path or "/") + (f"?{url.query}" if url.query else ""), safe=_ASCII)
    connection.putrequest(request.method, target, "host" in names, skip_accept_encoding=True)
    for name, value in (*request.headers, *(it for it in defaults.items() if it[0] not in names)):
        connection.putheader(name.lower(), value.encode())

    wire = connection.sock
    wire.settimeout(_SECONDS_IN_ALL)
    connection.endheaders(request.body)
    with connection.getresponse() as response:
        body = bytearray()
        while len(body) <= request.limit and not response.isclosed():
            if time.monotonic() > deadline:
                raise TimeoutError
            if not (chunk := response.read1(_CHUNK_BYTES)):
                break
            body += chunk
        if response.length and len(body) <= request.limit:
            raise http.client.IncompleteRead(bytes(body), response.length)
        if not all(value.isascii() for _, value in response.getheaders()):
            return _TRANSIENT, "Failed to parse headers: failed to convert header to a str"
        return response.status, response.getheaders(), bytes(body)

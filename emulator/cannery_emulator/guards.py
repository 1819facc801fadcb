"""What a server on loopback must refuse: other sites' pages, and bodies without end."""

import re

from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

# More than any subnet takes. Each applies its own, lower limit.
MAX_BODY_BYTES = 4 << 20
# With any port, as a tunnel may change it.
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:[0-9]+)?", re.IGNORECASE)


def is_own_host(host: str) -> bool:
    """A site can point its own name at loopback, but a browser then still sends that name."""
    return bool(_OWN_HOST.fullmatch(host))


def is_own_request(headers: Headers) -> bool:
    """Whether it is addressed to loopback, by a program or by a page of this very server."""
    host = headers.get("host", "")
    return is_own_host(host) and headers.get("origin") in (None, f"http://{host}")


class OwnRoutes:
    """Middleware that keeps other sites' pages from the paths under `prefix`."""

    def __init__(self, app: ASGIApp, prefix: str) -> None:
        self._app = app
        self._prefix = prefix

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        is_guarded = scope.get("path", "").startswith(self._prefix)
        if is_guarded and not is_own_request(Headers(scope=scope)):
            app = PlainTextResponse(
                "This route needs a Host of 127.0.0.1 or localhost, and no other site's Origin.",
                403,
            )
        await app(scope, receive, send)


async def read_body(request: Request, limit: int = MAX_BODY_BYTES) -> bytes | None:
    """`None` as soon as it is known to be too large."""
    if int(request.headers.get("content-length", 0)) > limit:
        return None
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limit:
            return None
    return bytes(body)

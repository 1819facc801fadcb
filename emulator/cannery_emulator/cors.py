"""Cross-origin access, as DFINITY's `ic-gateway` gives it by default."""

from collections.abc import Iterable

from starlette.responses import Response

_ANY_ORIGIN = {"access-control-allow-origin": "*"}
_EXPOSED = "accept-ranges,content-length,content-range,x-request-id,x-ic-canister-id"
_ALLOWED = (
    "user-agent,dnt,if-none-match,if-modified-since,cache-control,content-type,range,cookie,"
    "x-requested-with,x-ic-canister-id"
)
_SECONDS_CACHED = 2 * 60 * 60

HEADERS = {**_ANY_ORIGIN, "access-control-expose-headers": _EXPOSED}


def preflight(methods: Iterable[str], *more_headers: str) -> Response:
    headers = {
        "access-control-allow-methods": ",".join(methods),
        "access-control-allow-headers": ",".join([_ALLOWED, *more_headers]),
        "access-control-max-age": str(_SECONDS_CACHED),
    }
    return Response(headers=_ANY_ORIGIN | headers)

"""The HTTP gateway: canisters' pages at `<id or name>.localhost`, verified as on mainnet."""

import re
from collections.abc import Awaitable, Callable, Mapping
from typing import NamedTuple

from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from cannery_emulator import _native, cors, failures
from cannery_emulator.errors import CanneryError, UsageError
from cannery_emulator.failures import Failure
from cannery_emulator.guards import is_own_host, read_body
from cannery_emulator.values import Principal

Names = Callable[[], Awaitable[Mapping[str, Principal]]]
_Headers = list[tuple[str, str]]

_API = "/api/v2/", "/api/v3/", "/api/v4/"
_HOST = re.compile(r"(?P<label>.+?)(?P<raw>\.raw)?\.localhost\.?(:[0-9]+)?")
_METHODS = "HEAD", "GET", "POST", "PUT", "DELETE", "PATCH"
_MORE_ALLOWED_HEADERS = "x-oc-jwt", "x-oc-api-key"
_FRAMING = {"connection", "content-length", "transfer-encoding"}
_BODILESS = 204, 304


class _Site(NamedTuple):
    label: str
    is_raw: bool = False


async def _no_names() -> Mapping[str, Principal]:
    return {}


class Gateway:
    """An ASGI app. It leaves to `api` the IC's API, and each request that names no canister.

    Pages come through the API at `api_url`, which must be on this machine, and are verified
    against `root_key`. With none it is asked for each time, as a reset changes it.
    """

    def __init__(
        self, api: ASGIApp, api_url: str, root_key: bytes | None = None, names: Names = _no_names
    ) -> None:
        self._api = api
        self._api_url = api_url
        self._root_key = root_key
        self._names = names

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._api
        if scope["type"] == "http" and not scope["path"].startswith(_API):
            request = Request(scope, receive)
            if site := _site_of(request):
                app = await self._respond(request, site)
        await app(scope, receive, send)

    async def _respond(self, request: Request, site: _Site) -> Response:
        if request.method == "OPTIONS":
            return cors.preflight(_METHODS, *_MORE_ALLOWED_HEADERS)
        headers = dict(cors.HEADERS)
        try:
            canister = await self._resolve(site.label)
            headers["x-ic-canister-id"] = str(canister)
            response = await self._serve(request, canister, site.is_raw)
        except Failure as failure:
            response = failure.response(request)
        response.headers.update(headers)
        return response

    async def _resolve(self, label: str) -> Principal:
        try:
            return Principal(label)
        except UsageError:
            names = await self._names()
        # Browsers write host names in lower case.
        matches = [name for name in names if name.lower() == label.lower()]
        if len(matches) != 1:
            raise failures.unknown_name(label, names)
        return names[matches[0]]

    async def _serve(self, request: Request, canister: Principal, is_raw: bool) -> Response:
        if request.method not in _METHODS:
            raise failures.bad_method(request.method, _METHODS)
        # A canister's scripts must not run in the origin that has the server's own routes.
        is_shared_origin = is_own_host(request.headers.get("host", ""))
        if is_shared_origin and request.headers.get("sec-fetch-mode") == "navigate":
            return RedirectResponse(_address(request, str(canister)))
        try:
            body = await read_body(request)
        except ClientDisconnect:
            return Response(status_code=400)
        if body is None:
            raise failures.too_large()
        sent = request.method, _target(request), request.headers.items(), body
        status, headers, body, problem = await run_in_threadpool(self._ask, canister, sent, is_raw)
        if problem is not None:
            raise failures.explain(problem, status, canister, _address(request, f"{canister}.raw"))
        if is_shared_origin:
            headers.append(("content-security-policy", "sandbox"))
        return _framed(status, headers, body, request.method)

    def _ask(
        self, canister: Principal, sent: tuple[str, str, _Headers, bytes], is_raw: bool
    ) -> tuple[int, _Headers, bytes, str | None]:
        try:
            agent = _native.Agent(self._api_url, True, self._root_key)
            if self._root_key is None:
                agent.fetch_root_key()
            return agent.http(bytes(canister), sent, not is_raw)
        except CanneryError as error:
            return 400 if isinstance(error, UsageError) else 503, [], b"", str(error)


def _site_of(request: Request) -> _Site | None:
    if host := _HOST.fullmatch(request.headers.get("host", "").lower()):
        return _Site(host["label"], bool(host["raw"]))
    named = request.query_params.getlist("canisterId")
    return _Site(named[0]) if named else None


def _target(request: Request) -> str:
    """The path and the query as they were sent, since a certificate covers them undecoded."""
    parts: tuple[bytes, bytes] = request.scope["raw_path"], request.scope["query_string"]
    return b"?".join(filter(None, parts)).decode(errors="replace")


def _address(request: Request, label: str) -> str:
    """The same page on another of this gateway's hosts."""
    port = re.search(r"(:[0-9]+)?$", request.headers.get("host", ""))
    return f"http://{label}.localhost{port[0] if port else ''}/{_target(request).removeprefix('/')}"


def _framed(status: int, headers: _Headers, body: bytes, method: str) -> Response:
    """A canister's word on the body's length is not taken, as a wrong one would hang clients."""
    if not 200 <= status < 600:
        raise failures.bad_status(status)
    response = Response(b"" if status in _BODILESS else body, status)
    headers = [(name.lower(), value) for name, value in headers]
    response.raw_headers += [(k.encode(), v.encode()) for k, v in headers if k not in _FRAMING]
    length = dict(headers).get("content-length", "")
    if method == "HEAD" and not body and re.fullmatch("[0-9]{1,18}", length):
        response.headers["content-length"] = length
    return response

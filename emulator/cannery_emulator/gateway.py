"""The HTTP front. It passes requests on to the subnets as they are, and knows nothing of them."""

import os
import re
from collections.abc import Awaitable, Callable

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse, PlainTextResponse
from starlette.requests import ClientDisconnect
from starlette.routing import Route

from cannery_emulator import cors
from cannery_emulator.cluster import Cluster
from cannery_emulator.errors import UsageError
from cannery_emulator.guards import OwnRoutes, read_body
from cannery_emulator.link import Endpoint
from cannery_emulator.values import Principal

Ask = Callable[[Endpoint, bytes, bytes], Awaitable[tuple[int, bytes]]]
"""Given the principal in the URL and the request's body, it returns a status and a body."""

_CALL_NAME = re.compile("[0-9a-f]{64}|[0-9a-z-]+/[0-9]+", re.IGNORECASE)
_CANISTERS_PER_PAGE = 500
_STATUS = "/api/v2/status"
_ROUTES = {
    "/api/v2/canister/{principal}/call": Endpoint.CALL,
    "/api/v3/canister/{principal}/call": Endpoint.SYNC_CALL,
    "/api/v4/canister/{principal}/call": Endpoint.SYNC_CALL,
    "/api/v2/canister/{principal}/query": Endpoint.QUERY,
    "/api/v3/canister/{principal}/query": Endpoint.QUERY,
    "/api/v2/canister/{principal}/read_state": Endpoint.READ_STATE,
    "/api/v3/canister/{principal}/read_state": Endpoint.READ_STATE_V3,
    "/api/v4/subnet/{principal}/call": Endpoint.SUBNET_CALL,
    "/api/v3/subnet/{principal}/query": Endpoint.SUBNET_QUERY,
    "/api/v2/subnet/{principal}/read_state": Endpoint.SUBNET_READ_STATE,
    "/api/v3/subnet/{principal}/read_state": Endpoint.SUBNET_READ_STATE_V3,
}


def api_routes(ask: Ask) -> list[Route]:
    """The IC's HTTP API, which any web page may use."""

    async def forward(endpoint: Endpoint, request: Request) -> tuple[int, bytes]:
        if endpoint is Endpoint.STATUS:
            return await ask(endpoint, b"", b"")
        try:
            name = bytes(Principal(request.path_params["principal"]))
            body = await read_body(request)
        except (UsageError, ClientDisconnect) as error:
            return 400, str(error).encode()
        if body is None:
            return 413, b"The request is larger than any subnet takes."
        return await ask(endpoint, name, body)

    def route(path: str, endpoint: Endpoint, *methods: str) -> Route:
        async def respond(request: Request) -> Response:
            if request.method == "OPTIONS":
                return cors.preflight(methods)
            status, body = await forward(endpoint, request)
            kind = "application/cbor" if status == 200 else "text/plain"
            return Response(body, status, cors.HEADERS, kind)

        return Route(path, respond, methods=[*methods, "OPTIONS"])

    posts = (route(path, endpoint, "POST") for path, endpoint in _ROUTES.items())
    return [*posts, route(_STATUS, Endpoint.STATUS, "HEAD", "GET")]


def create_app(cluster: Cluster) -> FastAPI:
    app = FastAPI(openapi_url=None)
    app.router.routes.extend(api_routes(cluster.request))
    app.add_middleware(OwnRoutes, prefix="/_/")

    @app.get("/_/status")
    async def describe() -> Response:
        if not (subnets := await cluster.describe()):
            return PlainTextResponse("A subnet's process is being started again.", 503)
        return JSONResponse({"pid": os.getpid(), "timing": cluster.plan.timing, "subnets": subnets})

    @app.get("/_/calls")
    async def recent_calls(limit: str = "50", canister: str | None = None) -> Response:
        if not re.fullmatch("[0-9]{1,4}", limit):
            raise UsageError("The limit is a number from 0 to 9999.")
        return JSONResponse(await cluster.calls(int(limit), canister and str(Principal(canister))))

    @app.get("/_/calls/{name:path}")
    async def trace(name: str) -> Response:
        if not _CALL_NAME.fullmatch(name):
            raise UsageError("A call goes by its request id, which is 32 bytes in hex, or its id.")
        if trace := await cluster.trace(name.lower()):
            return Response(trace, media_type="application/json")
        return PlainTextResponse("No recent call has that id.", 404)

    @app.get("/_/canisters")
    async def canisters(subnet: str = "0", offset: str = "0") -> Response:
        if subnet not in map(str, range(len(cluster.subnets))):
            raise UsageError(f"The subnet is a number from 0 to {len(cluster.subnets) - 1}.")
        if not re.fullmatch("[0-9]{1,9}", offset):
            raise UsageError("The offset is a number of canisters to pass over.")
        question = {"canisters": {"offset": int(offset), "limit": _CANISTERS_PER_PAGE}}
        if page := await cluster.inspect(int(subnet), question):
            return JSONResponse(page)
        return PlainTextResponse("A subnet's process is being started again.", 503)

    @app.get("/_/canisters/{text}")
    async def canister(text: str) -> Response:
        principal = Principal(text)
        question = {"canister": str(principal)}
        if summary := await cluster.inspect(cluster.route(bytes(principal)), question):
            return JSONResponse(summary)
        return PlainTextResponse(f"This network has no canister {principal}.", 404)

    @app.exception_handler(UsageError)
    async def refuse(_: Request, error: UsageError) -> Response:
        return PlainTextResponse(str(error), 400)

    return app

"""The HTTP front. It passes requests on to the subnets as they are, and knows nothing of them."""

import os
from collections.abc import Awaitable, Callable

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse, PlainTextResponse
from starlette.requests import ClientDisconnect

from cannery_emulator.cluster import Cluster
from cannery_emulator.errors import UsageError
from cannery_emulator.link import Endpoint
from cannery_emulator.values import Principal

# More than any subnet takes. Each applies its own, lower limit.
_MAX_BODY_BYTES = 4 << 20
_CBOR = "application/cbor"
_ROUTES = {
    "/api/v2/canister/{principal}/call": Endpoint.CALL,
    "/api/v3/canister/{principal}/call": Endpoint.SYNC_CALL,
    "/api/v4/canister/{principal}/call": Endpoint.SYNC_CALL,
    "/api/v2/canister/{principal}/query": Endpoint.QUERY,
    "/api/v3/canister/{principal}/query": Endpoint.QUERY,
    "/api/v2/canister/{principal}/read_state": Endpoint.READ_STATE,
    "/api/v3/canister/{principal}/read_state": Endpoint.READ_STATE,
    "/api/v4/subnet/{principal}/call": Endpoint.SUBNET_CALL,
    "/api/v3/subnet/{principal}/query": Endpoint.SUBNET_QUERY,
    "/api/v2/subnet/{principal}/read_state": Endpoint.SUBNET_READ_STATE,
    "/api/v3/subnet/{principal}/read_state": Endpoint.SUBNET_READ_STATE,
}


def create_app(cluster: Cluster) -> FastAPI:
    app = FastAPI(openapi_url=None)

    def forwarder(endpoint: Endpoint) -> Callable[[Request], Awaitable[Response]]:
        async def forward(request: Request) -> Response:
            try:
                name = bytes(Principal(request.path_params["principal"]))
                body = await _read_body(request)
            except (UsageError, ClientDisconnect) as error:
                return PlainTextResponse(str(error), 400)
            if body is None:
                return PlainTextResponse("The request is larger than any subnet takes.", 413)
            return _response(*await cluster.request(endpoint, name, body), _CBOR)

        return forward

    for path, endpoint in _ROUTES.items():
        app.add_route(path, forwarder(endpoint), methods=["POST"])

    @app.get("/api/v2/status")
    async def status() -> Response:
        return _response(*await cluster.request(Endpoint.STATUS), _CBOR)

    @app.get("/_/status")
    async def describe() -> Response:
        if not (subnets := await cluster.describe()):
            return PlainTextResponse("A subnet's process is being started again.", 503)
        return JSONResponse({"pid": os.getpid(), "timing": cluster.plan.timing, "subnets": subnets})

    @app.get("/_/calls/{request_id}")
    async def costs(request_id: str) -> Response:
        try:
            name = int(request_id, 16).to_bytes(32)
        except (ValueError, OverflowError):
            return PlainTextResponse("A request id is 32 bytes in hex.", 400)
        if trace := await cluster.trace(name):
            return Response(trace, media_type="application/json")
        return PlainTextResponse("No recent call has that request id.", 404)

    return app


async def _read_body(request: Request) -> bytes | None:
    """`None` as soon as it is known to be too large."""
    if int(request.headers.get("content-length", 0)) > _MAX_BODY_BYTES:
        return None
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > _MAX_BODY_BYTES:
            return None
    return bytes(body)


def _response(status: int, body: bytes, media_type: str) -> Response:
    if status == 200:
        return Response(body, media_type=media_type)
    return PlainTextResponse(body, status)

"""The REST API: which request does what, and the form of its response."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from pydantic import BaseModel
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route, Router
from starlette.types import ASGIApp, Receive, Scope, Send

from cannery.errors import CanneryError, UsageError
from cannery.pocket_ic import wire
from cannery.pocket_ic.blobs import MAX_BLOB_BYTES, Blob
from cannery.pocket_ic.errors import Refusal
from cannery.pocket_ic.hosting import Hosted, missing
from cannery.pocket_ic.instance import Instance
from cannery.pocket_ic.registry import Registry
from cannery_emulator import _native
from cannery_emulator.guards import OwnRoutes, read_body

log = logging.getLogger(__name__)

_Handler = Callable[[Registry, Request], Awaitable[Any]]

# Room for the largest message in base64, and for the largest response from each of 40 nodes.
_MAX_JSON_BYTES = 8 << 20
_MAX_MOCK_BYTES = 128 << 20
_MAX_PATH_LENGTH = 256

# Those that take no body are GETs.
_OPERATIONS: dict[str, tuple[Callable[..., Any], type[BaseModel] | None]] = {
    "read/topology": (Instance.get_topology, None),
    "read/get_time": (Instance.get_time, None),
    "read/get_canister_http": (Instance.get_canister_http, None),
    "read/query": (Instance.query, wire.Call),
    "read/ingress_status": (Instance.ingress_status, wire.IngressStatus),
    "read/get_controllers": (Instance.get_controllers, wire.CanisterId),
    "read/get_cycles": (Instance.get_cycles, wire.CanisterId),
    "read/get_stable_memory": (Instance.get_stable_memory, wire.CanisterId),
    "read/get_subnet": (Instance.get_subnet, wire.CanisterId),
    "read/pub_key": (Instance.pub_key, wire.SubnetId),
    "update/submit_ingress_message": (Instance.submit_ingress_message, wire.Call),
    "update/await_ingress_message": (Instance.await_ingress_message, wire.MessageId),
    "update/set_time": (Instance.set_time, wire.Time),
    "update/set_certified_time": (Instance.set_certified_time, wire.Time),
    "update/add_cycles": (Instance.add_cycles, wire.AddCycles),
    "update/tick": (Instance.tick, wire.Tick),
    "update/mock_canister_http": (Instance.mock_canister_http, wire.MockHttp),
    "update/canister_snapshot_download": (
        Instance.canister_snapshot_download,
        wire.SnapshotDownload,
    ),
    "update/canister_snapshot_upload": (Instance.canister_snapshot_upload, wire.SnapshotUpload),
}


def create_app(registry: Registry) -> ASGIApp:
    def route(method: str, path: str, handler: _Handler) -> Route:
        async def respond(request: Request) -> Response:
            try:
                result = await handler(registry, request)
            except (CanneryError, OSError) as error:
                return _failure(error, request)
            return result if isinstance(result, Response) else JSONResponse(result)

        return Route(path, respond, methods=[method])

    async def instance_api(scope: Scope, receive: Receive, send: Send) -> None:
        app: ASGIApp
        try:
            app = registry.instance(scope["path_params"]["number"]).api
        except Refusal as refusal:
            app = _failure(refusal, Request(scope))
        await app(scope, receive, send)

    one = "/instances/{number:int}"
    router = Router(
        [
            *(
                route("POST" if kind else "GET", f"{one}/{path}", partial(_operate, act, kind))
                for path, (act, kind) in _OPERATIONS.items()
            ),
            route("POST", f"{one}/update/set_stable_memory", _set_stable_memory),
            route("GET", f"{one}/auto_progress", _is_progressing),
            route("POST", f"{one}/auto_progress", _start_progress),
            route("POST", f"{one}/stop_progress", _stop_progress),
            route("DELETE", one, _delete_instance),
            route("GET", "/instances", _list_instances),
            route("POST", "/instances", _create_instance),
            route("GET", "/http_gateway", _list_gateways),
            route("POST", "/http_gateway", _create_gateway),
            route("POST", "/http_gateway/{number:int}/stop", _stop_gateway),
            route("POST", "/blobstore", _put_blob),
            route("GET", "/blobstore/{id}", _get_blob),
            route("POST", "/verify_signature", _verify_signature),
            route("GET", "/status", _status),
            Mount(one, instance_api),
        ],
        redirect_slashes=False,
        default=missing,
    )

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        path = scope["path"].removesuffix("/")
        # The router would fail on a number of thousands of digits.
        handle = router if len(path) <= _MAX_PATH_LENGTH else missing
        await handle({**scope, "path": path[:_MAX_PATH_LENGTH]}, receive, send)

    return registry.watched(OwnRoutes(app, prefix=""))


def _failure(error: Exception, request: Request) -> Response:
    status = getattr(error, "status", 400 if isinstance(error, UsageError | OSError) else 500)
    body: dict[str, Any] = {"message": str(error)}
    # After a creation, the Rust client can read only an `Error`, and Python's only a `message`.
    is_python = request.headers.get("user-agent", "").startswith("python-requests")
    if request.scope["path"] in ("/instances", "/http_gateway") and not is_python:
        body = {"Error": body}
    if request.scope["path"] == "/blobstore":  # Clients take any text for the blob's id.
        log.error("%s", error)
    return JSONResponse(body, status)


async def _read(request: Request, limit: int) -> bytes:
    try:
        body = await read_body(request, limit)
    except ClientDisconnect:
        raise Refusal("The request was cut short.") from None
    if body is None:
        raise Refusal(f"This request may have at most {limit:,} bytes.", 413)
    return body


async def _parse(kind: type[wire.Body], request: Request) -> wire.Body:
    limit = _MAX_MOCK_BYTES if kind is wire.MockHttp else _MAX_JSON_BYTES
    return wire.parse(kind, await _read(request, limit))


def _hosted(registry: Registry, request: Request) -> Hosted:
    return registry.instance(request.path_params["number"])


async def _operate(
    operation: Callable[..., Any],
    kind: type[BaseModel] | None,
    registry: Registry,
    request: Request,
) -> Any:
    arguments = [await _parse(kind, request)] if kind else []
    return await _hosted(registry, request).run(operation, *arguments)


async def _set_stable_memory(registry: Registry, request: Request) -> None:
    asked = await _parse(wire.SetStableMemory, request)
    if not (blob := registry.blobs.get(asked.blob_id)):
        raise Refusal(f"There is no blob {asked.blob_id.hex()}.")
    await _hosted(registry, request).run(Instance.set_stable_memory, asked, blob)


async def _is_progressing(registry: Registry, request: Request) -> bool:
    return _hosted(registry, request).is_progressing


async def _start_progress(registry: Registry, request: Request) -> None:
    options = await _parse(wire.AutoProgress, request)
    await _hosted(registry, request).start_progress(options)


async def _stop_progress(registry: Registry, request: Request) -> None:
    _hosted(registry, request).stop_progress()


async def _list_instances(registry: Registry, _: Request) -> list[str]:
    return registry.list_instances()


async def _create_instance(registry: Registry, request: Request) -> Response:
    created = await registry.create_instance(await _parse(wire.InstanceConfig, request))
    return JSONResponse({"Created": created}, 201)


async def _delete_instance(registry: Registry, request: Request) -> None:
    await registry.delete_instance(request.path_params["number"])


async def _list_gateways(registry: Registry, _: Request) -> Any:
    return registry.list_gateways()


async def _create_gateway(registry: Registry, request: Request) -> Response:
    created = registry.create_gateway(await _parse(wire.GatewayConfig, request))
    return JSONResponse({"Created": created}, 201)


async def _stop_gateway(registry: Registry, request: Request) -> None:
    await registry.stop_gateway(request.path_params["number"])


async def _put_blob(registry: Registry, request: Request) -> Response:
    if (encoding := request.headers.get("content-encoding")) not in (None, "gzip"):
        raise Refusal(f"A blob's encoding is gzip or none, not {encoding!r}.")
    blob = Blob(await _read(request, MAX_BLOB_BYTES), is_gzipped=bool(encoding))
    blob_id = await asyncio.to_thread(blob.id)
    registry.blobs[blob_id] = blob
    return PlainTextResponse(blob_id.hex())


async def _get_blob(registry: Registry, request: Request) -> Response:
    name = request.path_params["id"]
    for blob_id, blob in registry.blobs.items():
        if blob_id.hex() == name:
            headers = {"content-encoding": "gzip"} if blob.is_gzipped else {}
            return Response(blob.data, headers=headers, media_type="application/octet-stream")
    raise Refusal(f"There is no blob {name}.", 404)


async def _verify_signature(_: Registry, request: Request) -> Response:
    it = await _parse(wire.Signature, request)
    if why := _native.verify_canister_signature(it.msg, it.sig, it.pubkey, it.root_pubkey):
        return JSONResponse({"Err": f"Canister signature verification failed: {why}"}, 406)
    return JSONResponse({"Ok": None})


async def _status(_registry: Registry, _request: Request) -> Response:
    return Response()

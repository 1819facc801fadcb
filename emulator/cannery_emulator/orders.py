"""`POST /_/control/<order>`: what a network's owner can have it do, through `control.order`."""

import json
import secrets
from collections.abc import Awaitable, Callable
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse, PlainTextResponse

from cannery_emulator.cluster import Cluster
from cannery_emulator.errors import CanneryError, UsageError


async def _save(cluster: Cluster, name: str | None, notes: str) -> Any:
    return json.loads(cluster.folder.save(name, await cluster.checkpoint(), notes))


async def _restore(cluster: Cluster, target: str | int, notes: str) -> Any:
    return json.loads(await cluster.while_stopped(lambda: cluster.folder.restore(target, notes)))


async def _reset(cluster: Cluster, notes: str) -> Any:
    return json.loads(await cluster.while_stopped(lambda: cluster.folder.reset(notes)))


_ORDERS: dict[str, Callable[..., Awaitable[Any]]] = {
    "save": _save,
    "restore": _restore,
    "reset": _reset,
}


def add_routes(app: FastAPI, cluster: Cluster, token: str) -> None:
    """Any web page can post to loopback, so an order needs the token in the state folder."""

    @app.post("/_/control/{name}")
    async def obey(name: str, request: Request) -> Response:
        shown = request.headers.get("authorization", "").encode()
        if not secrets.compare_digest(shown, f"Bearer {token}".encode()):
            return PlainTextResponse("Only the owner of the network's folder may do that.", 403)
        if not (order := _ORDERS.get(name)):
            return PlainTextResponse("There is no such order.", 404)
        try:
            return JSONResponse(await order(cluster, **await request.json()))
        except (UsageError, TypeError, ValueError) as error:
            return PlainTextResponse(str(error), 400)
        except CanneryError as error:
            return PlainTextResponse(str(error), 500)

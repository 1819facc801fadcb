"""`POST /_/control/<order>`: what a network's owner can have it do, through `control.order`."""

import json
import secrets
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse, PlainTextResponse
from starlette.requests import ClientDisconnect

from cannery_emulator.cluster import Cluster
from cannery_emulator.errors import CanneryError, Halted, UsageError
from cannery_emulator.guards import read_body
from cannery_emulator.plan import Plan
from cannery_emulator.values import Principal, describe, is_whole

Order = Callable[..., Awaitable[Any]]


async def save(cluster: Cluster, name: str | None, notes: str) -> Any:
    async with cluster.cut() as subnets:
        return json.loads(cluster.folder.save(name, subnets, notes))


async def restore(cluster: Cluster, target: str | int, notes: str) -> Any:
    return json.loads(await cluster.while_stopped(lambda: cluster.folder.restore(target, notes)))


async def _reset(cluster: Cluster, notes: str, plan: str) -> Any:
    """The new network has the plan's subnets, and runs as this one does."""
    new = Plan.from_json(plan)
    cluster.plan = cluster.plan._replace(subnets=new.subnets, profile=new.profile)
    return json.loads(await cluster.while_stopped(lambda: cluster.folder.reset(notes)))


async def _inject(cluster: Cluster, subnet: int, fault: object) -> None:
    cluster.sequencer.inject(_place(subnet, len(cluster.subnets)), json.dumps(fault))


async def _heal(cluster: Cluster, subnet: int, fault: object) -> None:
    cluster.sequencer.heal(_place(subnet, len(cluster.subnets)), json.dumps(fault))


async def _diverge(cluster: Cluster, subnet: int, replica: int) -> None:
    if cluster.plan.replicas < 3:
        raise UsageError(
            "It takes three replicas to outvote one. Use `cannery start --replicas 4`."
        )
    seat = _place(subnet, len(cluster.subnets)), _place(replica, cluster.plan.replicas, "replica")
    cluster.sequencer.spoil(*seat)


async def _migrate(cluster: Cluster, canister: str, subnet: int) -> None:
    await cluster.migrate(bytes(Principal(canister)), _place(subnet, len(cluster.subnets)))


async def _pause(cluster: Cluster) -> None:
    cluster.sequencer.set_paused(True)


async def _resume(cluster: Cluster) -> None:
    cluster.sequencer.set_paused(False)


async def _advance(cluster: Cluster, seconds: float) -> None:
    if isinstance(seconds, bool) or not isinstance(seconds, int | float) or not seconds > 0:
        raise UsageError(f"Time moves on by more than 0 seconds, and not by {describe(seconds)}.")
    cluster.sequencer.advance(round(min(seconds, 2**64) * 10**9))
    await cluster.until_made()


def _place(number: int, count: int, what: str = "subnet") -> int:
    if not is_whole(number, 0, count - 1):
        raise UsageError(f"There is no {what} {describe(number)}. They are 0 to {count - 1}.")
    return number


_ORDERS: dict[str, Order] = {
    "save": save,
    "restore": restore,
    "reset": _reset,
    "inject": _inject,
    "heal": _heal,
    "diverge": _diverge,
    "migrate": _migrate,
    "pause": _pause,
    "resume": _resume,
    "step": Cluster.step,
    "advance": _advance,
}


def of(cluster: Cluster) -> dict[str, Order]:
    return {name: partial(it, cluster) for name, it in _ORDERS.items()}


def add_routes(app: FastAPI, token: str, known: Mapping[str, Order]) -> None:
    """Any web page can post to loopback, so an order needs the token in the state folder."""

    @app.post("/_/control/{name}")
    async def obey(name: str, request: Request) -> Response:
        shown = request.headers.get("authorization", "").encode()
        if not secrets.compare_digest(shown, f"Bearer {token}".encode()):
            return PlainTextResponse("Only the owner of the network's folder may do that.", 403)
        if not (order := known.get(name)):
            return PlainTextResponse("There is no such order.", 404)
        try:
            if (body := await read_body(request)) is None:
                return PlainTextResponse("The request is larger than any order.", 413)
            return JSONResponse(await order(**json.loads(body)))
        except (UsageError, TypeError, ValueError, RecursionError, ClientDisconnect) as error:
            return PlainTextResponse(str(error), 400)
        except CanneryError as error:
            return PlainTextResponse(str(error), 409 if isinstance(error, Halted) else 500)

"""What the page asks for and orders. These routes are its own, and change with it."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse, PlainTextResponse

from cannery_emulator.cluster import Cluster
from cannery_emulator.dashboard import page
from cannery_emulator.dashboard.calling import Callers
from cannery_emulator.dashboard.checkpoints import Checkpoints
from cannery_emulator.dashboard.tickets import Tickets
from cannery_emulator.dashboard.views import Missing, Views
from cannery_emulator.errors import CanneryError, UsageError
from cannery_emulator.guards import read_body
from cannery_emulator.orders import Order

_MAX_TICKET_BYTES = 100
_STATUSES: dict[type, int] = {UsageError: 400, Missing: 404}


def add_routes(
    app: FastAPI, cluster: Cluster, state_dir: Path, url: str, token: str
) -> dict[str, Order]:
    """Returns the dashboard's orders, which are to be kept behind the token."""
    views, tickets = Views(cluster, state_dir), Tickets(token)
    callers, checkpoints = Callers(views, url), Checkpoints(cluster, state_dir)
    questions: dict[str, Callable[..., Awaitable[Any]]] = {
        "clock": views.clock,
        "network": views.network,
        "canisters": views.canisters,
        "canister": views.canister,
        "method": views.method,
        "calls": views.calls,
        "call": views.call,
        "checkpoints": checkpoints.survey,
    }
    page.add_routes(app)

    @app.get("/_/dashboard/api/{name}")
    async def answer(name: str, request: Request) -> Response:
        if not (question := questions.get(name)):
            return PlainTextResponse("There is no such question.", 404, page.HEADERS)
        try:
            asking = question(**request.query_params)
        except TypeError:
            return PlainTextResponse(f"Those are not the parameters of {name}.", 400, page.HEADERS)
        try:
            return JSONResponse(await asking, 200, page.HEADERS)
        except CanneryError as error:
            return PlainTextResponse(str(error), _STATUSES.get(type(error), 503), page.HEADERS)

    @app.post("/_/dashboard/enter")
    async def enter(request: Request) -> Response:
        if granted := tickets.redeem(await read_body(request, _MAX_TICKET_BYTES) or b""):
            return JSONResponse(granted, 200, page.HEADERS)
        problem = "That link has been used, or is out of date. `cannery dashboard` makes a new one."
        return PlainTextResponse(problem, 403, page.HEADERS)

    return {
        "dashboard.invite": tickets.issue,
        "dashboard.lend": callers.lend,
        "dashboard.callers": callers.survey,
        "dashboard.call": callers.call,
        "dashboard.answer": callers.answer,
        "dashboard.save": checkpoints.save,
        "dashboard.restore": checkpoints.restore,
    }

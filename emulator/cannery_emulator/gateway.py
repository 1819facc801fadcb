"""Cannery's own routes, which tell what a served network holds and has done."""

import os
import re

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse, PlainTextResponse

from cannery_emulator.cluster import Cluster
from cannery_emulator.errors import UsageError
from cannery_emulator.guards import OwnRoutes
from cannery_emulator.values import Principal

_CALL_NAME = re.compile("[0-9a-f]{64}|[0-9a-z-]+/[0-9]+", re.IGNORECASE)
_CANISTERS_PER_PAGE = 500


def create_app(cluster: Cluster) -> FastAPI:
    app = FastAPI(openapi_url=None)
    app.add_middleware(OwnRoutes, prefix="/_/")

    @app.get("/_/status")
    async def describe() -> Response:
        if not (subnets := await cluster.describe()):
            return PlainTextResponse("A subnet's process is being started again.", 503)
        clock = {"timing": cluster.plan.timing, "is_paused": cluster.standing()["is_paused"]}
        return JSONResponse({"pid": os.getpid(), **clock, "subnets": subnets})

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

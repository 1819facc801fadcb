"""An instance as the server holds it: on a thread of its own, and perhaps making progress."""

import asyncio
import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any, TypeVar

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route, Router
from starlette.types import Receive, Scope, Send

from cannery.errors import CanneryError
from cannery.pocket_ic import wire
from cannery.pocket_ic.errors import Refusal, unsupported
from cannery.pocket_ic.instance import Instance
from cannery_emulator.api import IcApi
from cannery_emulator.link import Endpoint

T = TypeVar("T")

log = logging.getLogger(__name__)

_ROUND_SECONDS = 0.1


async def missing(scope: Scope, receive: Receive, send: Send) -> None:
    why = unsupported(f"the endpoint `{scope['method']} {scope['path']}`")
    await JSONResponse({"message": str(why)}, 404)(scope, receive, send)


class Hosted:
    """Operations run in the order they arrive, so no client is ever told to retry."""

    def __init__(self, instance: Instance) -> None:
        self._instance = instance
        self._thread = ThreadPoolExecutor(1)
        self._is_closed = False
        self._progress: asyncio.Task[None] | None = None
        self._is_delayed = False

    @cached_property
    def api(self) -> IcApi:
        """What agents use."""
        return IcApi(self._ask, Router([Route("/_/topology", self._topology)], default=missing))

    async def run(self, operation: Callable[..., T], *arguments: Any) -> T:
        if self._is_closed:
            raise Refusal("Instance was deleted")
        return await asyncio.wrap_future(self._thread.submit(operation, self._instance, *arguments))

    async def close(self) -> None:
        self.stop_progress()
        self._is_closed = True
        closing = self._thread.submit(self._instance.close)
        self._thread.shutdown(wait=False)
        await asyncio.shield(asyncio.wrap_future(closing))

    async def _topology(self, _: Request) -> Response:
        return JSONResponse(await self.run(Instance.get_topology))

    async def _ask(self, endpoint: Endpoint, name: bytes, body: bytes) -> tuple[int, bytes]:
        try:
            # A synchronous call runs rounds of its own, which would cut a delay short.
            if self._is_delayed and endpoint is Endpoint.SYNC_CALL:
                status, answer = await self.run(Instance.serve, Endpoint.CALL, name, body)
                if status == 202:
                    return status, answer
            return await self.run(Instance.serve, endpoint, name, body)
        except CanneryError as error:
            return 503, str(error).encode()

    @property
    def is_progressing(self) -> bool:
        return self._progress is not None and not self._progress.done()

    async def start_progress(self, options: wire.AutoProgress) -> None:
        """Returns once the instance has the host's time."""
        if self.is_progressing:
            raise Refusal("Auto progress mode has already been enabled.")
        delay = (options.artificial_delay_ms or 0) / 1000
        self._is_delayed = delay > 0
        self._progress = asyncio.create_task(self._make_progress(max(delay, _ROUND_SECONDS)))
        await self.run(Instance.catch_up, time.time_ns())

    def stop_progress(self) -> None:
        if self._progress:
            self._progress.cancel()
        self._progress, self._is_delayed = None, False

    async def _make_progress(self, seconds: float) -> None:
        last = time.time_ns()
        try:
            while True:
                await asyncio.sleep(seconds)
                elapsed = max(time.time_ns() - last, 0)
                last += elapsed
                await self.run(Instance.make_progress, elapsed)
        except CanneryError as error:
            log.error("An instance has stopped making progress: %s", error)

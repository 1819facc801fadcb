"""Serves an ASGI app on a socket, in the running event loop, until it is stopped."""

import asyncio
import socket
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn
from starlette.types import ASGIApp

# Longer than agents keep an idle connection, or one would send a call down a closed one.
_KEEP_ALIVE_SECONDS = 600


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Whoever runs the loop has them."""
        yield


class Listening:
    def __init__(self, app: ASGIApp, listener: socket.socket) -> None:
        self.port: int = listener.getsockname()[1]
        config = uvicorn.Config(app, log_config=None, access_log=False, lifespan="off")
        config.proxy_headers = config.server_header = False
        config.timeout_graceful_shutdown = 1
        config.timeout_keep_alive = _KEEP_ALIVE_SECONDS
        self._server = _Server(config)
        self._serving = asyncio.create_task(self._server.serve([listener]))

    async def stop(self) -> None:
        self._server.should_exit = True
        await self._serving

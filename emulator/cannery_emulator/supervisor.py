"""Runs a served network: the subnet's process, kept alive, and the gateway in front of it."""

import asyncio
import errno
import json
import logging
import os
import signal
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import uvicorn
import uvloop

from cannery_emulator import control
from cannery_emulator.errors import CanneryError
from cannery_emulator.gateway import create_app
from cannery_emulator.link import SubnetLink

log = logging.getLogger(__name__)

_LOOPBACK = "127.0.0.1"


class _Subnet:
    def __init__(self, state_dir: Path, link: SubnetLink) -> None:
        self.link = link
        self.restarts = 0
        self._state_dir = state_dir

    async def keep_alive(self) -> None:
        """Returns only by raising, when a new process cannot start."""
        while True:
            log.warning("Starting the subnet again. %s", await self.link.ended())
            self.link = await SubnetLink.start(self._state_dir)
            self.restarts += 1


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """The supervisor has them."""
        yield


def run(state_dir: Path, port: int, on_ready: Callable[[control.Running], None]) -> None:
    """Serves the network in `state_dir` until SIGINT or SIGTERM. Port 0 means any that is free."""
    with _listen(port) as listener, control.claim(state_dir) as announce:

        def ready() -> None:
            on_ready(announce(f"http://{_LOOPBACK}:{listener.getsockname()[1]}", port))

        uvloop.run(_until_signalled(state_dir, listener, ready))


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server((_LOOPBACK, port), backlog=2048)
    except OSError as error:
        problem = "is taken" if error.errno == errno.EADDRINUSE else "cannot be opened"
        raise CanneryError(
            f"Port {port} {problem}. Choose another with `cannery start --port N`."
        ) from error


async def _until_signalled(
    state_dir: Path, listener: socket.socket, ready: Callable[[], None]
) -> None:
    serving = asyncio.create_task(_serve(state_dir, listener, ready))
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, serving.cancel)
    await asyncio.wait([serving])
    if not serving.cancelled():
        serving.result()


async def _serve(state_dir: Path, listener: socket.socket, ready: Callable[[], None]) -> None:
    subnet = _Subnet(state_dir, await SubnetLink.start(state_dir))
    config = uvicorn.Config(create_app(subnet), log_config=None, access_log=False, lifespan="off")
    config.timeout_graceful_shutdown = 1
    server = _Server(config)
    gateway = asyncio.create_task(server.serve([listener]))
    try:
        ready()  # The socket listens already, so a request sent now is only kept waiting.
        await subnet.keep_alive()
    finally:
        await subnet.link.stop()
        server.should_exit = True
        await gateway


def main() -> None:
    """The detached form. It reports once on the inherited pipe, and after that to its log."""
    state_dir, port, pipe = Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
    os.set_inheritable(pipe, False)  # or the subnet process would hold it open
    logging.basicConfig(format="%(asctime)s %(message)s")
    with os.fdopen(pipe, "w") as starter:

        def report(**outcome: str) -> None:
            if not starter.closed:
                starter.write(json.dumps(outcome))
                starter.close()

        try:
            run(state_dir, port, lambda running: report(url=running.url))
        except (CanneryError, OSError) as error:
            report(error=str(error))
            sys.exit(str(error))


if __name__ == "__main__":
    main()

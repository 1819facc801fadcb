"""The server's life, which ends with a signal or a time to live."""

import asyncio
import logging
import os
import signal
import socket
from contextlib import suppress

import uvloop

from cannery.pocket_ic.ports import PortFile
from cannery.pocket_ic.registry import Registry
from cannery.pocket_ic.routes import create_app
from cannery_emulator.listening import Listening

log = logging.getLogger(__name__)

_WATCH_SECONDS = 1


def run(listener: socket.socket, port_file: PortFile, ttl: int, hard_ttl: int | None) -> None:
    logging.basicConfig(format="cannery-pocket-ic: %(message)s")
    uvloop.run(_serve(listener, port_file, ttl, hard_ttl))


async def _serve(
    listener: socket.socket, port_file: PortFile, ttl: int, hard_ttl: int | None
) -> None:
    def give_up() -> None:
        log.error("The --hard-ttl of %d seconds has run out.", hard_ttl)
        port_file.remove()
        os._exit(1)  # A canister may be running, and nothing is to be waited for.

    loop, signalled = asyncio.get_running_loop(), asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # as under `nohup`
            loop.add_signal_handler(number, signalled.set)
    if hard_ttl is not None:
        loop.call_later(min(hard_ttl, 2**31), give_up)

    registry = Registry()
    listening = Listening(create_app(registry), listener)
    print(f"Cannery's PocketIC server is listening on port {listening.port}", flush=True)
    port_file.announce(listening.port)
    while not signalled.is_set() and registry.idle_seconds <= ttl:
        with suppress(TimeoutError):
            await asyncio.wait_for(signalled.wait(), _WATCH_SECONDS)
    # First, so that a client that comes now starts a new server.
    port_file.remove()
    await listening.stop()
    await registry.close()

"""Runs a served network: the subnets' processes, kept alive, and the gateway in front of them."""

import asyncio
import json
import logging
import os
import secrets
import signal
import socket
import sys
from collections.abc import Callable, Coroutine
from pathlib import Path

import uvloop
from starlette.types import ASGIApp

from cannery_emulator import _native, control, metrics, orders
from cannery_emulator.api import IcApi
from cannery_emulator.cluster import Cluster
from cannery_emulator.dashboard import routes as dashboard
from cannery_emulator.errors import CanneryError
from cannery_emulator.folder import Folder
from cannery_emulator.gateway import create_app
from cannery_emulator.listening import Listening
from cannery_emulator.names import deployed_names
from cannery_emulator.plan import Plan
from cannery_emulator.web import Gateway

_BACKLOG = 2048
_WATCH_SECONDS = 0.25


def run(
    state_dir: Path, port: int, plan: Plan, on_ready: Callable[[control.Running], None]
) -> None:
    """Serves the network in `state_dir` until it is signalled. Port 0 means any that is free."""
    # In this order, so that whoever finds the port taken by this process also finds its claim.
    with (
        control.claim(state_dir) as claim,
        control.bind(port) as listener,
        Folder(state_dir).locked() as folder,
    ):
        listener.listen(_BACKLOG)
        url = f"http://{control.LOOPBACK}:{listener.getsockname()[1]}"
        token = secrets.token_hex(32)

        def front(cluster: Cluster) -> ASGIApp:
            app = create_app(cluster)
            metrics.add_routes(app, cluster, state_dir)
            its_orders = dashboard.add_routes(app, cluster, state_dir, url, token)
            orders.add_routes(app, token, orders.of(cluster) | its_orders)
            api = IcApi(cluster.request, app)
            return Gateway(api, url, names=lambda: deployed_names(state_dir, cluster))

        serving = _serve(
            folder, plan, listener, front, lambda: on_ready(claim.announce(url, port, token))
        )
        uvloop.run(_while_wanted(serving, claim))


async def _while_wanted(work: Coroutine[None, None, None], claim: control.Claim) -> None:
    serving = asyncio.create_task(work)

    def stop() -> None:
        if not serving.cancelling():  # a second signal would cut the clean-up short
            serving.cancel()

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number == signal.SIGHUP and signal.getsignal(number) == signal.SIG_IGN:
            continue  # under `nohup`
        asyncio.get_running_loop().add_signal_handler(number, stop)
    while not serving.done():
        await asyncio.wait([serving], timeout=_WATCH_SECONDS)
        # With its folder gone, no command could find this network, and it would keep the port.
        if claim.is_deleted():
            stop()
    if not serving.cancelled():
        serving.result()


async def _serve(
    folder: _native.Folder,
    plan: Plan,
    listener: socket.socket,
    front: Callable[[Cluster], ASGIApp],
    ready: Callable[[], None],
) -> None:
    cluster = Cluster(folder, plan)
    try:
        await cluster.start()
    except BaseException:
        await cluster.stop()
        raise
    gateway = Listening(front(cluster), listener)
    try:
        ready()  # The socket listens already, so a request sent now is only kept waiting.
        await cluster.failed()
    finally:
        await cluster.stop()
        await gateway.stop()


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
            run(
                state_dir,
                port,
                Plan.from_json(sys.argv[4]),
                lambda running: report(url=running.url),
            )
        except (CanneryError, OSError) as error:
            report(error=str(error))
            sys.exit(str(error))


if __name__ == "__main__":
    main()

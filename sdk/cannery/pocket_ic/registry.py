"""All that one server holds: instances, their gateways, and blobs."""

import asyncio
import itertools
import logging
import socket
from contextlib import ExitStack
from typing import Any, NamedTuple

from starlette.types import ASGIApp, Receive, Scope, Send

from cannery.errors import CanneryError
from cannery.pocket_ic import gateways, wire
from cannery.pocket_ic.blobs import Blob
from cannery.pocket_ic.errors import Refusal, unsupported
from cannery.pocket_ic.hosting import Hosted
from cannery.pocket_ic.instance import Instance, Json
from cannery_emulator.listening import Listening

log = logging.getLogger(__name__)


class _Gateway(NamedTuple):
    instance: int
    domains: list[str] | None
    listening: Listening


class Registry:
    def __init__(self) -> None:
        self.blobs: dict[bytes, Blob] = {}
        self._instances: list[Hosted | None] = []
        self._gateways: dict[int, _Gateway] = {}
        self._gateway_ids = itertools.count()
        self._open_requests = 0
        self._last_request = asyncio.get_running_loop().time()

    def watched(self, app: ASGIApp) -> ASGIApp:
        """The same app, whose requests keep the server from being idle."""

        async def watched(scope: Scope, receive: Receive, send: Send) -> None:
            self._open_requests += 1
            try:
                await app(scope, receive, send)
            finally:
                self._open_requests -= 1
                self._last_request = asyncio.get_running_loop().time()

        return watched

    @property
    def idle_seconds(self) -> float:
        return 0 if self._open_requests else asyncio.get_running_loop().time() - self._last_request

    def instance(self, number: int) -> Hosted:
        if number >= len(self._instances):
            raise Refusal("Instance not found")
        if not (hosted := self._instances[number]):
            raise Refusal("Instance was deleted")
        return hosted

    def list_instances(self) -> list[str]:
        return ["Available" if it else "Deleted" for it in self._instances]

    async def create_instance(self, config: wire.InstanceConfig) -> Json:
        with ExitStack() as unless_made:
            options = config.http_gateway_config
            listener = options and unless_made.enter_context(gateways.open_port(options))
            hosted = Hosted(await asyncio.to_thread(Instance, config))
            unless_made.pop_all()
        number = len(self._instances)
        self._instances.append(hosted)
        gateway = options and listener and self._start_gateway(number, options, listener)
        if config.initial_time and config.initial_time.auto_progress:
            await hosted.start_progress(config.initial_time.auto_progress)
        topology = await hosted.run(Instance.get_topology)
        return {"instance_id": number, "topology": topology, "http_gateway_info": gateway}

    async def delete_instance(self, number: int) -> None:
        """Clients pay no heed to the response, so a failure to save is logged too."""
        hosted, self._instances[number] = self.instance(number), None
        its_gateways = [key for key, it in self._gateways.items() if it.instance == number]
        try:
            await asyncio.gather(hosted.close(), *map(self.stop_gateway, its_gateways))
        except (CanneryError, OSError) as error:
            log.error("Instance %d was not saved: %s", number, error)
            raise

    async def close(self) -> None:
        left = [number for number, it in enumerate(self._instances) if it]
        await asyncio.gather(*map(self.delete_instance, left), return_exceptions=True)

    def list_gateways(self) -> list[dict[str, Any]]:
        return [
            {
                "instance_id": number,
                "port": it.listening.port,
                "forward_to": {"PocketIcInstance": it.instance},
                "domains": it.domains,
                "https_config": None,
            }
            for number, it in self._gateways.items()
        ]

    def create_gateway(self, config: wire.GatewayConfig) -> Json:
        if (instance := config.forward_to.instance) is None:
            raise unsupported("a gateway that forwards to a `Replica`")
        self.instance(instance)
        return self._start_gateway(instance, config, gateways.open_port(config))

    def _start_gateway(
        self, instance: int, options: wire.GatewayOptions, listener: socket.socket
    ) -> Json:
        number, port = next(self._gateway_ids), listener.getsockname()[1]
        app = self.watched(gateways.gateway_app(self.instance(instance).api, port))
        self._gateways[number] = _Gateway(instance, options.domains, Listening(app, listener))
        return {"instance_id": number, "port": port}

    async def stop_gateway(self, number: int) -> None:
        if gateway := self._gateways.pop(number, None):
            await gateway.listening.stop()

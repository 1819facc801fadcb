"""The class's served network. It is on loopback, and students reach it only through the server."""

import asyncio
import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlencode

from cannery.errors import CanneryError, Halted
from cannery.network.remote import Connection
from cannery.workshop.classroom.records import Settings
from cannery_emulator import control
from cannery_emulator.dashboard.views import Missing
from cannery_emulator.plan import HouseRules, Plan, QueryPlan, SubnetPlan

T = TypeVar("T")

SUBNETS = SubnetPlan("here"), SubnetPlan("there")
_FRESH_SECONDS = 0.5


class ClassNetwork:
    def __init__(self, folder: Path, settings: Settings) -> None:
        self._folder = folder
        self._teacher = settings.identity
        self._plan = Plan(
            SUBNETS,
            timing=settings.timing,
            queries=QueryPlan(cache_mib=50),
            house_rules=HouseRules(str(self._teacher.principal), settings.memory_mib << 20),
            outcall_hosts=tuple(settings.outcall_hosts),
        )
        self._url = ""
        self._idle: list[Connection] = []
        self._clock: tuple[float, asyncio.Task[Any]] | None = None

    def start(self) -> None:
        self.stop()  # a server that was killed has left it running
        self._url = control.start(self._folder, 0, self._plan).url

    def stop(self) -> None:
        control.stop(self._folder)

    async def run(self, work: Callable[[Connection], T]) -> T:
        """On a thread, with a connection to itself, whose caller is the teacher."""

        def borrowing() -> T:
            try:
                connection = self._idle.pop()
            except IndexError:
                connection = Connection(self._url, self._teacher)
            try:
                return work(connection)
            finally:
                self._idle.append(connection)

        return await asyncio.to_thread(borrowing)

    async def get(self, route: str, missing: str) -> Any:
        """One of the network's own routes, under `/_/`."""
        if (body := await self.run(lambda it: it._agent.get(f"/_/{route}"))) is None:
            raise Missing(missing)
        return json.loads(body)

    async def ask(self, question: str, missing: str = "It is gone.", **parameters: str) -> Any:
        """As the dashboard does."""
        return await self.get(f"dashboard/api/{question}?{urlencode(parameters)}", missing)

    async def summary(self, canister: str) -> Any:
        return await self.get(f"canisters/{canister}", f"The network has no canister {canister}.")

    async def order(self, verb: str, /, **arguments: object) -> Any:
        try:
            return await asyncio.to_thread(control.order, self._folder, verb, **arguments)
        finally:
            self._clock = None

    async def clock(self) -> Any:
        """Every page asks for it, so they share an answer."""
        if not self._clock or time.monotonic() > self._clock[0]:
            self._clock = time.monotonic() + _FRESH_SECONDS, asyncio.create_task(self.ask("clock"))
        return await asyncio.shield(self._clock[1])

    async def check_running(self) -> None:
        try:
            clock = await self.clock()
        except CanneryError as error:
            raise CanneryError(f"The class's network does not answer. {error}") from None
        if clock["is_paused"] or clock["halts"]:
            why = " ".join(clock["halts"]) or "The teacher has paused the network."
            raise Halted(f"{why} Try again when it is running.")

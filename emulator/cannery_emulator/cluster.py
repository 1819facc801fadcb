"""A served network's subnets: started together, routed to, and stopped while its folder changes."""

import asyncio
import json
import secrets
import time
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from cannery_emulator import _native, fetcher, traces
from cannery_emulator.errors import CanneryError, Halted, UsageError
from cannery_emulator.link import UNAVAILABLE, Endpoint
from cannery_emulator.plan import Plan
from cannery_emulator.replicas import Replicas, Response
from cannery_emulator.values import Principal

T = TypeVar("T")

_MISDIRECTED = 421
_SECONDS_IN_TRANSIT = 60
_SECONDS_TO_STEP = 30
_POLL_SECONDS = 0.02


class Cluster:
    """The folder must be locked."""

    sequencer: _native.Sequencer

    def __init__(self, folder: _native.Folder, plan: Plan) -> None:
        self.folder = folder
        self.plan = plan
        self.subnets: list[Replicas] = []
        # The first and the last id of each range, or a subnet's own id twice, and the subnet.
        self._routes: list[tuple[bytes, bytes, int]] = []
        self._keepers: list[asyncio.Task[None]] = []
        self._failure: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._changing = asyncio.Lock()
        self._moving = asyncio.Lock()

    async def start(self) -> None:
        if_new = self.plan.genesis(seed=secrets.token_hex(32), time_ns=time.time_ns())
        folders = await asyncio.to_thread(self.folder.ensure, if_new, self.plan.replicas)
        timing = json.dumps(self.plan.timing)
        self.sequencer = _native.Sequencer(len(folders), self.plan.replicas, timing)
        fetcher.start(self.sequencer, self.plan)
        self.subnets = [
            Replicas(*it, self.folder, self.sequencer, self.plan.queries)
            for it in enumerate(folders)
        ]
        await asyncio.gather(*(it.start() for it in self.subnets))
        self._keepers = [asyncio.create_task(self._keep_alive(it)) for it in self.subnets]
        if await self._look_up_routes() != len(self.subnets):
            raise CanneryError(f"{folders[0][0].parent} is damaged: a subnet's folder is missing.")

    async def stop(self) -> None:
        for keeper in self._keepers:
            keeper.cancel()
        await asyncio.gather(*self._keepers, return_exceptions=True)
        if self.subnets:
            self.sequencer.close()
            await asyncio.gather(*(it.stop() for it in self.subnets))
            with suppress(CanneryError):  # whoever next locks the folder does it, and is told
                await asyncio.to_thread(self.folder.elect)

    async def _keep_alive(self, subnet: Replicas) -> None:
        try:
            await subnet.keep_alive()
        except ExceptionGroup as errors:
            self._fail(errors.exceptions[0])

    def _fail(self, error: Exception) -> None:
        if not self._failure.done():
            self._failure.set_exception(error)

    async def failed(self) -> None:
        """Returns only by raising, when a process cannot be started again."""
        await self._failure

    async def while_stopped(self, work: Callable[[], T]) -> T:
        """Requests wait meanwhile, and go to whatever network the folder then holds."""
        async with self._changing:
            await self.stop()
            try:
                return await asyncio.to_thread(work)
            finally:
                try:
                    await self.start()
                except CanneryError as error:
                    self._fail(error)
                    raise

    @asynccontextmanager
    async def cut(self) -> AsyncIterator[list[Path]]:
        """The folders of checkpoints, one of each subnet, that belong together."""
        async with self._changing:
            self.sequencer.hold_streams(True)
            try:
                yield await asyncio.gather(*(it.checkpoint() for it in self.subnets))
            finally:
                self.sequencer.hold_streams(False)

    async def request(self, endpoint: Endpoint, name: bytes = b"", body: bytes = b"") -> Response:
        """Asks the subnet that `name`, a canister's id or a subnet's, belongs to."""
        deadline = time.monotonic() + _SECONDS_IN_TRANSIT
        while True:
            subnets = self.subnets
            response = await subnets[self.route(name)].request(endpoint, name, body)
            if response is UNAVAILABLE and self._changing.locked():
                async with self._changing:
                    if self.subnets is not subnets:
                        continue
            if response[0] != _MISDIRECTED or time.monotonic() > deadline:
                return response
            if stuck := self.standing()["stuck"]:
                return 409, stuck.encode()
            await asyncio.sleep(_POLL_SECONDS)
            await self._look_up_routes()

    def route(self, name: bytes) -> int:
        """What belongs to none goes to the first, which says so."""
        found = (it for it in self._routes if len(it[0]) == len(name) and it[0] <= name <= it[1])
        return next(found, (b"", b"", 0))[2] if len(self.subnets) > 1 else 0

    async def _look_up_routes(self) -> int:
        """Returns how many subnets the network should have."""
        described = await asyncio.gather(*(it.request(Endpoint.DESCRIBE) for it in self.subnets))
        said = [json.loads(body) if status == 200 else None for status, body in described]
        self._routes = [
            (bytes(Principal(first)), bytes(Principal(last)), index)
            for index, it in enumerate(said)
            for first, last in ([[it["id"]] * 2, *it["ranges"]] if it else ())
        ]
        return next((it["subnets"] for it in said if it), len(said))

    def standing(self) -> Any:
        return json.loads(self.sequencer.describe())

    async def describe(self) -> list[dict[str, Any]] | None:
        """What each subnet says of itself. `None` while one is down."""
        with suppress(CanneryError):
            described = await asyncio.gather(*(it.describe() for it in self.subnets))
            return [it for it in described if it] if all(described) else None
        return None

    async def inspect(self, subnet: int, question: object) -> Any:
        """`served/inspection.rs` lists the questions. `None` if there is no answer."""
        answers = self.subnets[subnet].inspect(question)
        if question == "totals":
            totals = [it async for it in answers]
            return totals[0] | {"queries": sum(it["queries"] for it in totals)} if totals else None
        async with aclosing(answers):
            return await anext(answers, None)

    async def calls(self, limit: int, canister: str | None = None) -> list[dict[str, Any]]:
        """The newest that began on any subnet."""
        question = {"calls": {"limit": limit, "canister": canister}}
        lists = [it for subnet in self.subnets async for it in subnet.inspect(question)]
        calls = {call["id"]: call for found in reversed(lists) for call in found}
        return sorted(calls.values(), key=lambda it: -it["time_ns"])[:limit]

    async def trace(self, name: str) -> bytes | None:
        """By a request id in hex, or a call's own. Each subnet has seen a part of the tree."""
        subnets = range(len(self.subnets))
        found = await asyncio.gather(*(self.inspect(it, {"trace": name}) for it in subnets))
        first = next((it for it in found if it and it["calls"]), None)
        if first and first["request_id"] == name and traces.is_replicated(first):
            others = (it for it in subnets if not found[it])
            root = {"trace": first["calls"][0]["id"]}
            found += await asyncio.gather(*(self.inspect(it, root) for it in others))
        parts = [it for it in found if it]
        return json.dumps(traces.join(parts)).encode() if parts else None

    async def step(self) -> None:
        self.sequencer.step()
        await self.until_made()

    async def until_made(self) -> None:
        """Waits for the blocks that an order has asked for, unless they take very long."""
        deadline = time.monotonic() + _SECONDS_TO_STEP
        while self.standing()["owes_block"] and time.monotonic() < deadline:
            await asyncio.sleep(_POLL_SECONDS)

    async def migrate(self, canister: bytes, target: int) -> None:
        """Returns when every subnet knows. One canister moves at a time."""
        async with self._moving:
            await self._until_nothing_moves()
            source = self.route(canister)
            if not any(first <= canister <= last for first, last, _ in self._routes):
                raise UsageError(f"No subnet can host the id {Principal.from_bytes(canister)}.")
            if source != target:
                self.sequencer.migrate(source, canister, target)
                await self._until_nothing_moves()

    async def _until_nothing_moves(self) -> None:
        while any(it["is_migrating"] for it in self.standing()["subnets"]):
            if stuck := self.standing()["stuck"]:
                raise Halted(f"{stuck} The move goes on when that is healed.")
            await asyncio.sleep(_POLL_SECONDS)
        await self._look_up_routes()

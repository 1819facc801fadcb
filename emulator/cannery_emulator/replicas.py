"""The processes of one subnet: started, asked, and replaced when they die or are sent away."""

import asyncio
import itertools
import json
import logging
import socket
from collections.abc import AsyncGenerator
from dataclasses import dataclass
from os import fsdecode
from pathlib import Path
from typing import Any

from cannery_emulator import _native
from cannery_emulator.errors import CanneryError, UsageError
from cannery_emulator.link import UNAVAILABLE, Endpoint, SubnetLink
from cannery_emulator.plan import QueryPlan

log = logging.getLogger(__name__)

Response = tuple[int, bytes]

# A process that gave up, as on a full disk, may well do so again.
_SECONDS_AFTER_GIVING_UP = 0.5
# A replica that is this slow may have been stopped, so another is asked as well.
_SECONDS_TO_ANSWER = 2
_POLL_SECONDS = 0.005
_MAX_DEATHS = 2
_MAY_LAG = Endpoint.QUERY, Endpoint.SUBNET_QUERY


@dataclass
class _Replica:
    folder: Path
    link: SubnetLink | None = None
    restarts: int = 0
    last_exit: str | None = None
    synced_bytes: int | None = None


class Replicas:
    def __init__(
        self,
        index: int,
        folders: list[Path],
        home: _native.Folder,
        sequencer: _native.Sequencer,
        queries: QueryPlan,
    ) -> None:
        self._index = index
        self._replicas = [_Replica(folder) for folder in folders]
        self._home = home
        self._sequencer = sequencer
        self._queries = queries
        self._turns = itertools.count()
        self._height = 0
        self._is_stopped = False

    async def start(self) -> None:
        await asyncio.gather(*map(self._start, range(len(self._replicas))))
        while len(self._sequencer.in_step(self._index, True)[1]) < len(self._replicas):
            if any(it.link and it.link.process.returncode is not None for it in self._replicas):
                break
            await asyncio.sleep(_POLL_SECONDS)

    async def _start(self, number: int) -> None:
        near, far = socket.socketpair()
        self._sequencer.attach(self._index, number, near.detach())
        replica = self._replicas[number]
        with far:
            replica.link = link = await SubnetLink.spawn(replica.folder, self._queries, far)
        for notice in (await link.ready())["notices"]:
            log.warning("%s", notice)

    async def stop(self) -> None:
        self._is_stopped = True
        await asyncio.gather(*(it.link.stop() for it in self._replicas if it.link))

    async def keep_alive(self) -> None:
        """Returns only by raising, when a new process cannot start."""
        async with asyncio.TaskGroup() as tasks:
            for number in range(len(self._replicas)):
                tasks.create_task(self._keep_alive(number))

    async def _keep_alive(self, number: int) -> None:
        replica = self._replicas[number]
        while link := replica.link:
            why = await link.ended()
            if (link.process.returncode or 0) > 0:
                await asyncio.sleep(_SECONDS_AFTER_GIVING_UP)
            if verdict := self._standing()["replicas"][number]["verdict"]:
                fault = "diverged" if verdict["kind"] == "diverged" else "was left far behind"
                why = f"Replica {number} {fault} at height {verdict['height']}."
                await self._resync(number, is_suspect=verdict["kind"] == "diverged")
            log.warning("Starting a process of subnet %s again. %s", self._index, why)
            replica.restarts, replica.last_exit = replica.restarts + 1, why
            try:
                await self._start(number)
            except CanneryError as error:
                if len(self._replicas) == 1:
                    raise
                replica.last_exit = str(error)
                await self._resync(number, is_suspect=True)
                await self._start(number)

    async def _resync(self, number: int, *, is_suspect: bool) -> None:
        seat, source = (self._index, number), await self.checkpoint()
        fetched = await asyncio.to_thread(self._home.resync, seat, source, is_suspect)
        self._replicas[number].synced_bytes = fetched

    async def request(self, endpoint: Endpoint, name: bytes = b"", body: bytes = b"") -> Response:
        """If a process dies, another is asked. That is safe: a call runs at most once."""
        for _ in range(_MAX_DEATHS):
            while not (links := self._in_step(endpoint)):
                if self._is_stopped:
                    return UNAVAILABLE
                await asyncio.sleep(_POLL_SECONDS)
            request = endpoint, name, body, self._height
            if len(links) == 1:
                response = await links[0].request(*request)
            else:
                response = await _first_answer(links, request)
            if response is not UNAVAILABLE:
                return response
        return UNAVAILABLE

    def _in_step(self, endpoint: Endpoint) -> list[SubnetLink]:
        """They take turns to be first."""
        self._height, numbers = self._sequencer.in_step(self._index, endpoint in _MAY_LAG)
        links = [it for number in numbers if (it := self._replicas[number].link) and it.is_open()]
        first = next(self._turns) % (len(links) or 1)
        return links[first:] + links[:first]

    async def inspect(self, question: object) -> AsyncGenerator[Any]:
        """Each replica's answer, if it has one. Only the one that served a query knows of it."""
        asked, links = json.dumps(question).encode(), self._in_step(Endpoint.QUERY)
        # Always in one order, so that counters do not go back and forth between replicas.
        for link in [it.link for it in self._replicas if it.link in links]:
            status, body = await _within_reason(link, Endpoint.INSPECT, asked, self._height)
            if status == 400:
                raise UsageError(body.decode())
            if status == 200:
                yield json.loads(body)

    async def checkpoint(self) -> Path:
        """The folder of a checkpoint that holds all that has been answered."""
        status, body = await self.request(Endpoint.CHECKPOINT)
        if status != 200:
            raise CanneryError(body.decode())
        return Path(fsdecode(body))

    async def describe(self) -> dict[str, Any] | None:
        """`None` while no replica can say."""
        in_step = self._in_step(Endpoint.DESCRIBE)
        links = [it.link for it in self._replicas]
        answers = await asyncio.gather(*(_within_reason(it, Endpoint.DESCRIBE) for it in links))
        said: list[Any] = [json.loads(body) if status == 200 else {} for status, body in answers]
        spokesmen = [
            number for number, link in enumerate(links) if link in in_step and said[number]
        ]
        if not spokesmen:
            return None
        standing = self._standing()
        replicas = [
            {
                "pid": it.link and it.link.process.pid,
                "height": seat["height"],
                "queries": own.get("queries"),
                "restarts": it.restarts,
                "last_exit": it.last_exit,
                "synced_bytes": it.synced_bytes,
            }
            for it, seat, own in zip(self._replicas, standing["replicas"], said, strict=True)
        ]
        exits = [it.last_exit for it in self._replicas if it.last_exit]
        description: dict[str, Any] = said[spokesmen[0]] | standing
        del description["subnets"]  # how many the network has, which is no fact of this one
        return description | {
            "pid": replicas[spokesmen[0]]["pid"],
            "queries": sum(own.get("queries", 0) for own in said),
            "query_stats": {
                key: sum(own["query_stats"][key] for own in said if own)
                for key in description["query_stats"]
            },
            "restarts": sum(it.restarts for it in self._replicas),
            "last_exit": exits[-1] if exits else None,
            "notices": [notice for own in said for notice in own.get("notices", ())],
            "replicas": replicas,
        }

    def _standing(self) -> Any:
        return json.loads(self._sequencer.describe())["subnets"][self._index]


async def _within_reason(
    link: SubnetLink | None, endpoint: Endpoint, body: bytes = b"", height: int = 0
) -> Response:
    try:
        async with asyncio.timeout(_SECONDS_TO_ANSWER):
            return await link.request(endpoint, b"", body, height) if link else UNAVAILABLE
    except TimeoutError:
        return UNAVAILABLE


async def _first_answer(
    links: list[SubnetLink], request: tuple[Endpoint, bytes, bytes, int]
) -> Response:
    unasked, asked = list(links), set[asyncio.Task[Response]]()
    try:
        while unasked or asked:
            if unasked:
                asked.add(asyncio.create_task(unasked.pop(0).request(*request)))
            patience = _SECONDS_TO_ANSWER if unasked else None
            done, asked = await asyncio.wait(asked, timeout=patience, return_when="FIRST_COMPLETED")
            if answers := [it.result() for it in done if it.result() is not UNAVAILABLE]:
                return answers[0]
        return UNAVAILABLE
    finally:
        for task in asked:
            task.cancel()

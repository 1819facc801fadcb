"""The processes of a served network: started, kept alive, and stopped while its folder changes."""

import asyncio
import json
import logging
import secrets
import time
from collections.abc import Callable
from os import fsdecode
from pathlib import Path
from typing import Any, TypeVar

from cannery_emulator import _native
from cannery_emulator.errors import CanneryError
from cannery_emulator.genesis import genesis
from cannery_emulator.link import UNAVAILABLE, Endpoint, SubnetLink

log = logging.getLogger(__name__)

T = TypeVar("T")

# A process that gave up, as on a full disk, may well do so again.
_SECONDS_AFTER_GIVING_UP = 0.5


class Cluster:
    """The folder must be locked."""

    _link: SubnetLink

    def __init__(self, folder: _native.Folder) -> None:
        self.folder = folder
        self._restarts = 0
        self._last_exit: str | None = None
        self._changing = asyncio.Lock()
        self._replaced = asyncio.Event()

    async def start(self) -> None:
        if_new = genesis(seed=secrets.token_hex(32), time_ns=time.time_ns())
        (subnet,) = self.folder.ensure(if_new)
        self._link = await SubnetLink.start(subnet)
        for description in await self.describe() or ():
            for notice in description["notices"]:
                log.warning("%s", notice)
        self._replaced.set()
        self._replaced = asyncio.Event()

    async def stop(self) -> None:
        await self._link.stop()
        self._replaced.set()

    async def keep_alive(self) -> None:
        """Returns only by raising, when a new process cannot start."""
        while True:
            link = self._link
            why = await link.ended()
            async with self._changing:
                if link is self._link:
                    log.warning("Starting the subnet again. %s", why)
                    if (link.process.returncode or 0) > 0:
                        await asyncio.sleep(_SECONDS_AFTER_GIVING_UP)
                    self._restarts, self._last_exit = self._restarts + 1, why
                    await self.start()

    async def while_stopped(self, work: Callable[[], T]) -> T:
        """Requests wait meanwhile, and go to whatever network the folder then holds."""
        async with self._changing:
            await self._link.stop()
            try:
                return await asyncio.to_thread(work)
            finally:
                await self.start()

    async def request(
        self, endpoint: Endpoint, name: bytes = b"", body: bytes = b""
    ) -> tuple[int, bytes]:
        """If the process dies, the next one is asked. That is safe: a call runs at most once."""
        replaced = self._replaced
        response = await self._link.request(endpoint, name, body)
        if response is not UNAVAILABLE:
            return response
        await replaced.wait()
        return await self._link.request(endpoint, name, body)

    async def describe(self) -> list[dict[str, Any]] | None:
        """What each subnet says of itself. `None` while one is down."""
        link = self._link
        status, body = await link.request(Endpoint.DESCRIBE)
        life = {"pid": link.process.pid, "restarts": self._restarts, "last_exit": self._last_exit}
        return [json.loads(body) | life] if status == 200 else None

    async def checkpoint(self) -> list[Path]:
        """The folders of checkpoints that hold all that has been answered."""
        status, body = await self.request(Endpoint.CHECKPOINT)
        if status != 200:
            raise CanneryError(body.decode())
        return [Path(fsdecode(body))]

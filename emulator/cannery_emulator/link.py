"""The supervisor's end of a subnet process: its life, and the frames that pass to and from it."""

import asyncio
import itertools
import json
import logging
import signal
import socket
import struct
import sys
from contextlib import suppress
from enum import IntEnum
from pathlib import Path
from typing import Any

from cannery_emulator import _native
from cannery_emulator.errors import CanneryError
from cannery_emulator.paths import code_cache_dir
from cannery_emulator.plan import QueryPlan

log = logging.getLogger(__name__)

_HEADER = struct.Struct("<IQH")  # length, id, and an endpoint or an HTTP status
_WHERE = struct.Struct("<QB")  # a height, and the length of a name
UNAVAILABLE = 503, b"The subnet's process has stopped."
_SECONDS_TO_STOP = 20


class Endpoint(IntEnum):
    STATUS = 0
    CALL = 1
    SYNC_CALL = 2
    QUERY = 3
    READ_STATE = 4
    SUBNET_CALL = 5
    SUBNET_QUERY = 6
    SUBNET_READ_STATE = 7
    INSPECT = 8
    DESCRIBE = 9
    CHECKPOINT = 10
    READ_STATE_V3 = 11
    SUBNET_READ_STATE_V3 = 12


class SubnetLink:
    """One run of a subnet process. It ends when its socket is closed, by whatever means."""

    def __init__(self, process: asyncio.subprocess.Process, writer: asyncio.StreamWriter) -> None:
        self.process = process
        self._writer = writer
        self._ids = itertools.count()
        self._waiting: dict[int, asyncio.Future[tuple[int, bytes]]] = {}
        self._unsent: list[bytes] = []
        self._tasks: list[asyncio.Task[None]] = []
        self._last_words = ""

    @classmethod
    async def spawn(
        cls, folder: Path, queries: QueryPlan, sequencer: socket.socket
    ) -> "SubnetLink":
        (gateway, far_gateway), (compiler, far_compiler) = socket.socketpair(), socket.socketpair()
        with far_gateway, far_compiler:
            inherited = far_gateway.fileno(), far_compiler.fileno(), sequencer.fileno()
            process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", "cannery_emulator.subnet"),
                *map(str, (folder, code_cache_dir(), queries.to_json(), *inherited)),
                stdin=asyncio.subprocess.DEVNULL,
                stderr=asyncio.subprocess.PIPE,
                pass_fds=inherited,
                start_new_session=True,  # Ctrl-C is for the supervisor, which then stops this
            )
        reader, writer = await asyncio.open_unix_connection(sock=gateway)
        link = cls(process, writer)
        work = link._read_responses(reader), link._read_errors(), _compile_on_request(compiler)
        link._tasks = [asyncio.create_task(each) for each in work]
        return link

    async def ready(self) -> Any:
        """Waits until it has replayed its log, and returns what it says of itself."""
        try:
            status, body = await self.request(Endpoint.DESCRIBE)
        except asyncio.CancelledError:
            with suppress(ProcessLookupError):
                self.process.kill()
            raise
        if status != 200:
            raise CanneryError(await self.ended())
        return json.loads(body)

    def is_open(self) -> bool:
        return not self._writer.is_closing()

    async def request(
        self, endpoint: Endpoint, name: bytes = b"", body: bytes = b"", height: int = 0
    ) -> tuple[int, bytes]:
        """The HTTP status and body. `name` is the principal or request id from the URL, and
        `height` the one that the answer should be no older than."""
        if not self.is_open():
            return UNAVAILABLE
        number = next(self._ids)
        response: asyncio.Future[tuple[int, bytes]] = asyncio.get_running_loop().create_future()
        self._waiting[number] = response
        header = _HEADER.pack(_WHERE.size + len(name) + len(body), number, endpoint)
        if not self._unsent:
            asyncio.get_running_loop().call_soon(self._flush)
        self._unsent += header, _WHERE.pack(height, len(name)), name, body
        return await response

    def _flush(self) -> None:
        """Requests that arrive together go on together, and have their signatures checked so."""
        unsent, self._unsent = self._unsent, []
        if self.is_open():
            self._writer.write(b"".join(unsent))

    async def ended(self) -> str:
        """Waits for the process to end, and says why it did."""
        status = await self.process.wait()
        await asyncio.wait(self._tasks)
        if status < 0:
            return f"The subnet's process was ended by {signal.Signals(-status).name}."
        return self._last_words or f"The subnet's process ended with status {status}."

    async def stop(self) -> None:
        """Killing is safe, since nothing is shown before it is on disk, but it may checkpoint."""
        self._writer.close()
        try:
            await asyncio.wait_for(self.process.wait(), _SECONDS_TO_STOP)
        except TimeoutError:
            self.process.kill()
            await self.process.wait()

    async def _read_responses(self, reader: asyncio.StreamReader) -> None:
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                number, status, body = await _read_frame(reader)
                if not (response := self._waiting.pop(number)).done():
                    response.set_result((status, body))
        self._writer.close()
        for response in self._waiting.values():
            if not response.done():
                response.set_result(UNAVAILABLE)

    async def _read_errors(self) -> None:
        assert self.process.stderr
        async for line in self.process.stderr:
            self._last_words = line.decode(errors="replace").rstrip()
            log.error("%s", self._last_words)


async def _read_frame(reader: asyncio.StreamReader) -> tuple[int, int, bytes]:
    length, number, code = _HEADER.unpack(await reader.readexactly(_HEADER.size))
    return number, code, await reader.readexactly(length)


async def _compile_on_request(connection: socket.socket) -> None:
    """A subnet process only reads the compile cache, so it asks for what is missing."""
    reader, writer = await asyncio.open_unix_connection(sock=connection)
    with suppress(asyncio.IncompleteReadError, ConnectionError):
        while True:
            number, _, module = await _read_frame(reader)
            with suppress(CanneryError):  # the subnet will meet the same fault, and report it
                await asyncio.to_thread(_native.compile_module, module, code_cache_dir())
            writer.write(_HEADER.pack(0, number, 0))
    writer.close()

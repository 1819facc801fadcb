"""What the evaluator asks of Python: host procedures, and data that only Python can reach."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Protocol

from cannery.errors import UsageError
from cannery.flow.hosts import Host, choose
from cannery.flow.values import Value
from cannery_emulator.values import describe

if TYPE_CHECKING:
    from cannery.flow.worker import Workers

Fetch = Callable[[str], bytes | None]

Ran = tuple[Value, list[bytes], int]
"""The output, the objects in it that stay with the back end, and the instructions used."""


class Backend(Protocol):
    """It serves one job, from several threads. Handles are their bytes."""

    def fetch(self, handle: bytes) -> bytes | None: ...

    def holds(self, handle: bytes) -> bool:
        """Whether it has that blob, so that `run` can do without."""

    def run(self, application: Value, held: list[bytes]) -> Ran: ...

    def cancel(self) -> None:
        """The job has failed or been interrupted, and waits for every `run` to end."""


class Local:
    """This machine. Wasm procedures never come here."""

    def __init__(self, hosts: Iterable[Host], fetch: Fetch | None) -> None:
        self._hosts = list(hosts)
        self._fetch = fetch
        self._workers: Workers | None = None
        if any(host.is_isolated for host in self._hosts):
            from cannery.flow import worker

            self._workers = worker.Workers()

    def fetch(self, handle: bytes) -> bytes | None:
        content = self._fetch(handle.hex()) if self._fetch else None
        if not isinstance(content, bytes | bytearray | None):
            raise UsageError(f"`fetch` returns bytes or `None`, not {describe(content)}.")
        return content

    def holds(self, handle: bytes) -> bool:
        return False

    def run(self, application: Value, held: list[bytes]) -> Ran:
        host = choose(self._hosts, application[1])
        if self._workers and host.is_isolated:
            return self._workers.call(host, application), [], 0
        return host.call(application), [], 0

    def cancel(self) -> None:
        if self._workers:
            self._workers.stop()

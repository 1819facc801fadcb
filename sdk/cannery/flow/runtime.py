"""Evaluates values, and keeps the store."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from os import PathLike
from typing import TYPE_CHECKING, Self

from cannery.cores import usable_cores
from cannery.errors import UsageError
from cannery.files import check_path
from cannery.flow.backend import Backend, Fetch, Local
from cannery.flow.hosts import Host
from cannery.flow.values import Plain, Value
from cannery.job_limits import DEFAULT_DEPTH
from cannery_emulator import _native
from cannery_emulator.paths import code_cache_dir, jobs_dir
from cannery_emulator.values import describe, is_whole

if TYPE_CHECKING:
    from cannery.flow.cluster import Cluster
    from cannery.network.checkpoint import Checkpoint
    from cannery.network.client import Target

Progress = Callable[[int, int], object]
"""Is told how many invocations are done, and how many are known of."""

_MOST_THREADS = 4096
_LARGEST = 2**64 - 1


@dataclass(frozen=True)
class JobBill:
    """It counts each invocation once, whether it ran or was remembered, and so never varies."""

    __module__ = "cannery.flow"

    invocations: int
    input_bytes: int
    instructions: int


@dataclass(frozen=True)
class Job:
    """A value, what it costs, and what this run had to do for it."""

    __module__ = "cannery.flow"

    value: Value
    bill: JobBill
    ran: int
    """Invocations that were not remembered."""
    fetched: int
    """Objects that were not in memory."""
    fetched_bytes: int
    seconds: float
    idle: float
    """The share of the workers' time in which they did not compute."""


@dataclass(frozen=True)
class StoreUsage:
    __module__ = "cannery.flow"

    results: int
    objects: int
    bytes: int


class Runtime:
    """Threads can share one, and processes can share its store.

    `store` is a folder, `True` for the user's own, or `False` to remember in memory only. `fetch`
    is asked, by handle, for the bytes of what the store lacks. `on` is a Ray cluster's address.
    """

    __module__ = "cannery.flow"

    def __init__(
        self,
        *,
        store: str | PathLike[str] | bool = True,
        workers: int | None = None,
        fetchers: int = 16,
        depth: int = DEFAULT_DEPTH,
        max_instructions: int | None = None,
        max_memory: int | None = None,
        fetch: Fetch | None = None,
        on: str | None = None,
    ) -> None:
        if not isinstance(store, bool):
            check_path(store, "`store`")
        if workers is not None:
            _check_count("workers", workers, 1, _MOST_THREADS)
        _check_count("fetchers", fetchers, 0, _MOST_THREADS)
        _check_count("depth", depth, 1, 2**31)
        ceiling = _ceiling(max_instructions=max_instructions, max_memory=max_memory)
        if fetch is not None and not callable(fetch):
            raise UsageError(f"`fetch` is a function, not {describe(fetch)}.")
        self._fetch = fetch
        self._plain = Local((), fetch)
        self._cluster: Cluster | None = None
        if on is not None:
            from cannery.flow import cluster

            self._cluster = cluster.Cluster(on)
        self._workers = workers or (self._cluster.cores if self._cluster else usable_cores())
        folder = jobs_dir() if store is True else store or None
        options = self._workers, fetchers, depth
        self._core: _native.Runtime | None = None
        try:
            self._core = _native.Runtime(folder, code_cache_dir(), options, ceiling)
        except BaseException:
            self.close()
            raise

    def eval(self, value: Plain) -> Value:
        """Raises `JobError` if it fails. What is not an encode is evaluated as by `strict`."""
        return self._evaluate(value)[0]

    def run(self, value: Plain, *, progress: Progress | None = None) -> Job:
        """As `eval`, with the bill."""
        return self._run(value, (), progress)

    def put(self, value: Plain) -> Value:
        """Stores a value without evaluating it, and returns a Ref that carries none of it."""
        return self._open().put(value)

    def tree_of(self, checkpoint: "Checkpoint", canister: "Target | None" = None) -> Value:
        """A tree of a checkpoint's canisters, or the tree of one.

        A canister is `[id, module, heap, stable memory, certified data]`, and a memory is a tree
        of Refs to its mebibytes.
        """
        from cannery.network.checkpoint import Checkpoint
        from cannery.network.client import principal_of

        if not isinstance(checkpoint, Checkpoint):
            raise UsageError(f"`tree_of` takes a `Checkpoint`, not {describe(checkpoint)}.")
        if isinstance(canister, str):
            canister = checkpoint.names.get(canister, canister)
        wanted = None if canister is None else bytes(principal_of(canister))
        return self._open().tree_of(checkpoint._core, wanted)

    def usage(self) -> StoreUsage:
        """What the store has on disk."""
        return StoreUsage(*self._open().usage())

    def collect(self, keep_bytes: int = 0) -> None:
        """Evicts from the disk what was used longest ago, until at most that much is left."""
        _check_count("keep_bytes", keep_bytes, 0, _LARGEST)
        self._open().collect(keep_bytes)

    def close(self) -> None:
        self._core = None
        if self._cluster:
            self._cluster.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _run(self, value: Plain, hosts: Iterable[Host], progress: Progress | None = None) -> Job:
        """Only `hosts` can be applied, so that a user's procedure reaches none of Cannery's."""
        if progress is not None and not callable(progress):
            raise UsageError(f"`progress` is a function, not {describe(progress)}.")

        def watch(report: _native.Report) -> None:
            assert progress
            progress(report.invocations, report.invocations + report.waiting)

        result, it = self._evaluate(value, hosts, progress and watch)
        idle = max(0.0, 1 - it.computing / (self._workers * it.elapsed))
        bill = JobBill(it.invocations, it.input_bytes, it.instructions)
        return Job(result, bill, it.ran, it.fetched, it.fetched_bytes, it.elapsed, idle)

    def _evaluate(
        self,
        value: Plain,
        hosts: Iterable[Host] = (),
        watch: Callable[[_native.Report], None] | None = None,
    ) -> tuple[Value, _native.Report]:
        core = self._core or self._open()
        backend: Backend = Local(hosts, self._fetch) if hosts else self._plain
        if self._cluster:
            backend = self._cluster.backend(hosts, self._fetch)
        return core.eval(value, backend, self._cluster is not None, watch)

    def _open(self) -> _native.Runtime:
        if not self._core:
            raise UsageError("The runtime is closed.")
        return self._core


def _check_count(name: str, value: int, least: int, most: int) -> None:
    if not is_whole(value, least, most):
        raise UsageError(
            f"`{name}` is a whole number from {least} to {most:,}, not {describe(value)}."
        )


def _ceiling(**limits: int | None) -> tuple[int, int] | None:
    given = {name: it for name, it in limits.items() if it is not None}
    for name, limit in given.items():
        _check_count(name, limit, 0, _LARGEST)
    instructions, memory = (given.get(name, _LARGEST) for name in limits)
    return (instructions, memory) if given else None

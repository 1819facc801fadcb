"""A Ray cluster as a back end. The evaluator stays here, and each invocation is one task.

A large blob stays on the node that made it. Ray moves it if a task elsewhere needs it, and makes it
again if that node dies.
"""

import threading
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from cannery.errors import CanneryError
from cannery.flow import ray_client
from cannery.flow.backend import Fetch, Local, Ran
from cannery.flow.hosts import Host, is_host
from cannery.flow.values import Value, named
from cannery_emulator import _native
from cannery_emulator.paths import code_cache_dir

_LARGE_BYTES = 100 << 10  # Ray sends anything smaller along with the task.

Objects = dict[bytes, bytes]
Packed = tuple[bytes, Objects]


@dataclass(eq=False)
class _Parcel:
    """Large blobs, as one object of Ray's."""

    reference: Any
    bytes: int
    nodes: set[str] = field(default_factory=set)


class Cluster:
    """It outlasts jobs, so one job finds its inputs where the last one left them."""

    def __init__(self, address: str) -> None:
        self._ray = ray = ray_client.connect(address)
        self._is_open = True
        self._task = ray.remote(num_returns=2)(_invoke)
        alive = (node for node in ray.nodes() if node["Alive"])
        self._cores = {it["NodeID"]: int(it["Resources"].get("CPU", 0)) for it in alive}
        self.cores = max(1, sum(self._cores.values()))
        self.ran_on: Counter[str] = Counter()
        self._lock = threading.Lock()
        self._parcels: dict[bytes, _Parcel] = {}
        self._pinned: Counter[str | None] = Counter()
        self._opened: Objects = {}

    def backend(self, hosts: Iterable[Host], fetch: Fetch | None) -> "_Job":
        return _Job(self, list(hosts), Local((), fetch))

    def close(self) -> None:
        if self._is_open:
            self._is_open = False
            self._parcels.clear()
            ray_client.disconnect()

    def holds(self, handle: bytes) -> bool:
        return handle in self._parcels

    def fetch(self, handle: bytes) -> bytes | None:
        if handle not in (opened := self._opened) and (parcel := self._parcels.get(handle)):
            with ray_client.explained():
                try:
                    self._opened = opened = self._ray.get(parcel.reference)
                except self._ray.exceptions.ObjectLostError:
                    self._parcels.pop(handle, None)
        return opened.get(handle)

    def run(self, job: "_Job", application: Value, held: list[bytes]) -> Ran:
        handle, objects = application._pack()
        small, large = _by_size(objects)
        with ray_client.explained():
            parcels = {self._send(it, large.get(it)) for it in (*held, *large)}
            node = self._pin(parcels)
            try:
                task = self._task.options(scheduling_strategy=ray_client.preferring(node))
                # Ray delivers only those that are arguments in their own right.
                references = (it.reference for it in parcels)
                summary, made = task.remote(job.hosts, (handle, small), *references)
                outcome = job.wait(summary)
            finally:
                with self._lock:
                    self._pinned[node] -= 1
        if isinstance(outcome, str):
            raise CanneryError(outcome)
        node, output, left, instructions = outcome
        with self._lock:
            self.ran_on[node] += 1
            new = _Parcel(made, sum(left.values()))
            self._parcels |= {it: new for it in left if it not in self._parcels}
            for parcel in (*parcels, new):
                parcel.nodes.add(node)
        return Value._unpack(*output), list(left), instructions

    def _send(self, handle: bytes, content: bytes | None) -> _Parcel:
        if known := self._parcels.get(handle):
            return known
        if content is None:
            raise CanneryError(
                "The cluster has lost an input of this invocation. Run the job again."
            )
        return self._parcels.setdefault(
            handle, _Parcel(self._ray.put({handle: content}), len(content))
        )

    def _pin(self, parcels: set[_Parcel]) -> str | None:
        """The node with most of these bytes, unless it is busy: all tasks may share an input."""
        with self._lock:
            bytes_at: Counter[str] = Counter()
            for parcel in parcels:
                bytes_at.update(dict.fromkeys(parcel.nodes, parcel.bytes))
            ranked = (node for node, _ in bytes_at.most_common())
            node = next((it for it in ranked if self._pinned[it] < self._cores.get(it, 1)), None)
            self._pinned[node] += 1
            return node


class _Job:
    def __init__(self, cluster: Cluster, hosts: list[Host], local: Local) -> None:
        self.hosts = hosts
        self.holds = cluster.holds
        self._cluster = cluster
        self._local = local
        self._running: set[Any] = set()
        self._is_cancelled = False

    def fetch(self, handle: bytes) -> bytes | None:
        return self._cluster.fetch(handle) or self._local.fetch(handle)

    def run(self, application: Value, held: list[bytes]) -> Ran:
        return self._cluster.run(self, application, held)

    def wait(self, task: Any) -> Any:
        self._running.add(task)
        try:
            if self._is_cancelled:
                raise CanneryError("The job was cancelled.")
            return self._cluster._ray.get(task)
        except BaseException:
            self._cancel(task)
            raise
        finally:
            self._running.discard(task)

    def cancel(self) -> None:
        self._is_cancelled = True
        for task in self._running.copy():
            self._cancel(task)

    def _cancel(self, task: Any) -> None:
        with suppress(CanneryError), ray_client.explained():
            self._cluster._ray.cancel(task, force=True)  # or Ray would wait for Wasm to return


def _by_size(objects: Objects) -> tuple[Objects, Objects]:
    """The evaluator needs every tree, so only blobs count as large."""

    def is_large(handle: bytes) -> bool:
        return len(objects[handle]) >= _LARGE_BYTES and named(handle.hex()).kind == "blob_ref"

    large = {handle: objects[handle] for handle in filter(is_large, objects)}
    return {it: content for it, content in objects.items() if it not in large}, large


def _invoke(hosts: list[Host], packed: Packed, *parcels: Objects) -> tuple[object, Objects]:
    """On a node. A failure is a result, so that Ray neither retries nor rewords it."""
    import ray

    handle, given = (
        packed[0],
        packed[1] | {it: blob for each in parcels for it, blob in each.items()},
    )
    try:
        application = Value._unpack(handle, given)
        if is_host(application[1]):
            output, _, instructions = Local(hosts, None).run(application, [])
        else:
            output, instructions = _native.invoke(application, code_cache_dir())
    except CanneryError as error:
        return str(error), {}
    handle, made = output._pack()
    small, large = _by_size({it: content for it, content in made.items() if it not in given})
    left = {it: len(content) for it, content in large.items()}
    return (ray.get_runtime_context().get_node_id(), (handle, small), left, instructions), large

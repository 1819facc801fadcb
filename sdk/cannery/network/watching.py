"""Watches all that runs on a network in this process during a block of code."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal
from weakref import WeakKeyDictionary

from cannery.errors import UsageError
from cannery.profiles.gather import gather
from cannery.profiles.profile import Profile
from cannery_emulator import _native
from cannery_emulator.values import describe

if TYPE_CHECKING:
    from cannery.network.local import Network

Frames = Literal["python", "wasm"]


@dataclass
class _Watch:
    """The open blocks of one network, innermost last. A fork has none of them."""

    keepers: list[list[_native.Call]] = field(default_factory=list)
    frames: list[Frames] = field(default_factory=list)


_watches: "WeakKeyDictionary[Network, _Watch]" = WeakKeyDictionary()


class Profiling:
    """What `Network.profiling` gives."""

    def __init__(self, net: "Network", calls: list[_native.Call]) -> None:
        self._net = net
        self._calls = calls

    @property
    def profile(self) -> Profile:
        """Of every call, timer and heartbeat that began in the block, as far as each has got."""
        _share_out(self._net)
        traces = (json.loads(text) for it in self._calls if (text := it.trace()))
        return gather(traces, self._net._glossary())


@contextmanager
def keeping(net: "Network") -> Iterator[list[_native.Call]]:
    """When the block ends, the list has the calls, timers and heartbeats that began in it."""
    if not net.tracing:
        raise UsageError("Profiles and budgets come from traces. Set `net.tracing = True`.")
    keepers = _watches.setdefault(net, _Watch()).keepers
    _share_out(net)
    net._core.set_keeping(True)
    keepers.append([])
    try:
        yield keepers[-1]
    finally:
        _share_out(net)
        keepers.pop()
        net._core.set_keeping(bool(keepers))


@contextmanager
def profiling(net: "Network", frames: Frames) -> Iterator[Profiling]:
    if frames not in ("python", "wasm"):
        raise UsageError(f"`frames` is 'python' or 'wasm', not {describe(frames)}.")
    with keeping(net) as calls:
        chosen = _watches[net].frames
        net._core.set_profiling(frames)
        chosen.append(frames)
        try:
            yield Profiling(net, calls)
        finally:
            chosen.pop()
            net._core.set_profiling(chosen[-1] if chosen else None)


def _share_out(net: "Network") -> None:
    if keepers := _watches[net].keepers:
        calls = net._core.take_kept()
        for keeper in keepers:
            keeper.extend(calls)

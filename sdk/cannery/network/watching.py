"""Watches all that runs on a network in this process during a block of code."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal
from weakref import WeakKeyDictionary

from cannery.errors import UsageError
from cannery_emulator.values import describe

if TYPE_CHECKING:
    from cannery.network.local import Network

Frames = Literal["python", "wasm"]


@dataclass
class _Watch:
    """The open blocks of one network, innermost last. A fork has none of them."""

    frames: list[Frames] = field(default_factory=list)


_watches: "WeakKeyDictionary[Network, _Watch]" = WeakKeyDictionary()


@contextmanager
def profiling(net: "Network", frames: Frames) -> Iterator[None]:
    if frames not in ("python", "wasm"):
        raise UsageError(f"`frames` is 'python' or 'wasm', not {describe(frames)}.")
    chosen = _watches.setdefault(net, _Watch()).frames
    net._core.set_profiling(frames)
    chosen.append(frames)
    try:
        yield
    finally:
        chosen.pop()
        net._core.set_profiling(chosen[-1] if chosen else None)

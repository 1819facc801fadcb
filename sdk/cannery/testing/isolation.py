"""Gives each test the state that the fixtures it asks for have made, and no other.

A fixture that outlives a test and uses the network leaves a layer: the state after it ran, on top
of the layer that it ran on. A test starts on the tallest stack made only of its own fixtures. Any
other that it asks for is ended, so that pytest sets it up again on that stack.
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from cannery.testing.sandbox import Sandbox, Snapshot


@dataclass(eq=False)
class _Layer:
    fixture: pytest.FixtureDef[Any]
    request: Any
    below: tuple["_Layer", ...]
    state: "Snapshot"

    @property
    def stack(self) -> tuple["_Layer", ...]:
        return (*self.below, self)


class Isolation:
    """`fixture` is the one that made `net`, and is the bottom layer."""

    def __init__(self, net: "Sandbox", fixture: pytest.FixtureDef[Any], request: Any) -> None:
        self.net = net
        self._top = _Layer(fixture, request, (), net._save())
        self._layers = [self._top]

    def enter(self, fixtures: Collection[str]) -> None:
        """Prepares for a test that asks for these."""
        bottom, *others = self._layers
        wanted = [bottom, *(it for it in others if it.fixture.argname in fixtures)]
        usable = (it for it in wanted if all(part in wanted for part in it.below))
        self._top = top = max(usable, key=lambda it: len(it.below))
        for layer in wanted:
            if layer not in top.stack:
                self._end(layer)
        self.net._restore(top.state)

    def close(self) -> None:
        """Ends the network's fixture, and with it all the others."""
        self._end(self._layers[0])

    def is_used_by(self, fixture: pytest.FixtureDef[Any]) -> bool:
        return any(it.fixture.argname in fixture.argnames for it in self._layers)

    @contextmanager
    def layer(self, fixture: pytest.FixtureDef[Any], request: Any) -> Iterator[None]:
        """Goes around a fixture's set-up."""
        layer = _Layer(fixture, request, self._top.stack, self._top.state)
        # Finalizers run in reverse, so these two go around the fixture's own teardown.
        request.addfinalizer(partial(self._remove, layer))
        yield
        layer.state = self.net._save()
        self.net._sent.clear()  # or the first test to ask would differ from the others
        request.addfinalizer(partial(self.net._restore, layer.state))
        self._top.request.addfinalizer(partial(self._end, layer))
        self._layers.append(layer)
        self._top = layer

    def _end(self, layer: _Layer) -> None:
        if layer in self._layers:
            layer.fixture.finish(layer.request)

    def _remove(self, layer: _Layer) -> None:
        if layer in self._layers:
            self._layers.remove(layer)
        if layer is self._top:
            self._top = layer.below[-1]
        self.net._restore(self._top.state)

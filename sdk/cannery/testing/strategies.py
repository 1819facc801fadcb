"""Hypothesis strategies for Candid types. Values have the form that replies are decoded to."""

from collections.abc import Callable, Iterable
from functools import lru_cache, partial
from math import inf
from typing import Any

from hypothesis import strategies as st

from cannery import candid as interfaces
from cannery.candid import CandidSource, Interface
from cannery.errors import UsageError
from cannery.network.client import Client, Target, principal_of
from cannery.network.handle import Canister, Method
from cannery.testing.primitives import primitive
from cannery.testing.sandbox import DEPLOYER, USERS
from cannery.testing.shapes import Shape, Shapes
from cannery_emulator._native import Signature
from cannery_emulator.values import Principal, Some, describe, is_text

Strategy = st.SearchStrategy[Any]

# Roughly how many parts a value may have. Nested types share it, so that none explodes.
_ROOM = 32


def values(
    type_: str,
    /,
    *,
    candid: Canister | CandidSource | None = None,
    principals: Iterable[Target] = (),
) -> Strategy:
    """Values of a type, such as `"vec record { nat; text }"` or `"type T = opt T; T"`.

    It can use the names that `candid` defines, which is a handle, a `.did` file or Candid text.
    `principals` are drawn often, beside the named users.
    """
    if not is_text(type_):
        raise UsageError(f"`values` takes a Candid type as text, not {describe(type_)}.")
    interface: Interface | None
    if isinstance(candid, Canister):
        interface, known = candid._interface(), known_principals(principals, candid._client)
    else:
        interface = None if candid is None else interfaces.load(candid)
        known = known_principals(principals)
    shapes = Shapes.parse(type_, interface)
    if shapes.height(shapes.args[0]) == inf:
        raise UsageError(f"The type {type_!r} has no values.")
    return Builder(shapes, partial(primitive, principals=known)).build(shapes.args[0])


def arguments(
    method: Method, /, *, principals: Iterable[Target] = ()
) -> st.SearchStrategy[tuple[Any, ...]]:
    """Tuples to call a handle's method with: `kv.insert(*data.draw(arguments(kv.insert)))`.

    `principals` are drawn often, beside the named users and the network's canisters.
    """
    if not isinstance(method, Method):
        raise UsageError(f"`arguments` takes a method, such as kv.insert, not {describe(method)}.")
    known = known_principals(principals, method._canister._client)
    if (strategy := _arguments(method._signature, known)) is None:
        raise UsageError(f"{method._name} cannot be called: one of its arguments has no values.")
    return strategy


def known_principals(given: Iterable[Target], net: Client | None = None) -> tuple[Principal, ...]:
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise UsageError(f"`principals` is a list of principals, not {describe(given)}.")
    canisters = net._interfaces if net else ()
    return (*map(principal_of, given), *USERS.values(), DEPLOYER, *canisters)


@lru_cache(maxsize=256)  # A test asks again in each example.
def _arguments(signature: Signature, known: tuple[Principal, ...]) -> Strategy | None:
    return Builder(Shapes.of(signature), partial(primitive, principals=known)).arguments()


class Builder:
    """`leaf` gives the strategy for a primitive type or `"blob"`."""

    def __init__(self, shapes: Shapes, leaf: Callable[[str], Strategy]) -> None:
        self._shapes = shapes
        self._leaf = leaf
        self._named: dict[tuple[str, int], Strategy] = {}

    def arguments(self) -> Strategy | None:
        """`None` if one of them has no values."""
        if any(self._shapes.height(it) == inf for it in self._shapes.args):
            return None
        return st.tuples(*map(self.build, self._shapes.args))

    def build(self, shape: Shape, room: int = _ROOM) -> Strategy:
        """With no `room` left, a recursive type takes the shortest way to an end."""
        match shape:
            case {"ref": name}:
                return self._reference(name, room)
            case {"opt": inner}:
                return self._option(inner, room)
            case {"vec": item}:
                return self._vector(item, room)
            case {"record": fields}:
                return self._record(dict(fields), room)
            case {"variant": cases}:
                return self._variant(dict(cases), room)
        assert isinstance(shape, str)
        return self._leaf(shape)

    def _reference(self, name: str, room: int) -> Strategy:
        if (name, room) not in self._named:
            shape = self._shapes.named[name]
            left = max(room - 4, 0) if self._shapes.is_recursive(shape) else room
            self._named[name, room] = self.build(shape, left)
        return self._named[name, room]

    def _option(self, inner: Shape, room: int) -> Strategy:
        if not self._fits(inner, room):
            return st.none()
        present = self.build(inner, room)
        match self._shapes.resolve(inner):
            case "null" | "reserved" | {"opt": _}:
                present = present.map(Some)
        # `|` would flatten the alternatives, and so make `None` as rare as each of the others.
        return st.booleans().flatmap(lambda is_present: present if is_present else st.none())

    def _vector(self, item: Shape, room: int) -> Strategy:
        if self._shapes.resolve(item) == "nat8":
            return self._leaf("blob")
        if not self._fits(item, room):
            return st.builds(list)
        most = 3 if self._shapes.is_recursive(item) else max(room, 2)
        return st.lists(self.build(item, room // 2), max_size=most)

    def _record(self, fields: dict[str | int, Shape], room: int) -> Strategy:
        branches = sum(map(self._shapes.is_recursive, fields.values()))
        share = 2 * room // (branches + 1) if branches else room
        parts = st.tuples(*(self.build(it, share) for it in fields.values()))
        if fields and list(fields) == list(range(len(fields))):
            return parts
        return parts.map(lambda drawn: dict(zip(fields, drawn, strict=True)))

    def _variant(self, cases: dict[str | int, Shape], room: int) -> Strategy:
        heights = {label: self._shapes.height(it) for label, it in cases.items()}
        lowest = min(heights.values())
        options = {
            label: self.build(cases[label], room)
            for label in sorted(cases, key=heights.__getitem__)  # so it shrinks to the simplest
            if heights[label] == lowest or self._fits(cases[label], room)
        }
        return st.one_of([st.fixed_dictionaries({label: it}) for label, it in options.items()])

    def _fits(self, shape: Shape, room: int) -> bool:
        has_values = self._shapes.height(shape) < inf
        return has_values and (room > 0 or not self._shapes.is_recursive(shape))

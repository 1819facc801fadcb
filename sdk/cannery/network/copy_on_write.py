"""What a network knows of its canisters on Python's side, in a form that a fork can share."""

from collections.abc import Iterator, Mapping
from typing import Generic, TypeVar

K = TypeVar("K")
V = TypeVar("V")


class CopyOnWrite(Generic[K, V]):
    """A dict whose copies share its items until they change. A persistent map from a library
    would lose the order of deployment, on which seeded tests depend."""

    __slots__ = ("_is_shared", "_items")

    def __init__(self, items: Mapping[K, V] | None = None) -> None:
        self._items = dict(items or {})
        self._is_shared = False

    def copy(self) -> "CopyOnWrite[K, V]":
        twin: CopyOnWrite[K, V] = CopyOnWrite()
        twin._items = self._items
        twin._is_shared = self._is_shared = True
        return twin

    def get(self, key: K) -> V | None:
        return self._items.get(key)

    def items(self) -> Iterator[tuple[K, V]]:
        return iter(self._items.items())

    def __getitem__(self, key: K) -> V:
        return self._items[key]

    def __setitem__(self, key: K, value: V) -> None:
        if self._is_shared:
            self._items, self._is_shared = dict(self._items), False
        self._items[key] = value

    def __contains__(self, key: K) -> bool:
        return key in self._items

    def __iter__(self) -> Iterator[K]:
        return iter(self._items)

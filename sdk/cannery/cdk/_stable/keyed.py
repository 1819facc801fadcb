"""`StableDict` and `StableSet`, which keep their keys in order."""

from collections.abc import (
    ItemsView,
    Iterable,
    Iterator,
    Mapping,
    MutableMapping,
    MutableSet,
    ValuesView,
)
from typing import Any, Generic, TypeVar

from cannery.cdk._candid.model import PRIMITIVES, Type
from cannery.cdk._candid.objects import misfit
from cannery.cdk._candid.wire import Misfit, Source
from cannery.cdk._stable import keys
from cannery.cdk._stable.directory import Schema
from cannery.cdk._stable.structure import Structure

K = TypeVar("K")
V = TypeVar("V")
T = TypeVar("T")


class _Keyed(Structure, Generic[K]):
    def __init__(self, name: str) -> None:
        super().__init__(name)

    def __len__(self) -> int:
        return self._store.tree.count

    def __contains__(self, key: object) -> bool:
        packed = self._sought(key)
        return packed is not None and self._store.tree.find(packed) is not None

    def __iter__(self) -> Iterator[K]:
        return (self._unpack(key) for key, _ in self._store.tree.scan())

    def __reversed__(self) -> Iterator[K]:
        return (self._unpack(key) for key, _ in self._store.tree.scan(reverse=True))

    def clear(self) -> None:
        self._store.replace(())

    def _schema(self, *types: Type) -> Schema:
        key, value = (*types, PRIMITIVES["null"])[:2]
        outline = dict(keys.outline(key))
        self._pack, self._read = keys.coder(key)
        self._pack_prefix = keys.prefix_packer(key)
        return Schema(self._KIND, outline, value)

    def _unpack(self, key: bytes) -> K:
        unpacked: K = self._read(Source(key, 0, 0))
        return unpacked

    def _sought(self, key: object) -> bytes | None:
        """As in a dict, what could never be a key is simply not there."""
        self._store  # noqa: B018 (compiles the packer)
        try:
            return self._pack(key)
        except Misfit:
            return None

    def _checked(self, key: K) -> bytes:
        store = self._store
        try:
            return self._pack(key)
        except Misfit as error:
            raise store.unfit("key", error) from None

    def _scan(
        self, start: K | None, stop: K | None, prefix: object, reverse: bool
    ) -> Iterator[tuple[bytes, bytes]]:
        store = self._store
        low = b"" if start is None else self._checked(start)
        high = None if stop is None else self._checked(stop)
        if prefix is not None:
            try:
                shared = self._pack_prefix(prefix)
            except Misfit as error:
                raise store.unfit("prefix", error) from None
            low = max(low, shared)
            if stem := shared.rstrip(b"\xff"):
                after = stem[:-1] + bytes((stem[-1] + 1,))
                high = after if high is None else min(high, after)
        return store.tree.scan(low, high, reverse)


class StableDict(_Keyed[K], MutableMapping[K, V], Generic[K, V]):
    """A dict that survives upgrades, in the order of its keys: `StableDict[str, int]("scores")`."""

    _KIND = "dict"
    _EXAMPLE = "StableDict[str, int]"

    def __getitem__(self, key: K) -> V:
        packed = self._sought(key)
        if packed is None or (cell := self._store.tree.find(packed)) is None:
            raise KeyError(key)
        value: V = self._store.load(packed, cell)
        return value

    def __setitem__(self, key: K, value: V) -> None:
        self._store.put(self._checked(key), value)

    def __delitem__(self, key: K) -> None:
        packed = self._sought(key)
        if packed is None or not self._store.remove(packed):
            raise KeyError(key)

    def range(
        self,
        start: K | None = None,
        stop: K | None = None,
        *,
        prefix: object = None,
        reverse: bool = False,
    ) -> Iterator[tuple[K, V]]:
        """The items with `start <= key < stop`.

        `prefix` narrows them to the keys that start with a text, with bytes, or with a tuple of
        their first fields.
        """
        cells = self._scan(start, stop, prefix, reverse)
        return ((self._unpack(key), self._store.load(key, cell)) for key, cell in cells)

    def items(self) -> "_Items[K, V]":
        return _Items(self)

    def values(self) -> "_Values[V]":
        return _Values(self)

    def popitem(self) -> tuple[K, V]:
        """Takes out the item with the highest key."""
        for key, value in self.range(reverse=True):
            del self[key]
            return key, value
        raise KeyError(f"{self!r} is empty")

    def _entries(self, content: Any) -> Iterable[tuple[bytes, Any]]:
        if not isinstance(content, Mapping):
            raise misfit("a dict", content)
        return ((self._pack(key), value) for key, value in content.items())


class _Items(ItemsView[K, V]):
    """Walks the tree once, where the mixin would search it for every key."""

    _mapping: StableDict[K, V]

    def __iter__(self) -> Iterator[tuple[K, V]]:
        return self._mapping.range()

    def __reversed__(self) -> Iterator[tuple[K, V]]:
        return self._mapping.range(reverse=True)


class _Values(ValuesView[V]):
    _mapping: StableDict[Any, V]

    def __iter__(self) -> Iterator[V]:
        return (value for _, value in self._mapping.range())

    def __reversed__(self) -> Iterator[V]:
        return (value for _, value in self._mapping.range(reverse=True))


class StableSet(_Keyed[K], MutableSet[K]):
    """A set that survives upgrades, in order: `StableSet[Principal]("admins")`."""

    _KIND = "set"
    _EXAMPLE = "StableSet[str]"

    def add(self, value: K) -> None:
        self._store.put(self._checked(value), None)

    def discard(self, value: K) -> None:
        if (packed := self._sought(value)) is not None:
            self._store.remove(packed)

    def update(self, *others: Iterable[K]) -> None:
        for other in others:
            for value in other:
                self.add(value)

    def range(
        self,
        start: K | None = None,
        stop: K | None = None,
        *,
        prefix: object = None,
        reverse: bool = False,
    ) -> Iterator[K]:
        """As `StableDict.range`, for the keys alone."""
        return (self._unpack(key) for key, _ in self._scan(start, stop, prefix, reverse))

    @classmethod
    def _from_iterable(cls, values: Iterable[T]) -> set[T]:
        """What `|`, `&` and `-` give."""
        return set(values)

    def _entries(self, content: Any) -> Iterable[tuple[bytes, Any]]:
        if isinstance(content, str) or not isinstance(content, Iterable):
            raise misfit("a set", content)
        return ((self._pack(key), None) for key in content)

"""`StableList`: a tree whose keys are consecutive numbers, so that it can grow at either end."""

from collections.abc import Callable, Iterable, Iterator, MutableSequence
from functools import cached_property
from operator import eq
from operator import index as as_index
from typing import Any, Generic, TypeVar, overload

from cannery.cdk._candid.objects import misfit
from cannery.cdk._stable.structure import Structure
from cannery_emulator.values import describe

T = TypeVar("T")

_MIDDLE = 1 << 63
_KEY_BYTES = 8


class StableList(Structure, MutableSequence[T], Generic[T]):
    """A list that survives upgrades: `StableList[str]("log")`.

    As in a deque, inserting or deleting moves the items between there and the nearer end.
    """

    _KIND = "list"
    _EXAMPLE = "StableList[str]"

    def __init__(self, name: str) -> None:
        super().__init__(name)

    def __len__(self) -> int:
        return self._store.tree.count

    @overload
    def __getitem__(self, index: int) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> list[T]: ...
    def __getitem__(self, index: int | slice) -> T | list[T]:
        if isinstance(index, slice):
            start, stop, step = index.indices(len(self))
            if step == 1:
                return list(self._values(self._key(start), self._key(stop)))
            return [self[position] for position in range(start, stop, step)]
        key = self._key(self._position(index))
        value: T = self._store.load(key, self._store.tree.find(key) or b"")
        return value

    @overload
    def __setitem__(self, index: int, value: T) -> None: ...
    @overload
    def __setitem__(self, index: slice, value: Iterable[T]) -> None: ...
    def __setitem__(self, index: int | slice, value: Any) -> None:
        if isinstance(index, slice):
            items = list(self)
            items[index] = value
            self._replace(items)
        else:
            self._store.put(self._key(self._position(index)), value)

    def __delitem__(self, index: int | slice) -> None:
        if isinstance(index, slice):
            doomed = range(len(self))[index]
            self._delete(doomed if doomed.step > 0 else doomed[::-1])
        else:
            position = self._position(index)
            self._delete(range(position, position + 1))

    def __iter__(self) -> Iterator[T]:
        return self._values()

    def __reversed__(self) -> Iterator[T]:
        return self._values(reverse=True)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, list | StableList):
            return NotImplemented
        return len(self) == len(other) and all(map(eq, self, other))

    def __hash__(self) -> int:
        raise TypeError("A StableList is not hashable.")

    def __add__(self, other: Iterable[T]) -> list[T]:
        return [*self, *other]

    def __radd__(self, other: Iterable[T]) -> list[T]:
        return [*other, *self]

    def append(self, value: T) -> None:
        self._store.put(self._key(len(self)), value)

    def insert(self, index: int, value: T) -> None:
        store, length = self._store, len(self)
        data = store.encode(value)
        position, _, _ = slice(index, None).indices(length)
        if position < length - position:
            for moved in range(position):
                store.move(self._key(moved), self._key(moved - 1))
            self._first -= 1
        else:
            for moved in reversed(range(position, length)):
                store.move(self._key(moved), self._key(moved + 1))
        store.put(self._key(position), value, data)

    def clear(self) -> None:
        self._replace(())

    def sort(self, *, key: Callable[[T], Any] | None = None, reverse: bool = False) -> None:
        items: list[Any] = list(self)
        self._replace(sorted(items, key=key, reverse=reverse))

    @cached_property
    def _first(self) -> int:
        return next((int.from_bytes(key) for key, _ in self._store.tree.scan()), _MIDDLE)

    def _key(self, position: int) -> bytes:
        return (self._first + position).to_bytes(_KEY_BYTES)

    def _position(self, index: int) -> int:
        length = len(self)
        if not -length <= as_index(index) < length:
            raise IndexError(f"{self!r} has {length} items, so none at index {describe(index)}")
        return as_index(index) % length

    def _values(
        self, start: bytes = b"", stop: bytes | None = None, reverse: bool = False
    ) -> Iterator[T]:
        store = self._store
        return (store.load(key, cell) for key, cell in store.tree.scan(start, stop, reverse))

    def _delete(self, doomed: range) -> None:
        """Closes the gaps from the side that has less to move, and drops that end."""
        if not doomed:
            return
        store, length = self._store, len(self)
        from_front = doomed[-1] < length - 1 - doomed[0]
        places = range(doomed[-1], -1, -1) if from_front else range(doomed[0], length)
        survivors = (position for position in places if position not in doomed)
        for position, place in zip(survivors, places, strict=False):
            store.move(self._key(position), self._key(place))
        for place in places[-len(doomed) :]:
            store.remove(self._key(place))
        if from_front:
            self._first += len(doomed)

    def _entries(self, content: Any) -> Iterable[tuple[bytes, Any]]:
        if isinstance(content, str) or not isinstance(content, Iterable):
            raise misfit("a list", content)
        return ((key.to_bytes(_KEY_BYTES), item) for key, item in enumerate(content, _MIDDLE))

    def _replace(self, content: Any) -> None:
        super()._replace(content)
        self._first = _MIDDLE

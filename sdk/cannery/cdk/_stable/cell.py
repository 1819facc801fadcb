"""`StableCell`: a tree with one entry, under the empty key."""

from collections.abc import Iterable
from typing import Any, Generic, TypeVar

from cannery.cdk._stable.structure import Structure

T = TypeVar("T")


class StableCell(Structure, Generic[T]):
    """One value that survives upgrades: `StableCell[int]("counter", 0)`.

    The default is stored when the canister first has the cell.
    """

    _KIND = "cell"
    _EXAMPLE = "StableCell[int]"

    def __init__(self, name: str, default: T) -> None:
        super().__init__(name, default)

    def get(self) -> T:
        store = self._store
        if (cell := store.tree.find(b"")) is None:
            raise AttributeError(f"{self.name!r} has no default, and has not been set yet.")
        value: T = store.load(b"", cell)
        return value

    def set(self, value: T) -> None:
        self._store.put(b"", value)

    @property
    def value(self) -> T:
        return self.get()

    @value.setter
    def value(self, value: T) -> None:
        self.set(value)

    def _entries(self, content: Any) -> Iterable[tuple[bytes, Any]]:
        return [(b"", content)]

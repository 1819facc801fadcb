"""A node of a tree, and its cells: a key, then a value in a leaf or a child in a branch.

A node stays the bytes it was read as, since making an object of each cell would cost more than
all the rest of an operation.
"""

from struct import Struct
from typing import Self
from zlib import adler32

from cannery.cdk import _system
from cannery.cdk._stable.memory import ADDRESS, BLOB, LEAF, PAGE, Memory, load_blob

_HEAD = Struct("<BQH")  # Tag, the next discarded node, the number of cells.
NEXT_DISCARDED_AT = 1
ROOM = PAGE - _HEAD.size

_MAX_CELL = 255
_MAX_SHORT_KEY = 96
_LONG_KEY = 255  # In place of a length: the key's start follows, and then a blob of all of it.
_INLINE, _IN_BLOB = b"\0", b"\1"
NO_KEY = b"\0"


def _total(sizes: bytes) -> int:
    """The low half of this checksum is the sum, if under 65,521, and costs far less than `sum`."""
    return adler32(sizes, 0) & 0xFFFF


class Node:
    __slots__ = ("address", "cells", "sizes", "tag")

    def __init__(self, address: int, tag: int, sizes: bytes = b"", cells: bytes = b"") -> None:
        self.address = address
        self.tag = tag
        self.sizes = sizes
        self.cells = cells
        """End to end. What follows the last one means nothing."""

    @classmethod
    def load(cls, address: int) -> Self:
        page = _system.stable_read(address, PAGE)
        tag, _, count = _HEAD.unpack_from(page)
        start = _HEAD.size + count
        return cls(address, tag, page[_HEAD.size : start], page[start:])

    def save(self, next_discarded: int = 0) -> None:
        head = _HEAD.pack(self.tag, next_discarded, len(self.sizes))
        _system.stable_write(self.address, (head + self.sizes + self.cells)[:PAGE])

    def used(self) -> int:
        return len(self.sizes) + _total(self.sizes)

    def cell(self, index: int) -> bytes:
        start = _total(self.sizes[:index])
        return self.cells[start : start + self.sizes[index]]

    def search(self, key: bytes) -> tuple[int, bool, bytes]:
        """How many cells have a lower key, whether the next has this one, and the cell to follow.

        That is the last cell whose key is not higher.
        """
        sizes, cells = self.sizes, self.cells
        low, high, low_start = 0, len(sizes), 0
        while low < high:
            middle = (low + high) >> 1
            start = low_start + _total(sizes[low:middle])
            length = cells[start]
            if length != _LONG_KEY:
                other = cells[start + 1 : start + 1 + length]
            elif key.startswith(other := cells[start + 1 : start + 1 + _MAX_SHORT_KEY]):
                other = key_of(cells[start : start + sizes[middle]])
            if other < key:
                low, low_start = middle + 1, start + sizes[middle]
            elif other == key:
                return middle, True, cells[start : start + sizes[middle]]
            else:
                high = middle
        return low, False, cells[low_start - sizes[low - 1] : low_start] if low else b""

    def splice(self, index: int, removed: int, cell: bytes = b"") -> None:
        """Takes out so many cells, and puts this one, if any, in their place."""
        sizes = self.sizes
        start = _total(sizes[:index])
        end = start + _total(sizes[index : index + removed])
        self.cells = self.cells[:start] + cell + self.cells[end:]
        self.sizes = (
            sizes[:index] + (bytes((len(cell),)) if cell else b"") + sizes[index + removed :]
        )

    def middle(self) -> int:
        """The index that parts the cells into halves of about equal size."""
        left, index = self.used() // 2, 0
        while left > 0:
            left -= 1 + self.sizes[index]
            index += 1
        return index

    def split_off(self, index: int) -> "Node":
        """Moves the cells from `index` on to a node that has no address yet."""
        start = _total(self.sizes[:index])
        right = Node(0, self.tag, self.sizes[index:], self.cells[start:])
        self.sizes, self.cells = self.sizes[:index], self.cells[:start]
        return right

    def absorb(self, right: "Node") -> None:
        self.cells = self.cells[: _total(self.sizes)] + right.cells
        self.sizes += right.sizes

    def release_blobs(self, memory: Memory) -> None:
        start = 0
        for size in self.sizes:
            cell = self.cells[start : start + size]
            release_key(memory, cell)
            if self.tag == LEAF:
                release_value(memory, cell)
            start += size


def store_key(memory: Memory, key: bytes) -> bytes:
    """The start of a cell."""
    if len(key) <= _MAX_SHORT_KEY:
        return bytes((len(key),)) + key
    return bytes((_LONG_KEY,)) + key[:_MAX_SHORT_KEY] + memory.store_blob(key)


def with_value(memory: Memory, stored_key: bytes, value: bytes) -> bytes:
    if len(stored_key) + len(value) < _MAX_CELL:
        return stored_key + _INLINE + value
    return stored_key + _IN_BLOB + memory.store_blob(value)


def with_child(stored_key: bytes, child: int) -> bytes:
    return stored_key + ADDRESS.pack(child)


def stored_key_of(cell: bytes) -> bytes:
    return cell[: _key_end(cell)]


def key_of(cell: bytes) -> bytes:
    if cell[0] == _LONG_KEY:
        return load_blob(stored_key_of(cell)[-BLOB.size :])
    return cell[1 : 1 + cell[0]]


def value_of(cell: bytes) -> bytes:
    flag = _key_end(cell)
    return load_blob(cell[flag + 1 :]) if cell[flag] else cell[flag + 1 :]


def child_of(cell: bytes) -> int:
    return int.from_bytes(cell[-ADDRESS.size :], "little")


def release_key(memory: Memory, cell: bytes) -> None:
    if cell[0] == _LONG_KEY:
        memory.release_blob(stored_key_of(cell)[-BLOB.size :])


def release_value(memory: Memory, cell: bytes) -> None:
    flag = _key_end(cell)
    if cell[flag]:
        memory.release_blob(cell[flag + 1 :])


def _key_end(cell: bytes) -> int:
    return 1 + (_MAX_SHORT_KEY + BLOB.size if cell[0] == _LONG_KEY else cell[0])

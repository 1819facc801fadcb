"""A B+ tree in stable memory, from bytes to bytes."""

from collections.abc import Iterator
from struct import Struct
from typing import Self

from cannery.cdk import _system
from cannery.cdk._stable import node as cells
from cannery.cdk._stable.memory import ADDRESS, ANCHOR, BRANCH, LEAF, PAGE, Memory, write_address
from cannery.cdk._stable.node import NEXT_DISCARDED_AT, NO_KEY, ROOM, Node

_ANCHOR = Struct("<BQQ")  # Tag, root, number of entries.
_SPARSE = ROOM // 4

# The branches from the root down, each with the index of the cell that was followed.
_Path = list[tuple[Node, int]]


class Tree:
    __slots__ = ("_changes", "_memory", "_root", "anchor", "count")
    count: int

    def __init__(self, memory: Memory, anchor: int) -> None:
        self._memory = memory
        self.anchor = anchor
        _, self._root, self.count = _ANCHOR.unpack(_system.stable_read(anchor, _ANCHOR.size))
        self._changes = 0

    @classmethod
    def create(cls, memory: Memory) -> Self:
        return cls(memory, memory.store(_ANCHOR.pack(ANCHOR, 0, 0)))

    def find(self, key: bytes) -> bytes | None:
        """The key's cell."""
        if not self._root:
            return None
        _, _, _, found, cell = self._descend(key)
        return cell if found else None

    def get(self, key: bytes) -> bytes | None:
        cell = self.find(key)
        return None if cell is None else cells.value_of(cell)

    def put(self, key: bytes, value: bytes) -> None:
        memory = self._memory
        if memory.discarded:
            _reclaim(memory, PAGE + len(key) + len(value))
        if not self._root:
            self._root = self._place(Node(0, LEAF))
        path, leaf, index, found, old = self._descend(key)
        if found:
            cells.release_value(memory, old)
            cell = cells.with_value(memory, cells.stored_key_of(old), value)
            leaf.splice(index, 1, cell)
            self._settle(path, leaf, 0, shrank=len(cell) < len(old))
        else:
            leaf.splice(index, 0, cells.with_value(memory, cells.store_key(memory, key), value))
            self._settle(path, leaf, 1, appended=index == len(leaf.sizes) - 1)

    def remove(self, key: bytes) -> bool:
        if not self._root:
            return False
        path, leaf, index, found, cell = self._descend(key)
        if found:
            cells.release_key(self._memory, cell)
            cells.release_value(self._memory, cell)
            leaf.splice(index, 1)
            self._settle(path, leaf, -1, shrank=True)
        return found

    def clear(self) -> None:
        """Takes constant time: later writes free the nodes, a few each."""
        if self._root:
            _discard(self._memory, self._root)
        self._root = self.count = 0
        self._changes += 1
        self._save_anchor()

    def scan(
        self, start: bytes = b"", stop: bytes | None = None, reverse: bool = False
    ) -> Iterator[tuple[bytes, bytes]]:
        """The keys in `start <= key < stop` and their cells. The tree may change meanwhile."""
        while self._root:
            changes = self._changes
            for cell in self._cells_below(stop) if reverse else self._cells_from(start):
                key = cells.key_of(cell)
                if key < start or (stop is not None and key >= stop):
                    return
                yield key, cell
                if self._changes != changes:
                    start, stop = (start, key) if reverse else (key + b"\0", stop)
                    break
            else:
                return

    def _cells_from(self, key: bytes) -> Iterator[bytes]:
        path, leaf, index, _, _ = self._descend(key)
        return _walk([*path, (leaf, index - 1)], 1)

    def _cells_below(self, key: bytes | None) -> Iterator[bytes]:
        if key is None:
            root = Node.load(self._root)
            return _walk([(root, len(root.sizes))], -1)
        path, leaf, index, _, _ = self._descend(key)
        return _walk([*path, (leaf, index)], -1)

    def _descend(self, key: bytes) -> tuple[_Path, Node, int, bool, bytes]:
        """The way to the key's leaf, the leaf, and what searching it gave."""
        path: _Path = []
        node = Node.load(self._root)
        while True:
            index, found, cell = node.search(key)
            if node.tag == LEAF:
                return path, node, index, found, cell
            path.append((node, index if found else index - 1))
            node = Node.load(cells.child_of(cell))

    def _settle(
        self, path: _Path, node: Node, added: int, shrank: bool = False, appended: bool = False
    ) -> None:
        """Saves a changed leaf, splitting and merging nodes as far up as is needed."""
        root = self._root
        while True:
            used = node.used()
            if used > ROOM:
                # Rising keys fill each leaf, where splitting in the middle would waste half.
                rising = appended and all(at == len(above.sizes) - 1 for above, at in path)
                parent, index = path.pop() if path else (self._deepen(), 0)
                self._split(parent, index, node, len(node.sizes) - 1 if rising else node.middle())
            elif shrank and used < _SPARSE and path:
                parent, index = path.pop()
                self._merge(parent, index, node)
            else:
                break
            node, appended = parent, False
        if not path and len(node.sizes) == (0 if node.tag == LEAF else 1):
            self._root = cells.child_of(node.cell(0)) if node.sizes else 0
            self._memory.release(node.address, PAGE)
        else:
            node.save()
        self._changes += 1
        if added or root != self._root:
            self.count += added
            self._save_anchor()

    def _deepen(self) -> Node:
        root = Node(0, BRANCH)
        root.splice(0, 0, cells.with_child(NO_KEY, self._root))
        self._root = self._place(root)
        return root

    def _split(self, parent: Node, index: int, node: Node, at: int) -> None:
        right = node.split_off(at)
        first = right.cell(0)
        if node.tag == LEAF:
            between = _separator(cells.key_of(node.cell(at - 1)), cells.key_of(first))
            stored_key = cells.store_key(self._memory, between)
        else:
            stored_key = cells.stored_key_of(first)
            right.splice(0, 1, cells.with_child(NO_KEY, cells.child_of(first)))
        node.save()
        parent.splice(index + 1, 0, cells.with_child(stored_key, self._place(right)))

    def _merge(self, parent: Node, index: int, node: Node) -> None:
        """Joins a sparse node and a neighbour, and parts them evenly if that is too much."""
        if index == 0:
            left, right = node, Node.load(cells.child_of(parent.cell(1)))
        else:
            index -= 1
            left, right = Node.load(cells.child_of(parent.cell(index))), node
        between = parent.cell(index + 1)
        parent.splice(index + 1, 1)
        if node.tag == LEAF:
            cells.release_key(self._memory, between)
        else:
            first_child = cells.child_of(right.cell(0))
            right.splice(0, 1, cells.with_child(cells.stored_key_of(between), first_child))
        left.absorb(right)
        self._memory.release(right.address, PAGE)
        if left.used() > ROOM:
            self._split(parent, index, left, left.middle())
        else:
            left.save()

    def _place(self, node: Node) -> int:
        node.address = self._memory.allocate(PAGE)
        node.save()
        return node.address

    def _save_anchor(self) -> None:
        _system.stable_write(self.anchor, _ANCHOR.pack(ANCHOR, self._root, self.count))


def _walk(path: _Path, step: int) -> Iterator[bytes]:
    """The cells of leaves, from the one after (or before) where the path points."""
    while path:
        node, index = path.pop()
        if node.tag == LEAF:
            yield from map(
                node.cell, range(index + step, len(node.sizes) if step > 0 else -1, step)
            )
        elif 0 <= (index := index + step) < len(node.sizes):
            child = Node.load(cells.child_of(node.cell(index)))
            path += (node, index), (child, -1 if step > 0 else len(child.sizes))


def _separator(below: bytes, above: bytes) -> bytes:
    """The shortest key that is higher than `below` and not higher than `above`."""
    size = min(len(below), len(above))
    differing = int.from_bytes(below[:size]) ^ int.from_bytes(above[:size])
    return above[: size - (differing.bit_length() + 7) // 8 + 1]


def _discard(memory: Memory, address: int) -> None:
    write_address(address + NEXT_DISCARDED_AT, memory.discarded)
    memory.set_discarded(address)


def _reclaim(memory: Memory, size: int) -> None:
    """Frees at least `size` bytes of the trees that were cleared, if they have as much."""
    while size > 0 and (address := memory.discarded):
        node = Node.load(address)
        (following,) = ADDRESS.unpack(
            _system.stable_read(address + NEXT_DISCARDED_AT, ADDRESS.size)
        )
        if node.tag == BRANCH and node.sizes:
            last = node.split_off(len(node.sizes) - 1)
            node.save(following)
            last.release_blobs(memory)
            _discard(memory, cells.child_of(last.cell(0)))
        else:
            node.release_blobs(memory)
            memory.set_discarded(following)
            memory.release(address, PAGE)
            size -= PAGE

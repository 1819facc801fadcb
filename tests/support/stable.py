"""Stable memory on the host, and a reader of its layout written from docs/stable-memory.md."""

from struct import unpack_from

from cannery.cdk import _stable, _system
from cannery.cdk._stable import directory, store, structure


class Host:
    """Stands in for the System API's stable memory."""

    def __init__(self, monkeypatch):
        self.memory = bytearray()
        self.accesses = 0
        for name in ("size", "grow", "read", "write"):
            monkeypatch.setattr(_system, f"stable_{name}", getattr(self, name))
        self.upgrade()

    def size(self):
        return len(self.memory) // 65_536

    def grow(self, pages):
        self.memory += bytes(pages * 65_536)
        return self.size() - pages

    def read(self, offset, size):
        assert offset + size <= len(self.memory)
        self.accesses += 1
        return bytes(self.memory[offset : offset + size])

    def write(self, offset, data):
        assert offset + len(data) <= len(self.memory)
        self.accesses += 1
        self.memory[offset : offset + len(data)] = data

    def upgrade(self):
        """Ends the message and loses the heap."""
        _stable.save()
        self.forget()

    def forget(self):
        store._held.clear()
        structure._declared.clear()
        directory.memory.cache_clear()

    def end(self):
        return unpack_from("<Q", self.memory, 16)[0]


class Audit:
    """Reads every tree, and checks that each byte belongs to exactly one block."""

    def __init__(self, memory):
        self.memory = bytes(memory)
        self.blocks = []
        magic, version, end, discarded, *free_lists = unpack_from("<8sQQQ7Q", memory)
        assert (magic, version) == (b"CANNERY\0", 1)
        self.trees = {}
        for name, entry in self.tree(128).items():
            # The entry's header is 25 bytes, and its first values are a short text and the anchor.
            (anchor,) = unpack_from("<Q", entry, 26 + entry[25])
            self.claim(anchor, 17, 4)
            self.trees[name.decode()] = self.tree(anchor)
        while discarded:
            self.node(discarded)
            (discarded,) = unpack_from("<Q", memory, discarded + 1)
        self.free = 0
        for order, address in enumerate(free_lists, 6):
            self.free_list(order, address)
        at = 4096
        for address, size in sorted(self.blocks):
            assert address == at
            at += size
        assert at == end

    def claim(self, address, length, *tags):
        size = max(64, 1 << (length - 1).bit_length())
        assert address % size == 0
        assert self.memory[address] in tags
        self.blocks.append((address, size))

    def free_list(self, order, address):
        previous = 0
        while address:
            self.claim(address, 1 << order, 0)
            self.free += 1 << order
            *head, following = unpack_from("<BQQ", self.memory, address + 1)
            assert head == [order, previous]
            previous, address = address, following

    def tree(self, anchor):
        root, count = unpack_from("<QQ", self.memory, anchor + 1)
        entries = self.node(root) if root else []
        assert len(dict(entries)) == len(entries) == count
        assert entries == sorted(entries)
        return dict(entries)

    def node(self, address):
        self.claim(address, 4096, 1, 2)
        tag, _, count = unpack_from("<BQH", self.memory, address)
        at, entries = address + 11 + count, []
        for size in self.memory[address + 11 : at]:
            cell, at = self.memory[at : at + size], at + size
            if cell[0] == 255:
                key, rest = self.blob(cell[97:113]), cell[113:]
                assert key[:96] == cell[1:97]
            else:
                key, rest = cell[1 : 1 + cell[0]], cell[1 + cell[0] :]
            if tag == 1:
                entries.append((key, self.blob(rest[1:]) if rest[0] else rest[1:]))
            else:
                below = self.node(unpack_from("<Q", rest)[0])
                assert not entries or entries[-1][0] < key <= below[0][0]
                entries += below
        assert at <= address + 4096
        return entries

    def blob(self, reference):
        address, length = unpack_from("<QQ", reference)
        data = b""
        while len(data) < length:
            size = 9 + min(4087, length - len(data))
            self.claim(address, size, 3)
            data += self.memory[address + 9 : address + size]
            (address,) = unpack_from("<Q", self.memory, address + 1)
        return data

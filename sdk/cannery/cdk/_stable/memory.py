"""Stable memory's header, and the blocks that the rest of it is cut into.

Blocks come from a buddy allocator, so that space freed in one size serves any other. Every
number here is part of the layout in docs/stable-memory.md, on which users' data depends.
"""

from struct import Struct
from typing import Self

from cannery.cdk import _system
from cannery.cdk._stable.errors import StableError

MAGIC = b"CANNERY\0"
VERSION = 1
PAGE = 4096
DIRECTORY_ANCHOR = 128

# The first byte of every block.
FREE, LEAF, BRANCH, PIECE, ANCHOR = range(5)

ADDRESS = Struct("<Q")
BLOB = Struct("<QQ")  # The first piece, and the length of the whole.

_WASM_PAGE = 65_536
_MIN_ORDER, _PAGE_ORDER = 6, 12  # A block of order n has 2**n bytes.
_HEADER = Struct("<8sQQQ7Q")  # Magic, version, end, discarded nodes, and the free lists.
_END_AT, _DISCARDED_AT, _FREE_LISTS_AT = 16, 24, 32
_FREE_BLOCK = Struct("<BBQQ")  # Tag, order, previous, next.
_PREVIOUS_AT, _NEXT_AT = 2, 10
_PIECE = Struct("<BQ")  # Tag, next.
_PIECE_ROOM = PAGE - _PIECE.size

_OTHER_LAYOUTS = {
    b"MGR": "the memory manager of ic-stable-structures",
    b"DIDL": "a Candid message",
}


class Memory:
    """The header is mirrored here, which is safe because a trap rolls back the heap with it."""

    def __init__(self, header: bytes) -> None:
        _, _, self._end, self.discarded, *heads = _HEADER.unpack(header)
        self._free: dict[int, int] = dict(enumerate(heads, _MIN_ORDER))

    @classmethod
    def open(cls) -> Self:
        """Lays out an empty stable memory, and refuses one that is not ours to write."""
        if _system.stable_size() == 0:
            _grow()
            _system.stable_write(0, _HEADER.pack(MAGIC, VERSION, PAGE, 0, *[0] * 7))
        header = _system.stable_read(0, _HEADER.size)
        magic, version, *_ = _HEADER.unpack(header)
        if magic != MAGIC:
            known = [name for start, name in _OTHER_LAYOUTS.items() if magic.startswith(start)]
            raise StableError(
                f"Stable memory holds foreign data: {known[0] if known else f'it starts {magic!r}'}"
                ". Stable structures would overwrite it. Reinstall the canister to discard it."
            )
        if version != VERSION:
            raise StableError(
                f"Stable memory has layout version {version}, and this Cannery reads only version "
                f"{VERSION}. Build the canister with a newer Cannery."
            )
        return cls(header)

    def store(self, block: bytes) -> int:
        """Puts bytes that start with a tag in the smallest block that fits them."""
        address = self.allocate(len(block))
        _system.stable_write(address, block)
        return address

    def allocate(self, size: int) -> int:
        """The caller writes the block's tag before anything is released."""
        wanted = _order(size)
        order = next((n for n in range(wanted, _PAGE_ORDER) if self._free[n]), _PAGE_ORDER)
        if address := self._free[order]:
            self._unlink(address)
        else:
            address = self._extend()
        for half in range(wanted, order):
            self._link(address + (1 << half), half)
        return address

    def release(self, address: int, size: int) -> None:
        order = _order(size)
        while order < _PAGE_ORDER:
            buddy = address ^ (1 << order)
            if _system.stable_read(buddy, 2) != bytes((FREE, order)):
                break
            self._unlink(buddy)
            address = min(address, buddy)
            order += 1
        self._link(address, order)

    def set_discarded(self, address: int) -> None:
        self.discarded = address
        write_address(_DISCARDED_AT, address)

    def store_blob(self, data: bytes) -> bytes:
        """Keeps bytes of any length as a chain of pieces, and gives the reference to them."""
        following = 0
        for start in reversed(range(0, len(data), _PIECE_ROOM)):
            piece = data[start : start + _PIECE_ROOM]
            following = self.store(_PIECE.pack(PIECE, following) + piece)
        return BLOB.pack(following, len(data))

    def release_blob(self, reference: bytes) -> None:
        address, length = BLOB.unpack(reference)
        for left in range(length, 0, -_PIECE_ROOM):
            _, following = _PIECE.unpack(_system.stable_read(address, _PIECE.size))
            self.release(address, _PIECE.size + min(left, _PIECE_ROOM))
            address = following

    def _extend(self) -> int:
        address: int = self._end
        if address + PAGE > _system.stable_size() * _WASM_PAGE:
            _grow()
        self._end += PAGE
        write_address(_END_AT, self._end)
        return address

    def _link(self, address: int, order: int) -> None:
        following = self._free[order]
        _system.stable_write(address, _FREE_BLOCK.pack(FREE, order, 0, following))
        if following:
            write_address(following + _PREVIOUS_AT, address)
        self._set_first_free(order, address)

    def _unlink(self, address: int) -> None:
        block = _system.stable_read(address, _FREE_BLOCK.size)
        _, order, previous, following = _FREE_BLOCK.unpack(block)
        if following:
            write_address(following + _PREVIOUS_AT, previous)
        if previous:
            write_address(previous + _NEXT_AT, following)
        else:
            self._set_first_free(order, following)

    def _set_first_free(self, order: int, address: int) -> None:
        self._free[order] = address
        write_address(_FREE_LISTS_AT + ADDRESS.size * (order - _MIN_ORDER), address)


def load_blob(reference: bytes) -> bytes:
    address, length = BLOB.unpack(reference)
    pieces = []
    for left in range(length, 0, -_PIECE_ROOM):
        block = _system.stable_read(address, _PIECE.size + min(left, _PIECE_ROOM))
        _, address = _PIECE.unpack_from(block)
        pieces.append(block[_PIECE.size :])
    return b"".join(pieces)


def write_address(at: int, address: int) -> None:
    _system.stable_write(at, ADDRESS.pack(address))


def _order(size: int) -> int:
    return max(_MIN_ORDER, (size - 1).bit_length())


def _grow() -> None:
    if _system.stable_grow(1) < 0:
        # An exception could be caught, and would leave a tree half changed.
        _system.trap("Stable memory is full: it could not grow.")
